"""How a result draws itself, though it may not import the plots."""

from contextlib import nullcontext
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw(
    plot: str, ax: "Axes | None", *arguments: Any, size: tuple[float, float] = (6.4, 4.8), **options: Any
) -> "Axes":
    """Call a function of `output.plots`, and return the Axes.

    Args:
        plot: Its module and name, as "spectrum:plot_spectrum".
        ax: Where to draw. With None it is a new pyplot figure in the house style, which a notebook shows.
        *arguments: What the function takes after the Axes.
        size: That of a new figure, in inches.
        **options: Further arguments of the function.

    Example:
        >>> from matplotlib.figure import Figure
        >>> from dis_framework.support.plotting import draw
        >>> spectrum = disfw.Spectrum.at_points({"x": [0.1, 0.2]}, [0.4, 0.3], 0.01)
        >>> draw("spectrum:plot_spectrum", Figure().add_subplot(), spectrum).get_xlabel()
        '$x$'
    """
    with resolve_name("dis_framework.output.style:house_style")() if ax is None else nullcontext():
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
        resolve_name(f"dis_framework.output.plots.{plot}")(ax, *arguments, **options)
    return ax
