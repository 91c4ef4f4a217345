"""The sums of a run as a few plain arrays, for checkpoints and the stored result.

The array "index" is JSON that lists every leaf, with UHI's description of the axes. The filled cells of all
histograms follow each other in these arrays:

- "steps": each cell's flat index minus that of the cell before, which compresses well.
- "weights", "squares": its sums. A histogram of unit weights leaves out the squares, which are the same.
- "unchanged": for a variation, a bit for each cell of the nominal histogram. Cells that it leaves exactly as
  they are have the bit set, and are not stored again.
"""

import json
import pickle
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import hist
import numpy as np
import uhi.io.json
from numpy.typing import NDArray

from ..model.arrays import Mask
from .output import Key, Output, add_to, leaves, lookup
from .rows import Rows
from .slices import NOMINAL
from .sparse import SparseHist

Arrays = dict[str, NDArray[Any]]


def to_arrays(sums: Output) -> Arrays:
    """The arrays for `numpy.savez` of sums by slice, filler and variation, whose histograms are sparse."""
    axes, entries, arrays = _AxisList(), list[dict[str, Any]](), Arrays()
    cells, weights, squares, bits = [np.zeros(0, np.int64)], [np.zeros(0)], [np.zeros(0)], [np.zeros(0, bool)]
    written: Output = {}
    for number, (key, leaf) in enumerate(leaves(sums)):
        entry: dict[str, Any] = {"key": key}
        if isinstance(leaf, SparseHist):
            add_to(written, key, leaf)
            if (nominal := _nominal(written, key)) is not None:
                unchanged, leaf = _split_off_unchanged(leaf, nominal)
                bits.append(unchanged)
                entry["varies"] = True
            entry |= {"axes": [axes.place(axis) for axis in leaf.axes], "cells": len(leaf.cells)}
            cells.append(leaf.cells)
            weights.append(leaf.sums[0])
            if np.array_equal(*leaf.sums):
                entry["unit weights"] = True
            else:
                squares.append(leaf.sums[1])
        elif isinstance(leaf, Rows):
            names = {name: f"rows{number}.{place}" for place, name in enumerate(leaf.columns)}
            entry |= {"columns": names, "seen": leaf.seen, "limit": leaf.limit}
            arrays |= {names[name]: column for name, column in leaf.columns.items()}
        else:
            entry["value"] = leaf
        entries.append(entry)
    index = json.dumps({"axes": axes.descriptions(), "entries": entries}, default=np.generic.item)
    steps = np.diff(np.concatenate(cells), prepend=0)
    return arrays | {
        "index": np.frombuffer(index.encode(), dtype=np.uint8),
        "steps": steps.astype(np.int32) if abs(steps).max(initial=0) < 2**31 else steps,
        "weights": np.concatenate(weights),
        "squares": np.concatenate(squares),
        "unchanged": np.packbits(np.concatenate(bits)),
    }


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Output:
    """The sums that `to_arrays` was given."""
    index = json.loads(arrays["index"].tobytes())
    axes = [_axis_from(json.dumps(description)) for description in index["axes"]]
    cells = _Queue(np.cumsum(arrays["steps"], dtype=np.int64))
    weights, squares = _Queue(arrays["weights"]), _Queue(arrays["squares"])
    bits = _Queue(np.unpackbits(arrays["unchanged"]).view(bool))
    sums: Output = {}
    for entry in index["entries"]:
        key, leaf = tuple(entry["key"]), entry.get("value")
        if "axes" in entry:
            count = entry["cells"]
            first = weights.take(count)
            second = first if entry.get("unit weights") else squares.take(count)
            own_axes = tuple(axes[place] for place in entry["axes"])
            leaf = SparseHist(own_axes, cells.take(count), np.array([first, second]))
            if entry.get("varies"):
                nominal = _nominal(sums, key)
                leaf = _with_unchanged(leaf, nominal, bits.take(len(nominal.cells)))
        elif "columns" in entry:
            columns = {name: arrays[stored] for name, stored in entry["columns"].items()}
            leaf = Rows(columns, entry["seen"], entry["limit"])
        add_to(sums, key, leaf)
    return sums


def _nominal(sums: Output, key: Key) -> Any:
    """The nominal histogram that belongs to a variation's key, or None."""
    slice_name, filler, variation, *rest = key
    return None if variation == NOMINAL else lookup(sums, slice_name, filler, NOMINAL, *rest)


def _split_off_unchanged(varied: SparseHist, nominal: SparseHist) -> tuple[Mask, SparseHist]:
    """Which of the nominal cells a variation has too, with the very same sums; and its other cells."""
    unchanged = np.zeros(len(nominal.cells), dtype=bool)
    if not len(unchanged):
        return unchanged, varied
    places = np.searchsorted(nominal.cells[:-1], varied.cells)
    is_same = nominal.cells[places] == varied.cells
    is_same &= (nominal.sums.take(places, axis=1) == varied.sums).all(axis=0)
    unchanged[places[is_same]] = True
    return unchanged, varied.taken(np.flatnonzero(~is_same))


def _with_unchanged(changed: SparseHist, nominal: SparseHist, unchanged: Mask) -> SparseHist:
    """The reverse of `_split_off_unchanged`."""
    kept = nominal.taken(np.flatnonzero(unchanged))
    cells = np.concatenate([kept.cells, changed.cells])
    unsorted = SparseHist(changed.axes, cells, np.hstack([kept.sums, changed.sums]))
    return unsorted.taken(np.argsort(cells, kind="stable"))


class _Queue:
    """An array that is read piece by piece."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._rest = array

    def take(self, count: int) -> NDArray[Any]:
        piece, self._rest = self._rest[:count], self._rest[count:]
        return piece.copy()  # or one small piece would keep the whole array in memory


class _AxisList:
    """The distinct axes of many histograms."""

    def __init__(self) -> None:
        self._by_text: dict[str, int] = {}
        self._by_identity: dict[int, int] = {}  # most histograms share their axis objects

    def place(self, axis: Any) -> int:
        if id(axis) not in self._by_identity:
            text = _description(pickle.dumps(axis))
            self._by_identity[id(axis)] = self._by_text.setdefault(text, len(self._by_text))
        return self._by_identity[id(axis)]

    def descriptions(self) -> list[Any]:
        return [json.loads(text) for text in self._by_text]


# hist takes a millisecond for each of these, and every checkpoint has the same axes.
@lru_cache(maxsize=1024)
def _description(pickled_axis: bytes) -> str:
    histogram: Any = hist.Hist(pickle.loads(pickled_axis))
    return json.dumps(histogram._to_uhi_()["axes"][0], default=uhi.io.json.default)


@lru_cache(maxsize=1024)
def _axis_from(description: str) -> Any:
    return hist.Hist(
        {"uhi_schema": 1, "axes": [json.loads(description)], "storage": {"type": "double"}}
    ).axes[0]
