"""Step 6: hadrons or jets per DIS event, as one unfolded measurement over another."""

import numpy as np
from scipy.sparse import csr_array

from ...config.measurement import tiling
from ...measure.binned.smoothing import smoothed
from ...measure.spectra.covariances import Covariances, diagonal
from ...measure.spectra.derivation import derived
from ...measure.spectra.shift_noise import shift_with_sides, smoothed_names, with_removed
from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats, Mask
from ...model.binning import Binning
from ...model.quantity import unit_per
from .shifts import with_noisy_shifts_kept


def has_all_events(entries: Binning, unfolded_events: Binning, lacking_events: Binning | None) -> Mask:
    """The bins of entries for which every bin of events that they span is unfolded."""
    is_measured = tiling(entries, unfolded_events).any(axis=1)
    if lacking_events is None:
        return np.asarray(is_measured)
    return np.asarray(is_measured & ~tiling(entries, lacking_events).any(axis=1))


def multiplicity(entries: Spectrum, events: Spectrum) -> Spectrum:
    """(1/N) dn over the axes that the events lack. The events that both share give their covariance."""
    binning = entries.binning
    own = [axis for axis, name in enumerate(binning.names) if name not in events.binning.names]
    sizes = np.prod((binning.upper - binning.lower)[:, own], axis=1)
    summing = csr_array(tiling(binning, events.binning).astype(np.float64))

    def ratio(entry_counts: Floats, event_counts: Floats) -> Floats:
        return np.asarray(entry_counts / (summing @ event_counts) / sizes)

    totals = summing @ events.values
    by_entries = diagonal(1 / (totals * sizes))
    by_events = -diagonal(ratio(entries.values, events.values) / totals) @ summing
    quotient = derived(
        [(entries, by_entries), (events, by_events)],
        ratio,
        quantity="multiplicity",
        unit=unit_per(entries.unit, [binning.quantities[axis] for axis in own]),
        phase_space=entries.phase_space,
        means=entries.means,
        densities={binning.names[axis]: True for axis in own},
    )
    removed = {name: _noise_in(quotient, name) for name in smoothed_names(quotient)}
    return with_noisy_shifts_kept(with_removed(quotient, removed))


def _noise_in(ratio: Spectrum, name: str) -> Floats:
    """What smoothing takes out of a ratio's shift and its sides. Some noise of its parts has cancelled."""
    noise, of_simulation = ratio.shift_noise[name], ratio.apart or ratio.covariances
    precisions = np.sqrt(Covariances.of(of_simulation).variances("response"))
    rows = np.flatnonzero(np.isfinite(precisions * ratio.simulation) & (precisions > 0))
    raw, removed = (shift_with_sides(ratio, name) + noise.removed)[rows], np.zeros_like(noise.removed)
    if raw[:, 0].any():
        shift, sizes = raw[:, 0], ratio.simulation[rows]
        smooth = smoothed(ratio.binning.select(rows), shift, noise.samples[rows], sizes, precisions[rows])
        pulls = raw / precisions[rows, None]
        shares = pulls[:, 0] @ pulls / (pulls[:, 0] @ pulls[:, 0])  # each side's size, in units of the shift
        removed[rows] = np.outer(shift - smooth, shares)
    return removed
