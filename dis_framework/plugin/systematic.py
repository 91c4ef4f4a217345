"""What a kind of systematic uncertainty does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..model.events import Events
from ..model.quantity import Quantity


@dataclass(frozen=True)
class Variation:
    """One side of a systematic. The shift is the result with it, less the nominal result.

    Attributes:
        change: A function from simulated events to the same events, changed but not cut.
        roles: The roles of the samples whose events it changes. Data are never varied.
        scales: Factors on the normalisation of background samples, by name.
        luminosity: A factor on the luminosity.
        factor: A factor on the result itself.
        response: The `alternative` samples that give the response in place of the simulation.
        correlated: Whether all bins move together.
        steps: By how many of its errors each of the analysis's corrections moves, by name.
        polarisation: Factors on the polarisation of the "lepton" or the "hadron".
        spin_luminosity: Factors on the luminosity of spin states, such as "+-", against the others.

    Example:
        >>> def brighter(events):
        ...     return events.with_columns(lepton_energy=1.01 * events.measured["lepton_energy"])
        >>> disfw.Variation(brighter).roles
        ('simulation', 'background')
    """

    change: Callable[[Events], Events] | None = None
    roles: Sequence[str] = ("simulation", "background")
    scales: Mapping[str, float] = field(default_factory=dict)
    luminosity: float = 1.0
    factor: float = 1.0
    response: Sequence[str] = ()
    correlated: bool = True
    steps: Mapping[str, float] = field(default_factory=dict)
    polarisation: Mapping[str, float] = field(default_factory=dict)
    spin_luminosity: Mapping[str, float] = field(default_factory=dict)

    @property
    def changes_events(self) -> bool:
        """Whether the events are filled once more for it."""
        return self.change is not None or bool(self.steps)


class Systematic(Protocol):
    def variations(self, quantities: Mapping[str, Quantity]) -> Sequence[Variation]:
        """Up and down, or one alone. `quantities` are those that the analysis declares, cuts on or bins."""


def side_labels(name: str, variations: Sequence[Variation]) -> dict[str, Variation]:
    """A systematic's variations by the label under which their sums are kept."""
    return {f"{name}:{side}": variation for side, variation in zip(("up", "down"), variations, strict=False)}
