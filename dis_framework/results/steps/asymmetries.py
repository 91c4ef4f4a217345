"""Step 3, for asymmetries: their amplitudes as spectra with all errors, and the counts corrected for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...fill.slices import TRUTH, modulated
from ...measure.binned.amplitudes import AmplitudeFit, by_bin, ratio
from ...measure.spectra.covariances import Covariances, ErrorSource, dense, diagonal, picking
from ...measure.spectra.derivation import derived
from ...measure.spectra.entry_covariance import EntryProducts, EntrySource, Term
from ...measure.spectra.spectrum import Spectrum
from ...measure.spectra.variations import shifts_and_sides
from ...model.arrays import Floats, Mask
from ...model.errors import InputError
from ...model.matrices import Matrix
from ...plugin.systematic import Variation, side_labels
from ..sums.conditions import Conditions
from ..sums.modulations import ModulationSums
from ..sums.product_table import ProductTable
from ..sums.spin_states import SpinStates
from .inputs import Setup
from .modulations import (
    Kind,
    Moments,
    PolarisedEquations,
    Simulated,
    expected_data,
    polarised_equations,
    shared,
    unpolarised_amplitudes,
    unpolarised_equations,
    unpolarised_scales,
)
from .uncertainties import OF_SIMULATION
from .unfolding import Estimate

ENTRIES_PER_MODULATION = 4  # in a bin, and as many again for its count, or its errors are not Gaussian
LEAST_EIGENVALUE = 1e-3  # of the correlations between modulations, below which they cannot be told apart
LEAST_RATIO = (
    0.1  # of a bin's count to the simulation's, relative to the median, wherever it weighs a mixture
)
MEANS = ("x", "q2", "epsilon")


class Asymmetries(NamedTuple):
    """All spectra have the rows of the counts."""

    counts: Spectrum
    amplitudes: dict[str, Spectrum]
    tests: dict[str, Mask]  # the bins that may be reported, by the reason against the others
    g1: Spectrum | None = None


class Solution(NamedTuple):
    """Each of shape (columns, modulations)."""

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
    def kinds(self) -> tuple[Kind, Kind]:
        return Kind.both(self.sums.modulations)

    @cached_property
    def _ratios(self) -> Floats:
        """The unfolded counts over the simulated ones, by column."""
        problem, solution = self.estimate.unfolded.problem, self.estimate.unfolded.propagation.solution
        own = solution.values / self.setup.simulated.normalisation[problem.columns]
        ratios = np.zeros(len(problem.truth) + 2)
        ratios[problem.columns] = np.maximum(own, LEAST_RATIO * np.median(own[problem.regular]))
        return ratios

    @cached_property
    def simulated(self) -> Simulated:
        return Simulated(self.setup.layout, self.sums.simulation(), self.kinds, self._ratios)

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
    def data(self) -> Moments:
        if not self.conditions.is_projection:
            rows = self.setup.layout.row_map
            return Moments.stacked([Moments.of(table.mapped(rows), self.kinds) for table in self.sums.data()])
        assert self.truth is not None
        in_cells = self.truth[self.simulated.cells(np.zeros(0)).column]
        return expected_data(self.simulated, self.sums.spin, in_cells[:, self.kinds[1].numbers])

    @cached_property
    def unpolarised_fit(self) -> AmplitudeFit:
        cells, _ = unpolarised_equations(self.simulated, self.data, self.sums.spin, self.sharing)
        return self.simulated.fit(cells, self.sharing)

    def _zeros(self, kind: Kind) -> Floats:
        return np.zeros((len(self._ratios), len(kind.numbers)))

    def _excess(self, simulated: Simulated, spin: SpinStates, start: Floats) -> Floats:
        if not self.kinds[0].numbers:
            return start
        return self.unpolarised_fit.refined(
            start, *unpolarised_equations(simulated, self.data, spin, self.sharing)
        )

    @cached_property
    def excess(self) -> Floats:
        return self._excess(self.simulated, self.sums.spin, self._zeros(self.kinds[0]))

    @cached_property
    def equations(self) -> PolarisedEquations:
        return polarised_equations(self.simulated, self.data, self.sums.spin, self.sharing, self.excess)

    @cached_property
    def polarised_fit(self) -> AmplitudeFit:
        return self.simulated.fit(self.equations.cells, self.sharing)

    def _solved(self, simulated: Simulated, spin: SpinStates, excess: Floats, start: Floats) -> Solution:
        unpolarised = unpolarised_amplitudes(simulated, excess)[0] if self.kinds[0].numbers else excess
        if not self.kinds[1].numbers:
            return Solution(excess, unpolarised, start)
        cells, sums, *_ = polarised_equations(simulated, self.data, spin, self.sharing, excess)
        return Solution(excess, unpolarised, self.polarised_fit.refined(start, cells, sums))

    @cached_property
    def nominal(self) -> Solution:
        return self._solved(self.simulated, self.sums.spin, self.excess, self._zeros(self.kinds[1]))

    def under(self, label: str, variation: Variation) -> Solution:
        """The amplitudes under one side of a systematic."""
        solution, simulated = self.nominal, self.simulated
        if label in self.setup.sums.varied:
            generated = self.setup.layout.response_cells(self.setup.sums.varied[label].signal).normalisation
            counts = self._ratios * self.setup.simulated.normalisation
            if label in self.estimate.varied:
                change = self.estimate.varied[label] - self.estimate.unfolded.values
                counts[1:-1] = np.maximum(counts[1:-1] + change, counts[1:-1] / 2)
            tables = self.sums.simulation(label, variation)
            simulated = Simulated(self.setup.layout, tables, self.kinds, ratio(counts, generated))
        if simulated is not self.simulated or variation.polarisation or variation.spin_luminosity:
            spin = self.sums.spin.under(variation)
            excess = self._excess(simulated, spin, solution.excess)
            solution = self._solved(simulated, spin, excess, solution.polarised)
        return Solution(solution.excess, *(variation.factor * each for each in solution[1:]))


def asymmetries_of(setup: Setup, estimate: Estimate, counts: Spectrum, conditions: Conditions) -> Asymmetries:
    """The amplitudes in the bins of `counts`."""
    assert setup.sums.modulations is not None
    extraction = Extraction(setup, estimate, setup.sums.modulations, conditions)
    (unpolarised, polarised), tests = extraction.kinds, _tests(extraction)
    varied = {
        name: [extraction.under(label, side) for label, side in side_labels(name, sides).items()]
        for name, sides in conditions.systematics.items()
    }

    def spectrum(part: str, column: int, covariances: Covariances) -> Spectrum:
        values = getattr(extraction.nominal, part)[:, column]
        sides = {name: [getattr(each, part)[:, column] for each in own] for name, own in varied.items()}
        return _spectrum(counts, values, sides, covariances, conditions.is_projection)

    amplitudes = {}
    if unpolarised.numbers:
        of_excess = _errors_of_excess(extraction)
        for column, (k, covariances) in enumerate(
            zip(unpolarised.numbers, _unpolarised_errors(extraction, of_excess), strict=True)
        ):
            amplitudes[k] = spectrum("unpolarised", column, covariances)
        excesses = [spectrum("excess", column, each) for column, each in enumerate(of_excess)]
        corrected = _corrected_counts(extraction, counts, excesses)
    for column, covariances in enumerate(_polarised_errors(extraction) if polarised.numbers else ()):
        amplitudes[polarised.numbers[column]] = spectrum("polarised", column, covariances)
    named = {
        extraction.sums.modulations[k].name: _described(extraction, k, each) for k, each in amplitudes.items()
    }
    return Asymmetries(corrected if unpolarised.numbers else counts, named, tests)


def _spectrum(
    counts: Spectrum,
    values: Floats,
    varied: Mapping[str, Sequence[Floats]],
    errors: Covariances,
    is_projection: bool,
) -> Spectrum:
    """One number for each column, as a spectrum in the regular ones."""
    regular = picking(slice(1, -1), len(values))
    apart = {s: j for s, j in errors.jacobians.items() if is_projection and s.name in OF_SIMULATION}
    included = {s: j for s, j in errors.jacobians.items() if s not in apart}
    shifts, sides = shifts_and_sides(values[1:-1], {n: [v[1:-1] for v in own] for n, own in varied.items()})
    return replace(
        counts,
        quantity="asymmetry",
        values=values[1:-1],
        covariances=Covariances.mapped([(Covariances(included), regular)]),
        apart=Covariances.mapped([(Covariances(apart), regular)]),
        shifts=shifts,
        sides=sides,
        shift_noise={},
        simulation=np.full(len(values) - 2, np.nan),
        truth=None,
        densities={},
        luminosities={},
    )


def _described(extraction: Extraction, k: int, amplitude: Spectrum) -> Spectrum:
    """With its name, its truth, and the mean kinematics at which it applies."""
    table: ProductTable = extraction.simulated.of_true_bins
    squared = (f"true {k}",) * 2
    means = {name: ratio(table(*squared, name), table(*squared))[1:-1] for name in MEANS}
    truth = None if extraction.truth is None else extraction.truth[1:-1, k]
    values = truth if extraction.conditions.is_projection and truth is not None else amplitude.values
    name = extraction.sums.modulations[k].name
    return replace(amplitude, values=values, truth=truth, name=name, means={**amplitude.means, **means})


def _tests(extraction: Extraction) -> dict[str, Mask]:
    """The bins with enough entries, and those in which the acceptance tells the modulations apart."""
    simulated, (unpolarised, polarised) = extraction.simulated, extraction.kinds
    least = ENTRIES_PER_MODULATION * (1 + len(extraction.sums.modulations))
    has_entries = extraction.setup.scale * extraction.setup.simulated.selected[0, 1:-1] >= least
    tests = {f"they expect under {least} selected entries": has_entries}
    products = {}
    if unpolarised.numbers:
        measured, means = (
            unpolarised.columns("measured"),
            simulated.of_rows.vectors(unpolarised.columns("measured")),
        )
        squares = shared(extraction.sharing, simulated.of_rows.matrices(measured, measured))
        constant = ratio(means[:, :, None] * means[:, None, :], simulated.of_rows())
        products[0] = squares - shared(extraction.sharing, constant), squares
    if polarised.numbers:
        products[1] = (extraction.equations.products,) * 2
    for number, (matrices, squares) in products.items():
        sizes = np.sqrt(abs(np.einsum("bkk->bk", squares)))
        eigenvalues, vectors = np.linalg.eigh(ratio(matrices, sizes[:, :, None] * sizes[:, None, :])[1:-1])
        are_distinct = eigenvalues[:, 0] > LEAST_EIGENVALUE
        if (is_poor := has_entries & ~are_distinct).any():
            parts = (vectors[is_poor, :, 0] ** 2).mean(axis=0)
            modulations = extraction.kinds[number].modulations
            first, *others = (
                repr(m.name) for m, part in zip(modulations, parts, strict=True) if part > parts.max() / 4
            )
            reason = (
                f"the acceptance cannot tell {first} from {' and '.join(others) or 'the unpolarised rate'}"
            )
            if not (has_entries & are_distinct).any():
                raise InputError(f"{reason}; leave out {'one of them' if others else 'that modulation'}")
            tests[reason] = are_distinct
        fit = extraction.polarised_fit if number else extraction.unpolarised_fit
        tests[f"their {'un' * (not number)}polarised amplitudes cannot be told from other bins'"] = (
            fit.is_determined[1:-1]
        )
    return tests


def _layer(extraction: Extraction, layer: int, places: Matrix) -> Matrix:
    """A map from one layer of the entries as a map from all. 0 has the counts, k + 1 the modulation k."""
    size = places.shape[1]
    return places @ picking(
        slice(layer * size, (layer + 1) * size), (len(extraction.sums.modulations) + 1) * size
    )


def _by_modulation(fit: AmplitudeFit, sources: Sequence[ErrorSource]) -> list[Covariances]:
    """Each amplitude's part of what moves them all."""
    whole, (count, modulations) = Covariances.of_sources(sources), fit.shape
    parts = np.arange(count * modulations).reshape(modulations, count)
    return [Covariances.mapped([(whole, picking(own, parts.size))]) for own in parts]


