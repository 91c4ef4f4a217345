"""Corrections to the simulation, and the calibration, as an analysis describes them."""

import math
from collections.abc import Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, FiniteFloat, PlainValidator, model_validator

from ..measure.agreement.freedoms import freedom_of
from ..model.arrays import Floats
from ..model.binning import MAX_BINS, Binning, checked_edges
from ..model.errors import InputError, require
from ..model.formula import Formula
from ..support.settings import Settings
from .bin_settings import EvenBins, binning_from
from .cuts import MAX_ITEMS, flattened

CALIBRATION = "calibration"  # the name of its error
DETECTED = ("simulation", "alternative", "background")  # the roles of the samples that have a detector


class Kind(NamedTuple):
    """What a kind of correction takes."""

    neutral: float  # the value that changes nothing
    limits: tuple[float, float]
    hint: str
    roles: tuple[str, ...] = DETECTED

    def check(self, values: Floats) -> None:
        is_wrong = (values < self.limits[0]) | (values > self.limits[1]) | np.isinf(values)
        if is_wrong.any():
            raise InputError(f"its value reaches {values[is_wrong][0]:g}; {self.hint}")


_SCALE = Kind(1.0, (0.5, 2.0), "it is a factor, such as 1.01 for 1% more")
_SMEARING = Kind(0.0, (0.0, 1.0), "it is a relative width, such as 0.02 for 2%")
_WEIGHT = Kind(1.0, (0.0, math.inf), "it is a factor on the weight")
KINDS: Mapping[str, Kind] = MappingProxyType(
    {
        **dict.fromkeys(("lepton_energy", "hadron_energy", "hadron_sigma", "hadron_pt"), _SCALE),
        "lepton_theta": Kind(0.0, (-0.2, 0.2), "it is in radians"),
        **dict.fromkeys(
            ("lepton_resolution", "hadron_resolution", "sigma_resolution", "pt_resolution"), _SMEARING
        ),
        "efficiency": Kind(
            1.0, (0.0, 2.0), "it is the data's efficiency over the simulation's, such as 0.95"
        ),
        "vertex_weight": _WEIGHT,
        "truth_weight": _WEIGHT._replace(roles=("simulation", "born")),
    }
)
OF_PARTICLES = ("hadron_energy", "hadron_resolution", "efficiency")

Numbers = Annotated[list[FiniteFloat], Field(min_length=1, max_length=MAX_BINS)]


def _flat(given: Any) -> Any:
    """A nested list has the first axis outermost, while in a `Binning` that runs fastest."""
    try:
        return np.asarray(given, dtype=np.float64).ravel(order="F").tolist()
    except (TypeError, ValueError):
        raise InputError("write a list of numbers, or for two axes a list of equally long lists") from None


class Table(Settings):
    """A value for each bin. Beyond the bins, the nearest one serves."""

    bins: Annotated[Binning, BeforeValidator(binning_from)]
    values: Annotated[Numbers, BeforeValidator(_flat)]

    @model_validator(mode="before")
    @classmethod
    def _nested_as_the_bins(cls, given: Any) -> Any:
        if isinstance(given, dict) and {"bins", "values"} <= given.keys():
            bins, count = binning_from(given["bins"]), len(_flat(given["values"]))
            if not bins.is_grid:
                raise InputError("its bins must be a grid, with one list of edges for each axis")
            shape = tuple(len(np.unique(lower)) for lower in bins.lower.T)
            is_stored = isinstance(given["bins"], Binning) or "names" in given["bins"]
            for name in () if is_stored else bins.categories:
                # A `Binning` sorts them, which would give each another's value.
                listed = flattened(given["bins"], {*EvenBins.model_fields, "values"})[name]["values"]
                if list(listed) != sorted(listed):
                    raise InputError(f"list the values of {name} in rising order")
            if count != len(bins) or not (is_stored or np.shape(given["values"]) == shape):
                raise InputError(f"its bins need {' lists of '.join(map(str, shape))} values")
        return given


class Curve(Settings):
    """Straight lines between some points, and constant beyond them.

    Each row of `modes` is what one unit Gaussian number adds at those points, for a smearing to its square.
    All curves share these numbers.
    """

    along: str
    at: Numbers
    values: Numbers
    modes: Annotated[list[Numbers], Field(max_length=MAX_ITEMS)] = []

    @model_validator(mode="after")
    def _one_value_to_a_point(self) -> Self:
        if len(self.at) > 1:
            checked_edges(self.along, self.at)
        if any(len(row) != len(self.at) for row in (self.values, *self.modes)):
            raise InputError(f"at has {len(self.at)} points, so it needs as many values")
        return self


