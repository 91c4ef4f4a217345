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
from .equations import in_true_bins, unpolarised_amplitudes, unpolarised_scales
from .extraction import Extraction

CERTAIN = 2  # standard deviations


def _layer(extraction: Extraction, layer: int, places: Matrix) -> Matrix:
    """A map from one layer of the entries as a map from all. 0 has the counts, k + 1 the modulation k."""
    size, layers = places.shape[1], len(extraction.sums.modulations) + 1
    return places @ picking(slice(layer * size, (layer + 1) * size), layers * size)


def _centred(extraction: Extraction, k: int, means: Floats, places: Matrix) -> Matrix:
    """The map to the sums of the modulation k, less its mean in each place."""
    return _layer(extraction, k + 1, places) - diagonal(means) @ _layer(extraction, 0, places)


def _by_modulation(fit: AmplitudeFit, sources: Sequence[ErrorSource]) -> list[Covariances]:
    """Each amplitude's part of what moves them all."""
    whole, (count, modulations) = Covariances.of_sources(sources), fit.shape
    parts = np.arange(count * modulations).reshape(modulations, count)
    return [Covariances.mapped([(whole, picking(own, parts.size))]) for own in parts]


def errors_of_excess(extraction: Extraction) -> list[Covariances]:
    """Data, simulation and backgrounds all move the difference between the mean modulations."""
    simulated, fit, rows = extraction.simulated, extraction.unpolarised_fit, extraction.setup.layout.row_map
    products, level = extraction.setup.sums.products, modulated(extraction.sums.level)
    centred = [_centred(extraction, k, means, rows) for k, means in enumerate(simulated.measured_means.T)]

    def source(name: str, own: EntryProducts, factors: Floats) -> EntrySource:
        shares = extraction.sharing @ diagonal(factors)
        mapping = sparse.vstack([shares @ each for each in centred], format="csr")
        return EntrySource(name, own, [Term(level, mapping, fit.jacobian)])

    ones, ratios = np.ones(rows.shape[0]), ratio(simulated.of_rows(), simulated.tables.of_rows.mapped(rows)())
    sources = [source("data", products.data, ones), source("response", products.simulation, -ratios)]
    if simulated.tables.of_backgrounds:
        sources.append(source("background", products.backgrounds, -ones))
    return _by_modulation(fit, sources)


def unpolarised_errors(extraction: Extraction, of_excess: Sequence[Covariances]) -> list[Covariances]:
    """The simulation's own mean is added to the excess, and so takes back most of that one's noise."""
    simulated, kind = extraction.simulated, extraction.kinds.unpolarised
    columns = extraction.setup.layout.column_map
    slopes = unpolarised_amplitudes(simulated, extraction.excess)[1]
    scales = ratio(unpolarised_scales(simulated.of_true_bins, kind), simulated.of_true_bins())
    level, errors = modulated((extraction.sums.level[0], TRUTH)), []
    for k in kind.numbers:
        centred = _centred(extraction, k, simulated.generated_means[:, k], columns)
        own = EntrySource("response", extraction.setup.sums.products.simulation, [Term(level, centred)])
        terms = [(each, diagonal(slopes[:, k, other])) for other, each in enumerate(of_excess)]
        errors.append(Covariances.mapped([*terms, (Covariances.of_sources([own]), diagonal(scales[:, k]))]))
    return errors


def polarised_errors(extraction: Extraction) -> list[Covariances]:
    """The data move the weighted sums, and through their number the products that those are divided by."""
    weighted, fit, sharing = extraction.weighted, extraction.polarised_fit, extraction.sharing
    products, level = extraction.setup.sums.products, extraction.sums.level
    rows = sharing @ extraction.setup.layout.row_map
    layers = [_layer(extraction, k + 1, rows) for k in extraction.kinds.polarised.numbers]
    mapping = by_bin(weighted.to_simulation) @ sparse.vstack(layers, format="csr")
    if not extraction.conditions.is_projection:  # whose products know of no asymmetry
        counts = sharing @ (extraction.sums.spin.weights["UU"] @ extraction.data.counts)
        mapping -= by_bin(ratio(weighted.sums, counts)[:, :, None]) @ _layer(extraction, 0, rows)
    mapping = diagonal(_narrowing(extraction).T.ravel()) @ mapping
    of_data = EntrySource("data", products.data, [Term(modulated(level), mapping, fit.jacobian)])

    noise = EntryProducts((products.simulation.key, level), {(level, level): _smearing_noise(extraction)})
    in_bins = sparse.block_diag([sharing] * fit.shape[1], format="csr")
    of_response = EntrySource("response", noise, [Term(level, in_bins, fit.jacobian)])
    return _by_modulation(fit, [of_data, of_response])


def _narrowing(extraction: Extraction) -> Floats:
    """An asymmetry a leaves the sum of m only 1 − ⟨a² m²⟩/⟨m²⟩ of its variance, as a binomial has 1 − a².

    The products of the entries with their number have given a part of that already. Only what is certain of
    a counts, or a thin bin's error would shrink just when its value strays.
    """
    kind, table, sharing = extraction.kinds.polarised, extraction.simulated.of_rows, extraction.sharing
    second = sharing @ table.squares(kind.columns("measured"))
    fourth = in_true_bins(sharing, table.matrices(kind.columns("square"), kind.columns("square")))
    squared = extraction.nominal.polarised**2 * extraction.sums.spin.strengths(kind.modulations)
    is_observed = not extraction.conditions.is_projection
    variances = ratio(np.ones_like(second), second.clip(0)) * is_observed
    certain = np.maximum(squared - CERTAIN**2 * variances, 0)
    wanted = ratio(np.einsum("bjk,bk->bj", fourth, certain), second)
    given = squared * ratio(second, sharing @ table()) * is_observed
    return np.sqrt(np.clip(1 - wanted, 0.1, 1) / np.clip(1 - given, 0.1, 1))


def _smearing_noise(extraction: Extraction) -> Matrix:
    """The covariance of the folded sums from the simulation's statistics.

    An entry adds noise only as far as its true asymmetry is not what its row and measured angles suggest.
    """
    simulated, kind, spin = extraction.simulated, extraction.kinds.polarised, extraction.sums.spin
    table, measured = simulated.of_rows, kind.columns("measured")
    in_cells = extraction.polarised_fit.in_cells(extraction.polarised_fit.cells, extraction.nominal.polarised)
    means, squares = simulated.mean_in_rows(in_cells), simulated.mean_in_rows(in_cells**2)
    residuals = table.squares(measured) * (squares - means**2)
    residuals += table.squares(kind.columns("error")) * squares
    strengths = spin.strengths(kind.modulations)
    cells = extraction.setup.simulated
    counts = cells.spectrum(simulated.ratios[cells.column])
    variances = ratio(residuals, table()) @ strengths**2 * ratio(counts.variances, counts.values)
    terms = np.array([modulation.term for modulation in kind.modulations])
    return by_bin(table.times(variances).matrices(measured, measured) * (terms[:, None] == terms))
