"""What an unfolder is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .arrays import Floats, Integers, Mask
from .binning import Binning
from .matrices import Matrix, dense, scaled_both_ways
from .response import Counts

if TYPE_CHECKING:
    import hist


class Background(NamedTuple):
    """Events in the data that the response does not describe.

    Attributes:
        counts: A detector-level template, in the bins of the data.
        scale: The factor that scales it to the data.
        scale_error: That factor's absolute error.

    Example:
        >>> template = disfw.Binning.grid(x=[0, 1, 2]).to_hist([40, 10], [40, 10])
        >>> disfw.Background(template, scale=0.5, scale_error=0.1).scale
        0.5
    """

    counts: "Counts | hist.Hist[Any]"
    scale: float = 1.0
    scale_error: float = 0.0


class Pilot(NamedTuple):
    """A rough first solution, the data's variances that it implies, and the width of a prior around it."""

    values: Floats
    variances: Floats
    prior_widths: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """What an unfolder solves: find x in `measured ≈ matrix @ x + background`.

    Vectors run over the measured detector-level bins or over the unknown particle-level bins.

    Attributes:
        compact: `matrix`, but sparse if it is large and mostly empty; see `dis_framework.model.matrices`.
        measured: The data.
        variances: Of the data.
        compact_correlations: `correlations`, but sparse if they are many and mostly zero.
        generated: The simulation's own x.
        background: The sum of the scaled backgrounds.
        background_variances: From the statistics of their templates.
        background_shifts: How each scale error changes `background`.
        matrix_shifts: How each systematic changes `compact`.
        reco: The detector-level binning.
        truth: The particle-level binning.
        rows: The flat index of each measured bin.
        columns: The flat index of each unknown.
        find_pilot: Called once, if `pilot`, `expected_variances` or `doubt` is needed.

    Example:
        >>> def invert(problem: disfw.Problem):
        ...     return np.linalg.solve(problem.matrix, problem.signal)
        >>> disfw.check_unfolder(invert)
    """

    compact: Matrix
    measured: Floats
    variances: Floats
    compact_correlations: Matrix | None
    generated: Floats
    background: Floats
    background_variances: Floats
    background_shifts: Mapping[str, Floats]
    matrix_shifts: Mapping[str, Matrix]
    reco: Binning
    truth: Binning
    rows: Integers
    columns: Integers
    find_pilot: Callable[["Problem"], Pilot]

    @cached_property
    def matrix(self) -> Floats:
        """The selected events in each measured bin, per event generated in each unknown one."""
        return dense(self.compact)

    @cached_property
    def correlations(self) -> Floats | None:
        """Between different bins of the data, with zeros on the diagonal. None if there are none."""
        return None if self.compact_correlations is None else dense(self.compact_correlations)

    @property
    def signal(self) -> Floats:
        """The data less the backgrounds."""
        return self.measured - self.background

    @cached_property
    def efficiency(self) -> Floats:
        """The share of each unknown's events that is measured."""
        return np.asarray(self.compact.sum(axis=0))

    @cached_property
    def regular(self) -> Mask:
        """The unknowns that are not flow bins."""
        return (self.columns > 0) & (self.columns <= len(self.truth))

    @cached_property
    def event_weights(self) -> Floats:
        """Variance over content in each bin, so 1 for plain counts. An empty bin takes its neighbours'."""
        filled = np.flatnonzero(self.variances > 0)
        variances = self.variances[filled]
        weights = variances / np.maximum(self.measured[filled], np.sqrt(variances))
        return np.asarray(np.interp(np.arange(len(self.measured)), filled, weights))

    @property
    def least_expected(self) -> Floats:
        """A twentieth of an event. A bin that expects less is weighted as if it expected this much."""
        return 0.05 * self.event_weights

    @cached_property
    def _one_event(self) -> Floats:
        sizes = abs(self.compact)
        return np.asarray((self.event_weights @ sizes) / sizes.sum(axis=0) ** 2)

    def variances_at(self, x: Floats) -> Floats:
        """The data's variances if x is true. Each unknown holds at least one event, so that no error is 0."""
        expected = self.compact @ np.maximum(x, self._one_event) + self.background
        return np.asarray(self.event_weights * np.maximum(expected, self.least_expected))

    def between(self, variances: Floats, *, invertible: bool = False) -> Floats | None:
        """The covariances between different bins of the data, if their variances are these.

        One event in two otherwise empty bins ties them completely. To be `invertible`, each bin is
        taken to hold one more event, which it shares with no other.
        """
        off_diagonal = self.compact_between(variances, invertible=invertible)
        return None if off_diagonal is None else dense(off_diagonal)

    def compact_between(self, variances: Floats, *, invertible: bool = False) -> Matrix | None:
        """`between`, but sparse where `compact_correlations` is."""
        if self.compact_correlations is None:
            return None
        if invertible:
            variances = variances * self.variances / (self.variances + self.event_weights**2)
        return scaled_both_ways(self.compact_correlations, np.sqrt(variances))

    @cached_property
    def _pilot(self) -> Pilot:
        return self.find_pilot(self)

    @property
    def pilot(self) -> Floats:
        """A rough, smooth and positive solution: the simulation after some Bayesian iterations."""
        return self._pilot.values

    @property
    def expected_variances(self) -> Floats:
        """Variances that do not follow each bin's own fluctuation, so that weighting by them is unbiased."""
        return self._pilot.variances

    @property
    def doubt(self) -> Floats:
        """The width of a Gaussian prior around the pilot, for what the data cannot see of each unknown."""
        return self._pilot.prior_widths
