"""The covariances and correlations that a HEPData record has as tables of their own."""

import hashlib
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...measure.spectra.covariances import (
    Covariances,
    ErrorSource,
    Jacobian,
    MatrixSource,
    deviations,
    diagonal,
    picking,
)
from ...measure.spectra.rows import TOLERANCE
from ...measure.spectra.spectrum import MAX_POINTS, STATISTICAL, Spectrum
from ...model.arrays import Floats, Integers, Mask
from ...model.errors import InputError
from .hepdata_errors import ROUNDING
from .hepdata_files import Cell, Table
from .hepdata_places import Interval, cell_interval, interval
from .tables import Places, axis_name, number

BOUND = re.compile(r"([^=]+)=(.+)|[^<]+<=?([^<]+)<.+|([^<>]+)[<>].+")  # x = 1-2, 1 < x < 2 or x > 1
MATRICES = (" covariance", " statistical covariance")  # end the names of those that we write

K = TypeVar("K")


class Matrix(NamedTuple):
    """A matrix as it was published, and where in it each row of a spectrum is.

    Attributes:
        entries: NaN where none is given.
        rows: For each of the spectrum's.
        identity: If it covers other tables too, the same whenever it is read. So their rows stay correlated.
    """

    entries: Floats
    rows: Integers
    identity: Hashable | None = None


def is_in_words(table: Table) -> bool:
    """Whether it has two axes whose bins are spelled out, as in "Q^2 = 5-8, P_T = 4-7"."""
    axes = table.independent_variables
    first = (axes[0].values[0].value or "") if len(axes) == 2 and axes[0].values else ""
    return bool(re.search(r"[A-Za-z].*[=<>]", first)) and "BIN" not in first


def matrix(table: Table, values: Table, where: Places, measured: Mask) -> Matrix:
    """A table of two axes. They count the rows of the values, repeat their bins, or name bins in words."""
    if len(table.independent_variables) != 2:
        raise InputError("a matrix needs two independent variables")
    cells = [axis.values for axis in table.independent_variables]
    if is_in_words(table):
        return _by_words(table, where)
    if len(measured) > (count := len(values.dependent_variables[0].values)):
        raise InputError("a matrix goes with one column of values; choose it with column=")

    def place(cell: Cell) -> tuple[float, float]:
        return cell_interval(cell, "a bin")[:2]

    pairs = [(place(i), place(j)) for i, j in zip(*cells, strict=True)]
    first = min(pairs)[0][0] if pairs else 1
    numbered = {(first + row, first + row): row for row in range(count) if first in (0, 1)}
    if not {i for i, _ in pairs} <= numbered.keys():
        numbered = {place(cell): row for row, cell in enumerate(values.independent_variables[0].values)}
    return Matrix(_entries(table, pairs, numbered, count), np.flatnonzero(measured))


def _entries(table: Table, pairs: Sequence[tuple[K, K]], numbered: Mapping[K, int], count: int) -> Floats:
    """The matrix of a table's cells, which need give only one half of it."""
    entries = np.full((count, count), np.nan)
    for row, ((i, j), cell) in enumerate(zip(pairs, table.dependent_variables[0].values, strict=True), 1):
        if i not in numbered or j not in numbered:
            raise InputError(f"row {row} is for a bin that the table of values lacks")
        if cell.value not in ("-", ""):
            entries[numbered[i], numbered[j]] = number(cell.value or "", f"row {row}")
    return np.where(np.isnan(entries), entries.T, entries)


