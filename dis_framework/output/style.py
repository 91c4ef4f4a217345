"""One look for every figure: labels, colours and sizes."""

import colorsys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import matplotlib as mpl
import matplotlib.style
from matplotlib.colors import to_hex
from matplotlib.mathtext import MathTextParser

from ..model.quantity import STANDARD, Quantity, standard_quantity

# Methods and everything else have colours of their own, so that no source of error looks like a method.
PALETTE = (
    "#3f90da", "#ffa90e", "#832db6", "#2ca089", "#bd1f01",
    "#1b2a6b", "#a96b59", "#b9ac70", "#92dadd", "#94a4a2",
)  # fmt: skip
FURTHER_COLOURS = ("#e76300", "#e377c2", "#556b2f", "#717581", "#00a5e3", "#8dd35f", "#c71585", "#5d3a00")
REFERENCE_COLOUR = "#6b7a8f"  # of a truth or a prediction
GOLDEN = 0.618034  # steps of this size round the circle of hues stay far apart
FONT_SIZE = 12  # points, of an axis's label in the report
LOOK = {
    "xtick.direction": "in", "xtick.top": True, "xtick.minor.visible": True, "xaxis.labellocation": "right",
    "ytick.direction": "in", "ytick.right": True, "ytick.minor.visible": True, "yaxis.labellocation": "top",
}  # fmt: skip


def plain(text: str) -> str:
    """A user's text, kept from matplotlib's TeX parser and from its rule that hides labels like _name."""
    escaped = text.replace("$", r"\$")
    return " " + escaped if escaped.startswith("_") else escaped


@lru_cache(maxsize=256)
def _is_drawable(tex: str) -> bool:
    """Matplotlib knows only a part of TeX."""
    try:
        MathTextParser("path").parse(tex)
    except ValueError:
        return False
    return True


def _described(quantity: Quantity | str) -> Quantity:
    return standard_quantity(quantity) if isinstance(quantity, str) else quantity


def symbol(quantity: Quantity | str) -> str:
    """How a plot writes a quantity, or the standard one of that name."""
    own = _described(quantity)
    return own.tex if own.tex and (own in STANDARD.values() or _is_drawable(own.tex)) else plain(own.label)


def with_unit(text: str, unit: str | None) -> str:
    """As in "Q² [GeV²]"."""
    return f"{text} [{plain(unit).replace('^2', '²').replace('^3', '³')}]" if unit else text


def axis_label(quantity: Quantity | str, level: str = "") -> str:
    """A quantity with its unit, after a word such as "true"."""
    return with_unit(f"{level} {symbol(quantity)}".strip(), _described(quantity).unit)


def palette(methods: Iterable[str]) -> dict[str, str]:
    """A different colour for each method. Make it once, so that a method looks the same in every figure.

    Example:
        >>> from dis_framework.output.style import palette
        >>> palette(["el", "da"])
        {'el': '#3f90da', 'da': '#ffa90e'}
    """

    def shade(number: int) -> str:
        if number < len(PALETTE):
            return PALETTE[number]
        return to_hex(colorsys.hls_to_rgb(number * GOLDEN % 1, (0.3, 0.5, 0.65)[number % 3], 0.85))

    return {method: shade(number) for number, method in enumerate(dict.fromkeys(methods))}


def scaled(size: float) -> float:
    """A size that suits the report's type, in proportion to the type that is in use."""
    return size * float(mpl.rcParams["font.size"]) / FONT_SIZE


def house_style() -> AbstractContextManager[None]:
    """The report's look, which is that of ROOT, at sizes that suit panels of about 4.5 × 3.5 inches."""
    return style_with(LOOK, FONT_SIZE)


def style_with(look: Mapping[str, Any], font_size: float) -> AbstractContextManager[None]:
    """Some fonts and ticks, with our colours and with sizes in proportion to the type.

    Args:
        look: Settings of matplotlib.
        font_size: That of an axis's label, in points. Its numbers and the legends are a sixth smaller.
    """
    scale = font_size / FONT_SIZE
    ticks = {"major.size": 6 * scale, "minor.size": 3 * scale, "labelsize": "small"}
    ours = {f"{axis}tick.{key}": value for axis in "xy" for key, value in ticks.items()} | {
        "font.size": font_size,
        "axes.titlesize": "medium",
        "axes.linewidth": scale,
        "axes.prop_cycle": f"cycler(color={list(FURTHER_COLOURS)})",
        "legend.fontsize": "small",
        "legend.frameon": False,
    }
    return mpl.style.context(["default", {**look, **ours}])
