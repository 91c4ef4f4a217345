"""The errors of sums over unfolded events, which know their covariance with any other such sums."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ...model.arrays import Floats
from ...model.matrices import dense
from ..spectra.covariances import Covariances, Jacobian
from .errors import ClosedForm, Replicas, Terms


@dataclass(frozen=True, eq=False)
class WeightSource:
    """One cause of fluctuations in the weights, as it moves the sums `terms @ weights`."""

    name: str
    statistics: ClosedForm | Replicas
    terms: Terms
    matrix: Floats  # the covariance of those sums

    @property
    def family(self) -> Hashable:
        return self.name, self.statistics

    @property
    def size(self) -> int:
        return len(self.matrix)

    def knows(self, other: Self) -> bool:
        return True

    def _with(self, other: Self) -> Floats:
        if other is self:
            return self.matrix
        both = self.statistics.covariances(sparse.vstack([self.terms, other.terms], format="csr"))
        return both[self.name][: self.size, self.size :]

    def covariance(self, left: Jacobian, other: Self, right: Jacobian) -> Floats:
        return dense(left @ (right @ self._with(other).T).T)

    def variances(self, left: Jacobian, other: Self, right: Jacobian) -> Floats:
        return np.asarray((right * (left @ self._with(other))).sum(axis=1))


def covariances_of(statistics: ClosedForm | Replicas, terms: Terms) -> Covariances:
    """The covariances of the sums `terms @ weights`."""
    matrices = statistics.covariances(terms)
    return Covariances.of_sources(WeightSource(name, statistics, terms, c) for name, c in matrices.items())