class Published(Settings):
    """A correction in a correctionlib file. `inputs` has a quantity for a number, or a label."""

    path: str
    name: str
    inputs: dict[str, str] = {}


Value = float | str | Table | Curve | Published
_FORMS: dict[str, Any] = {"bins": Table, "along": Curve, "path": Published}


def _value(given: Any) -> Any:
    if isinstance(given, Table | Curve | Published):
        return given
    if isinstance(given, str):
        return Formula(given).text
    if isinstance(given, int | float) and not isinstance(given, bool) and math.isfinite(given):
        return float(given)
    for key, form in _FORMS.items():
        if isinstance(given, dict) and key in given:
            return form(**given)
    raise InputError(
        "write a number, a column, a formula, { bins = ..., values = ... }, "
        f"{{ along = ..., at = ..., values = ... }} or {{ path = ..., name = ... }}, not {given!r:.80}"
    )


SomeValue = Annotated[Value, PlainValidator(_value)]


class Correction(Settings):
    """One line of `[corrections]`. It may have an absolute `error`, or the values `up` and `down`."""

    kind: str
    value: SomeValue
    error: SomeValue | None = None
    up: SomeValue | None = None
    down: SomeValue | None = None
    per: Literal["event", "particle"] = "event"
    period: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    samples: Annotated[list[str], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require("kind", self.kind, KINDS)
        if (self.up is None) != (self.down is None) or (self.up is not None and self.error is not None):
            raise InputError("it takes an error, or both up and down")
        if self.per == "particle" and self.kind not in OF_PARTICLES:
            raise InputError(f'per = "particle" goes with {", ".join(OF_PARTICLES)}')
        self._check_numbers()
        if isinstance(self.value, Curve) and self.value.modes:
            is_everywhere = self.period is None and self.samples is None
            if not freedom_of(self.kind, self.value.along) or not is_everywhere:
                raise InputError("only the curves that disfw calibrate writes may have modes")
        return self

    def _check_numbers(self) -> None:
        kind, value, up, down = KINDS[self.kind], self.value, self.up, self.down
        for number in (value, up, down):
            if isinstance(number, float):
                kind.check(np.array([number]))
        if isinstance(self.error, float):
            if self.error <= 0:
                raise InputError("its error must be above zero")
            leaves_nothing = self.kind == "efficiency" and isinstance(value, float) and self.error >= value
            if leaves_nothing or self.error >= (kind.limits[1] - kind.limits[0]) / 2:
                raise InputError(f"its error is absolute, so {self.error:g} is too large; {kind.hint}")
        are_numbers = isinstance(value, float) and isinstance(up, float) and isinstance(down, float)
        if are_numbers and (up - value) * (down - value) > 0:  # type: ignore[operator]
            raise InputError(f"up and down are its values on either side of {value:g}, not its changes")

    @property
    def has_error(self) -> bool:
        return self.error is not None or self.up is not None

    @property
    def values(self) -> list[Value]:
        return [value for value in (self.value, self.error, self.up, self.down) if value is not None]

    def named_quantities(self) -> list[str]:
        """What its values read, but for a file's inputs that it does not rename."""
        texts = []
        for value in self.values:
            match value:
                case str():
                    texts.append(value)
                case Table():
                    texts += value.bins.names
                case Curve():
                    texts.append(value.along)
                case Published():
                    texts += value.inputs.values()
        names: list[str] = []
        for text in texts:
            with suppress(InputError):  # a file's label need not be a formula
                names += Formula(text).names
        return names


def modes_of(corrections: Mapping[str, Correction]) -> dict[str, Curve]:
    """The curves whose errors are given as modes, by the name of their correction."""
    curves = {n: c.value for n, c in corrections.items() if isinstance(c.value, Curve) and c.value.modes}
    if len({len(curve.modes) for curve in curves.values()}) > 1:
        raise InputError("corrections: the curves share their modes, so all need the same number of them")
    return curves


Floor = Annotated[float, Field(ge=0, lt=0.1)]


class Calibrate(Settings):
    """The least relative errors that a calibration leaves on the scales."""

    lepton_floor: Floor = 0.001
    hadron_floor: Floor = 0.002


def _calibrate(given: Any) -> Any:
    return (Calibrate() if given else None) if isinstance(given, bool) else given


SomeCalibrate = Annotated[Calibrate | None, BeforeValidator(_calibrate)]
