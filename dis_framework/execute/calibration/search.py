"""Gauss-Newton steps towards the curves that make the drawn events balance like the data."""

import numpy as np

from ...config.analysis import Analysis
from ...measure.agreement.balances import Regions
from ...measure.agreement.comparison import FEWEST_EVENTS, BalanceComparison, ObservedTables
from ...measure.agreement.curves import Curves, Fit, least_squares, without_noise
from ...measure.agreement.physics import physics_weights
from ...methods.corrections import Corrections, Ready
from ...model.arrays import Floats
from ...model.errors import InputError
from ...results.calibration import as_corrections
from .draw import Draw

MOST_STEPS = 10
FAR = 4  # χ² per bin, above which rough slopes will do
PROBED = {True: 100_000, False: 400_000}  # the most events for the slopes, far from the minimum and near it
AT_REST = 10.0  # a step that would gain less χ² is taken on trust, and is the last
NOISE = 20.0  # by so much the χ² may rise in a good step, as events hop between cells
LARGEST = 0.19  # of any parameter. A scale that is further off needs a correction first.
PINNED = 1e5  # per radian, the weight that holds the mean of the lepton's angle


class Search:
    """Where the fit stands: its `parameters`, and the comparisons `before` any curve and `after` them."""

    def __init__(
        self, draw: Draw, data: ObservedTables, background: ObservedTables, analysis: Analysis
    ) -> None:
        self._draw, self._observed, self._analysis = draw, (data, background), analysis
        self.before = self.after = self._compared(Corrections())
        self.curves = Curves.of(self.before.expected, draw.plan.beams.e0)
        self.parameters = np.zeros(len(self.curves.prior))
        self._chi2_at_slopes = np.inf

    def _compared(self, corrections: Corrections, regions: Regions | None = None) -> BalanceComparison:
        (data, background), simulated = self._observed, self._draw.tables(corrections)
        physics = physics_weights(data.plane, background.plane, simulated.plane)
        is_exact = self._analysis.projection is not None
        comparison = BalanceComparison.of(data, background, simulated, physics, regions, is_exact)
        if comparison is None:
            raise InputError(f"it needs {FEWEST_EVENTS} selected events with both a lepton and hadrons")
        return comparison

    def _corrections(self, parameters: Floats) -> Corrections:
        settings = as_corrections(self.curves, parameters, np.zeros((0, len(parameters))))
        return Corrections({name: Ready.of(each) for name, each in settings.items()})

    @property
    def _is_far(self) -> bool:
        return self.after.chi2 > FAR * self.after.balances.ndf

    def step(self, curves: Curves, may_smear: bool = True) -> Fit:
        """The best parameters, if the balances were linear in them from here on."""
        after = self.after
        if after.chi2 < self._chi2_at_slopes / 2:  # the peaks have moved, and their slopes with them
            corrections, regions = self._corrections(self.parameters), after.balances.regions
            self._slopes = self._draw.slopes(corrections, regions, PROBED[self._is_far])
            self._chi2_at_slopes = after.chi2
        noisy, noise = (
            after.beside_radiation(after.balances.of_changes(s)) @ curves.basis for s in self._slopes
        )
        design = without_noise(noisy, noise, curves.prior)
        if not may_smear:
            design[:, curves.is_smearing] = 0
        # Far away, what is not linear acts like noise, and would throw the curves that are hardly seen.
        error = np.sqrt(after.chi2 / after.balances.ndf) if self._is_far else 1.0
        residuals = np.append(after.residuals + design @ self.parameters, 0) / error
        design = np.vstack([design / error, PINNED * curves.mean_angle])
        return least_squares(
            residuals, design, curves.prior, np.where(curves.is_smearing, 0, -LARGEST), LARGEST
        )

    def converged(self, curves: Curves) -> Fit:
        """The fit under one prior. Only real data move the curves, which would change pseudo-data too."""

        def cost_of(comparison: BalanceComparison, parameters: Floats) -> float:
            return comparison.chi2 + float(parameters @ np.linalg.solve(curves.prior, parameters))

        stride = 1.0
        for number in range(MOST_STEPS):
            # Smearing would hide a peak that is merely in the wrong place, so it waits for the scales.
            fit = self.step(curves, may_smear=number >= 2 or not self._is_far)
            if not self._analysis.named("data"):
                break
            cost = cost_of(self.after, self.parameters)
            trial = self.parameters + stride * (fit.parameters - self.parameters)
            if stride * (cost - fit.chi2) < AT_REST and not self._is_far:
                return fit._replace(parameters=trial)
            comparison = self._compared(self._corrections(trial), self.before.balances.regions)
            if cost_of(comparison, trial) < cost + NOISE:
                self.parameters, self.after = trial, comparison
            else:
                stride /= 2
        return fit._replace(parameters=self.parameters)
