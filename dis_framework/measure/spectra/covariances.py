"""Covariances that remember which measurements they come from.

So `(a - b) / (a + b)` knows that `a` is above and below the line, and no matrix is built until it is read.
"""

from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse

from ...model.arrays import Floats, Mask
from ...model.matrices import dense

Jacobian = Any  # a dense or sparse array, or a `SparsePlusThin`, of shape (new rows, old rows)


def diagonal(factors: Floats) -> Jacobian:
    places = np.arange(len(factors) + 1, dtype=np.int32)  # `diags_array` takes ten times as long
    return sparse.csr_array((np.array(factors, dtype=np.float64), places[:-1], places), 2 * (len(factors),))


def deviations(covariance: Floats) -> Floats:
    """The errors on a diagonal, which rounding may have left just below zero."""
    return np.sqrt(np.maximum(covariance.diagonal(), 0))


def is_diagonal(matrix: Floats) -> bool:
    return bool(np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal()))


def picking(rows: Any, count: int) -> Jacobian:
    """The Jacobian that takes these rows, by mask or by number, out of `count`."""
    taken = np.arange(count, dtype=np.int32)[rows]
    starts = np.arange(len(taken) + 1, dtype=np.int32)
    return sparse.csr_array((np.ones(len(taken)), taken, starts), (len(taken), count))


@dataclass(frozen=True, eq=False)
class SparsePlusThin:
    """The matrix `main + left @ right`, kept in its parts: `main` is sparse or shared, and `left` is thin."""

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


class ErrorSource(Protocol):
    """One cause of fluctuations in some numbers. Sources of different families are independent."""

    @property
    def name(self) -> str: ...

    @property
    def family(self) -> Hashable: ...

    @property
    def size(self) -> int: ...

    def knows(self, other: Self) -> bool:
        """Whether its covariance C with another of its family can be had."""

    def covariance(self, left: Jacobian, other: Self, right: Jacobian) -> Floats:
        """left C rightᵀ."""

    def variances(self, left: Jacobian, other: Self, right: Jacobian) -> Floats:
        """The diagonal of that."""


@dataclass(frozen=True)
class MatrixSource:
    """A covariance that is given as a matrix, and is independent of all with another name or identity.

    Sources of one name and identity must have the same matrix.
    """

    name: str
    matrix: Any = field(compare=False)  # dense, or sparse if it is diagonal
    identity: Hashable = field(default_factory=object)

    @property
    def family(self) -> Hashable:
        return self

    @property
    def size(self) -> int:
        return int(self.matrix.shape[0])

    @cached_property
    def compact(self) -> Any:
        """The matrix, and sparse wherever it is diagonal."""
        wasteful = isinstance(self.matrix, np.ndarray) and is_diagonal(self.matrix)
        return diagonal(self.matrix.diagonal()) if wasteful else self.matrix

    def knows(self, other: Self) -> bool:
        return True

    def covariance(self, left: Jacobian, other: Self, right: Jacobian) -> Floats:
        return dense(left @ (right @ self.compact).T)

    def variances(self, left: Jacobian, other: Self, right: Jacobian) -> Floats:
        if not isinstance(left, SparsePlusThin):
            return np.asarray((left * (right @ self.compact)).sum(axis=1))
        crossed = self.compact @ left.right.T
        thin = 2 * left.main @ crossed + left.left @ (left.right @ crossed)
        return np.asarray(self.variances(left.main, self, left.main) + (thin * left.left).sum(axis=1))


def _reach(jacobian: Jacobian) -> Mask:
    """The rows that a source moves. Of many spectra end to end, those are only its own."""
    return np.asarray(abs(jacobian).sum(axis=1) != 0)


