"""Where a simulation starts in Q², and whether that is low enough for a selection."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.arrays import Floats

if TYPE_CHECKING:
    import hist

WINDOW = 10  # bins on each side of a cut
SHIFT = 3.0  # in Q², at which the missing events are imitated
FEWEST_EVENTS = 20


def sharp_start(counts: Floats, edges: Floats) -> float:
    """The generator's cut, from a finely binned spectrum of Q²; 0 if the spectrum rises smoothly."""
    cumulative = np.cumsum(np.pad(counts, (WINDOW + 1, WINDOW)))
    within = cumulative[WINDOW:] - cumulative[:-WINDOW]
    below = within[: len(counts)]
    above = within[WINDOW : WINDOW + len(counts)]
    step = np.where(above >= FEWEST_EVENTS, above - 4 * below, 0)
    if step.max() <= 0:
        return 0.0
    # The cut passes through the bin at the best step or the one before, and leaves it partly filled.
    best = int(step.argmax())
    full_bin = max(counts[best + 1 : best + 4].mean(), 1)
    bins_filled = counts[max(best - 1, 0) : best + 1].sum() / full_bin
    return float(edges[best + 1] * (edges[0] / edges[1]) ** min(bins_filled, 2))


def missing_share(migration: "hist.Hist[Any]", cut: float, lowest_selected: float) -> float:
    """The share of selected events that would come from below the generator's cut, which has none.

    DIS nearly scales with Q², so the simulation can show this with cut and selection both moved up.
    """
    weights = migration.values()
    ln_edges = np.log(migration.axes["true"].edges)

    def below(value: float) -> Floats:
        """The share of each bin that lies below a Q²."""
        return np.asarray(np.clip((np.log(value) - ln_edges[:-1]) / np.diff(ln_edges), 0, 1))

    if not weights.sum() > 0:
        return 0.0
    cumulative = np.cumsum(weights.sum(axis=0)) / weights.sum()
    start = np.exp(np.interp(1e-3, cumulative, ln_edges[1:]))  # of the measured Q²
    selected = weights @ (1 - below(SHIFT * max(start, lowest_selected)))
    return float(below(SHIFT * cut) @ selected / selected.sum()) if selected.sum() > 0 else 0.0
