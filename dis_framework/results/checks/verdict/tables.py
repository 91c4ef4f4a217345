"""What the tests of the verdict have in common."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....measure.agreement.cells import PLANE, SimulatedTally
from ....measure.agreement.comparison import BalanceComparison, ObservedTables, SimulatedTables
from ....measure.agreement.curves import Curves, Fit, least_squares
from ....measure.agreement.physics import physics_weights
from ....model.arrays import Floats, quotient
from ...evaluated import EvaluatedRun
from ...sums import agreement as sums
from .effects import Sensitivity, outcomes_of

LARGEST_FACTOR = 4  # beyond which a change of first order means nothing


@dataclass(frozen=True, eq=False)
class Tables:
    """The tables of data and simulation with the fits to them, each worked out when it is first needed."""

    result: EvaluatedRun

    @cached_property
    def observed(self) -> tuple[ObservedTables, ObservedTables]:
        return sums.observed_tables(self.result.weighting)

    @cached_property
    def simulated(self) -> SimulatedTables:
        return sums.simulated_tables(self.result.weighting, self.result.analysis.named("simulation"))

    @cached_property
    def physics(self) -> Floats:
        data, background = self.observed
        return physics_weights(data.plane, background.plane, self.simulated.plane)

    @cached_property
    def comparison(self) -> BalanceComparison | None:
        return BalanceComparison.of(*self.observed, self.simulated, self.physics)

    @cached_property
    def curves(self) -> Curves:
        assert self.comparison is not None
        return Curves.of(self.comparison.expected, self.result.beams.e0)

    @cached_property
    def slopes(self) -> Floats:
        """The change of the residuals for each parameter of the probes."""
        recorded = sums.of_signal(self.result.weighting, "slopes", "balances")
        assert self.comparison is not None and recorded is not None  # noqa: PT018
        return self.comparison.beside_radiation(self.comparison.balances.of_slopes(sums.matrix_of(recorded)))

    @cached_property
    def design(self) -> Floats:
        return self.slopes @ self.curves.basis

    @cached_property
    def fit(self) -> Fit | None:
        """The detector that the balances ask for."""
        if self.comparison is None:
            return None
        return least_squares(self.comparison.residuals, self.design, self.curves.prior)

    @cached_property
    def sensitivities(self) -> list[Sensitivity]:
        return [Sensitivity(self.result, *each) for each in outcomes_of(self.result).items()]

    @property
    def is_unjudged(self) -> bool:
        """Whether something is published, but no bin can tell how much a difference matters."""
        return bool(self.result.analysis.unbinned) and not self.sensitivities

    def by_curves(self, simulated: Floats, *table: str) -> Floats:
        """The factor on each place of one of the simulation's tables, if it had the detector of the `fit`."""
        if self.fit is None or (slopes := sums.of_signal(self.result.weighting, "slopes", *table)) is None:
            return np.ones(len(simulated))
        change = sums.matrix_of(slopes) @ (self.curves.basis @ self.fit.parameters)
        factors = 1 + quotient(change, simulated.clip(0))
        return np.asarray(np.clip(factors, 1 / LARGEST_FACTOR, LARGEST_FACTOR))

    @cached_property
    def physics_beside_curves(self) -> Floats:
        """The data's physics once the simulation has that detector, which else passes for physics in part."""
        (data, background), (tally, position) = self.observed, self.simulated.plane
        factors = self.by_curves(tally.dense(math.prod(PLANE))[0], "plane")[tally.cell]
        return physics_weights(data.plane, background.plane, SimulatedTally(tally.times(factors), position))
