"""A calibration's curves, and the balances before and after it."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from ...config.corrections import KINDS, Correction, Curve
from ...model.arrays import Floats
from ..style import FURTHER_COLOURS, PALETTE, REFERENCE_COLOUR
from .bins import hide_x_labels, legend_above, points, split_for_ratio

ANGLE_LABELS = {"lepton_eta": "lepton η", "hadron_eta": "hadronic η"}
ENERGY_LABELS = {"lepton_energy": "lepton energy [GeV]", "hfs_pt": "hadronic $p_T$ [GeV]"}
BALANCE_LABELS = {"pt_balance": "hadronic / lepton $p_T$", "delta": "$(E - p_z)\\,/\\,2E_0$"}
COLOURS = {"before": FURTHER_COLOURS[0], "after": PALETTE[0]}


def plot_curve(ax: Axes, correction: Correction) -> None:
    """A fitted correction at its knots, with the band of one error."""
    curve, kind = correction.value, correction.kind
    assert isinstance(curve, Curve)
    values = np.array(curve.values) - KINDS[kind].neutral
    errors = np.linalg.norm(curve.modes, axis=0)
    low, high = values - errors, values + errors
    factor, label = (1000, "shift [mrad]") if kind == "lepton_theta" else (100, "change [%]")
    if kind.endswith("resolution"):  # its modes add to the square
        low, high = np.sqrt(np.maximum([values**2 - errors, values**2 + errors], 0))
        label = "added smearing [%]"
    ax.fill_between(curve.at, factor * low, factor * high, color=COLOURS["after"], alpha=0.3, lw=0)
    ax.plot(curve.at, factor * values, "o-", color=COLOURS["after"], ms=3, lw=1.5)
    ax.axhline(0, color=REFERENCE_COLOUR, lw=1, zorder=1)
    ax.set(xlabel=(ANGLE_LABELS | ENERGY_LABELS)[curve.along], ylabel=label)
    ax.margins(x=0.03, y=0.1)


def plot_profile(
    ax: Axes, profile: Mapping[str, Sequence[Sequence[float]]], balance: str, angle: str
) -> None:
    """A balance's mean along an angle, with the data's excess over the simulation below it.

    Args:
        ax: Where to draw.
        profile: `result.calibration.profiles[balance][angle]`.
        balance: "pt_balance" or "delta".
        angle: "lepton_eta" or "hadron_eta".
    """
    upper, lower = split_for_ratio(ax)
    eta, data, data_errors = _rows(profile["data"])
    points(upper, eta, data, data * data_errors, label="data")
    for stage, colour in COLOURS.items():
        own_eta, means, errors = _rows(profile[stage])
        style = "--" if stage == "before" else "-"
        upper.plot(own_eta, means, style, color=colour, lw=1.5, label=f"simulation {stage}")
        shared, of_data, own = np.intersect1d(eta, own_eta, return_indices=True)
        excess = data[of_data] / means[own] - 1
        error = np.hypot(data_errors[of_data], errors[own])
        points(lower, shared, 100 * excess, 100 * error, color=colour, ms=3)
    upper.margins(y=0.1)
    upper.set_ylabel(BALANCE_LABELS[balance])
    hide_x_labels(upper)
    legend_above(upper)
    lower.axhline(0, color=REFERENCE_COLOUR, lw=1)
    lower.margins(y=0.15)
    lower.set(xlim=upper.get_xlim(), xlabel=ANGLE_LABELS[angle], ylabel="excess [%]")


def _rows(stored: Sequence[Sequence[float]]) -> Floats:
    return np.array(stored, dtype=np.float64)
