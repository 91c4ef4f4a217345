"""Step 3, for asymmetries: their amplitudes as spectra with all errors, and the counts corrected for them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....config.modulations import MEANS
from ....measure.binned.amplitudes import ratio
from ....measure.spectra.covariances import Covariances, diagonal, picking
from ....measure.spectra.derivation import derived
from ....measure.spectra.shift_noise import ShiftNoise
from ....measure.spectra.spectrum import Spectrum
from ....measure.spectra.variations import shifts_and_sides
from ....model.arrays import Floats, Mask
from ....model.matrices import dense
from ....plugin.systematic import side_labels
from ...sums.conditions import Conditions
from ..inputs import Setup
from ..shifts import smoothed_again
from ..uncertainties import included_and_apart
from ..unfolding import Estimate
from .choice import amplitude_tests
from .errors import errors_of_excess, polarised_errors, unpolarised_errors
from .extraction import Extraction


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
    (unpolarised, polarised), tests = extraction.kinds, amplitude_tests(extraction)
    varied = {
        name: [extraction.under(label, side) for label, side in side_labels(name, sides).items()]
        for name, sides in conditions.systematics.items()
    }

    def spectrum(part: str, column: int, covariances: Covariances) -> Spectrum:
        values = getattr(extraction.nominal, part)[:, column]
        sides = {name: [getattr(each, part)[:, column] for each in own] for name, own in varied.items()}
        return _spectrum(counts, values, sides, covariances, conditions.is_projection)

    def spectra(part: str, errors: Sequence[Covariances]) -> list[Spectrum]:
        return [spectrum(part, column, covariances) for column, covariances in enumerate(errors)]

    amplitudes, corrected = [], counts
    if unpolarised.numbers:
        of_excess = errors_of_excess(extraction)
        amplitudes += spectra("unpolarised", unpolarised_errors(extraction, of_excess))
        corrected = _corrected_counts(extraction, counts, spectra("excess", of_excess))
    if polarised.numbers:
        amplitudes += spectra("polarised", polarised_errors(extraction))
    described = [_described(extraction, k, amplitude) for k, amplitude in enumerate(amplitudes)]
    return Asymmetries(corrected, {each.name: each for each in described}, tests)


def _spectrum(
    counts: Spectrum,
    values: Floats,
    varied: Mapping[str, Sequence[Floats]],
    errors: Covariances,
    is_projection: bool,
) -> Spectrum:
    """One number for each column, as a spectrum in the regular ones."""
    included, apart = included_and_apart(errors, picking(slice(1, -1), len(values)), is_projection)
    shifts, sides = shifts_and_sides(values[1:-1], {n: [v[1:-1] for v in own] for n, own in varied.items()})
    return replace(
        counts,
        quantity="asymmetry",
        values=values[1:-1],
        covariances=included,
        apart=apart,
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
    table = extraction.simulated.of_true_bins
    squared = (f"true {k}",) * 2
    means = {name: ratio(table(*squared, name), table(*squared))[1:-1] for name in MEANS}
    truth = None if extraction.truth is None else extraction.truth[1:-1, k]
    values = truth if extraction.conditions.is_projection and truth is not None else amplitude.values
    name = extraction.sums.modulations[k].name
    return replace(amplitude, values=values, truth=truth, name=name, means={**amplitude.means, **means})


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
    # The run has no samples of the noise in the excess's shifts, so the counts' own noise stands for both.
    noise = {name: ShiftNoise.mapped([(own, by_counts)]) for name, own in counts.shift_noise.items()}
    corrected = derived(
        [(counts, by_counts), *zip(excesses, slopes, strict=True)],
        lambda values, *_: values + change,
        **{key: getattr(counts, key) for key in ("simulation", "truth", "means")},
        shift_noise=noise,
    )
    return smoothed_again(corrected)
