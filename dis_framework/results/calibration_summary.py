"""A calibration in words."""

from dataclasses import dataclass
from typing import Self

from ..config.analysis import Analysis
from ..config.corrections import Correction, modes_of
from ..model.errors import InputError
from .calibration import MISFIT_REMEDY, Calibration
from .sums.run import Finding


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
    def misfit(self) -> str | None:
        """What speaks against the curves, if they do not describe the data."""
        is_poor = bool(self.analysis.named("data")) and self.calibration.fits_poorly
        return f"{self.calibration.misfit}. Remedy: {MISFIT_REMEDY}" if is_poor else None

    def required_to_fit(self) -> Self:
        """Itself, unless the misfit stops it."""
        if self.misfit and "balances" not in self.analysis.accept:
            raise InputError(Finding("balances", self.misfit).with_way_out)
        return self

    def __repr__(self) -> str:
        cautions = [f"Caution: {self.misfit}."] if self.misfit else []
        return "\n".join(
            [self.analysis.title, *cautions, *calibration_statements(self.analysis, self.calibration)]
        )
