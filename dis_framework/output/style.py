"""One look for every figure: labels, colours and the mplhep style."""

import colorsys
import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import matplotlib as mpl
import matplotlib.style
import mplhep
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
FONT_SIZE, PAPER_FONT_SIZE = 12, 9.6  # points, of an axis's label. Its numbers are a sixth smaller.
LOOK = re.compile(
    r"font\.(family|serif|sans-serif)|mathtext\..*|.axis\.labellocation|.tick\.(direction|top|right|minor\.visible)"
)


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
    """mplhep's ROOT style at sizes that suit panels of about 4.5 × 3.5 inches."""
    fonts = {"font.family": "DejaVu Sans", "mathtext.fontset": "dejavusans"}
    return mpl.style.context([mplhep.style.ROOT, _sizes(FONT_SIZE) | fonts])


def mplhep_styles() -> dict[str, Mapping[str, Any]]:
    """Those that set a whole figure's look and need no LaTeX, by name."""
    every = {name: getattr(mplhep.style, name) for name in mplhep.style.__all__}
    whole = {name: each for name, each in every.items() if isinstance(each, dict) and "font.size" in each}
    return {name: each for name, each in whole.items() if not each.get("text.usetex")}


def paper_style(name: str) -> AbstractContextManager[None]:
    """The fonts and ticks of one of mplhep's styles. Its sizes are for a slide, so ours replace them."""
    look = {key: value for key, value in mplhep_styles()[name].items() if LOOK.fullmatch(key)}
    # DejaVu and STIX have the signs that an experiment's font lacks.
    fonts = {
        "font.family": [look.get("font.family", "sans-serif"), "DejaVu Sans"],
        "mathtext.fallback": "stix",
    }
    return mpl.style.context(["default", look | _sizes(PAPER_FONT_SIZE) | fonts])


def _sizes(font_size: float) -> dict[str, Any]:
    """What all our styles share: sizes in proportion to the type, and the colours."""
    scale = font_size / FONT_SIZE
    ticks = {"major.size": 6 * scale, "minor.size": 3 * scale, "labelsize": "small"}
    return {f"{axis}tick.{key}": value for axis in "xy" for key, value in ticks.items()} | {
        "font.size": font_size,
        "axes.titlesize": "medium",
        "axes.linewidth": scale,
        "axes.prop_cycle": f"cycler(color={list(FURTHER_COLOURS)})",
        "legend.fontsize": "small",
        "legend.frameon": False,
        "mathtext.default": mpl.rcParamsDefault["mathtext.default"],
        "savefig.bbox": None,
    }