def _errors_of_excess(extraction: Extraction) -> list[Covariances]:
    """Data, simulation and backgrounds all move the difference between the mean modulations."""
    simulated, rows, products = (
        extraction.simulated,
        extraction.setup.layout.row_map,
        extraction.setup.sums.products,
    )
    centred = [
        _layer(extraction, k + 1, rows) - diagonal(means) @ _layer(extraction, 0, rows)
        for k, means in zip(extraction.kinds[0].numbers, simulated.measured_means.T, strict=True)
    ]
    ratios = ratio(simulated.of_rows(), simulated.tables.of_rows.mapped(rows)())
    sets = [("data", products.data, np.ones(len(ratios))), ("response", products.simulation, -ratios)]
    sets += [("background", products.backgrounds, -np.ones(len(ratios)))] * bool(
        simulated.tables.of_backgrounds
    )
    fit, sources = extraction.unpolarised_fit, []
    for name, own, factors in sets:
        mapping = sparse.vstack(
            [extraction.sharing @ diagonal(factors) @ each for each in centred], format="csr"
        )
        sources.append(
            EntrySource(name, own, [Term(modulated(extraction.sums.level), mapping, fit.jacobian)])
        )
    return _by_modulation(fit, sources)


def _unpolarised_errors(extraction: Extraction, of_excess: Sequence[Covariances]) -> list[Covariances]:
    """The simulation's own mean is added to the excess, and so takes back most of that one's noise."""
    simulated, kind, columns = extraction.simulated, extraction.kinds[0], extraction.setup.layout.column_map
    slopes = unpolarised_amplitudes(simulated, extraction.excess)[1]
    scales = ratio(unpolarised_scales(simulated.of_true_bins, kind), simulated.of_true_bins())
    level, errors = modulated((extraction.sums.level[0], TRUTH)), []
    for j, k in enumerate(kind.numbers):
        centred = _layer(extraction, k + 1, columns) - diagonal(simulated.generated_means[:, j]) @ _layer(
            extraction, 0, columns
        )
        own = EntrySource("response", extraction.setup.sums.products.simulation, [Term(level, centred)])
        terms = [(each, diagonal(slopes[:, j, other])) for other, each in enumerate(of_excess)]
        errors.append(Covariances.mapped([*terms, (Covariances.of_sources([own]), diagonal(scales[:, j]))]))
    return errors


