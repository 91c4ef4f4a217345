"""Step 4, for asymmetries: the bins in which the amplitudes can be measured."""

import numpy as np

from ....measure.binned.amplitudes import ratio
from ....model.arrays import Floats, Mask
from ....model.errors import InputError
from .equations import ModulationSet, in_true_bins
from .extraction import Extraction

ENTRIES_PER_MODULATION = 4  # in a bin, and as many again for its count, or its errors are not Gaussian
LEAST_EIGENVALUE = 1e-3  # of the correlations between modulations, below which they cannot be told apart
MOST_FROM_OUTSIDE = 0.25  # of a bin's selected entries, since the fit gives those the bin's own amplitudes
FED_FROM_OUTSIDE = (
    f"over {MOST_FROM_OUTSIDE:.0%} of their selected entries come from outside the phase space or the bins, "
    "with their own asymmetry; repeat the cuts of [phase_space] in [selection], or unfold a wider range"
)


def amplitude_tests(extraction: Extraction) -> dict[str, Mask]:
    """The bins that may be reported, by the reason against the others."""
    setup, (unpolarised, polarised) = extraction.setup, extraction.kinds
    least = ENTRIES_PER_MODULATION * (1 + len(extraction.sums.requested))
    has_entries = setup.scale * setup.simulated.selected[0, 1:-1] >= least
    tests, fits = {f"they expect under {least} selected entries": has_entries}, []
    tests[FED_FROM_OUTSIDE] = extraction.simulated.share_of_fakes[1:-1] <= MOST_FROM_OUTSIDE
    if count := sum(extraction.are_requested(unpolarised)):  # one that was not requested comes last
        unpolarised = ModulationSet(unpolarised.numbers[:count], unpolarised.modulations[:count])
        rows, measured = extraction.simulated.of_rows, unpolarised.columns("measured")
        products, sums = rows.matrices(measured, measured), rows.vectors(measured)
        centred = products - ratio(sums[:, :, None] * sums[:, None, :], rows())
        centred, products = (in_true_bins(extraction.sharing, each) for each in (centred, products))
        tests |= _told_apart(unpolarised, centred, products, has_entries)
        fits.append(extraction.unpolarised_fit)
    if polarised.numbers:
        products = extraction.weighted.products
        tests |= _told_apart(polarised, products, products, has_entries)
        fits.append(extraction.polarised_fit)
    are_determined = np.all([fit.is_determined[1:-1] for fit in fits], axis=0)
    return tests | {"their amplitudes cannot be told from those of other bins": are_determined}


def _told_apart(
    kind: ModulationSet, covariances: Floats, products: Floats, has_entries: Mask
) -> dict[str, Mask]:
    """The bins in which no combination of the modulations is nearly constant. With none it is an error."""
    sizes = np.sqrt(abs(np.einsum("bkk->bk", products)))
    correlations = ratio(covariances, sizes[:, :, None] * sizes[:, None, :])[1:-1]
    eigenvalues, vectors = np.linalg.eigh(correlations)
    are_distinct = eigenvalues[:, 0] > LEAST_EIGENVALUE
    if not (is_poor := has_entries & ~are_distinct).any():
        return {}
    parts = (vectors[is_poor, :, 0] ** 2).mean(axis=0)
    first, *others = (repr(kind.modulations[k].name) for k in np.flatnonzero(parts > parts.max() / 4))
    reason = f"the acceptance cannot tell {first} from {' and '.join(others) or 'the unpolarised rate'}"
    if not (has_entries & are_distinct).any():
        raise InputError(f"{reason}; leave out {'one of them' if others else 'that modulation'}")
    return {reason: are_distinct}
