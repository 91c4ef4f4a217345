"""The one rule for the statistical covariance of anything that is measured from events.

An event with the weight w has a vector n of entries at each level, so the sums Σ w n have the covariance
Σ w² n nᵀ (compound Poisson statistics; G. Bohm and G. Zech, Nucl. Instrum. Meth. A 748 (2014) 1). A result
that moves by J n for each event then has the covariance J (Σ w² n nᵀ) Jᵀ, within itself and with any other.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from ...model.arrays import Floats
from ...model.errors import InputError
from ...model.matrices import MOSTLY_EMPTY, Matrix, dense, in_parts
from .covariances import Jacobian

MAX_DENSE_CELLS = 2**25


@dataclass(frozen=True, eq=False)
class EntryProducts:
    """The sums Σ w² n nᵀ over one set of events.

    Attributes:
        key: The same for the same events.
        blocks: A sparse matrix for each pair of levels that was recorded, in either order.
    """

    key: Hashable
    blocks: Mapping[tuple[Any, Any], Matrix]

    def has(self, first: Hashable, second: Hashable) -> bool:
        return (first, second) in self.blocks or (second, first) in self.blocks

    def block(self, first: Hashable, second: Hashable) -> Matrix:
        if not self.has(first, second):
            raise InputError(
                "the run did not record how these spectra are correlated; "
                "list their measurements under correlate, and run it again"
            )
        return self.blocks[first, second] if (first, second) in self.blocks else self.blocks[second, first].T


class Term(NamedTuple):
    """How the entries n of one level move a result: by `jacobian @ mapping @ n`.

    Attributes:
        level: Whose entries they are.
        mapping: A sparse matrix.
        jacobian: None for the identity.
        excess: By another level, what to add to the products with it, where an entry's size depends on both.
    """

    level: Hashable
    mapping: Matrix
    jacobian: Jacobian | None = None
    excess: Mapping[Any, Matrix] = {}


@dataclass(frozen=True, eq=False)
class EntrySource:
    """The fluctuation that one set of events causes in a result, as a sum of terms."""

    name: str
    products: EntryProducts
    terms: Sequence[Term]

    @classmethod
    def of_nuisances(cls, name: str, key: Hashable, changes: Matrix, jacobian: Jacobian) -> Self:
        """The fluctuation from some independent numbers of unit variance, which stand in for events.

        Each moves the result by `jacobian` times its column of `changes`. Sources of one name and key have
        the same numbers, and so are correlated.
        """
        unit_variances = sparse.eye_array(changes.shape[1], format="csr")
        products = EntryProducts(key, {(None, None): unit_variances})
        return cls(name, products, [Term(None, sparse.csr_array(changes), jacobian)])

    @property
    def family(self) -> Hashable:
        return self.name, self.products.key

    @property
    def size(self) -> int:
        _, mapping, jacobian, _ = self.terms[0]
        return int((mapping if jacobian is None else jacobian).shape[0])

    def knows(self, other: Self) -> bool:
        return all(self.products.has(a.level, b.level) for a in self.terms for b in other.terms)

    def _block(self, a: Term, b: Term) -> Matrix:
        block = self.products.block(a.level, b.level)
        if b.level in a.excess:
            block = block + a.excess[b.level]
        if a.level in b.excess:
            block = block + b.excess[a.level].T
        return block

    def _kernels(self, other: Self) -> list[tuple[Term, Matrix, Term]]:
        """Each pair of terms, with the covariance between their mapped entries."""
        kernels = []
        for a in self.terms:
            for b in other.terms:
                kernel = a.mapping @ self._block(a, b) @ b.mapping.T
                cells = kernel.shape[0] * kernel.shape[1]
                is_full = MOSTLY_EMPTY * cells < kernel.nnz and cells <= MAX_DENSE_CELLS
                kernels.append((a, kernel.toarray() if is_full else kernel.tocsr(), b))
        return kernels

    def covariance(self, left: Jacobian, other: Self, right: Jacobian) -> Floats:
        total = np.zeros((left.shape[0], right.shape[0]))
        for a, kernel, b in self._kernels(other):
            right_slopes = _slopes(right, b)
            for rows in in_parts(len(total)):
                total[rows] += dense(_slopes(left[rows], a) @ kernel @ right_slopes.T)
        return total

    def variances(self, left: Jacobian, other: Self, right: Jacobian) -> Floats:
        if other is self and left is right and _only_picks_and_scales(left):
            return np.asarray(left.power(2) @ self._own_variances)
        return self._variances(left, other, right)

    @cached_property
    def _own_variances(self) -> Floats:
        identity = sparse.eye_array(self.size, format="csr")
        return self._variances(identity, self, identity)

    def _variances(self, left: Jacobian, other: Self, right: Jacobian) -> Floats:
        total, kernels = np.zeros(left.shape[0]), self._kernels(other)
        is_own = other is self and left is right
        for rows in in_parts(len(total)):
            firsts = [_slopes(left[rows], term) for term in self.terms]
            seconds = firsts if is_own else [_slopes(right[rows], term) for term in other.terms]
            for (first, second), (_, kernel, _) in zip(product(firsts, seconds), kernels, strict=True):
                # The sparse side meets the kernel first, which is far cheaper.
                products = (
                    (second @ kernel.T) * first if sparse.issparse(second) else (first @ kernel) * second
                )
                total[rows] += products.sum(axis=1)
        return total


def _slopes(outer: Jacobian, term: Term) -> Jacobian:
    return outer if term.jacobian is None else dense(outer @ term.jacobian)


def _only_picks_and_scales(jacobian: Jacobian) -> bool:
    return bool(sparse.issparse(jacobian) and np.diff(jacobian.tocsr().indptr).max(initial=0) <= 1)