def _corrected_counts(extraction: Extraction, counts: Spectrum, excesses: Sequence[Spectrum]) -> Spectrum:
    """The counts for the acceptance and the migrations that entries with the data's modulations have."""
    simulated, problem = extraction.simulated, extraction.estimate.unfolded.problem
    unseen, slopes = (simulated.generated_means - simulated.selected_means)[1:-1], []
    for k in range(len(excesses)):
        in_rows = extraction.unpolarised_fit.to_rows(simulated.centred_truth[:, k], k)[problem.rows][:, 1:-1]
        migrated = dense(extraction.estimate.jacobian @ in_rows)[problem.regular]
        slopes.append(np.diag(counts.values * unseen[:, k]) - migrated)
    change = sum(own @ excess.values for own, excess in zip(slopes, excesses, strict=True))
    by_counts = diagonal(1 + (unseen * extraction.excess[1:-1]).sum(axis=1))
    return derived(
        [(counts, by_counts), *zip(excesses, slopes, strict=True)],
        lambda values, *_: values + change,
        **{key: getattr(counts, key) for key in ("simulation", "truth", "means")},
    )


def _polarised_errors(extraction: Extraction) -> list[Covariances]:
    """The data move the weighted sums, and through their number the products that those are divided by."""
    equations, fit, sharing = extraction.equations, extraction.polarised_fit, extraction.sharing
    rows = sharing @ extraction.setup.layout.row_map
    of_sums = sparse.vstack(
        [_layer(extraction, k + 1, rows) for k in extraction.kinds[1].numbers], format="csr"
    )
    per_entry = ratio(equations.sums, sharing @ (extraction.sums.spin.weights["UU"] @ extraction.data.counts))
    per_entry *= not extraction.conditions.is_projection  # whose products know of no asymmetry
    mapping = by_bin(equations.to_simulation) @ of_sums - by_bin(per_entry[:, :, None]) @ _layer(
        extraction, 0, rows
    )
    mapping = diagonal(_narrowing(extraction).T.ravel()) @ mapping
    products = extraction.setup.sums.products
    level = extraction.sums.level
    of_data = EntrySource("data", products.data, [Term(modulated(level), mapping, fit.jacobian)])

    noise = EntryProducts((products.simulation.key, level), {(level, level): _smearing_noise(extraction)})
    in_bins = sparse.block_diag([sharing] * fit.shape[1], format="csr")
    return _by_modulation(
        fit, [of_data, EntrySource("response", noise, [Term(level, in_bins, fit.jacobian)])]
    )


