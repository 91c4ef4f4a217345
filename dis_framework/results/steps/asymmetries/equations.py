"""The amplitudes of a measurement's modulations, from the data and one simulation.

Unpolarised amplitudes come from how the data's mean modulations differ from the simulation's. Polarised ones
come from sums in which the unpolarised cross section cancels. These are divided by the data's own products of
modulations, so the acceptance cancels too, and the simulation gives only the smearing and the migrations.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ....config.modulations import UNPOLARISED, Modulation, split_by_polarisation, standard_form
from ....measure.binned.amplitudes import AmplitudeFit, ModulatedCells, ratio, sharing_of, sums_by
from ....measure.binned.layout import Layout
from ....model.arrays import Floats, Integers, Mask, summed
from ....model.matrices import Matrix
from ...sums.modulations import ModulationTables
from ...sums.product_table import ProductTable
from ...sums.spin_states import SpinStates


class ModulationSet(NamedTuple):
    """The polarised modulations of a measurement, or the unpolarised ones."""

    numbers: list[int]
    modulations: list[Modulation]

    def columns(self, what: str) -> list[str]:
        return [f"{what} {k}" for k in self.numbers]


class ModulationSets(NamedTuple):
    """A measurement's modulations, in the two sets that are fitted one after the other."""

    unpolarised: ModulationSet
    polarised: ModulationSet

    @classmethod
    def of(cls, modulations: Sequence[Modulation]) -> Self:
        split = split_by_polarisation(modulations)
        return cls(*(ModulationSet(numbers, [modulations[k] for k in numbers]) for numbers in split))


class RowSums(NamedTuple):
    """The sums over some entries in each row of the response. The data have a first axis of spin states."""

    counts: Floats
    unpolarised: Floats  # of each such modulation
    polarised: Floats
    products: Floats  # of two polarised ones

    @classmethod
    def of(cls, table: ProductTable, kinds: ModulationSets) -> Self:
        unpolarised, polarised = (kind.columns("measured") for kind in kinds)
        return cls(
            table(),
            table.vectors(unpolarised),
            table.vectors(polarised),
            table.matrices(polarised, polarised),
        )

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.array, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class ModulatedResponse:
    """One simulation in the bins of the response, with the data's number of entries in each true bin.

    Attributes:
        layout: That of the counts.
        tables: Its sums.
        kinds: The unpolarised and the polarised modulations.
        ratios: The data over this simulation, by column.
    """

    layout: Layout
    tables: ModulationTables
    kinds: ModulationSets
    ratios: Floats

    @cached_property
    def _selected(self) -> tuple[Integers, Integers, Mask, ProductTable]:
        cells, table = self.layout.response_cells(self.tables.cells), self.tables.of_cells
        kept = np.flatnonzero(cells.row >= 0)
        table = table._replace(cells=kept, sums=table.sums[:, kept] * self.ratios[cells.column[kept]])
        return cells.row[kept], cells.column[kept], ~cells.fake[kept], table

    @property
    def row(self) -> Integers:
        return self._selected[0]

    @property
    def column(self) -> Integers:
        return self._selected[1]

    @property
    def of_cells(self) -> ProductTable:
        return self._selected[3]

    def by_row(self, values: Floats) -> Floats:
        return sums_by(self.row, values, self.layout.row_map.shape[0])

    def by_column(self, values: Floats) -> Floats:
        return sums_by(self.column, values, len(self.ratios))

    @property
    def share_of_fakes(self) -> Floats:
        """Of each column's selected entries, the share that was not generated in it."""
        entries, is_own = self.of_cells(), self._selected[2]
        return ratio(self.by_column(entries * ~is_own), self.by_column(entries))

    def mean_in_rows(self, values: Floats) -> Floats:
        """The mean in each row of a vector that each cell has."""
        return ratio(self.by_row(self.of_cells()[:, None] * values), self.by_row(self.of_cells()))

    @cached_property
    def of_rows(self) -> ProductTable:
        table = self.tables.of_rows.mapped(self.layout.row_map)
        return table.times(ratio(self.by_row(self.of_cells()), table()))

    @cached_property
    def of_true_bins(self) -> ProductTable:
        return self.tables.of_true_bins.mapped(self.layout.column_map)

    @cached_property
    def expected_sums(self) -> RowSums:
        """What the data have if nothing modulates them, backgrounds included."""
        means = self.by_row(self.of_cells.vectors(self.kinds.unpolarised.columns("measured")))
        signal = RowSums.of(self.of_rows, self.kinds)._replace(unpolarised=means)
        others = [
            RowSums.of(table.mapped(self.layout.row_map), self.kinds) for table in self.tables.of_backgrounds
        ]
        return RowSums(*(each.sum(axis=0) for each in RowSums.stacked([signal, *others])))

    @cached_property
    def measured_means(self) -> Floats:
        """The mean unpolarised modulations in each row."""
        return ratio(self.expected_sums.unpolarised, self.expected_sums.counts)

    @cached_property
    def selected_means(self) -> Floats:
        """The mean true unpolarised modulations of each column's selected entries."""
        sums = self.of_cells.vectors(self.kinds.unpolarised.columns("true"))
        return ratio(self.by_column(sums), self.by_column(self.of_cells()))

    @cached_property
    def generated_means(self) -> Floats:
        return ratio(self.of_true_bins.vectors(self.kinds.unpolarised.columns("true")), self.of_true_bins())

    @cached_property
    def own_amplitudes(self) -> Floats:
        """The unpolarised amplitudes that the generator has made."""
        kind, table = self.kinds.unpolarised, self.of_true_bins
        are_harmonics = [standard_form(modulation.name) is not None for modulation in kind.modulations]
        return ratio(table.vectors(kind.columns("true")), table.squares(kind.columns("true"))) * are_harmonics

    @property
    def _places(self) -> list[str]:
        return [f"place {axis}" for axis in self.layout.truth.continuous]

    def cells(self, blocks: Floats) -> ModulatedCells:
        places = ratio(self.of_cells.vectors(self._places), self.of_cells())
        return ModulatedCells(*self._selected[:3], places, blocks)

    def sharing(self, rows: Integers) -> Matrix:
        """The chance that an entry of each of these rows comes from each true bin."""
        totals = np.zeros(len(self.expected_sums.counts))
        totals[rows] = self.expected_sums.counts[rows]
        return sharing_of(self.row, self.column, self.of_cells(), totals, len(self.ratios))

    def fit(self, cells: ModulatedCells, sharing: Matrix, priors: Floats) -> AmplitudeFit:
        own = self.of_cells.times(cells.is_own.astype(np.float64))
        selected = ratio(
            self.by_column(own.vectors(self._places)), summed(cells.column, own(), len(self.ratios))
        )
        generated = ratio(self.of_true_bins.vectors(self._places), self.of_true_bins())
        return AmplitudeFit(self.layout.binnings[1], cells, sharing, generated - selected, priors)

    @cached_property
    def centred_truth(self) -> Floats:
        """Each cell's sums of the true unpolarised modulations, less its column's mean."""
        sums = self.of_cells.vectors(self.kinds.unpolarised.columns("true"))
        return np.asarray(sums - self.of_cells()[:, None] * self.selected_means[self.column])