@dataclass(frozen=True, eq=False, repr=False)
class Covariances(Mapping[str, Floats]):
    """Matrices by name, each the sum of J C Jᵀ over the sources of that name."""

    jacobians: Mapping[ErrorSource, Jacobian]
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
        sources = [MatrixSource(name, matrix) for name, matrix in {**matrices, **built}.items()]
        return replace(cls.of_sources(sources), _built=built)

    @classmethod
    def of_sources(cls, sources: Iterable[ErrorSource]) -> Self:
        """The covariances of the very numbers that the sources move."""
        return cls({source: diagonal(np.ones(source.size)) for source in sources})

    @classmethod
    def mapped(cls, terms: Iterable[tuple[Mapping[str, Floats], Jacobian]]) -> Self:
        """The covariances of a sum of linear maps."""
        jacobians: dict[ErrorSource, Jacobian] = {}
        for matrices, outer in terms:
            for source, inner in cls.of(matrices).jacobians.items():
                both = outer @ inner
                jacobians[source] = jacobians[source] + both if source in jacobians else both
        return cls(jacobians)

    def is_correlation_known(self, other: Mapping[str, Floats]) -> bool:
        """Whether the two have a family of sources in common, and every covariance within those is known."""
        theirs = self.of(other).jacobians
        related = [(a, b) for a in self.jacobians for b in theirs if a.family == b.family]
        return bool(related) and all(a.knows(b) for a, b in related)

    def _related(self) -> Iterator[tuple[ErrorSource, ErrorSource]]:
        """Each pair of different sources of one family."""
        families: dict[Hashable, list[ErrorSource]] = {}
        for source in self.jacobians:
            families.setdefault(source.family, []).append(source)
        for members in families.values():
            yield from combinations(members, 2)

    def only(self, name: str) -> Self:
        return type(self)({source: j for source, j in self.jacobians.items() if source.name == name})

    def variances(self, name: str) -> Floats:
        """A diagonal, without building its matrix."""
        if name in self._built:
            return self._built[name].diagonal()
        if name not in self._variances:
            own = self.only(name)
            total = np.sum([source.variances(j, source, j) for source, j in own.jacobians.items()], axis=0)
            for one, other in own._related():
                left, right = own.jacobians[one], own.jacobians[other]
                if len(rows := np.flatnonzero(_reach(left) & _reach(right))):
                    total[rows] += 2 * one.variances(left[rows], other, right[rows])
            self._variances[name] = np.maximum(total, 0)  # rounding, where all cancels
        return self._variances[name]

    def summed_variances(self, count: int, names: Container[str] | None = None) -> Floats:
        """The sum of all `variances` over so many rows, or of those with some names."""
        variances = (self.variances(name) for name in self if names is None or name in names)
        return np.maximum(sum(variances, np.zeros(count)), 0)

    @property
    def errors(self) -> dict[str, Floats]:
        """The square roots of the `variances`, by name."""
        return {name: np.sqrt(np.maximum(self.variances(name), 0)) for name in self}

    def plainly_diagonal(self) -> bool:
        """Whether every source is diagonal, and each of its rows reaches one row at most."""
        return all(
            sparse.issparse(jacobian)
            and isinstance(source, MatrixSource)
            and sparse.issparse(source.compact)
            and (jacobian != 0).sum(axis=0).max() <= 1
            for source, jacobian in self.jacobians.items()
        )

    def __getitem__(self, name: str) -> Floats:
        if name not in self._built:
            self._built[name] = self._matrix(name)
        return self._built[name]

    def _matrix(self, name: str) -> Floats:
        own = self.only(name)
        if not own.jacobians:
            raise KeyError(name)
        count = next(iter(own.jacobians.values())).shape[0]
        rows, slopes = {}, {}
        for source, jacobian in own.jacobians.items():
            whole = jacobian.toarray() if isinstance(jacobian, SparsePlusThin) else jacobian
            rows[source] = np.flatnonzero(_reach(whole))
            slopes[source] = whole[rows[source]]
        total = np.zeros((count, count))
        for source, reached in rows.items():
            place = np.ix_(reached, reached) if len(reached) < count else ...
            total[place] += source.covariance(slopes[source], source, slopes[source])
        for one, other in own._related():
            block = one.covariance(slopes[one], other, slopes[other])
            total[np.ix_(rows[one], rows[other])] += block
            total[np.ix_(rows[other], rows[one])] += block.T
        return total

    def __contains__(self, name: object) -> bool:
        return any(source.name == name for source in self.jacobians)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(source.name for source in self.jacobians))

    def __len__(self) -> int:
        return len({source.name for source in self.jacobians})

    def __repr__(self) -> str:
        return f"<covariances: {', '.join(self)}>"
