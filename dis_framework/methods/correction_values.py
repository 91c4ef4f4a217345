"""A correction's value for each event or particle, from a number, a formula, a table, a curve or a file."""

import gzip
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from ..config.corrections import Curve, Published, Table, Value
from ..model.arrays import Floats
from ..model.errors import InputError, about, require
from ..model.formula import Formula
from ..support.files import with_home

MAX_FILE_BYTES = 200_000_000
FEW_POINTS = 50
Lookup = Callable[[str], Floats]  # the values of a name


@dataclass(frozen=True)
class Loaded:
    """A correctionlib file with its text, which travels to the workers and keys the checkpoints."""

    settings: Published
    text: str

    @property
    def correction(self) -> Any:
        corrections = _parsed(self.text)
        require("correction", self.settings.name, [*corrections, *corrections.compound])
        return {**corrections, **corrections.compound}[self.settings.name]


@lru_cache(maxsize=8)
def _parsed(text: str) -> Any:
    from correctionlib import CorrectionSet

    try:
        return CorrectionSet.from_string(text)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"is no correctionlib file ({str(error).strip():.200})") from None


def loaded(value: Value) -> Value | Loaded:
    """The value, with its file read and checked if it has one."""
    if not isinstance(value, Published):
        return value
    with about(value.path):
        opener = gzip.open if value.path.endswith(".gz") else open
        try:
            with opener(Path(with_home(value.path)), "rt", encoding="utf-8-sig") as file:
                text = file.read(MAX_FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(getattr(error, "strerror", None) or str(error)) from None
        except UnicodeDecodeError:
            raise InputError("is not UTF-8 text; save it as UTF-8") from None
        if len(text) > MAX_FILE_BYTES:
            raise InputError("a correctionlib file may hold 200 MB at most")
        inputs = {each.name: each.type for each in Loaded(value, text).correction.inputs}
        for name in value.inputs:
            require("input", name, inputs)
        for name in (n for n, kind in inputs.items() if kind == "string" and n not in value.inputs):
            raise InputError(
                f'its input {name} is a label; choose one, as in inputs = {{ {name} = "nominal" }}'
            )
    return Loaded(value, text)


def evaluated(value: Value | Loaded, lookup: Lookup, count: int) -> Floats:
    """`count` values, which are NaN where an input is absent."""

    def read(text: str) -> Floats:
        return Formula(text)(lookup, count)

    match value:
        case str():
            return read(value)
        case Table():
            return _from_table(value, read)
        case Curve():
            return np.asarray(_on_curve(read(value.along), np.array(value.at), np.array(value.values)))
        case Loaded():
            with about(value.settings.path):
                return _from_file(value, read, count)
    return np.full(count, value)


@njit(cache=True)  # type: ignore[untyped-decorator]
def _on_curve(along: Floats, at: Floats, values: Floats) -> Floats:
    """As `np.interp`, but NaN stays NaN. Counting a few points is far quicker than searching them."""
    slopes = np.append(np.diff(values) / np.diff(at), 0.0)
    result = np.empty(len(along))
    for i in range(len(along)):
        x, piece = min(max(along[i], at[0]), at[-1]), 0
        if len(at) > FEW_POINTS:
            piece = int(np.searchsorted(at, x, side="right")) - 1
        else:
            for point in at[1:]:
                piece += point <= x
        result[i] = values[piece] + slopes[piece] * (x - at[piece]) if along[i] == along[i] else np.nan
    return result


def _from_table(table: Table, read: Lookup) -> Floats:
    bins, columns = table.bins, [read(name) for name in table.bins.names]
    index = bins.index(*columns, nearest=True)
    is_known = index >= 0
    for axis, name in enumerate(bins.names):
        if name in bins.categories:  # no code or charge is near to another
            is_known &= np.isin(columns[axis], bins.category_values(axis))
    return np.where(is_known, np.take(table.values, index.clip(1, len(bins)) - 1), np.nan)


def _from_file(value: Loaded, read: Lookup, count: int) -> Floats:
    correction, arguments, is_known = value.correction, list[Any](), np.ones(count, dtype=bool)
    for each in correction.inputs:
        text = value.settings.inputs.get(each.name, each.name)
        hint = (
            "" if each.name in value.settings.inputs else f' (name it, as inputs = {{ {each.name} = "…" }})'
        )
        with about(f"its input {each.name}{hint}"):
            arguments.append(text if each.type == "string" else read(text))
        if each.type != "string":
            is_known &= np.isfinite(arguments[-1])
    for place, each in enumerate(correction.inputs):
        if each.type != "string":
            arguments[place] = arguments[place][is_known].astype(int if each.type == "int" else float)
    values = np.full(count, np.nan)
    try:
        values[is_known] = correction.evaluate(*arguments)
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(f"{value.settings.name} cannot be evaluated: {error}") from None
    return values
