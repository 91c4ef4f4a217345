"""A cut on one quantity."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .arrays import Floats, Mask
from .quantity import Quantity
from .species import value_text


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

    @classmethod
    def of(cls, limits: tuple[float, float]) -> Self:
        """A limit of a phase space, which may be a plain pair."""
        return limits if isinstance(limits, cls) else cls(limits)

    @classmethod
    def among(cls, values: Sequence[float], absent_passes: bool = False) -> Self:
        """The cut that keeps just these values."""
        return cls((min(values), max(values)), absent_passes, tuple(values))

    def __and__(self, other: "Cut") -> "Cut":
        """What both keep."""
        low, high = max(self[0], other[0]), min(self[1], other[1])
        absent_passes = self.absent_passes and other.absent_passes
        listed = np.array(self.values or other.values)
        kept = listed[self.passes(listed, Quantity("")) & other.passes(listed, Quantity(""))]
        if len(kept):
            return Cut.among(kept.tolist(), absent_passes)
        return Cut((float(low), float(high)), absent_passes)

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

    def describe(self, name: str, unit: str | None = None) -> str:
        low, high = self
        text = f"{name} ≥ {low:g}" if high == math.inf else f"{low:g} ≤ {name} < {high:g}"
        if self.values:
            text = f"{name} = {' or '.join(value_text(name, value) for value in self.values)}"
        if unit:
            text += f" {unit.replace('^2', '²')}"
        return text.removeprefix("-inf ≤ ") + (" or absent" if self.absent_passes else "")

    def to_dict(self) -> dict[str, Any]:
        """As an analysis file would say it."""
        written = {"values": list(self.values)} if self.values else {"min": self[0], "max": self[1]}
        return {**written, **({"absent": "pass"} if self.absent_passes else {})}
