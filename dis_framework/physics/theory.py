"""What a theory must give, and what follows from that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, get_args, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ..model.arrays import Floats
from ..model.beams import Beams, as_beams
from ..model.errors import InputError, unknown
from .pdf_errors import Band, ErrorRule
from .structure import Current, StructureFunction, StructureFunctions, mass_terms, propagator, reduction


@runtime_checkable
class Theory(Protocol):
    """The plugin kind: structure functions at the Born level, per nucleon, for unpolarised beams.

    Example:
        >>> class Flat:
        ...     def structure_functions(self, x, q2, beams, current):
        ...         return 0.5 + 0 * x, 0 * x, 0 * x
        >>> disfw.theory(Flat()).reduced(0.1, 100, "27.6x920").round(2).item()
        0.5
    """

    def structure_functions(
        self, x: Floats, q2: Floats, beams: Beams, current: Current, /
    ) -> tuple[Floats, Floats, Floats]:
        """F₂, F_L and xF₃ for flat arrays with 0 < x ≤ 1 and Q² > 0. They are NaN outside the theory's range.

        A current or a target that the theory lacks is an `InputError`.
        """


@dataclass(frozen=True)
class FromFunction:
    """A user's function of x and Q² that gives the reduced cross section."""

    function: StructureFunction

    def structure_functions(
        self, x: Floats, q2: Floats, beams: Beams, current: Current
    ) -> StructureFunctions:
        y, nothing = q2 / (x * beams.s), np.zeros_like(x)
        delta, _ = mass_terms(x, q2, beams)
        f2 = self.function(x, q2) * (reduction(y, current, delta) / reduction(y, "neutral", delta))
        return StructureFunctions(f2, nothing, nothing)


@dataclass(frozen=True)
class ErrorSet:
    """A theory with further members, which give its uncertainty. They are made only if that is asked for.

    Attributes:
        name: For legends.
        central: Member 0.
        others: Returns the other members, in their order.
        rule: How they make an uncertainty.
    """

    name: str
    central: Theory
    others: Callable[[], Sequence[Theory]]
    rule: ErrorRule

    def structure_functions(
        self, x: Floats, q2: Floats, beams: Beams, current: Current
    ) -> tuple[Floats, Floats, Floats]:
        return self.central.structure_functions(x, q2, beams, current)


@dataclass(frozen=True)
class Prediction:
    """A theory's structure functions and cross sections, as `disfw.theory` returns them.

    Each method takes x and Q² in GeV², as numbers or arrays that broadcast, the beams, as `Beams` or text,
    and the current, "neutral" or "charged". A point outside the theory's range gives NaN.

    Attributes:
        name: For legends and messages.
        theory: The plugin.

    Example:
        >>> disfw.theory("allm97").reduced([0.01, 0.1], 100, "27.6x920").round(2)
        array([0.8 , 0.41])
    """

    name: str
    theory: Theory

    def structure_functions(
        self, x: ArrayLike, q2: ArrayLike, beams: Beams | str, current: Current = "neutral"
    ) -> StructureFunctions:
        """F₂, F_L and xF₃. They depend on the beams' species, and not on their energies."""
        if current not in get_args(Current):
            raise unknown("current", current, get_args(Current))
        xs, q2s, stated = _arguments(x, q2, beams)
        physical = (xs > 0) & (xs <= 1) & (q2s > 0) & (q2s < np.inf)
        if physical.all():
            found = self.theory.structure_functions(xs.ravel(), q2s.ravel(), stated, current)
            return StructureFunctions(*(np.broadcast_to(f, xs.size).reshape(xs.shape) for f in found))
        functions = np.full((3, *xs.shape), np.nan)
        functions[:, physical] = self.structure_functions(xs[physical], q2s[physical], stated, current)
        return StructureFunctions(*functions)

    def reduced(
        self,
        x: ArrayLike,
        q2: ArrayLike,
        beams: Beams | str,
        current: Current = "neutral",
        y: ArrayLike | None = None,
    ) -> Floats:
        """The reduced cross section, and NaN where y is above one. By default y is that of the beams.

        It is F₂ − (y²F_L ± Y₋xF₃)/Y₊ for neutral current, and (Y₊W₂ − y²W_L ∓ Y₋xW₃)/2 for charged current,
        with the `mass_terms` in Y₊ and y².
        """
        xs, q2s, stated = _arguments(x, q2, beams)
        y = _inelasticity(xs, q2s, stated, y)
        with np.errstate(divide="ignore", invalid="ignore"):
            delta, _ = mass_terms(xs, q2s, stated)
            return np.asarray(self._combined(xs, q2s, y, stated, current) / reduction(y, current, delta))

    def differential(
        self,
        x: ArrayLike,
        q2: ArrayLike,
        beams: Beams | str,
        current: Current = "neutral",
        y: ArrayLike | None = None,
    ) -> Floats:
        """d²σ/dx dQ² in pb/GeV² at the Born level, with α = α(0)."""
        xs, q2s, stated = _arguments(x, q2, beams)
        y = _inelasticity(xs, q2s, stated, y)
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._combined(xs, q2s, y, stated, current) * propagator(xs, q2s, current)

    @property
    def has_band(self) -> bool:
        """Whether `band` can give an uncertainty."""
        return isinstance(self.theory, ErrorSet)

    def band(self, quantity: Callable[["Prediction"], ArrayLike]) -> Band:
        """Any quantity with its PDF uncertainty, as in `band(lambda each: each.reduced(x, q2, beams))`."""
        if not isinstance(self.theory, ErrorSet):
            raise InputError(
                f"{self.name} has no members for an uncertainty; give lhapdf the option band = true"
            )
        members = [self.theory.central, *self.theory.others()]
        values = [quantity(Prediction(self.name, member)) for member in members]
        return self.theory.rule.band(np.array(values, dtype=np.float64))

    def _combined(self, x: Floats, q2: Floats, y: Floats, beams: Beams, current: Current) -> Floats:
        functions = self.structure_functions(x, q2, beams, current).with_masses(x, q2, beams)
        return functions.combined(y, y * y, beams.lepton_type.charge)


def _arguments(x: ArrayLike, q2: ArrayLike, beams: Beams | str) -> tuple[Floats, Floats, Beams]:
    if not isinstance(beams, Beams | str):
        raise InputError(f"a theory needs the beams, such as '27.6x920,e+', not {beams!r}")
    try:
        xs, q2s = np.broadcast_arrays(np.asarray(x, dtype=np.float64), np.asarray(q2, dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"x and Q² must be numbers, or arrays of one shape ({error})") from error
    return xs, q2s, as_beams(beams)


def _inelasticity(x: Floats, q2: Floats, beams: Beams, given: ArrayLike | None) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        y = q2 / (x * beams.s) if given is None else np.asarray(given, dtype=np.float64)
    return np.where((y > 0) & (y <= 1 + 1e-12), y, np.nan)  # a y of one survives rounding
