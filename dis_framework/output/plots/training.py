"""How a training went."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from ..style import plain


def plot_loss(ax: Axes, history: Mapping[str, Sequence[float]]) -> None:
    """The curves of `trained.learned.history`, with a mark at the least validation loss."""
    for name, losses in history.items():
        (line,) = ax.plot(np.arange(1, len(losses) + 1), losses, ".-", label=plain(name))
        if name == "validation" and len(losses):
            best = int(np.argmin(losses))
            ax.plot(best + 1, losses[best], "o", ms=10, mfc="none", color=line.get_color(), label="best")
    ax.set(xlabel="epoch", ylabel="loss")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.xaxis.set_minor_locator(NullLocator())
    if history:
        ax.legend()
