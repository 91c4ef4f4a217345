"""How particle-level bins map to detector-level bins."""

from dataclasses import dataclass
from typing import NamedTuple

from .arrays import Floats
from .binning import Binning


class Counts(NamedTuple):
    """Sums of weights and of squared weights, flow bins included."""

    values: Floats
    variances: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Response:
    """Simulated events by flat detector-level index i and particle-level index j.

    `migrations[i, j]`: selected events. `misses[j]`: events that were not selected.
    `fakes[i, j]`: selected events from outside the measured phase space, under the particle-level bin
    that they lie closest to. They scale with that bin but are no part of its content.
    Unless `measure_flow` is set, the detector-level flow rows count as misses, as in TUnfold.
    """

    reco: Binning
    truth: Binning
    migrations: Counts
    misses: Counts
    fakes: Counts | None = None
    measure_flow: bool = False

    @property
    def generated(self) -> Floats:
        """The simulation's particle-level spectrum."""
        return self.misses.values + self.migrations.values.sum(axis=0)
