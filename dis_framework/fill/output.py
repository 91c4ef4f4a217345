"""The processor's output: nested mappings of histograms, rows and numbers, which add leaf by leaf."""

from collections.abc import Iterator, Mapping
from typing import Any

import hist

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
    """Add a leaf to the one under a key, or put it there."""
    parent = branch(output, *key[:-1])
    parent[key[-1]] = parent[key[-1]] + leaf if key[-1] in parent else leaf


def leaves(output: Mapping[str, Any], start: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Every histogram, table and number, with its key."""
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
