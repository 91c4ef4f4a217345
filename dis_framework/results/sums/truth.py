"""The sums of one generator at the particle level, whether or not a detector saw its events."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ...fill.output import leaves, lookup
from ...fill.slices import NOMINAL, TRUTH
from ...measure.spectra.covariances import diagonal
from ...measure.spectra.entry_covariance import EntryProducts
from ...model.arrays import Floats
from ...model.errors import InputError
from .weighting import Weighting


@dataclass(frozen=True, eq=False)
class Generated:
    """The slices of one generator, with their own weights or those of a variation."""

    weighting: Weighting
    samples: Sequence[str]
    variation: str = NOMINAL

    def places(self, name: str) -> Floats:
        """The sums of weights and of their squares in each true place of a measurement."""
        analysis = self.weighting.analysis
        for level in (TRUTH, *analysis.methods_of(name)):  # a response holds every true entry too
            key = "migrations", name, level, "counts"
            if (sums := self.weighting.summed(self.samples, *key, variation=self.variation)) is not None:
                return sums.taken(np.flatnonzero(sums.index("outside") == 0)).along("truth")
        raise InputError(f"the run has not filled the truth of {', '.join(self.samples)}")

    @cached_property
    def products(self) -> EntryProducts:
        """Σ w² t tᵀ within each measurement, and between those for which it was recorded."""
        run = self.weighting.run
        measurements = run.analysis.measurements
        # The places of any modulations come after these.
        own_places = {name: slice(own.signs * (len(own.true_bins) + 3)) for name, own in measurements.items()}
        counting_events = [name for name, own in measurements.items() if own.counts_events]
        blocks = {(name, name): diagonal(self.places(name)[1]) for name in counting_events}
        recorded = lookup(run.records_of(self.samples)[0].sums, "overlaps", NOMINAL) or {}
        for key, _ in leaves(recorded):
            if key[1] == key[3] == TRUTH:
                sums = self.weighting.filled(self.samples, "overlaps", *key, variation=self.variation)
                cells = sums.index("first"), sums.index("second")
                whole = csr_array((sums.sums[1], cells), sums.shape)
                blocks[key[0], key[2]] = whole[own_places[key[0]], own_places[key[2]]]
        return EntryProducts((run.identity, tuple(self.samples), self.variation), blocks)
