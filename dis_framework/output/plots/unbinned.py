"""The diagnostics of an unbinned unfolding."""

import numpy as np
from matplotlib.axes import Axes

from ...measure.unbinned.checks import Marginal, WeightSummary
from ..style import REFERENCE_COLOUR
from .bins import bin_axis, legend_above, points, relative


def _ratios(ax: Axes, marginal: Marginal, level: str, label: str, target: str) -> None:
    edges, centres = bin_axis(ax, marginal.binning, level)
    before, after, errors = (
        relative(a, marginal.target) for a in (marginal.start, marginal.values, marginal.errors)
    )
    ax.axhline(1, color="0.4", lw=0.8)
    ax.stairs(before, edges, baseline=None, color=REFERENCE_COLOUR, ls="--", label="simulation")
    points(ax, centres, after, abs(errors), label=label)
    reach = np.clip(1.15 * np.nan_to_num([abs(before - 1), abs(after - 1) + abs(errors)]).max(), 0.02, 1)
    ax.set(ylim=(1 - reach, 1 + reach), ylabel=f"ratio to {target}")
    legend_above(ax)


def plot_agreement(ax: Axes, marginal: Marginal) -> None:
    """One of `unfolded.refolded.marginals`: the simulation over the data, before and after reweighting."""
    _ratios(ax, marginal, "measured", "reweighted", "data")


def plot_recovery(ax: Axes, marginal: Marginal) -> None:
    """One of the `marginals` of `unfolded.closure()` or of `unfolded.second_generator(...)`."""
    _ratios(ax, marginal, "true", "unfolded", "truth")


def plot_weights(ax: Axes, summary: WeightSummary) -> None:
    """`unfolded.weight_summary`: the factors that the unfolding gave the simulated events."""
    kept = summary.effective_events / summary.effective_events_before
    label = f"spread {summary.spread:.2f}, {kept:.0%} of the statistics kept"
    ax.stairs(summary.counts, summary.edges, color="black", label=label)
    ax.set(xscale="log", yscale="log", xlabel="factor", ylabel="simulated events")
    ax.set_ylim(0.5, 2 * summary.counts.max())
    legend_above(ax)
