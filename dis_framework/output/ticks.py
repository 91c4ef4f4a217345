"""Few ticks with plain labels, and one artist that draws them all."""

import re
from functools import lru_cache

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.cbook import is_math_text
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedFormatter, FixedLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import IdentityTransform

from ..model.arrays import Floats

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
MAJOR, MINOR, PAD, FONT_SIZE = 6, 3, 5, 10  # points
MAX_TICKS = 7
LONG_LABEL = 30  # characters, above which it is shrunk if it is higher than its panel
LETTER = re.compile(
    r"(?<![^ (])\$([A-Za-z])(\^2)?\$(?![^ ,)])"
)  # such as $Q^2$, which is ten times quicker as text


def _multiples(low: float, high: float, steps: Floats | tuple[int, ...]) -> Floats:
    ticks = np.outer(10 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1), steps).ravel()
    return np.asarray(ticks[(ticks >= low * 0.999) & (ticks <= high * 1.001)])


def round_values(low: float, high: float, log: bool, most: int = MAX_TICKS) -> Floats:
    """Where to put the labelled ticks of an axis."""
    for steps in ((1,), (1, 3), (1, 2, 5)) if log else ():
        if len(ticks := _multiples(low, high, steps)) >= min(3, most - 1):
            return ticks[:: -(-len(ticks) // most)]
    ticks = np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high))
    return np.asarray(ticks[(ticks >= low) & (ticks <= high)])


def tick_labels(ticks: Floats) -> list[str]:
    """As 0.01 and 100 or, if any would be long, as 10⁻⁴ and 2×10⁶. Neither needs TeX."""

    def as_power(value: float) -> str:
        digits, power = f"{value:.3e}".split("e")
        return f"{float(digits):g}×10".removeprefix("1×") + str(int(power)).translate(SUPERSCRIPTS)

    sizes = abs(ticks) * (abs(ticks) > 1e-9 * abs(ticks).max(initial=0)) if (ticks <= 0).any() else ticks
    short = ((sizes == 0) | ((sizes >= 0.999e-3) & (sizes < 1e5))).all()
    return [
        "0" if not size else f"{t:g}" if short else as_power(t) for t, size in zip(ticks, sizes, strict=True)
    ]


def _ticks(axis: Axis) -> tuple[Floats, list[str], Floats]:
    """The major ticks, their labels and the minor ticks."""
    low, high = sorted(axis.get_view_interval())
    formatter, log = axis.get_major_formatter(), axis.get_scale() == "log"
    ticks = round_values(low, high, log) if log else np.asarray(axis.get_majorticklocs(), dtype=float)
    shown = np.flatnonzero((ticks >= low - 1e-9 * (high - low)) & (ticks <= high + 1e-9 * (high - low)) | log)
    if isinstance(formatter, FixedFormatter | NullFormatter):
        labels = [formatter(ticks[place], place) for place in shown.tolist()]
    else:
        labels = tick_labels(ticks[shown := shown[:: -(-len(shown) // (MAX_TICKS + 2)) or 1]])
    minor = _multiples(low, high, np.arange(1.0, 10)) if log and high < 1e7 * low else np.zeros(0)
    return ticks[shown], labels, minor


def text_inches(text: str, size: float) -> float:
    """The width of a text in the font that is in use, at a size in points."""
    font = FontProperties(size=size)
    widths = (
        text_to_path.get_text_width_height_descent(line, font, ismath=is_math_text(line))[0]
        for line in text.splitlines()
    )
    return float(max(widths, default=0)) / 72


@lru_cache(maxsize=1024)
def _width(label: str) -> float:
    """In points, in the report's font."""
    return 72 * text_inches(label, FONT_SIZE)


class Frame(Artist):
    """An Axes' box, ticks and labels. Matplotlib's own, at five artists a tick, take half its time."""

    zorder = 2.5

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self.ax = ax

    def draw(self, renderer: RendererBase) -> None:
        ax, point = self.ax, float(renderer.points_to_pixels(1))  # type: ignore[arg-type]
        box, pen = ax.bbox.get_points(), renderer.new_gc()
        font = FontProperties(family="DejaVu Sans", size=FONT_SIZE)
        pen.set_linewidth(0.9)
        strokes = []
        for along, axis in enumerate((ax.xaxis, ax.yaxis)):
            ticks, labels, minor = _ticks(axis)
            limits = axis.get_transform().transform(axis.get_view_interval())
            shares = (axis.get_transform().transform(np.r_[ticks, minor]) - limits[0]) / np.diff(limits)
            places = box[0, along] + shares * np.diff(box[:, along])
            lengths = point * np.repeat([MAJOR, MINOR], [len(ticks), len(minor)])
            order = slice(None, None, -1 if along else 1)
            for side, inward in zip(box[:, 1 - along], (1, -1), strict=True):
                strokes.append([(end, side)[order] for end in box[:, along]])
                if inward > 0 or not isinstance(axis.get_major_locator(), FixedLocator):
                    marks = zip(places, side + inward * lengths, strict=True)
                    strokes += [[(place, side)[order], (place, end)[order]] for place, end in marks]
            widths = [point * _width(label) if label else 0 for label in labels]
            for place, label, width in zip(places, labels, widths, strict=False):
                x = box[0, 0] - PAD * point - width if along else place - width / 2
                y = place - 0.36 * FONT_SIZE * point if along else box[0, 1] - (PAD + FONT_SIZE) * point
                if label:
                    flipped = renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y
                    renderer.draw_text(pen, x, flipped, label, font, 0)
            if along:
                corner = box[0, 0] - 2 * PAD * point - max(widths, default=0), box[1, 1]
            else:
                corner = box[1, 0], box[0, 1] - (2.2 * PAD + FONT_SIZE) * point
            axis.set_label_coords(*corner, transform=IdentityTransform())
            axis.label.set_text(
                LETTER.sub(lambda found: found[1] + "²" * bool(found[2]), axis.get_label_text())
            )
            if along and len(axis.get_label_text()) > LONG_LABEL:
                excess = axis.label.get_window_extent(renderer).height / ax.bbox.height
                axis.label.set_fontsize(float(axis.label.get_fontsize()) / np.clip(excess, 1, 1.7))
            axis.label.draw(renderer)
        codes = np.tile([Path.MOVETO, Path.LINETO], len(strokes))
        renderer.draw_path(pen, Path(np.concatenate(strokes), codes), IdentityTransform())
        pen.restore()


def plain_ticks(ax: Axes) -> None:
    """Give matplotlib's own axes the ticks that a `Frame` would draw, here and in the insets."""
    for axis in (ax.xaxis, ax.yaxis) if ax.axison else ():
        if isinstance(axis.get_major_locator(), FixedLocator) or axis.have_units():
            continue  # a plot or a user has chosen them
        ticks, labels, _ = _ticks(axis)
        axis.set_major_locator(FixedLocator(ticks.tolist()))
        axis.set_major_formatter(FixedFormatter([label.replace("-", "−") for label in labels]))
        axis.set_minor_formatter(NullFormatter())
    for inset in ax.child_axes:
        plain_ticks(inset)  # type: ignore[arg-type]


def frame(ax: Axes) -> None:
    """Put a `Frame` in the place of matplotlib's axes, here and in the insets."""
    if ax.axison:
        ax.set_axis_off()
        ax.add_artist(Frame(ax))
    for inset in ax.child_axes:
        frame(inset)  # type: ignore[arg-type]
