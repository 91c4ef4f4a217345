"""The processor's output: nested mappings of histograms, rows and numbers, which add leaf by leaf."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import hist
import numpy as np
import uhi.io.json
from numpy.typing import NDArray

from .rows import Rows
from .sparse import SparseHist

Key = tuple[str, ...]
Output = dict[str, Any]


def branch(output: Output, *key: str) -> Output:
    """The mapping under a key, made if need be."""
    for name in key:
        output = output.setdefault(name, {})
    return output


def lookup(output: Mapping[str, Any], *key: str) -> Any:
    """What lies under a key, or None."""
    here: Any = output
    for name in key:
        if not isinstance(here, Mapping) or (here := here.get(name)) is None:
            return None
    return here


def add_to(output: Output, key: Key, leaf: Any) -> None:
    parent = branch(output, *key[:-1])
    parent[key[-1]] = parent[key[-1]] + leaf if key[-1] in parent else leaf


def leaves(output: Mapping[str, Any], start: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, inner in output.items():
        if isinstance(inner, Mapping):
            yield from leaves(inner, (*start, name))
        else:
            yield (*start, name), inner


def packed(*outputs: Mapping[str, Any]) -> Output:
    """The sum of some outputs, with every histogram sparse."""
    total: Output = {}
    for output in outputs:
        for key, leaf in leaves(output):
            add_to(total, key, SparseHist.of(leaf) if isinstance(leaf, hist.Hist) else leaf)
    return total


def to_arrays(output: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """Plain arrays for `numpy.savez`. `index` is JSON that describes the others, with UHI's axes."""
    axes: dict[str, int] = {}
    entries, histograms, arrays = list[dict[str, Any]](), [], dict[str, NDArray[Any]]()
    for number, (key, leaf) in enumerate(leaves(packed(output))):
        if isinstance(leaf, SparseHist):
            places = [axes.setdefault(_axis_text(axis), len(axes)) for axis in leaf.axes]
            entries.append({"key": key, "axes": places, "cells": len(leaf.cells)})
            histograms.append(leaf)
        elif isinstance(leaf, Rows):
            names = {name: f"rows{number}.{place}" for place, name in enumerate(leaf.columns)}
            entries.append({"key": key, "columns": names, "seen": leaf.seen, "limit": leaf.limit})
            arrays |= {names[name]: column for name, column in leaf.columns.items()}
        else:
            entries.append({"key": key, "value": leaf})
    index = {"axes": [json.loads(text) for text in axes], "entries": entries}
    return arrays | {
        "index": np.frombuffer(json.dumps(index, default=np.generic.item).encode(), dtype=np.uint8),
        "cells": np.concatenate([np.zeros(0, np.int64), *(h.cells for h in histograms)]),
        "sums": np.hstack([np.zeros((2, 0)), *(h.sums for h in histograms)]),
    }


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Output:
    index, cells, sums = json.loads(arrays["index"].tobytes()), arrays["cells"], arrays["sums"]
    axes = [_axis_from(stored) for stored in index["axes"]]
    output: Output = {}
    start = 0
    for entry in index["entries"]:
        leaf = entry.get("value")
        if "axes" in entry:
            part = slice(start, start := start + entry["cells"])
            leaf = SparseHist(tuple(axes[place] for place in entry["axes"]), cells[part], sums[:, part])
        elif "columns" in entry:
            columns = {name: arrays[stored] for name, stored in entry["columns"].items()}
            leaf = Rows(columns, entry["seen"], entry["limit"])
        add_to(output, tuple(entry["key"]), leaf)
    return output


def _axis_text(axis: Any) -> str:
    return json.dumps(hist.Hist(axis)._to_uhi_()["axes"][0], default=uhi.io.json.default)


def _axis_from(stored: Mapping[str, Any]) -> Any:
    return hist.Hist({"uhi_schema": 1, "axes": [stored], "storage": {"type": "double"}}).axes[0]
