"""A described detector with some of its keys changed."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from dis_framework import InputError
from dis_framework.model.errors import about

from .description import PARTS, Calorimeter, Description, Region, Tracker

Table = dict[str, Any]


def changed(base: Description | None, keys: Mapping[str, Any]) -> Description:
    """The base with the keys of a detector file laid over it. With no base, they are the whole detector."""
    changes = _as_in_a_file(keys)
    if base is None:
        return Description(**changes)
    tables = base.model_dump()
    for key, change in changes.items():
        if key in PARTS:
            with about(key):
                tables[key] = _changed_part(tables[key], change, Tracker if key == "tracker" else Calorimeter)
        elif isinstance(change, dict) and isinstance(tables.get(key), dict):
            tables[key] |= change
        else:
            tables[key] = change
    return Description(**tables)


def _as_in_a_file(value: Any) -> Any:
    """Python has more kinds of tables, lists and numbers than TOML."""
    if isinstance(value, Mapping):
        return {str(key): _as_in_a_file(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_as_in_a_file(inner) for inner in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _changed_part(regions: list[Table], changes: Any, kind: type[Region]) -> list[Table]:
    """The regions after one change, or after a list of them in turn. An empty list removes the part."""
    if changes == []:
        return []
    for change in changes if isinstance(changes, list) else [changes]:
        if not isinstance(change, dict):
            raise InputError(f"write a change as {{ eta = [-1, 1], constant = 0.02 }}, not {change!r}")
        if change.keys() <= kind.model_fields.keys() - {"eta"}:  # it names no range
            if not regions:
                raise InputError("the base has none to change; give the eta of a new region")
            regions = [kind(**region | change).model_dump() for region in regions]
        else:
            regions = _changed_range(regions, kind(**change).model_dump(exclude_unset=True))
    return regions


def _changed_range(regions: list[Table], change: Table) -> list[Table]:
    """The regions with new values in one range of η. Where there was nothing, the range is a new region."""
    low, high = change["eta"]
    pieces = list(_cut(regions, low, high))
    inside = [piece for piece in pieces if low <= piece["eta"][0] < high]
    if not inside:
        return [*regions, change]
    if not np.isclose(sum(piece["eta"][1] - piece["eta"][0] for piece in inside), high - low, rtol=1e-9):
        raise InputError(
            f"the base covers only a part of eta = {change['eta']}; "
            "give the range that changes and the range that is new apart"
        )
    return [piece | change | {"eta": piece["eta"]} if piece in inside else piece for piece in pieces]


def _cut(regions: list[Table], *cuts: float) -> Iterator[Table]:
    """The same regions, in pieces that end at these values of η."""
    for region in regions:
        low, high = region["eta"]
        edges = [low, *(cut for cut in cuts if low < cut < high), high]
        yield from (region | {"eta": list(ends)} for ends in pairwise(edges))
