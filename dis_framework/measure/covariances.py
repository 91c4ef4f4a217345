"""Covariances that remember which measurements they come from.

So `(a - b) / (a + b)` knows that `a` is above and below the line, and no matrix is built until it is read.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..model.arrays import Floats

Jacobian = Any  # a dense or sparse array, or a `SparsePlusThin`, of shape (new rows, old rows)


def diagonal(factors: Floats) -> Jacobian:
    return sparse.diags_array(factors, format="csr")


def deviations(covariance: Floats) -> Floats:
    """The errors on a diagonal, which rounding may have left just below zero."""
    return np.sqrt(np.maximum(covariance.diagonal(), 0))


def is_diagonal(matrix: Floats) -> bool:
    return bool(np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal()))


def picking(rows: Any, count: int) -> Jacobian:
    """The Jacobian that takes these rows, by mask or by number, out of `count`."""
    return sparse.eye_array(count, format="csr")[np.arange(count)[rows]]


def dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


@dataclass(frozen=True, eq=False)
class SparsePlusThin:
    """The matrix `main + left @ right`, kept in its parts: `main` is sparse, and `left` has few columns."""

    main: Any
    left: Floats
    right: Floats

    __array_ufunc__ = None  # so that `array @ self` is ours to do

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), self.right.shape[1]

    def toarray(self) -> Floats:
        return np.asarray(self.main + self.left @ self.right)

    def __matmul__(self, other: Jacobian) -> Jacobian:
        if sparse.issparse(other):
            return SparsePlusThin(self.main @ other, self.left, self.right @ other)
        return self.main @ dense(other) + self.left @ (self.right @ dense(other))

    def __rmatmul__(self, other: Jacobian) -> Jacobian:
        if sparse.issparse(other):
            return SparsePlusThin(other @ self.main, other @ self.left, self.right)
        return other @ self.main + (other @ self.left) @ self.right

    def __add__(self, other: Jacobian) -> Floats:
        return self.toarray() + dense(other)

    __radd__ = __add__


@dataclass(frozen=True)
class Source:
    """One measurement's fluctuation, independent of every source with another name or identity."""

    name: str
    matrix: Any = field(compare=False)  # dense, or sparse if it is diagonal
    identity: Hashable = field(default_factory=object)

    @cached_property
    def compact(self) -> Any:
        """The matrix, and sparse wherever it is diagonal."""
        wasteful = isinstance(self.matrix, np.ndarray) and is_diagonal(self.matrix)
        return diagonal(self.matrix.diagonal()) if wasteful else self.matrix

    def variances(self, jacobian: Jacobian) -> Floats:
        """The diagonal of J C Jᵀ."""
        if not isinstance(jacobian, SparsePlusThin):
            return np.asarray((jacobian * (jacobian @ self.compact)).sum(axis=1))
        crossed = self.compact @ jacobian.right.T
        thin = 2 * jacobian.main @ crossed + jacobian.left @ (jacobian.right @ crossed)
        return np.asarray(self.variances(jacobian.main) + (thin * jacobian.left).sum(axis=1))


@dataclass(frozen=True, eq=False, repr=False)
class Covariances(Mapping[str, Floats]):
    """Matrices by name, each the sum of J C Jᵀ over the sources of that name."""

    jacobians: Mapping[Source, Jacobian]
    _built: dict[str, Floats] = field(default_factory=dict)
    _variances: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, matrices: Mapping[str, Floats]) -> Self:
        """Plain matrices are a new measurement."""
        if isinstance(matrices, cls):
            return matrices
        built = {
            name: np.asarray(c, dtype=np.float64) for name, c in matrices.items() if not sparse.issparse(c)
        }
        sources = [Source(name, matrix) for name, matrix in {**matrices, **built}.items()]
        return cls({source: diagonal(np.ones(source.matrix.shape[0])) for source in sources}, built)

    @classmethod
    def mapped(cls, terms: Iterable[tuple[Mapping[str, Floats], Jacobian]]) -> Self:
        """Those of a sum of linear maps."""
        jacobians: dict[Source, Jacobian] = {}
        for matrices, outer in terms:
            for source, inner in cls.of(matrices).jacobians.items():
                both = outer @ inner
                jacobians[source] = jacobians[source] + both if source in jacobians else both
        return cls(jacobians)

    def shares_sources(self, other: Mapping[str, Floats]) -> bool:
        return not self.jacobians.keys().isdisjoint(self.of(other).jacobians)

    def only(self, name: str) -> Self:
        return type(self)({source: j for source, j in self.jacobians.items() if source.name == name})

    def variances(self, name: str) -> Floats:
        """A diagonal, without building its matrix."""
        if name in self._built:
            return self._built[name].diagonal()
        if name not in self._variances:
            parts = [source.variances(jacobian) for source, jacobian in self.only(name).jacobians.items()]
            self._variances[name] = np.sum(parts, axis=0)
        return self._variances[name]

    def plainly_diagonal(self) -> bool:
        """Whether every source is diagonal, and each of its rows reaches one row at most."""
        return all(
            sparse.issparse(jacobian)
            and sparse.issparse(source.compact)
            and (jacobian != 0).sum(axis=0).max() <= 1
            for source, jacobian in self.jacobians.items()
        )

    def __getitem__(self, name: str) -> Floats:
        if name not in self._built:
            self._built[name] = self._matrix(name)
        return self._built[name]

    def _matrix(self, name: str) -> Floats:
        if not (jacobians := self.only(name).jacobians):
            raise KeyError(name)
        count = next(iter(jacobians.values())).shape[0]
        total = np.zeros((count, count))
        for source, jacobian in jacobians.items():
            # Of many spectra end to end, a source reaches only its own rows.
            slopes = jacobian.toarray() if isinstance(jacobian, SparsePlusThin) else jacobian
            reached = np.flatnonzero(abs(slopes).sum(axis=1) != 0)
            slopes = slopes[reached]
            block = np.ix_(reached, reached) if len(reached) < count else ...
            total[block] += dense(slopes @ (slopes @ source.compact).T)
        return total

    def __contains__(self, name: object) -> bool:
        return any(source.name == name for source in self.jacobians)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(source.name for source in self.jacobians))

    def __len__(self) -> int:
        return len({source.name for source in self.jacobians})

    def __repr__(self) -> str:
        return f"<covariances: {', '.join(self)}>"