def unpolarised_equations(
    simulated: ModulatedResponse, data: RowSums, spin: SpinStates, sharing: Matrix
) -> tuple[ModulatedCells, Floats]:
    """Both sides of the equations for the excess e: the data are 1 + e (m − ⟨m⟩) times the simulation."""
    table, kind = simulated.of_cells, simulated.kinds.unpolarised
    row, column = simulated.row, simulated.column
    measured = table.vectors(kind.columns("measured"))
    blocks = table.matrices(kind.columns("measured"), kind.columns("true"))
    blocks -= measured[:, :, None] * simulated.selected_means[column, None, :]
    blocks -= simulated.measured_means[row, :, None] * simulated.centred_truth[:, None, :]
    centred = data.unpolarised - data.counts[..., None] * simulated.measured_means
    return simulated.cells(blocks), sharing @ np.tensordot(spin.weights[UNPOLARISED], centred, 1)


def unpolarised_amplitudes(simulated: ModulatedResponse, excess: Floats) -> tuple[Floats, Floats]:
    """Trento's 2⟨m⟩ over the true entries, and its derivatives by the excess. A factor counts as a weight."""
    table, kind = simulated.of_true_bins, simulated.kinds.unpolarised
    generated, selected = simulated.generated_means, simulated.selected_means
    products = ratio(table.matrices(kind.columns("true"), kind.columns("true")), table())
    slopes = products - generated[:, :, None] * selected[:, None, :]
    entries = 1 + ((generated - selected) * excess).sum(axis=1)
    means = ratio(generated + np.einsum("bjk,bk->bj", slopes, excess), entries)
    slopes = ratio(slopes - means[:, :, None] * (generated - selected)[:, None, :], entries)
    scales = unpolarised_scales(table, kind)
    return scales * means, scales[:, :, None] * slopes


