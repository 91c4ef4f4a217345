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


class ModulationTables(NamedTuple):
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
    def requested(self) -> list[str]:
        """The modulations that the measurement names. `modulations` may have one more."""
        return self.weighting.analysis.measurements[self.level[0]].asymmetries

    @property
    def spin(self) -> SpinStates:
        return self.weighting.spin

    def _table(self, samples: Sequence[str], *key: str, label: str = NOMINAL) -> ProductTable:
        sums = self.weighting.filled(samples, "asymmetries", self.level[0], *key, variation=label)
        return ProductTable.of(sums)

    def data(self) -> list[ProductTable]:
        """The rows of each spin state of the data or pseudo-data."""
        by_state = self.weighting.observed_by_state("asymmetries", *self.level, "rows")
        return [ProductTable.of(sums) for sums in by_state]

    def simulation(self, label: str = NOMINAL, variation: Variation | None = None) -> ModulationTables:
        analysis, method, variation = self.weighting.analysis, self.level[1], variation or Variation()
        samples = variation.response or analysis.named("simulation")
        of_cells = self._table(samples, method, "cells", label=label)
        shape = 2, len(self.bins.truth) + 3, len(self.bins.reco) + 3
        outside, column, row = np.unravel_index(of_cells.cells, shape)
        scales = {
            n: self.weighting.background_scale(n, label, variation) for n in analysis.named("background")
        }
        return ModulationTables(
            Cells(row, column, outside == 0, np.array([of_cells(), of_cells()])),
            of_cells,
            self._table(samples, method, "rows", label=label),
            self._table(samples, TRUTH, "bins", label=label),
            [self._table([name], method, "rows", label=label).times(scale) for name, scale in scales.items()],
        )

    def truth(self) -> ProductTable | None:
        """The true bins of the events into which asymmetries were injected. None for real data."""
        analysis = self.weighting.analysis
        if analysis.named("data") and not analysis.measurements[self.level[0]].inject:
            return None
        return self._table(analysis.named("data") or analysis.named("simulation"), TRUTH, "bins")
