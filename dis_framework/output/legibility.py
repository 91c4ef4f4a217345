"""Whether the texts of a finished figure can be read."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

SMALLEST_TYPE = 6  # points
SLACK = 0.5  # points of a text's box that may be covered


def fault_in(figure: Figure) -> str | None:
    """The first text that is too small, leaves the page or runs into another; or None."""
    figure.draw_without_rendering()
    texts = [*figure.texts, *(text for ax in figure.axes for text in _texts(ax))]
    texts = [text for text in texts if text.get_visible() and text.get_text().strip()]
    boxes = [text.get_window_extent().padded(-SLACK * figure.dpi / 72) for text in texts]
    low, high = np.array([box.p0 for box in boxes]), np.array([box.p1 for box in boxes])
    for number, text in enumerate(texts):
        if float(text.get_fontsize()) < SMALLEST_TYPE:
            return f"{text.get_text()!r} is smaller than {SMALLEST_TYPE} points"
        if (low[number] < 0).any() or (high[number] > figure.bbox.size).any():
            return f"{text.get_text()!r} leaves the page"
        overlaps = ((low[:number] < high[number]) & (low[number] < high[:number])).all(axis=1)
        if overlaps.any():
            return f"{text.get_text()!r} runs into {texts[overlaps.argmax()].get_text()!r}"
    return None


def _texts(ax: Axes) -> Iterator[Text]:
    """Those that an Axes and its insets show."""
    yield from (child for child in ax.get_children() if isinstance(child, Text))
    if (legend := ax.get_legend()) is not None:
        yield from legend.get_texts()
    for axis in (ax.xaxis, ax.yaxis) if ax.axison else ():
        low, high = sorted(axis.get_view_interval())
        ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
        yield from (axis.label, *(label for place, label in ticks if low <= place <= high))
    for inset in ax.child_axes:
        yield from _texts(inset)  # type: ignore[arg-type]
