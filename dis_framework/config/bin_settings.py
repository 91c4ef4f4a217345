"""Binnings as an analysis describes them."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from ..model.arrays import Floats
from ..model.binning import MAX_BINS, Binning, checked_edges
from ..model.errors import InputError, about
from ..model.species import SPECIES, mistaken_for
from ..support.settings import Limits, Settings
from .cuts import flattened, with_species_codes


class EvenBins(Settings):
    range: Limits
    bins: Annotated[int, Field(gt=0, le=MAX_BINS)] | None = None
    per_decade: Annotated[int, Field(gt=0, le=100)] | None = None
    log: bool = False

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.bins is None) == (self.per_decade is None):
            raise InputError("give either bins or per_decade")
        if not np.isfinite(self.range).all() or ((self.log or self.per_decade) and self.range[0] <= 0):
            raise InputError(f"the range {list(self.range)} must be finite, and above 0 for logarithmic bins")
        return self

    def edges(self) -> Floats:
        low, high = self.range
        count = self.bins or max(round((self.per_decade or 0) * math.log10(high / low)), 1)
        return (np.geomspace if self.log or self.per_decade else np.linspace)(low, high, count + 1)


class Categories(Settings):
    """An axis with one bin for each of some whole numbers, such as charges or PDG codes."""

    values: Annotated[list[int], Field(min_length=1, max_length=MAX_BINS)]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len(set(self.values)) < len(self.values):
            raise InputError(f"the values {self.values} are not all different")
        return self


def _is_ragged(axis: Any) -> bool:
    return isinstance(axis, list | tuple) and any(isinstance(row, dict) or np.ndim(row) for row in axis)


def _edges(name: str, axis: Any) -> Floats:
    with about(name):
        if isinstance(axis, dict):
            return EvenBins(**axis).edges()
        if np.asarray(axis).dtype.kind not in "iuf":
            raise InputError(f"write a list of edges or {{ bins = 10, range = [0, 1] }}, not {axis!r:.80}")
    return checked_edges(name, axis)


def binning_from(given: Any) -> Binning:
    """From a table of observable to edges. Of two axes, one may have a list of edges per bin of the other."""
    if isinstance(given, Binning):
        return given
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"write bins as {{ x = [0.01, 0.1, 1] }}, not {given!r:.80}")
    if set(given) - {"categories"} == {"names", "lower", "upper"}:
        return Binning.from_dict(given)
    axes = flattened(with_species_codes(dict(given)), {*EvenBins.model_fields, *Categories.model_fields})
    categories = {name: axis for name, axis in axes.items() if isinstance(axis, dict) and "values" in axis}
    binning = _continuous({name: axis for name, axis in axes.items() if name not in categories})
    for name, axis in categories.items():
        with about(name):
            binning = binning.with_category(name, Categories(**axis).values)
    binning = binning.projected(list(axes))
    return binning.select(np.lexsort(binning.lower.T)) if categories else binning


def _continuous(given: Mapping[str, Any]) -> Binning:
    if not given:
        return Binning((), np.zeros((1, 0)), np.zeros((1, 0)))
    ragged = [name for name, axis in given.items() if _is_ragged(axis)]
    if not ragged:
        return Binning.grid(**{name: _edges(name, axis) for name, axis in given.items()})
    if len(given) != 2 or len(ragged) != 1:
        raise InputError("ragged bins need two observables, one of them with a single list of edges")
    (inner,), (outer,) = ragged, given.keys() - ragged
    rows = given[inner]
    # An empty row has no bins: give it one, and then take that away.
    edges = [_edges(inner, row) if np.size(row) else np.array([-2e300, -1e300]) for row in rows]
    binning = Binning.ragged(inner, _shared(edges), outer, _edges(outer, given[outer]))
    return binning.select(binning.lower[:, 0] > -1e300)


def _shared(rows: list[Floats]) -> list[Floats]:
    """The rows' edges, with one number for those that differ only by rounding, such as 0.3 and 3 × 0.1."""
    every = np.unique(np.concatenate([[], *rows]))
    distinct = every[np.diff(every, prepend=-np.inf) > 1e-14 * abs(every)]
    return [distinct[np.searchsorted(distinct, row, side="right") - 1] for row in rows]


def with_mistaken_species(binning: Binning) -> Binning:
    """The same bins for every species that one of theirs may be taken for."""
    if SPECIES not in binning.categories:
        return binning
    asked = binning.category_values(binning.names.index(SPECIES)).tolist()
    others = binning.projected([name for name in binning.names if name != SPECIES])
    _, firsts = np.unique(others.lower, axis=0, return_index=True)
    codes = sorted({*asked, *mistaken_for(asked)})
    with about(f"with the {len(codes)} species that are unfolded together"):
        binning = others.select(firsts).with_category(SPECIES, codes).projected(binning.names)
    return binning.select(np.lexsort(binning.lower.T))


def as_toml(key: str, binning: Binning) -> str:
    """The lines of an analysis file for bins in one observable, or ragged in the first of two."""

    def edges(chosen: Binning, axis: int) -> str:
        return f"[{', '.join(f'{edge:.6g}' for edge in chosen.edges[axis])}]"

    if binning.categories:
        raise InputError("bins are proposed for continuous axes only; leave out the categories")
    keys = [f"{key}.{name if name.isidentifier() else json.dumps(name)}" for name in binning.names]
    if binning.ndim == 1:
        return f"{keys[0]} = {edges(binning, 0)}"
    if binning.ndim > 2:
        raise InputError("ragged bins in an analysis file have two observables at most")
    in_row = [binning.lower[:, 1] == low for low in binning.edges[1][:-1]]
    rows = "".join(f"  {edges(binning.select(row), 0) if row.any() else '[]'},\n" for row in in_row)
    return f"{keys[0]} = [\n{rows}]\n{keys[1]} = {edges(binning, 1)}"


def halved(binning: Binning, axes: Iterable[int] | None = None) -> Binning:
    """Every bin cut in two along some axes or all, in the logarithm where the edges are nearer even in it."""
    lower, upper = binning.lower, binning.upper
    for axis in binning.continuous if axes is None else axes:
        low, high = lower[:, axis], upper[:, axis]
        logarithmic = binning.is_logarithmic(axis)
        first_upper, second_lower = upper.copy(), lower.copy()
        first_upper[:, axis] = second_lower[:, axis] = (
            np.sqrt(low * high) if logarithmic else (low + high) / 2
        )
        lower, upper = np.vstack([lower, second_lower]), np.vstack([first_upper, upper])
    order = np.lexsort(lower.T)
    return replace(binning, lower=lower[order], upper=upper[order])
