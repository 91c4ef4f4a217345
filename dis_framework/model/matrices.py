"""Matrices that are dense when small or full, and sparse otherwise.

A response of thousands of bins is nearly all zeros. Code that keeps to `@`, `+`, `.T`, `.sum`, `abs`, `**`
and the functions here works on both kinds.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .arrays import Floats, Integers, Mask

Matrix = Any  # a NumPy array or a SciPy CSR array

# Below this size, or above this share of filled cells, BLAS wins although it multiplies the zeros.
SMALL, MOSTLY_EMPTY = 200_000, 0.04
ROWS_AT_ONCE = 120  # of a large product, which then needs no temporary of its own size


def compact(cells: Matrix, columns: Integers) -> Matrix:
    """These columns of a matrix, in whichever form is quicker to work with."""
    if not isinstance(cells, np.ndarray):
        size = cells.shape[0] * cells.shape[1]
        is_full = size < SMALL or cells.nnz > MOSTLY_EMPTY * size
        return dense(cells[:, columns]) if is_full else cells[:, columns]
    if cells.size < SMALL or np.count_nonzero(filled := cells != 0) > MOSTLY_EMPTY * cells.size:
        return cells.take(columns, axis=1)
    from scipy.sparse import csr_array

    places = np.unravel_index(np.flatnonzero(filled), cells.shape)
    return csr_array((cells[places], places), shape=cells.shape)[:, columns]


def dense(matrix: Matrix) -> Floats:
    """The matrix as a NumPy array."""
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def scaled(matrix: Matrix, factors: Floats) -> Matrix:
    """`matrix * factors`, for a row or a column of factors."""
    return matrix * factors if isinstance(matrix, np.ndarray) else (matrix * factors).tocsr()


def scaled_both_ways(matrix: Matrix, factors: Floats) -> Matrix:
    """diag(factors) A diag(factors), as from correlations to a covariance."""
    if not isinstance(matrix, np.ndarray):
        return scaled(scaled(matrix, factors), factors[:, None])
    result = np.outer(factors, factors)
    result *= matrix
    return result


def any_filled(matrix: Matrix, axis: int) -> Mask:
    """`matrix.any(axis)`."""
    return np.asarray(matrix.any(axis) if isinstance(matrix, np.ndarray) else abs(matrix).sum(axis) > 0)


def in_parts(count: int) -> list[slice]:
    """Slices that cover so many rows, a few at a time."""
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, count, ROWS_AT_ONCE)]


def product(left: Floats, right: Matrix) -> Floats:
    """`left @ right`. With a sparse `right` SciPy would copy `left` whole, and give the result by columns."""
    if isinstance(right, np.ndarray):
        return np.asarray(left @ right)
    result = np.empty((len(left), right.shape[1]))
    for rows in in_parts(len(left)):
        result[rows] = left[rows] @ right
    return result


def gram(matrix: Matrix, weights: Floats | None = None) -> Floats:
    """Aᵀ diag(weights) A, for weights that are not negative."""
    rooted = matrix if weights is None else scaled(matrix, np.sqrt(weights)[:, None])
    return dense(rooted.T @ rooted)


def beside(matrix: Matrix, columns: Sequence[Floats]) -> Matrix:
    """The matrix with further columns."""
    if not len(columns):
        return matrix
    if isinstance(matrix, np.ndarray):
        return np.column_stack([matrix, *columns])
    from scipy.sparse import csr_array, hstack

    return hstack([matrix, csr_array(np.transpose(columns))], format="csr")


def with_filled(matrix: Matrix, change: Any) -> Matrix:
    """A copy in which `change` has replaced the cells that are not zero, given to it as one vector."""
    copy = matrix.copy()
    cells = copy if isinstance(copy, np.ndarray) else copy.data
    filled = cells != 0
    cells[filled] = change(cells[filled])
    return copy
