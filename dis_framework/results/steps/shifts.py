"""Step 3, for the systematics: each shift's own statistical noise, and the shift without that noise."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...fill.slices import NOISE_GROUPS
from ...measure.binned.smoothing import smallest_common_shift, smoothed
from ...measure.spectra.covariances import Covariances
from ...measure.spectra.entry_covariance import EntrySource
from ...measure.spectra.shift_noise import (
    ShiftNoise,
    shift_with_sides,
    smoothed_names,
    unsmoothed,
    with_removed,
)
from ...measure.spectra.spectrum import Spectrum
from ...measure.spectra.variations import ROUNDING, normalised_as, side_weights
from ...model.arrays import Floats, effective_events, quotient
from ...model.matrices import Matrix, dense
from ...plugin.systematic import Variation, side_labels
from .inputs import Setup
from .unfolding import Estimate


class Varied(NamedTuple):
    """The regular unknowns under each systematic, and the noise of their shifts."""

    values: dict[str, list[Floats]]  # under each of its sides
    noise: dict[str, ShiftNoise]  # left out where it is not known


def varied_counts(
    setup: Setup,
    estimate: Estimate,
    of_response: EntrySource,
    systematics: Mapping[str, Sequence[Variation]],
    smooth: bool,
) -> Varied:
    """The results under each systematic. `of_response` says how a simulated entry moves them."""
    nominal, groups, varied = estimate.unfolded.values, setup.sums.groups, Varied({}, {})
    for name, sides in systematics.items():
        labels = side_labels(name, sides)
        raw = changes = np.array([estimate.varied.get(label, nominal) - nominal for label in labels])
        noises = [_noise(setup, estimate, of_response, label) for label in labels]
        noise = None if any(each is None for each in noises) else np.array(noises)
        # A background's scale moves what was subtracted, with all its noise. That is exact.
        is_resampled = groups is not None and any(label in groups.resampled for label in labels)
        if noise is not None and smooth and is_resampled:
            changes = _smoothed(setup, estimate, changes, noise)
        values = [normalised_as(side, nominal + change) for side, change in zip(sides, changes, strict=True)]
        varied.values[name] = values
        if noise is not None:
            weights = side_weights([each - nominal for each in values], nominal)
            removed = raw - changes
            up, down = removed if len(sides) == 2 else (removed[0], -removed[0])
            samples = np.tensordot(weights, noise, 1)
            varied.noise[name] = ShiftNoise(samples, np.column_stack([weights @ removed, up, down]))
    return varied


def _noise(setup: Setup, estimate: Estimate, of_response: EntrySource, label: str) -> Floats | None:
    """Samples of the noise in one variation's change, from the scatter of random groups of events.

    This is the method of random groups (K. Wolter, Introduction to Variance Estimation, 2007, chapter 2).
    """
    problem, groups = estimate.unfolded.problem, setup.sums.groups
    if label not in estimate.varied:  # it is only a factor
        return np.zeros((len(estimate.unfolded.values), NOISE_GROUPS))
    if groups is None or label not in groups.varied:
        return None
    nominal, varied = groups.nominal, groups.varied[label]
    rows = setup.layout.row_map[problem.rows]
    moves = dense(estimate.jacobian @ -(rows @ (varied.backgrounds - nominal.backgrounds)))
    for term, before, after in zip(of_response.terms, nominal[:2], varied[:2], strict=True):
        change = _change_of_shares(term.mapping, before, after)
        moves += change if term.jacobian is None else dense(term.jacobian @ change)
    moves = moves[problem.regular]
    return np.asarray(
        (moves - moves.mean(axis=1, keepdims=True)) * np.sqrt(NOISE_GROUPS / (NOISE_GROUPS - 1))
    )


def _change_of_shares(mapping: Matrix, nominal: Floats, varied: Floats) -> Floats:
    """Varied less nominal once each bin has the same total, so that a factor on a whole bin has no noise."""
    before, after = mapping @ nominal, mapping @ varied
    totals = after.sum(axis=1, keepdims=True)
    return np.asarray(quotient(after * before.sum(axis=1, keepdims=True), totals) - before)


def _smoothed(setup: Setup, estimate: Estimate, changes: Floats, noise: Floats) -> Floats:
    """The changes of one side or two, with the samples of their noise."""
    problem = estimate.unfolded.problem
    sizes = problem.pilot[problem.regular]
    precisions = sizes * (ROUNDING + effective_events(setup.simulated.selected)[1:-1] ** -0.5)

    def smooth(weights: Floats) -> Floats:
        """One combination of the sides."""
        change, own_noise = weights @ changes, np.tensordot(weights, noise, 1)
        if (np.linalg.norm(own_noise, axis=1) <= ROUNDING * sizes).all():
            return np.asarray(change)
        return smoothed(problem.truth, change, own_noise, sizes, precisions)

    if len(changes) == 1:
        return smooth(np.ones(1))[None]
    # Two sides have mostly one shape, in the ratio of their steps. What is left of them is mostly noise.
    combinations = np.linalg.eigh((changes / precisions) @ (changes / precisions).T).eigenvectors
    return np.asarray(combinations @ [smooth(weights) for weights in combinations.T])


def with_noisy_shifts_kept(spectrum: Spectrum) -> Spectrum:
    """A copy in which a shift stays as it came, noise and all, if that noise could hide a whole error.

    A projection sets the simulation's statistics apart, and so keeps none.
    """
    rows, hidden = np.flatnonzero(spectrum.values), []
    for name in smoothed_names(spectrum) if len(rows) and not spectrum.apart else ():
        samples = spectrum.shift_noise[name].samples[rows] / abs(spectrum.values[rows, None])
        if smallest_common_shift(samples) > spectrum.median_relative_error:
            hidden.append(name)
    return unsmoothed(spectrum, hidden)


def smoothed_again(spectrum: Spectrum) -> Spectrum:
    """A function of smoothed spectra, smoothed as a whole. Noise of its parts may have cancelled or added."""
    removed = {name: _noise_in(spectrum, name) for name in smoothed_names(spectrum)}
    return with_noisy_shifts_kept(with_removed(spectrum, removed))


def _noise_in(spectrum: Spectrum, name: str) -> Floats:
    """What smoothing takes out of a shift and its sides."""
    noise, of_simulation = spectrum.shift_noise[name], spectrum.apart or spectrum.covariances
    precisions = np.sqrt(Covariances.of(of_simulation).variances("response"))
    rows = np.flatnonzero(np.isfinite(precisions * spectrum.simulation) & (precisions > 0))
    raw, removed = (shift_with_sides(spectrum, name) + noise.removed)[rows], np.zeros_like(noise.removed)
    if raw[:, 0].any():
        shift, sizes = raw[:, 0], spectrum.simulation[rows]
        smooth = smoothed(spectrum.binning.select(rows), shift, noise.samples[rows], sizes, precisions[rows])
        pulls = raw / precisions[rows, None]
        shares = pulls[:, 0] @ pulls / (pulls[:, 0] @ pulls[:, 0])  # each side's size, in units of the shift
        removed[rows] = np.outer(shift - smooth, shares)
    return removed
