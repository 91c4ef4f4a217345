"""Cuts as an analysis describes them."""

import math
from numbers import Integral
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, FiniteFloat, PlainValidator

from ..model.arrays import Floats, Mask
from ..model.errors import InputError
from ..model.quantity import Quantity
from ..support.settings import Limits, SettingError, Settings

MAX_ITEMS = 200  # of samples, methods, measurements, cuts or systematics
KEYS = {"min", "max", "values", "absent"}
CHARGES = (-1, 0, 1)


class Cut(tuple[float, float]):
    """low ≤ value < high, or one of some `values`. An absent value fails, unless the cut is a veto."""

    absent_passes: bool
    values: tuple[float, ...]

    def __new__(
        cls, limits: tuple[float, float], absent_passes: bool = False, values: tuple[float, ...] = ()
    ) -> Self:
        cut = super().__new__(cls, limits)
        cut.absent_passes, cut.values = absent_passes, values
        return cut

    def passes(self, values: Floats, quantity: Quantity) -> Mask:
        """As a bin does, a range that ends at the quantity's `maximum` keeps what piles up there."""
        low, high = self
        if self.values:
            inside = np.isin(values, self.values)
        elif high == math.inf or quantity.ends_at(high):
            inside = values >= low
        else:
            inside = (values >= low) & (values < high)
        return inside | np.isnan(values) if self.absent_passes else inside

    def describe(self, name: str) -> str:
        low, high = self
        text = f"{name} ≥ {low:g}" if high == math.inf else f"{low:g} ≤ {name} < {high:g}"
        if self.values:
            text = f"{name} = {' or '.join(f'{value:.10g}' for value in self.values)}"
        return text.removeprefix("-inf ≤ ") + (" or absent" if self.absent_passes else "")

    def to_dict(self) -> dict[str, Any]:
        """As an analysis file would say it."""
        written = {"values": list(self.values)} if self.values else {"min": self[0], "max": self[1]}
        return {**written, **({"absent": "pass"} if self.absent_passes else {})}


class _Range(Settings):
    limits: Limits


class _Values(Settings):
    values: Annotated[list[FiniteFloat], Field(min_length=1, max_length=MAX_ITEMS)]


def _cut(given: Any) -> Cut:
    if isinstance(given, Cut):
        return given
    absent = "fail"
    if isinstance(given, dict):
        absent = given.get("absent", absent)
        given = {key: value for key, value in given.items() if key != "absent"}
    if absent not in ("pass", "fail"):
        raise InputError('absent is "pass" or "fail"')
    try:
        if isinstance(given, dict) and "values" in given:
            values = tuple(_Values(**given).values)
            return Cut((min(values), max(values)), absent == "pass", values)
        return Cut(_Range(limits=given).limits, absent == "pass")
    except SettingError as error:
        raise InputError(error.reason) from None


def _with_lists_of_codes(cuts: Any) -> Any:
    """A list of PDG codes is no range. One of charges could be either, so the user must say."""
    if not isinstance(cuts, dict):
        return cuts
    cuts = flattened(cuts)
    for name, given in cuts.items():
        if isinstance(given, Cut | dict):
            continue
        listed = list(given) if isinstance(given, list | tuple) else [given]
        if name.endswith("pdg") and all(isinstance(code, Integral) for code in listed):
            cuts[name] = {"values": listed}
        elif name.endswith("charge") and listed and all(value in CHARGES for value in listed):
            raise InputError(
                f"{name} = {given} could be a list or a range; write {{ values = {listed} }} for these "
                "charges, or give min and max"
            )
    return cuts


def flattened(given: Any, keys: set[str] = KEYS) -> Any:
    """TOML reads `jb.y = [0, 1]` as a table named jb; make it the quantity "jb.y" again."""
    if not isinstance(given, dict):
        return given
    flat: dict[str, Any] = {}
    for name, value in given.items():
        nested = isinstance(value, dict) and value and value.keys().isdisjoint(keys)
        if nested and all(isinstance(inner, dict | list | tuple) for inner in value.values()):
            flat |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            flat[name] = value
    return flat


Cuts = Annotated[
    dict[str, Annotated[Cut, PlainValidator(_cut)]],
    BeforeValidator(_with_lists_of_codes),
    Field(max_length=MAX_ITEMS),
]