def unpolarised_scales(table: ProductTable, kind: ModulationSet) -> Floats:
    """From a mean modulation to its amplitude."""
    return 2 * ratio(table()[:, None], table.squares(kind.columns("factor")))


class PolarisedSums(NamedTuple):
    sums: Floats  # with the simulation's acceptance in the place of the data's
    to_simulation: Floats  # the matrix in each bin by which they got that
    products: Floats  # the simulation's, of two weighted modulations in each bin


def _flat_share(simulated: ModulatedResponse, excess: Floats) -> Floats:
    """Of each cell's entries, the share that is left without the excess of unpolarised modulations."""
    return np.asarray(1 - (excess * simulated.selected_means).sum(axis=1)[simulated.column])


def polarised_cells(simulated: ModulatedResponse, spin: SpinStates, excess: Floats) -> ModulatedCells:
    """The polarised terms add to the unpolarised ones, and are not scaled by their `excess`."""
    kind, table = simulated.kinds.polarised, simulated.of_cells.times(_flat_share(simulated, excess))
    mixing = np.tensordot(spin.shares, spin.mixing(kind.modulations), 1)
    return simulated.cells(table.matrices(kind.columns("measured"), kind.columns("true")) * mixing)


def polarised_sums(
    simulated: ModulatedResponse,
    data: RowSums,
    spin: SpinStates,
    sharing: Matrix,
    excess: Floats,
    is_injected: bool,
) -> PolarisedSums:
    """The data's side of the equations.

    In nature the polarised terms are not scaled by any unpolarised modulation, and so not by the simulation's
    own. Injected ones are.
    """
    (unpolarised, kind), column = simulated.kinds, simulated.column
    measured, flat_share = kind.columns("measured"), _flat_share(simulated, excess)
    mixing = spin.mixing(kind.modulations)
    mean_mixing = np.tensordot(spin.shares, mixing, 1)

    rows = simulated.of_rows
    expected = simulated.expected_sums.products.copy()
    flat_in_rows = simulated.mean_in_rows(flat_share[:, None])[:, 0]
    expected += rows.times(flat_in_rows - 1).matrices(measured, measured)
    amplitudes = excess if is_injected or not unpolarised.numbers else excess + simulated.own_amplitudes
    in_rows = simulated.mean_in_rows(amplitudes[column])
    for true, amplitude in zip(unpolarised.columns("true"), in_rows.T, strict=True):
        expected += rows.times(amplitude).matrices(measured, measured, true)
    observed = np.einsum("s,sjk,srjk->rjk", spin.weights[UNPOLARISED], mixing, data.products)
    expected, observed = (in_true_bins(sharing, each) for each in (expected * mean_mixing, observed))

    # One more typical entry on both sides keeps a nearly empty bin from having no inverse.
    one_entry = ratio(expected, np.maximum(sharing @ simulated.expected_sums.counts, 1)) * np.eye(
        len(measured)
    )
    to_simulation = (expected + one_entry) @ np.linalg.pinv(observed + one_entry)
    sums = sharing @ np.einsum("sk,srk->rk", spin.of(kind.modulations)[0], data.polarised)
    sums = np.einsum("bjk,bk->bj", to_simulation, sums)
    return PolarisedSums(sums, to_simulation, expected)


def in_true_bins(sharing: Matrix, by_row: Floats) -> Floats:
    """An array's rows, shared among the bins."""
    return np.reshape(sharing @ by_row.reshape(len(by_row), -1), (sharing.shape[0], *by_row.shape[1:]))


def expected_data(simulated: ModulatedResponse, spin: SpinStates, in_cells: Floats) -> RowSums:
    """The sums of each spin state with no fluctuations, for these polarised amplitudes in each cell."""
    kind, expected = simulated.kinds.polarised, simulated.expected_sums
    blocks = simulated.of_cells.matrices(kind.columns("measured"), kind.columns("true"))
    folded = simulated.by_row(blocks * in_cells[:, None, :])
    states = [
        RowSums(
            *(share * each for each in expected._replace(polarised=expected.polarised + folded @ degrees))
        )
        for share, degrees in zip(spin.shares, spin.of(kind.modulations)[1], strict=True)
    ]
    return RowSums.stacked(states)