def _narrowing(extraction: Extraction) -> Floats:
    """A large asymmetry a m leaves a sum only 1 − a² ⟨m⁴⟩/⟨m²⟩ of its variance, as a binomial has 1 − a².

    The products of the entries with their number have given 1 − a² ⟨m²⟩ of that already.
    """
    kind, spin, table = extraction.kinds[1], extraction.sums.spin, extraction.simulated.of_rows
    second, fourth = (
        extraction.sharing @ table.squares(kind.columns(what)) for what in ("measured", "square")
    )
    squared = extraction.nominal.polarised**2 * spin.strengths(kind.modulations)
    given = ratio(second, extraction.sharing @ table()) * (not extraction.conditions.is_projection)
    wanted, had = (np.clip(1 - squared * moment, 0.1, 1) for moment in (ratio(fourth, second), given))
    return np.sqrt(wanted / had)


def _smearing_noise(extraction: Extraction) -> Matrix:
    """The covariance of the folded sums from the simulation's statistics.

    An entry adds noise only as far as its true asymmetry is not what its row and measured angles suggest.
    """
    simulated, kind, spin = extraction.simulated, extraction.kinds[1], extraction.sums.spin
    table, measured = simulated.of_rows, kind.columns("measured")
    in_cells = extraction.polarised_fit.in_cells(extraction.equations.cells, extraction.nominal.polarised)
    means, squares = simulated.mean_in_rows(in_cells), simulated.mean_in_rows(in_cells**2)
    residuals = (
        table.squares(measured) * (squares - means**2) + table.squares(kind.columns("error")) * squares
    )
    strengths = spin.strengths(kind.modulations)
    cells = extraction.setup.simulated
    counts = cells.spectrum(simulated.ratios[cells.column])
    variances = ratio(residuals, table()) @ strengths**2 * ratio(counts.variances, counts.values)
    terms = np.array([modulation.term for modulation in kind.modulations])
    return by_bin(table.times(variances).matrices(measured, measured) * (terms[:, None] == terms))
