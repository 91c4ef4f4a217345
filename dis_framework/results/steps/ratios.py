"""Step 6: hadrons or jets per DIS event, as one unfolded measurement over another."""

import numpy as np
from scipy.sparse import csr_array

from ...config.measurement import tiling
from ...measure.spectra.covariances import diagonal
from ...measure.spectra.derivation import derived
from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats, Mask
from ...model.binning import Binning
from ...model.quantity import unit_per
from .shifts import smoothed_again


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
    return smoothed_again(quotient)
