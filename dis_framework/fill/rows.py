"""Tables of events, which add up by being joined and stay bounded by a random subsample."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..model.arrays import Keys, Mask


def sampling_fraction(count: int, limit: int | None) -> float:
    """The fraction of some events that leaves about `limit` of them."""
    return 1.0 if limit is None else min(limit / max(count, 1), 1.0)


def in_subsample(hashes: Keys, fraction: float) -> Mask:
    """Which hashes a random subsample takes. A smaller subsample is part of a larger one."""
    return hashes < np.uint64(fraction * 2**64) if fraction < 1 else np.ones(len(hashes), dtype=bool)


@dataclass(frozen=True, eq=False)
class Rows:
    """A table with a row for each event, or for a random subsample of the events.

    Attributes:
        columns: By name. The column "hash" chooses the subsample, so the order of the chunks does not matter.
        seen: The number of events before subsampling.
        limit: About how many rows are kept; None for all.
    """

    columns: Mapping[str, NDArray[Any]]
    seen: int = 0
    limit: int | None = None

    @property
    def fraction(self) -> float:
        """The fraction of the events that is kept."""
        return sampling_fraction(self.seen, self.limit)

    def _subsample(self, fraction: float) -> Any:
        """The index of the rows that a smaller fraction keeps."""
        if fraction >= self.fraction:
            return slice(None)
        return np.flatnonzero(in_subsample(self.columns["hash"], fraction))

    def __add__(self, other: Self) -> Self:
        seen = self.seen + other.seen
        limit = None if self.limit is None or other.limit is None else min(self.limit, other.limit)
        fraction = sampling_fraction(seen, limit)
        mine, theirs = self._subsample(fraction), other._subsample(fraction)
        joined = {
            name: np.concatenate([column[mine], other.columns[name][theirs]])
            for name, column in self.columns.items()
            if name in other.columns
        }
        return type(self)(joined, seen, limit)

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # it never changes, and coffea copies whatever it merges
