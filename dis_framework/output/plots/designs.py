"""The errors of a scan's designs, bin by bin."""

from matplotlib.axes import Axes

from ...results.designs import DesignErrors
from ..style import palette, plain
from .bins import bin_axis, hide_x_labels, legend_above, relative, steps

WIDE = 5  # ratios that span more than this factor are drawn on a logarithmic scale


def plot_designs(ax: Axes, errors: DesignErrors) -> None:
    """Two panels in the place of `ax`: statistical and total errors over those of the first design."""
    ax.set_axis_off()
    upper, lower = ax.inset_axes((0, 0.48, 1, 0.52)), ax.inset_axes((0, 0, 1, 0.45))
    first, colours = next(iter(errors.total)), palette(errors.total)
    kinds = {"statistical": errors.statistical, "total": errors.total}
    for panel, (kind, by_design) in zip((upper, lower), kinds.items(), strict=True):
        edges, _ = bin_axis(panel, errors.binning)
        for design, own in by_design.items():
            ratios = relative(own, by_design[first])
            style = {"ls": "--", "lw": 1, "zorder": 3} if design == first else {"lw": 1.5}
            steps(panel, edges[:-1], edges[1:], ratios, color=colours[design], label=plain(design), **style)
        low, high = panel.dataLim.intervaly
        panel.set_yscale("log" if high > WIDE * low > 0 else "linear")
        panel.set_ylabel(f"{kind} error, ratio")
    hide_x_labels(upper)
    legend_above(upper)
