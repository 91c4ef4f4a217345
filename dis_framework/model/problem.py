"""What an unfolder is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .arrays import Floats, Integers, Mask
from .binning import Binning
from .response import Counts

if TYPE_CHECKING:
    import hist

PILOT_ITERATIONS = 20
SHAPE_DOUBT = 0.5
FEWEST_EVENTS = 0.05  # a bin that expects fewer is weighted as if it expected this many


class Background(NamedTuple):
    """A detector-level template, the factor that scales it to the data, and that factor's absolute error."""

    counts: "Counts | hist.Hist[Any]"
    scale: float = 1.0
    scale_error: float = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Find x in `measured ≈ matrix @ x + background`.

    Vectors run over the measured detector-level bins or over the unknown particle-level bins, whose flat
    indices are `rows` and `columns`.
    """

    matrix: Floats
    measured: Floats
    variances: Floats
    generated: Floats  # the simulation's own x
    background: Floats
    background_variances: Floats
    background_shifts: Mapping[str, Floats]  # how each scale error changes `background`
    matrix_shifts: Mapping[str, Floats]  # how each systematic changes `matrix`
    reco: Binning
    truth: Binning
    rows: Integers
    columns: Integers

    @property
    def signal(self) -> Floats:
        return self.measured - self.background

    @cached_property
    def efficiency(self) -> Floats:
        return np.asarray(self.matrix.sum(axis=0))

    @property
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

    @cached_property
    def pilot(self) -> Floats:
        """A rough, smooth and positive solution: the simulation after some Bayesian iterations."""
        matrix = np.maximum(self.matrix, 0)
        background = np.maximum(self.background, 0) + 1e-12 * self.event_weights
        measured = np.maximum(self.measured, 0)
        shares = (matrix / np.maximum(matrix.sum(axis=0), 1e-300)).T
        x = abs(self.generated)
        x = x * max(self.signal.sum(), np.sqrt(self.variances.sum())) / (matrix @ x).sum()
        for _ in range(PILOT_ITERATIONS):
            x *= shares @ (measured / (matrix @ x + background))
        return np.asarray(x)

    def variances_at(self, x: Floats) -> Floats:
        """The data's variances if x is true. Each unknown holds at least one event, so that no error is 0."""
        sizes = abs(self.matrix)
        one_event = (self.event_weights @ sizes) / sizes.sum(axis=0) ** 2
        expected = self.matrix @ np.maximum(x, one_event) + self.background
        return np.asarray(self.event_weights * np.maximum(expected, FEWEST_EVENTS * self.event_weights))

    @cached_property
    def expected_variances(self) -> Floats:
        """Variances that do not follow each bin's own fluctuation, so that weighting by them is unbiased."""
        return self.variances_at(self.pilot)

    @cached_property
    def doubt(self) -> Floats:
        """How far each unknown may lie from the pilot, in ways that the data cannot see.

        This is half its content, and at least its error if all the other unknowns were known.
        """
        information = (1 / (self.expected_variances + self.background_variances)) @ self.matrix**2
        return np.asarray(np.sqrt((SHAPE_DOUBT * self.pilot) ** 2 + 1 / information))


def weigh(vectors: Floats, variances: Floats, shifts: list[Floats]) -> Floats:
    """V⁻¹ @ vectors, for V = diag(variances) + Σ shift shiftᵀ. Bins of infinite variance get no weight."""
    weighted = (vectors.T / variances).T
    if shifts:
        columns = np.transpose(shifts)
        pulls = columns / variances[:, None]
        weighted -= pulls @ np.linalg.solve(np.eye(len(shifts)) + columns.T @ pulls, columns.T @ weighted)
    return weighted
