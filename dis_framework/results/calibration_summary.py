"""A calibration in words."""

from dataclasses import dataclass

from scipy.special import chdtrc

from ..config.analysis import Analysis
from ..config.corrections import Correction, modes_of
from .calibration import Calibration
from .verdict_summary import SIGNIFICANT

POOR_FIT = 1.5  # χ² per bin. With enough events a smaller excess is significant too, but harmless.


def fits_poorly(calibration: Calibration) -> bool:
    is_significant = chdtrc(calibration.ndf, calibration.after) < SIGNIFICANT
    return bool(is_significant and calibration.after > POOR_FIT * calibration.ndf)


def calibration_statements(analysis: Analysis, calibration: Calibration | None) -> list[str]:
    """How the fit went, and what became of the declared errors."""
    if calibration is None:
        is_pasted = bool(modes_of(analysis.corrections))
        return ["Calibrated by the curves in the corrections, with their errors."] if is_pasted else []
    if analysis.named("data"):
        fit = (
            f"Calibrated to the data: the χ² of the balances is {calibration.before:,.0f} before "
            f"and {calibration.after:,.0f} after, for {calibration.ndf} bins."
        )
    else:
        fit = "With no data to fit, this is the calibration to expect: errors only, on neutral curves."
    names = ", ".join(f'"{name}"' for name in calibration.replaced)
    errors = f"replace the declared {names}" if names else "replace no declared systematic"
    scale = "No balance shows a common scale of the lepton's and the hadrons' pT"
    if calibration.common_scale:
        milliradians = 1000 * calibration.common_scale
        scale += f"; its error follows from that declared for the lepton's angle, {milliradians:.2g} mrad."
    else:
        scale += "; to give it an error, declare a systematic of the kind lepton_theta."
    return [fit, f"The calibration's errors include its floors, and {errors}.", scale]


def calibration_cautions(analysis: Analysis, calibration: Calibration | None) -> list[str]:
    if calibration is None or not analysis.named("data") or not fits_poorly(calibration):
        return []
    return [
        f"The calibration does not describe the data: its χ² is {calibration.after:,.0f} for "
        f"{calibration.ndf} bins. Scales, smearing and the lepton's angle are not all that differs; "
        "look in the control plots for a cut, noise, a background or a dead region."
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Calibrated:
    """What `calibrate` gives.

    Attributes:
        analysis: The settings with the fitted curves, and without the errors that they replace.
        calibration: The χ² before and after, and the profiles of the balances.
    """

    analysis: Analysis
    calibration: Calibration

    @property
    def corrections(self) -> dict[str, Correction]:
        """The fitted curves alone."""
        return {name: self.analysis.corrections[name] for name in modes_of(self.analysis.corrections)}

    @property
    def cautions(self) -> list[str]:
        """What speaks against using the curves."""
        return calibration_cautions(self.analysis, self.calibration)

    @property
    def statements(self) -> list[str]:
        """The summary, with any caution first."""
        cautions = [f"Caution: {caution}" for caution in self.cautions]
        return cautions + calibration_statements(self.analysis, self.calibration)

    def __repr__(self) -> str:
        return "\n".join([self.analysis.title, *self.statements])
