"""Choosing among an event's several weights."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dis_framework import Floats, InputError, Integers, Origin
from dis_framework.model.errors import unknown

from .claims import noted, set_aside

NOMINAL = ("nominal", "default", "weight", "0", "")  # as generators call it, in any case
MADGRAPH_NOMINAL = "weight_merging="  # and the merging scale, of which a file may have several
VARIATION = re.compile(r"mu[rf]|pdf|merging", re.IGNORECASE)
MOST_OFFERED = 900


@dataclass(frozen=True)
class Weights:
    """A file's weights by name, and which of them counts."""

    names: tuple[str, ...]
    nominal: int | None  # by its name
    choice: int | None  # the user's

    @classmethod
    def chosen(cls, names: tuple[str, ...], wanted: str | None) -> Self:
        if wanted is not None and wanted not in names:
            raise unknown("weight", wanted, names)
        plain = [name.lower() for name in names]
        nominal = next((plain.index(name) for name in NOMINAL if name in plain), None)
        merged = [index for index, name in enumerate(plain) if name.startswith(MADGRAPH_NOMINAL)]
        if nominal is None and len(merged) == 1:
            nominal = merged[0]
        if nominal is None and wanted is None and len(names) > 1 and VARIATION.search(names[0]):
            listed = ", ".join([names[index] for index in merged] or names[:10])
            raise InputError(
                f"no weight is named as the nominal one, and the first may be a variation; "
                f"choose one with weight or --weight, such as one of {listed}"
            )
        return cls(names, nominal, None if wanted is None else names.index(wanted))

    @property
    def index(self) -> int:
        return (self.nominal or 0) if self.choice is None else self.choice

    def applied_to(self, origin: Origin) -> Origin:
        if self.nominal is None and self.choice is None and len(self.names) > 1:
            note = f"No weight is named as the nominal one, so the first, {self.names[0]!r}, counts."
            return noted(origin, f"{note} Choose another with weight or --weight.")
        if origin.cross_section is not None and self.nominal not in (None, self.index):
            return set_aside(origin, f"it belongs to the weight {self.names[self.nominal or 0]!r}")
        return origin

    def columns(self, weights: Any, event: Integers) -> tuple[Floats, dict[str, Floats]]:
        """The weight, and as `weight_NAME` the others whose name is more than a number."""
        if np.ndim(weights) == 1:
            return weights, {}
        if np.isnan(missing := weights[:, self.index]).any():
            raise InputError(f"the weight of event {event[np.isnan(missing)][0]} is missing or not a number")
        others: dict[str, Floats] = {}
        for index, name in enumerate(self.names[:MOST_OFFERED]):
            if index != self.index and not name.isdigit():
                column = "weight_" + re.sub(r"[^\w.=+-]+", "_", name, flags=re.ASCII)
                others[f"{column}_{index}" if column in others else column] = weights[:, index]
        return weights[:, self.index], others


def weight_table(values: Any, first: Integers, counts: Integers, width: int) -> Floats:
    """A row of `width` weights per event, NaN past an event's last. An event with none has the weight 1."""
    place = np.arange(max(width, 1))
    found = np.full((len(first), len(place)), np.nan)
    present = place < counts[:, None]
    found[present] = values[(first[:, None] + place)[present]]
    found[counts == 0] = 1.0
    return found
