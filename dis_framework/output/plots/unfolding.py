"""A response and an unfolded result."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize, SymLogNorm

from ...measure.binned.unfolded import Unfolded
from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats
from ...model.binning import Binning
from ...model.errors import InputError
from ...model.response import Response
from ...support.covariance import correlation_of
from ..style import REFERENCE_COLOUR, plain
from .bins import bin_axis, hide_x_labels, legend_above, points, relative, split_for_ratio, steps
from .cells import colour_key, plot_cells

MAX_CELLS = 500  # along an axis; a page shows no more


def _thinned(edges: Floats, cells: Floats, axis: int) -> tuple[Floats, Floats]:
    """Where there are too many bins, each group of them shows its cell of the largest size."""
    starts = np.arange(0, len(edges) - 1, -((1 - len(edges)) // MAX_CELLS))
    low, high = np.fmin.reduceat(cells, starts, axis), np.fmax.reduceat(cells, starts, axis)
    return np.append(edges[starts], edges[-1]), np.where(high >= -low, high, low)


def _matrix(
    ax: Axes,
    cells: Floats,
    across: tuple[Binning, str],
    up: tuple[Binning, str],
    label: str,
    ticks: list[float],
    **style: Any,
) -> None:
    x, cells = _thinned(bin_axis(ax, *across)[0], cells, axis=1)
    y, cells = _thinned(bin_axis(ax, *up, which="y")[0], cells, axis=0)
    colour_key(ax, plot_cells(ax, x, y, cells, **style), ticks, label)


def plot_response(ax: Axes, response: Response) -> None:
    """The probability that an event of each particle-level bin is found in each detector-level bin."""
    cells = response.probabilities[1:-1, 1:-1]
    axes = (response.truth, "true"), (response.reco, "measured")
    cells[cells <= 0] = np.nan
    _matrix(ax, cells, *axes, "probability", [0.001, 0.01, 0.1, 1], norm=LogNorm(1e-3, 1), cmap="Blues")


def plot_correlation(ax: Axes, result: Unfolded | Spectrum) -> None:
    """Between the bins, from all sources of error."""
    axis = result.binning, ""
    _matrix(
        ax,
        correlation_of(result.covariance),
        axis,
        axis,
        "correlation",
        [-1, 0, 1],
        norm=Normalize(-1, 1),
        cmap="RdBu_r",
    )


def plot_influence(ax: Axes, result: Unfolded) -> None:
    """On a scale that is logarithmic in both signs."""
    axes = (result.binning, "true"), (result.binning, "unfolded")
    _matrix(
        ax,
        result.influence,
        *axes,
        "influence",
        [-1, -0.01, 0, 0.01, 1],
        norm=SymLogNorm(1e-3, vmin=-1, vmax=1),
        cmap="RdBu_r",
    )


def plot_unfolded(ax: Axes, result: Unfolded, truth: Floats | None = None, truth_label: str = "true") -> None:
    """The result, and with `truth` (one number per regular bin) their ratio in a panel below."""
    if truth is None:
        plot_spectrum(ax, result.binning, result.values, result.errors, "unfolded")
    else:
        plot_comparison(ax, result.binning, result.values, result.errors, "unfolded", {truth_label: truth})


def plot_refolded(ax: Axes, result: Unfolded) -> None:
    """The data against the result folded back."""
    fit, reco = result.refolded, result.problem.reco
    inside = (fit.rows > 0) & (fit.rows <= len(reco))
    label = "refolded" + ("" if fit.p_value is None else f", p = {fit.p_value:.2g}")
    plot_comparison(ax, reco, fit.measured[inside], fit.errors[inside], "data", {label: fit.values[inside]})


def plot_spectrum(
    ax: Axes,
    binning: Binning,
    values: Floats,
    errors: Floats,
    label: str,
    references: dict[str, Floats] | None = None,
) -> None:
    edges, centres = bin_axis(ax, binning)
    styles = {"color": REFERENCE_COLOUR}, {"color": "0.5", "ls": "--"}
    for (name, reference), style in zip((references or {}).items(), styles, strict=False):
        steps(ax, edges[:-1], edges[1:], reference, lw=1, label=plain(name), **style)
    points(ax, centres, values, errors, label=label)
    # Bins that agree with zero would stretch a logarithmic scale.
    significant = values[values > errors]
    if len(significant) and significant.max() > 100 * significant.min():
        ax.set(yscale="log", ylim=(significant.min() / 3, 2 * np.nanmax(values + errors)))
    ax.set_ylabel("events per bin")
    legend_above(ax)


def plot_comparison(
    ax: Axes, binning: Binning, values: Floats, errors: Floats, label: str, references: dict[str, Floats]
) -> None:
    """Points against one or two references, with their ratio to the first in a panel below."""
    upper, lower = split_for_ratio(ax)
    plot_spectrum(upper, binning, values, errors, label, references)
    hide_x_labels(upper)
    reference = next(iter(references.values()))
    ratio, spread = relative(values, reference), relative(errors, abs(reference))
    points(lower, bin_axis(lower, binning)[1], ratio, spread)
    lower.axhline(1, color=REFERENCE_COLOUR, lw=1)
    reaches = (abs(ratio - 1) + spread)[np.isfinite(ratio)]
    reach = np.clip(1.15 * reaches.max(initial=0), 1e-3, 1)
    lower.set(ylim=(1 - reach, 1 + reach), ylabel="ratio")


def plot_errors(ax: Axes, result: Unfolded) -> None:
    """Relative errors by source."""
    edges, size = bin_axis(ax, result.binning)[0], abs(result.values)
    total = 100 * relative(result.errors, size)
    ax.stairs(total, edges, baseline=None, color="black", lw=2, label="total")
    for name, variances in result.variances.items():
        ax.stairs(100 * relative(np.sqrt(variances), size), edges, baseline=None, label=plain(name))
    if len(shown := total[total > 0]):
        ax.set(yscale="log", ylim=(shown.min() / 30, 1.5 * shown.max()))
    ax.set_ylabel("relative error [%]")
    legend_above(ax)


def plot_global_correlations(ax: Axes, result: Unfolded, label: str = "", **style: Any) -> None:
    """Call it again on the same axes, with labels, to compare methods."""
    edges = bin_axis(ax, result.binning)[0]
    name = f"{plain(label) or 'mean'}: {result.rho_avg:.2f}"
    ax.stairs(result.global_correlations, edges, baseline=None, label=name, lw=1.5, **style)
    ax.set(ylabel="global correlation", ylim=(0, 1))
    legend_above(ax)
    ax.set_yticks(np.linspace(0, 1, 6))


def plot_lcurve(ax: Axes, result: Unfolded) -> None:
    """The scan that chose tau: the L-curve, or the quantity that was minimised."""
    if (scan := result.scan) is None or result.tau is None:
        raise InputError("this result has no scan to draw; unfold with tau='lcurve', 'rho_avg' or 'sure'")
    if scan.score is None:
        x, y = np.log10(np.maximum([scan.chi2, scan.roughness], 1e-300))
        ax.set(xlabel=r"$\log_{10}\chi^2$", ylabel=r"$\log_{10}|L(x - x_0)|^2$")
        ax.locator_params(axis="x", nbins=4)
    else:
        x, y = scan.tau, scan.score
        names = {"sure": r"$\chi^2 + 2\,\mathrm{tr}\,P$", "rho_avg": "mean global correlation"}
        ax.set(xscale="log", xlabel=r"$\tau$", ylabel=names.get(scan.criterion, plain(scan.criterion)))
        ax.set_yscale("log" if y.max() > 30 * y.min() > 0 else "linear")
    chosen = abs(scan.tau - result.tau).argmin()
    ax.plot(x, y, ".-", color=REFERENCE_COLOUR)
    ax.plot(x[chosen], y[chosen], "*", ms=14, color="black", label=rf"$\tau$ = {result.tau:.3g}")
    ax.legend()
