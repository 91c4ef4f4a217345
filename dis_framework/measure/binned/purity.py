"""Purity, stability and acceptance, and a binning that meets a goal for them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...model.arrays import Floats, Integers, effective_events, quotient
from ...model.binning import Binning
from ...model.errors import InputError
from ...model.matrices import Matrix, dense
from ...model.response import Response, stored


class BinQuality(NamedTuple):
    """How well the detector resolves and accepts each particle-level bin."""

    purity: Floats  # of the events measured in a bin, the share generated in it
    stability: Floats  # of the selected events generated in a bin, the share measured in it
    acceptance: Floats  # of the events generated in a bin, the share selected and measured anywhere


def _enclosing_bins(response: Response) -> Integers | None:
    """For each detector-level bin the particle-level bin around it; None if they do not nest."""
    same_observables = set(response.truth.names) <= set(response.reco.names)
    return response.truth.enclosing(response.reco) if same_observables else None


def _square(response: Response, enclosing: Integers) -> tuple[Matrix, Floats]:
    """Migrations between particle-level bins, and everything measured in each."""
    from scipy.sparse import csr_array

    rows = np.arange(1, len(enclosing) + 1)
    shape = len(response.truth) + 2, len(response.reco) + 2
    summing = csr_array((np.ones(len(rows)), (enclosing, rows)), shape)
    parts = [stored(part).values for part in (response.migrations, response.fakes) if part is not None]
    moved = summing @ parts[0]
    measured = summing @ sum(cells.sum(axis=1) for cells in parts)
    return moved[1:-1, 1:-1], measured[1:-1]


def _selected(response: Response) -> Floats:
    """The sums of weights and of their squares of each particle-level bin's events that are measured."""
    return np.array([cells[response.rows].sum(axis=0)[1:-1] for cells in stored(response.migrations)])


def bin_quality(response: Response) -> BinQuality:
    """Purity, stability and acceptance. The first two are NaN unless the two levels' bins nest."""
    selected = _selected(response)[0]
    acceptance = quotient(selected, response.generated[1:-1])
    if (enclosing := _enclosing_bins(response)) is None:
        return BinQuality(np.full_like(selected, np.nan), np.full_like(selected, np.nan), acceptance)
    moved, measured = _square(response, enclosing)
    return BinQuality(quotient(moved.diagonal(), measured), quotient(moved.diagonal(), selected), acceptance)


def propose_binning(response: Response, purity: float = 0.3, min_events: float = 100) -> Binning:
    """Merge the bins of a finely binned response along its first axis until each meets the goal.

    Bins at the ends that cannot meet it are left out.

    Args:
        response: With fine bins, as from `result.response(measurement, method)`.
        purity: The least purity and stability.
        min_events: The fewest effective events that the simulation selects in a bin.

    Example:
        >>> bins = disfw.Binning.grid(x=[0, 1, 2, 3, 4])
        >>> cells = np.pad(np.kron(np.eye(2), np.full((2, 2), 500.0)), 1)  # neighbours mix in pairs
        >>> response = disfw.Response(bins, bins, disfw.Counts(cells, cells), disfw.Counts(*np.zeros((2, 6))))
        >>> disfw.propose_binning(response, purity=0.8).edges
        (array([0., 2., 4.]),)
    """
    if not 0 < purity < 1:
        raise InputError(f"the purity goal is a fraction between 0 and 1, not {purity}")
    if (enclosing := _enclosing_bins(response)) is None:
        raise InputError("a proposal needs detector-level bins that lie within the particle-level ones")
    fine = response.truth
    moved, measured = _square(response, enclosing)
    moved = dense(moved)
    selected = _selected(response)

    def good(run: Integers) -> bool:
        staying = moved[np.ix_(run, run)].sum()
        sums = selected[:, run].sum(axis=1)
        is_pure = staying >= purity * max(measured[run].sum(), sums[0])
        return bool(is_pure and effective_events(sums) >= min_events)

    runs = [run for row in _rows(fine) for run in _good_runs(row, good)]
    if not runs:
        raise InputError(
            f"no merging along {fine.names[0]} reaches a purity of {purity:g}; widen the other axis"
        )
    firsts, lasts = [run[0] for run in runs], [run[-1] for run in runs]
    return replace(fine, lower=fine.lower[firsts], upper=fine.upper[lasts])


def _rows(binning: Binning) -> list[Integers]:
    """Bins that touch along the first axis and agree in the others. Categories never touch."""
    order = np.lexsort(binning.lower.T)
    lower, upper = binning.lower[order], binning.upper[order]
    follows = (lower[1:, 0] == upper[:-1, 0]) & (lower[1:, 1:] == lower[:-1, 1:]).all(axis=1)
    follows &= binning.names[0] not in binning.categories
    return np.split(order, np.flatnonzero(~follows) + 1)


def _good_runs(row: Integers, good: Callable[[Integers], bool]) -> list[Integers]:
    """A row split into good runs. Each ends as soon as it is good, from the first start that gives one."""
    for first in range(len(row)):
        runs, start = [], first
        for stop in range(first + 1, len(row) + 1):
            if good(row[start:stop]):
                runs.append(row[start:stop])
                start = stop
        if runs:
            with_rest = row[start - len(runs[-1]) :]
            return [*runs[:-1], with_rest] if good(with_rest) else runs
    return []
