"""The hooks. Each returns a mapping of name to factory, and runs once, on the client.

A factory takes the user's options as keywords and returns an object of the protocol named below.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import pluggy

GROUP = "dis_framework"
hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)

Factories = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class Lazy:
    """A factory given as "module:name", imported only when it is used.

    Attributes:
        target: The factory's module and name.

    Example:
        >>> disfw.Lazy("fractions:Fraction")(numerator=1, denominator=2)
        Fraction(1, 2)
    """

    target: str

    def load(self) -> Any:
        return resolve_name(self.target)

    def __call__(self, **options: Any) -> Any:
        return self.load()(**options)


@hookspec
def disfw_readers() -> Factories:  # type: ignore[empty-body]
    """Factories of `Reader`."""


@hookspec
def disfw_reconstructions() -> Factories:  # type: ignore[empty-body]
    """Factories of `Reconstruction`, or of `Learner` for a method that needs training."""


@hookspec
def disfw_observables() -> Factories:  # type: ignore[empty-body]
    """Factories of `Observable`."""


@hookspec
def disfw_unfolders() -> Factories:  # type: ignore[empty-body]
    """Factories of `Unfolder`."""


@hookspec
def disfw_generators() -> Factories:  # type: ignore[empty-body]
    """Factories of `Generator`."""


@hookspec
def disfw_detectors() -> Factories:  # type: ignore[empty-body]
    """Factories of `Detector`."""


@hookspec
def disfw_collections() -> Factories:  # type: ignore[empty-body]
    """Factories of `Collection`: the entries of an event, such as hadrons or jets."""


@hookspec
def disfw_systematics() -> Factories:  # type: ignore[empty-body]
    """Factories of `Systematic`."""


@hookspec
def disfw_unbinned_unfolders() -> Factories:  # type: ignore[empty-body]
    """Factories of `UnbinnedUnfolder`."""


@hookspec
def disfw_theories() -> Factories:  # type: ignore[empty-body]
    """Factories of `Theory`."""


@hookspec
def disfw_polarised_models() -> Factories:  # type: ignore[empty-body]
    """Factories of `PolarisedModel`."""


@hookspec
def disfw_fillers() -> Factories:  # type: ignore[empty-body]
    """Factories of `Filler`, which an analysis asks for under `fillers`."""
