"""One look for every figure: labels, colours and the mplhep style."""

import zlib
from contextlib import AbstractContextManager

import matplotlib as mpl
import matplotlib.style
import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

METHOD_COLOURS = {
    "el": "#3f90da",
    "jb": "#94a4a2",
    "da": "#ffa90e",
    "sigma": "#832db6",
    "esigma": "#a96b59",
    "isigma": "#2ca089",
    "ida": "#b9ac70",
    "mixed": "#92dadd",
    "kf": "#bd1f01",
    "dnn": "#1b2a6b",
}
FURTHER_COLOURS = ("#e76300", "#e377c2", "#556b2f", "#717581", "#00a5e3", "#8dd35f", "#c71585", "#5d3a00")
REFERENCE_COLOUR = "#6b7a8f"  # of a truth or a prediction
SYMBOLS = {
    "x": "$x$",
    "y": "$y$",
    "q2": "$Q^2$",
    "w": "$W$",
    "tau1b": r"$\tau_1^b$",
    "log10_x": r"$\log_{10} x$",
    "log10_y": r"$\log_{10} y$",
    "log10_q2": r"$\log_{10}(Q^2/\mathrm{GeV}^2)$",
    "delta": "$E - p_z$",
    "e_gamma": r"$E_\gamma$",
    "lepton_energy": "lepton energy",
    "lepton_theta": "lepton polar angle",
    "hfs_sigma": r"hadronic $\Sigma$",
    "hfs_pt": "hadronic $p_T$",
}
UNITS = {"q2": "GeV$^2$", "lepton_theta": "rad"} | dict.fromkeys(
    ("w", "delta", "e_gamma", "lepton_energy", "hfs_sigma", "hfs_pt"), "GeV"
)


def plain(text: str) -> str:
    """A user's text, kept from matplotlib's TeX parser and from its rule that hides labels like _name."""
    escaped = text.replace("$", r"\$")
    return " " + escaped if escaped.startswith("_") else escaped


def symbol(name: str) -> str:
    return SYMBOLS.get(name) or plain(name)


def axis_label(name: str, level: str = "") -> str:
    """An observable with its unit, after a word such as "true"."""
    unit = f" [{UNITS[name]}]" if name in UNITS else ""
    return f"{level} {symbol(name)}{unit}".strip()


def colour(method: str) -> str:
    """A method's colour, the same in every figure."""
    return METHOD_COLOURS.get(method) or FURTHER_COLOURS[zlib.crc32(method.encode()) % len(FURTHER_COLOURS)]


def house_style() -> AbstractContextManager[None]:
    """mplhep's ROOT style at sizes that suit panels of about 4.5 × 3.5 inches."""
    sizes = {f"{axis}tick.{kind}.size": size for axis in "xy" for kind, size in (("major", 6), ("minor", 3))}
    fonts = {"font.size": 12, "font.family": "DejaVu Sans", "mathtext.fontset": "dejavusans"}
    cycle = {"axes.prop_cycle": f"cycler(color={list(FURTHER_COLOURS)})"}  # no method has these
    rest = {"axes.linewidth": 1, "legend.fontsize": 10, "axes.titlesize": 12, "savefig.bbox": None}
    return mpl.style.context([mplhep.style.ROOT, sizes | fonts | cycle | rest | {"mathtext.default": "it"}])


def _as_power(value: float) -> str:
    digit, power = f"{value:.0e}".split("e")
    return f"{digit}×10".removeprefix("1×") + str(int(power)).translate(
        str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
    )


def simplify_ticks(ax: Axes) -> None:
    """Few ticks with plain labels. Minor ticks and their TeX take most of the time that a figure costs."""
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_minor_locator(NullLocator())
        if axis.get_scale() == "log":
            low, high = sorted(axis.get_view_interval())
            powers = np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
            for steps in ((1,), (1, 3), (1, 2, 5), range(1, 10)):
                ticks = np.outer(10**powers, steps).ravel()
                if len(ticks := ticks[(ticks >= low * 0.999) & (ticks <= high * 1.001)]) >= 3:
                    break
            ticks = ticks[:: -(-len(ticks) // 7) or 1]
            short = ((ticks >= 0.999e-3) & (ticks < 1e5)).all()
            axis.set_ticks(ticks, [f"{tick:g}" if short else _as_power(tick) for tick in ticks])
    for inset in ax.child_axes:
        simplify_ticks(inset)  # type: ignore[arg-type]
