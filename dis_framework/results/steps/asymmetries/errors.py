"""The statistical errors of amplitudes, by the one rule of `measure.spectra.entry_covariance`."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ....fill.slices import TRUTH, modulated
from ....measure.binned.amplitudes import AmplitudeFit, by_bin, ratio
from ....measure.spectra.covariances import Covariances, ErrorSource, diagonal, picking
from ....measure.spectra.entry_covariance import EntryProducts, EntrySource, Term
from ....model.arrays import Floats
from ....model.matrices import Matrix
from .equations import (
    shared,
    unpolarised_amplitudes,
    unpolarised_scales,
)
from .extraction import Extraction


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


def errors_of_excess(extraction: Extraction) -> list[Covariances]:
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


def unpolarised_errors(extraction: Extraction, of_excess: Sequence[Covariances]) -> list[Covariances]:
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


def polarised_errors(extraction: Extraction) -> list[Covariances]:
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
    """An asymmetry a leaves the sum of m only 1 − ⟨a² m²⟩/⟨m²⟩ of its variance, as a binomial has 1 − a².

    The products of the entries with their number have given a part of that already.
    """
    kind, table, sharing = extraction.kinds[1], extraction.simulated.of_rows, extraction.sharing
    second = sharing @ table.squares(kind.columns("measured"))
    fourth = shared(sharing, table.matrices(kind.columns("square"), kind.columns("square")))
    squared = extraction.nominal.polarised**2 * extraction.sums.spin.strengths(kind.modulations)
    wanted = ratio(np.einsum("bjk,bk->bj", fourth, squared), second)
    given = squared * ratio(second, sharing @ table()) * (not extraction.conditions.is_projection)
    return np.sqrt(np.clip(1 - wanted, 0.1, 1) / np.clip(1 - given, 0.1, 1))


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
