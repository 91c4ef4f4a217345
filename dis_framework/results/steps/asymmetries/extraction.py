"""The amplitudes of one measurement by one method, nominal and under each systematic."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....measure.binned.amplitudes import AMPLITUDE_PRIOR, AmplitudeFit, ratio
from ....model.arrays import Floats
from ....model.matrices import Matrix
from ....plugin.systematic import Variation
from ...sums.conditions import Conditions
from ...sums.modulations import ModulationSums
from ...sums.spin_states import SpinStates
from ..inputs import Setup
from ..unfolding import Estimate
from .equations import (
    ModulatedResponse,
    ModulationSet,
    ModulationSets,
    PolarisedSums,
    RowSums,
    expected_data,
    polarised_cells,
    polarised_sums,
    unpolarised_amplitudes,
    unpolarised_equations,
    unpolarised_scales,
)

UNREQUESTED_PRIOR = 4.0  # so that such a cos φ stays within ±0.5 where it cannot be measured
LEAST_RATIO = 0.1  # of a bin's count to the simulation's, relative to the median bin's


class Amplitudes(NamedTuple):
    """The fitted numbers, each of shape (columns, modulations)."""

    excess: Floats
    unpolarised: Floats
    polarised: Floats


@dataclass(frozen=True, eq=False)
class Extraction:
    """The nominal fits of one measurement by one method, from which the varied ones start."""

    setup: Setup
    estimate: Estimate
    sums: ModulationSums
    conditions: Conditions

    @cached_property
    def kinds(self) -> ModulationSets:
        return ModulationSets.of(self.sums.modulations)

    @cached_property
    def _ratios(self) -> Floats:
        """The unfolded counts over the simulated ones, by column."""
        problem, solution = self.estimate.unfolded.problem, self.estimate.unfolded.propagation.solution
        own = solution.values / self.setup.simulated.normalisation[problem.columns]
        ratios = np.zeros(len(problem.truth) + 2)
        ratios[problem.columns] = np.maximum(own, LEAST_RATIO * np.median(own[problem.regular]))
        return ratios

    @cached_property
    def simulated(self) -> ModulatedResponse:
        return ModulatedResponse(self.setup.layout, self.sums.simulation(), self.kinds, self._ratios)

    @cached_property
    def sharing(self) -> Matrix:
        return self.simulated.sharing(self.estimate.unfolded.problem.rows)

    @cached_property
    def truth(self) -> Floats | None:
        """The injected amplitudes, averaged over each bin as the fit averages them."""
        if (table := self.sums.truth()) is None:
            return None
        table, (unpolarised, polarised) = table.mapped(self.setup.layout.column_map), self.kinds
        amplitudes = np.zeros((len(table.cells), len(self.sums.modulations)))
        for k in polarised.numbers:
            squared = (f"true {k}",) * 2
            amplitudes[:, k] = ratio(table(*squared, f"amplitude {k}"), table(*squared))
        if unpolarised.numbers:
            means = ratio(table.vectors(unpolarised.columns("true"), "injection"), table("injection"))
            amplitudes[:, unpolarised.numbers] = unpolarised_scales(table, unpolarised) * means
        return amplitudes

    @cached_property
    def data(self) -> RowSums:
        if not self.conditions.is_projection:
            rows = self.setup.layout.row_map
            return RowSums.stacked([RowSums.of(table.mapped(rows), self.kinds) for table in self.sums.data()])
        assert self.truth is not None
        fit = self.polarised_fit
        in_cells = fit.in_cells(fit.cells, self.truth[:, self.kinds.polarised.numbers])
        return expected_data(self.simulated, self.sums.spin, in_cells)

    @cached_property
    def unpolarised_fit(self) -> AmplitudeFit:
        cells, _ = unpolarised_equations(self.simulated, self.data, self.sums.spin, self.sharing)
        return self.simulated.fit(cells, self.sharing, self._priors(self.kinds.unpolarised))

    def are_requested(self, kind: ModulationSet) -> list[bool]:
        """Which modulations the user has asked for."""
        return [modulation.name in self.sums.requested for modulation in kind.modulations]

    def _priors(self, kind: ModulationSet) -> Floats:
        return np.where(self.are_requested(kind), AMPLITUDE_PRIOR, UNREQUESTED_PRIOR)

    def _polarised_sums(
        self, simulated: ModulatedResponse, spin: SpinStates, excess: Floats
    ) -> PolarisedSums:
        return polarised_sums(simulated, self.data, spin, self.sharing, excess, self.truth is not None)

    def _zeros(self, kind: ModulationSet) -> Floats:
        return np.zeros((len(self._ratios), len(kind.numbers)))

    def _excess(self, simulated: ModulatedResponse, spin: SpinStates, start: Floats) -> Floats:
        if not self.kinds.unpolarised.numbers:
            return start
        cells, sums = unpolarised_equations(simulated, self.data, spin, self.sharing)
        return self.unpolarised_fit.refined(start, cells, sums)

    @cached_property
    def excess(self) -> Floats:
        none = self._zeros(self.kinds.unpolarised)
        return none if self.conditions.is_projection else self._excess(self.simulated, self.sums.spin, none)

    @cached_property
    def weighted(self) -> PolarisedSums:
        return self._polarised_sums(self.simulated, self.sums.spin, self.excess)

    @cached_property
    def polarised_fit(self) -> AmplitudeFit:
        cells = polarised_cells(self.simulated, self.sums.spin, self.excess)
        return self.simulated.fit(cells, self.sharing, self._priors(self.kinds.polarised))

    def _solved(
        self, simulated: ModulatedResponse, spin: SpinStates, excess: Floats, start: Floats
    ) -> Amplitudes:
        unpolarised = excess
        if self.kinds.unpolarised.numbers:
            unpolarised, _ = unpolarised_amplitudes(simulated, excess)
        if not self.kinds.polarised.numbers:
            return Amplitudes(excess, unpolarised, start)
        cells = polarised_cells(simulated, spin, excess)
        sums = self._polarised_sums(simulated, spin, excess).sums
        # The weights grow with the polarisation, and the nominal Jacobian is for the nominal ones.
        modulations = self.kinds.polarised.modulations
        nominal, varied = self.sums.spin.strengths(modulations), spin.strengths(modulations)
        cells = cells._replace(blocks=cells.blocks * (nominal / varied)[:, None])
        sums = sums * nominal / varied
        return Amplitudes(excess, unpolarised, self.polarised_fit.refined(start, cells, sums))

    @cached_property
    def nominal(self) -> Amplitudes:
        return self._solved(self.simulated, self.sums.spin, self.excess, self._zeros(self.kinds.polarised))

    def under(self, label: str, variation: Variation) -> Amplitudes:
        """The amplitudes under one side of a systematic."""
        solution, simulated = self.nominal, self.simulated
        if label in self.setup.sums.varied:
            generated = self.setup.layout.response_cells(self.setup.sums.varied[label].signal).normalisation
            counts = self._ratios * self.setup.simulated.normalisation
            if label in self.estimate.varied:
                change = self.estimate.varied[label] - self.estimate.unfolded.values
                counts[1:-1] = np.maximum(counts[1:-1] + change, counts[1:-1] / 2)
            tables = self.sums.simulation(label, variation)
            simulated = ModulatedResponse(self.setup.layout, tables, self.kinds, ratio(counts, generated))
        if simulated is not self.simulated or variation.polarisation or variation.spin_luminosity:
            spin = self.sums.spin.under(variation)
            excess = self._excess(simulated, spin, solution.excess)
            solution = self._solved(simulated, spin, excess, solution.polarised)
        return Amplitudes(solution.excess, *(variation.factor * each for each in solution[1:]))