def _by_words(table: Table, where: Places) -> Matrix:
    """A matrix with bins such as "Q^2 = 5.5-8.0 GeV^2, P_T = 4.5-7.0 GeV", perhaps of many tables."""
    first, second = ([cell.value or "" for cell in axis.values] for axis in table.independent_variables)
    if len(labels := list(dict.fromkeys(first + second))) > MAX_POINTS:
        raise InputError(f"a matrix may have {MAX_POINTS:,} bins, not {len(labels):,}")
    numbered = {label: index for index, label in enumerate(labels)}
    entries = _entries(table, list(zip(first, second, strict=True)), numbered, len(labels))
    matches = np.array([_rows_in(_bounds(label), where) for label in labels])
    for row in np.flatnonzero(matches.sum(axis=0) != 1):
        raise InputError(
            f"{matches[:, row].sum()} of its bins, which are written as {labels[0]!r}, fit row {row + 1} "
            f"of the values, whose axes and limits are {', '.join({**where.axes, **where.limits})}"
        )
    rows = matches.argmax(axis=0)
    if len(set(rows)) < len(rows):
        raise InputError(f"its bins, such as {labels[rows[0]]!r}, do not tell the rows of the values apart")
    digest = hashlib.sha256(repr(labels).encode() + entries.tobytes()).digest()
    return Matrix(entries, rows, digest if len(labels) > len(rows) else None)


def _bounds(label: str) -> dict[str, Interval]:
    bounds = {}
    for part in re.split(r"(?<!\\)[,;]", label):
        named = BOUND.fullmatch(re.sub(r"([<>])=", r"\1", part))
        if not named or not (ends := interval(named[2] or part)):
            raise InputError(f"cannot read the bin {label[:80]!r}; it should be like 'Q^2 = 5-8, P_T = 4-7'")
        bounds[axis_name((named[1] or named[3] or named[4]).strip())] = ends
    return bounds


def _rows_in(bounds: Mapping[str, Interval], where: Places) -> Mask:
    """The rows that are this bin."""
    known: dict[str, Sequence[Any]] = {**where.limits, **where.axes}
    same = np.full(len(next(iter(where.axes.values())).points), bounds.keys() <= known.keys())
    for name in bounds.keys() & known.keys():
        for ours, theirs in zip(known[name][:2], bounds[name][:2], strict=True):
            same &= np.isclose(ours, theirs, rtol=TOLERANCE, atol=0)
    return same


def with_matrices(spectrum: Spectrum, total: Matrix | None, statistical: Matrix | None) -> Spectrum:
    """The spectrum with these matrices, each a covariance or a correlation in shares or per cent."""
    sources = Covariances.of(spectrum.covariances)
    data = dict(sources.only(STATISTICAL).jacobians)
    others = {source: slopes for source, slopes in sources.jacobians.items() if source not in data}
    if statistical is not None:
        data = _source(STATISTICAL, statistical, spectrum.statistical_errors, "statistical")
    if total is None:
        return replace(spectrum, covariances=Covariances(data | others))
    # What the total has beyond the statistical errors and the shifts is one source.
    name = next(iter(others)).name if len(others) == 1 else "other"
    others = _source(name, total, spectrum.errors, "total")
    for each, slopes in data.items():
        assert isinstance(each, MatrixSource)  # as in any table
        others[MatrixSource(name, -each.matrix, ("less", each.identity))] = slopes
    if total.identity:  # it has what the shifts do between tables, which a join would count again
        spectrum = replace(spectrum, shifts={}, sides={})
    elif spectrum.shifts:
        others[MatrixSource(name, -spectrum.shift_matrix.T @ spectrum.shift_matrix)] = diagonal(
            np.ones(len(total.rows))
        )
    return replace(spectrum, covariances=Covariances(data | others))


def _source(name: str, given: Matrix, errors: Floats, kind: str) -> dict[ErrorSource, Jacobian]:
    own = given.entries[np.ix_(given.rows, given.rows)]
    for i, j in np.argwhere(~np.isfinite(own)):
        raise InputError(f"the {kind} matrix has no entry for the rows {i + 1} and {j + 1}")
    source = MatrixSource(name, np.nan_to_num(given.entries), given.identity or object())
    rows = picking(given.rows, len(given.entries))
    for one in (1, 100):
        if (own.diagonal() == one).all() and errors.any():
            return {source: diagonal(errors / np.sqrt(one)) @ rows}
    if errors.any() and len(off := np.flatnonzero(~np.isclose(deviations(own), errors, ROUNDING, 0))):
        raise InputError(
            f"row {off[0] + 1} has a {kind} error of {errors[off[0]]:.3g}, but the matrix gives "
            f"{deviations(own)[off[0]]:.3g}. Is it the {kind} covariance, in the same units?"
        )
    return {source: rows}
