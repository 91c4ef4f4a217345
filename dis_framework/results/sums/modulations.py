"""The sums from which a measurement's asymmetries are unfolded, weighted to the luminosity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...config.measurement import Bins
from ...config.modulations import Modulation
from ...fill.slices import NOMINAL, TRUTH, Level
from ...measure.binned.layout import Cells
from ...plugin.systematic import Variation
from .product_table import ProductTable
from .spin_states import SpinStates
from .weighting import Weighting


class SimulatedTables(NamedTuple):
    """The simulation, nominal or under one variation, in the measurement's own bins."""

    cells: Cells  # the places of `of_cells`
    of_cells: ProductTable
    of_rows: ProductTable
    of_true_bins: ProductTable
    of_backgrounds: list[ProductTable]


@dataclass(frozen=True, eq=False)
class ModulationSums:
    """Reads the tables of the filler `asymmetries` for one measurement and method."""

    weighting: Weighting
    level: Level
    bins: Bins

    @cached_property
    def modulations(self) -> list[Modulation]:
        return self.weighting.analysis.measurements[self.level[0]].modulations

    @property
    def listed(self) -> list[str]:
        return self.weighting.analysis.measurements[self.level[0]].asymmetries

    @property
    def spin(self) -> SpinStates:
        return self.weighting.spin

    def _table(self, samples: Sequence[str], *key: str, label: str = NOMINAL) -> ProductTable:
        sums = self.weighting.summed(samples, "asymmetries", self.level[0], *key, variation=label)
        assert sums is not None
        return ProductTable.of(sums)

    def data(self) -> list[ProductTable]:
        """The rows of each spin state of the data or pseudo-data."""
        by_state = self.weighting.observed_by_state("asymmetries", *self.level, "rows")
        return [ProductTable.of(sums) for sums in by_state]

    def simulation(self, label: str = NOMINAL, variation: Variation | None = None) -> SimulatedTables:
        analysis, method, variation = self.weighting.analysis, self.level[1], variation or Variation()
        samples = variation.response or analysis.named("simulation")
        of_cells = self._table(samples, method, "cells", label=label)
        shape = 2, len(self.bins.truth) + 3, len(self.bins.reco) + 3
        outside, column, row = np.unravel_index(of_cells.cells, shape)
        return SimulatedTables(
            Cells(row, column, outside == 0, np.array([of_cells(), of_cells()])),
            of_cells,
            self._table(samples, method, "rows", label=label),
            self._table(samples, TRUTH, "bins", label=label),
            [
                self._table([name], method, "rows", label=label).times(
                    self.weighting.background_scale(name, label, variation)
                )
                for name in analysis.named("background")
            ],
        )

    def truth(self) -> ProductTable | None:
        """The true bins of the events into which asymmetries were injected. None for real data."""
        analysis = self.weighting.analysis
        if analysis.named("data") and not analysis.measurements[self.level[0]].inject:
            return None
        return self._table(analysis.named("data") or analysis.named("simulation"), TRUTH, "bins")
