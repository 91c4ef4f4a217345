"""Covariances of measured bins, and the correlations of results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..model.arrays import Floats, quotient
from ..model.matrices import Matrix, dense, gram, in_parts, product, scaled, scaled_both_ways


@dataclass(frozen=True, eq=False)
class Covariance:
    """V = diag(variances) + between + Σ shift shiftᵀ, kept in parts since most have only the first.

    Attributes:
        variances: Infinite for a bin that is to get no weight.
        between: The covariances between different bins, with zeros on the diagonal. Dense or sparse.
        shifts: Changes of all bins together, each by one sigma.
    """

    variances: Floats
    between: Matrix | None = None
    shifts: Sequence[Floats] = ()

    @cached_property
    def _factor(self) -> Any:
        """Cholesky's, of the correlations."""
        from scipy.linalg import cho_factor

        assert self.between is not None
        correlations = dense(scaled_both_ways(self.between, self.variances**-0.5))
        np.fill_diagonal(correlations, 1)
        return cho_factor(correlations.T, overwrite_a=True)  # LAPACK works in place on the transpose

    def _without_shifts(self, vectors: Floats) -> Floats:
        if self.between is None:
            return (vectors.T / self.variances).T
        from scipy.linalg import cho_solve

        scale = self.variances**-0.5
        pulls = (vectors.T * scale).T
        return np.asarray((cho_solve(self._factor, pulls, check_finite=False).T * scale).T)

    def weigh(self, vectors: Floats) -> Floats:
        """V⁻¹ @ vectors."""
        weighted = self._without_shifts(vectors)
        if self.shifts:
            shifts = np.array(self.shifts)
            pulls = self._without_shifts(shifts.T)
            weighted -= pulls @ np.linalg.solve(np.eye(len(shifts)) + shifts @ pulls, shifts @ weighted)
        return weighted

    @property
    def _diagonal(self) -> bool:
        return self.between is None and not self.shifts

    def weigh_matrix(self, matrix: Matrix) -> Matrix:
        """V⁻¹ A, which stays sparse where it can."""
        return scaled(matrix, 1 / self.variances[:, None]) if self._diagonal else self.weigh(dense(matrix))

    def information(self, matrix: Matrix) -> Floats:
        """Aᵀ V⁻¹ A."""
        if self._diagonal:
            return gram(matrix, 1 / self.variances)
        information = np.empty((matrix.shape[1],) * 2)
        for columns in in_parts(len(information)):
            information[:, columns] = matrix.T @ self.weigh(dense(matrix[:, columns]))
        return information

    def propagate(self, jacobian: Floats) -> Floats:
        """D V Dᵀ."""
        if self.between is None:
            covariance = gram(jacobian.T, self.variances)
        else:
            covariance = np.empty((len(jacobian),) * 2)
            for rows in in_parts(len(jacobian)):
                weighted = jacobian[rows] * self.variances + jacobian[rows] @ self.between
                covariance[rows] = weighted @ jacobian.T
        if self.shifts:
            covariance += gram(np.array(self.shifts) @ jacobian.T)
        return covariance

    def propagate_variances(self, jacobian: Floats) -> Floats:
        """The diagonal of D V Dᵀ, at a fraction of the cost."""
        variances = jacobian**2 @ self.variances + sum((jacobian @ shift) ** 2 for shift in self.shifts)
        if self.between is not None:
            variances += (product(jacobian, self.between) * jacobian).sum(axis=1)
        return np.asarray(variances)


def correlation_of(covariance: Floats) -> Floats:
    """The correlation matrix, with zeros for a bin that has no error."""
    errors = np.sqrt(covariance.diagonal())
    return np.asarray(scaled_both_ways(covariance, quotient(1, errors)))


def positive_inverse(matrix: Floats, margin: float) -> Floats | None:
    """The inverse of a symmetric matrix, or None if a pivot falls below `margin` of its diagonal element."""
    root = _inverse_root(matrix, margin)
    return None if root is None else np.asarray(root.T @ root)


def _inverse_root(matrix: Floats, margin: float) -> Floats | None:
    """The inverse of Cholesky's lower factor."""
    from scipy.linalg import lapack

    factor, failed = lapack.dpotrf(matrix.T, lower=True)  # the transpose lies in LAPACK's own order
    if failed or not (factor.diagonal() ** 2 > margin * matrix.diagonal()).all():
        return None
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])


def global_correlations_of(covariance: Floats) -> Floats:
    """Each bin's largest correlation with any combination of the others."""
    correlation = correlation_of(covariance)
    if (root := _inverse_root(correlation, 1e-12)) is not None:
        inverse_diagonal = np.einsum("ij,ij->j", root, root)
    else:
        strengths, modes = np.linalg.eigh(correlation)
        inverse_diagonal = modes**2 @ (1 / np.maximum(strengths, 1e-16))
    return np.asarray(np.sqrt(np.maximum(1 - 1 / inverse_diagonal, 0)))
