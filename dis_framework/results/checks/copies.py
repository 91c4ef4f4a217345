"""Statistical: no event is there twice.

Rounded values repeat by chance. Events whose values lie one rounding step apart show how often, since
copying makes none of those.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy.special import pdtrc

from ...config.backgrounds import counted_together
from ...fill.fillers.sketches import AZIMUTH, EXTRA, VALUE, source_code
from ...fill.rows import Rows
from ...model.arrays import Floats, Integers
from ...model.errors import InputError
from ...model.randomness import mix
from ..sums.run import SliceRecord
from ..sums.weighting import Weighting

SIGNIFICANCE = 1e-6
CORRELATION = 30  # by which two columns may agree more often than if they were independent
PLACEHOLDERS = 10  # kinds of event with a whole number, such as 999, that may repeat at will
OFTEN = 4
FILES = 10
SAME_AZIMUTH = 0.01  # rad


def check(weighting: Weighting) -> None:
    """Look for copies. An alternative sample may have the simulation's events, so it stands alone."""
    run = weighting.run
    data, simulation = run.with_role("data"), run.with_role("simulation")
    others = [[r] for role in ("alternative", "born", "prediction") for r in run.with_role(role)]
    counted = data + simulation + run.with_role("background")
    sets = ([r for r in counted if r.slice.sample in names] for names in counted_together(run.analysis))
    for records in (data, *(together for together in sets if together != data), *others):
        for kind in ("measured", "runs"):
            _check(records, kind)
    for records in (simulation, *others, *([record] for record in run.with_role("background"))):
        _check(records, "truth")


def _check(records: Sequence[SliceRecord], kind: str) -> None:
    alike: dict[frozenset[str], list[Rows]] = {}
    for record in records:
        if (rows := record.sketch(kind)) is not None:
            alike.setdefault(frozenset(n for n in rows.columns if n.startswith(VALUE)), []).append(rows)
    for parts in alike.values():
        rows = reduce(add, parts)
        if (copied := copied_rows(rows.columns, rows.fraction)) is not None:
            names = {
                source_code(record.slice.sample, source): source
                for record in records
                for source in record.origins
            }
            pairs, counts = np.unique(np.sort(rows.columns["source"][copied]), axis=0, return_counts=True)
            one, other = sorted(names[code] for code in pairs[counts.argmax()])
            where = (
                f"{one} holds the same events twice" if one == other else f"{one} and {other} share events"
            )
            number = "" if kind == "runs" else f" (about {counts.max() / rows.fraction:,.0f})"
            raise InputError(
                f"{where}{number}, which would count twice; remove the copies, or simulate with other seeds"
            )


def copied_rows(columns: Mapping[str, Any], share: float) -> Integers | None:
    """Pairs of equal rows, if there are more than chance explains. The rows are a share of all events."""
    ordered = np.sort(columns["hash"])
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    order = np.argsort(columns["hash"], kind="stable")
    _, starts, counts = np.unique(ordered, return_index=True, return_counts=True)
    repeated = counts > 1
    distinct, pairs = order[starts], np.column_stack([order[starts], order[starts + counts - 1]])
    values = np.nan_to_num([column[distinct] for name, column in columns.items() if name.startswith(VALUE)])
    if not len(values):  # runs of events
        return pairs[repeated]
    repeated &= (
        (counts < OFTEN) | (values % 1 != 0).all(axis=0) | (np.count_nonzero(counts >= OFTEN) > PLACEHOLDERS)
    )
    if (azimuth := columns.get(EXTRA + AZIMUTH)) is not None:
        repeated &= ~(np.cos(azimuth[pairs[:, 0]] - azimuth[pairs[:, 1]]) < np.cos(SAME_AZIMUTH))
    if not len(pairs := pairs[repeated]):
        return None
    # Files may be rounded differently, so the steps of those with most repeats are also found one by one.
    sources, involved = np.unique(columns["source"][pairs], return_counts=True)
    alone = [
        _neighbours(values[:, columns["source"][distinct] == s])
        for s in sources[np.argsort(-involved)[:FILES]]
    ]
    neighbours = max(_neighbours(values), np.sqrt(alone).sum() ** 2)
    repeats = len(pairs) if neighbours else (counts[repeated] - 1).sum()
    by_chance = (2 * neighbours + _unseen(values)) / share
    return pairs if pdtrc(repeats - 1, by_chance) < SIGNIFICANCE else None


def _neighbours(values: Floats) -> int:
    """The pairs of rows that differ in one column alone, and there by one step between values that recur."""
    ranks = []
    for column in values:
        _, place, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks.append(np.where(counts > 1, np.cumsum(counts > 1), -2 - 2 * np.arange(len(counts)))[place])

    def hashed(columns: Sequence[Integers]) -> Any:
        return reduce(mix, columns, np.zeros(values.shape[1], np.uint64))

    places, moved = hashed(ranks), ([*ranks[:n], ranks[n] + 1, *ranks[n + 1 :]] for n in range(len(ranks)))
    return sum(int(np.count_nonzero(np.isin(hashed(columns), places))) for columns in moved)


def _unseen(values: Floats) -> float:
    """A bound on the repeats by chance from the two finest columns, for where no neighbour turns up."""
    pairs = max(values.shape[1] * (values.shape[1] - 1) / 2, 1)
    sizes = (np.unique(column, return_counts=True)[1] for column in values)
    agreeing = sorted((counts @ (counts - 1) / 2 + 1) / pairs for counts in sizes)
    return float(min(1.0, CORRELATION * pairs * agreeing[0] * agreeing[1]))
