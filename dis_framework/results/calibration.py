"""What a calibration found: its corrections, how well it fits, and what its plots need."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from ..config.analysis import Analysis
from ..config.corrections import CALIBRATION, KINDS, Correction, Curve
from ..measure.agreement import SIGNIFICANT
from ..measure.agreement.cells import (
    ANGLE_EDGES,
    BALANCES,
    DELTA_EDGES,
    PT_BALANCE_EDGES,
    Tally,
    curve_centres,
)
from ..measure.agreement.curves import Curves
from ..measure.agreement.freedoms import FREEDOMS
from ..model.arrays import Floats, summed

MAX_CHI2_PER_BIN = 1.5  # with enough events a smaller excess is significant too, but harmless.
MISFIT_REMEDY = (
    "more differs than scales, smearing and the lepton's angle; "
    "look in the control plots for a cut, noise, a background or a dead region"
)
DIGITS = 6  # so that the order of a sum, and with it the executor, has no say
BALANCE_EDGES = {"pt_balance": PT_BALANCE_EDGES, "delta": DELTA_EDGES}
# The kinds of systematic and of correction whose errors a calibration replaces.
REPLACED = (*(freedom.kind for freedom in FREEDOMS.values()), "hadron_resolution")


class Calibration(NamedTuple):
    """How a calibration went. Its curves are among the analysis's `corrections`.

    Attributes:
        before: The χ² of the balances with no calibration.
        after: And with it.
        ndf: Their number of bins.
        replaced: The declared systematics whose place its errors take.
        common_scale: The error in the lepton's angle, in radians, that stands for a common scale of both p_T.
        profiles: By balance, angle and "data", "before" or "after": lists of η, the mean and its error.
    """

    before: float
    after: float
    ndf: int
    replaced: list[str]
    common_scale: float
    profiles: Mapping[str, Mapping[str, Mapping[str, list[list[float]]]]]

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.ndf, self.after))

    @property
    def fits_poorly(self) -> bool:
        return self.p_value < SIGNIFICANT and self.after > MAX_CHI2_PER_BIN * self.ndf

    @property
    def misfit(self) -> str:
        return f"the calibration does not describe the data: its χ² is {self.after:,.0f} for {self.ndf} bins"


def replaced_errors(analysis: Analysis) -> list[str]:
    """The systematics and corrections whose errors the data will tell."""
    corrections = {n: c for n, c in analysis.corrections.items() if c.has_error and c.per == "event"}
    return [name for name, each in {**analysis.systematics, **corrections}.items() if each.kind in REPLACED]  # type: ignore[attr-defined]


def declared_angle_error(analysis: Analysis) -> float:
    sizes = [
        max(each.options.get(key) or 0.0 for key in ("size", "up", "down"))
        for each in analysis.systematics.values()
        if each.kind == "lepton_theta"
    ]
    of_corrections = (each.error for each in analysis.corrections.values() if each.kind == "lepton_theta")
    return float(np.linalg.norm([*sizes, *(error for error in of_corrections if isinstance(error, float))]))


def values_of(kind: str, parameters: Floats) -> Floats:
    """A curve's values as a correction takes them."""
    return np.sqrt(parameters.clip(0)) if kind.endswith("resolution") else KINDS[kind].neutral + parameters


def modes_of_covariance(covariance: Floats) -> Floats:
    """Independent changes of one standard deviation, as rows. They are the columns of Cholesky's root."""
    widths = np.sqrt(covariance.diagonal())
    correlations = covariance / np.outer(widths, widths) + 1e-9 * np.eye(len(widths))
    return np.asarray(widths * np.linalg.cholesky(correlations).T)


def as_corrections(curves: Curves, parameters: Floats, modes: Floats) -> dict[str, Correction]:
    """The fitted curves, with their errors."""
    corrections = {}
    for name, freedom in FREEDOMS.items():
        own = curves.own(name)
        curve = Curve(
            along=freedom.along,
            at=curves.knots[freedom.along].tolist(),
            values=values_of(freedom.kind, parameters[own]).round(DIGITS).tolist(),
            modes=(modes[:, own].round(DIGITS + 1) + 0.0).tolist(),
        )
        corrections[f"{CALIBRATION} of {name}"] = Correction(kind=freedom.kind, value=curve)
    return corrections


def calibrated(analysis: Analysis, corrections: Mapping[str, Correction]) -> Analysis:
    """The analysis with these corrections, and without the errors that they replace."""
    replaced, exact = replaced_errors(analysis), dict.fromkeys(("error", "up", "down"))
    own = {n: c.model_copy(update=exact) if n in replaced else c for n, c in analysis.corrections.items()}
    systematics = {name: each for name, each in analysis.systematics.items() if name not in replaced}
    return analysis.replace(calibrate=None, corrections=own | dict(corrections), systematics=systematics)


def profiles_of(tallies: Mapping[str, Tally]) -> dict[str, Any]:
    """Each balance's geometric mean along each angle. Its two outermost places on each side are left out."""
    profiles: dict[str, Any] = {balance: {angle: {} for angle in ANGLE_EDGES} for balance in BALANCE_EDGES}
    for label, tally in tallies.items():
        places = np.unravel_index(tally.cell, BALANCES)
        for (balance, edges), place in zip(BALANCE_EDGES.items(), places[2:], strict=True):
            centres = np.pad(np.log(edges[1:] * edges[:-1])[1:-1] / 2, (2, 3), constant_values=np.nan)[place]
            is_inside, values = np.isfinite(centres), np.nan_to_num(centres)
            for angle, along in zip(ANGLE_EDGES, places, strict=False):
                weights, squares = (row * is_inside for row in tally[1:])
                total, first, second, spread = (
                    summed(along, row) for row in (weights, weights * values, weights * values**2, squares)
                )
                shown = np.flatnonzero((total > 0) & (total**2 > 50 * spread))
                mean = first[shown] / total[shown]
                error = np.sqrt(abs(second[shown] / total[shown] - mean**2) * spread[shown]) / total[shown]
                rows = [curve_centres(angle)[shown], np.exp(mean), error]
                profiles[balance][angle][label] = np.round(rows, DIGITS).tolist()
    return profiles
