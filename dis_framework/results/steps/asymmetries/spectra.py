"""Step 3, for asymmetries: their amplitudes as spectra with all errors, and the counts corrected for them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....measure.binned.amplitudes import ratio
from ....measure.spectra.covariances import Covariances, dense, diagonal, picking
from ....measure.spectra.derivation import derived
from ....measure.spectra.spectrum import Spectrum
from ....measure.spectra.variations import shifts_and_sides
from ....model.arrays import Floats, Mask
from ....model.errors import InputError
from ....plugin.systematic import side_labels
from ...sums.conditions import Conditions
from ...sums.product_table import ProductTable
from ..inputs import Setup
from ..uncertainties import OF_SIMULATION
from ..unfolding import Estimate
from .equations import (
    shared,
)
from .errors import errors_of_excess, polarised_errors, unpolarised_errors
from .extraction import Extraction

ENTRIES_PER_MODULATION = 4  # in a bin, and as many again for its count, or its errors are not Gaussian
LEAST_EIGENVALUE = 1e-3  # of the correlations between modulations, below which they cannot be told apart
MEANS = ("x", "q2", "epsilon")


class Asymmetries(NamedTuple):
    """All spectra have the rows of the counts."""

    counts: Spectrum
    amplitudes: dict[str, Spectrum]
    tests: dict[str, Mask]  # the bins that may be reported, by the reason against the others
    g1: Spectrum | None = None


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
        of_excess = errors_of_excess(extraction)
        for column, (k, covariances) in enumerate(
            zip(unpolarised.numbers, unpolarised_errors(extraction, of_excess), strict=True)
        ):
            amplitudes[k] = spectrum("unpolarised", column, covariances)
        excesses = [spectrum("excess", column, each) for column, each in enumerate(of_excess)]
        corrected = _corrected_counts(extraction, counts, excesses)
    for column, covariances in enumerate(polarised_errors(extraction) if polarised.numbers else ()):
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
