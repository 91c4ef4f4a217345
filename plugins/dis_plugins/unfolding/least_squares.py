"""Regularised least squares: at one tau directly, and at many through one eigendecomposition."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dis_framework import Floats, Problem, Solution
from dis_framework.model.matrices import Matrix, gram, product
from dis_framework.support.covariance import Covariance

from .regularisation import inverse, solved


@dataclass(frozen=True, eq=False)
class Normal:
    """The data term (y − A x)ᵀ W (y − A x)."""

    problem: Problem
    data_variances: Floats
    covariance: Covariance  # W⁻¹, of data and backgrounds; infinite where a bin is left out
    information: Floats  # Aᵀ W A

    @classmethod
    def of(cls, problem: Problem, data_variances: Floats, correlated: bool = False) -> Self:
        """Unless `correlated`, the weights ignore the data's correlations, which fluctuate with the data."""
        variances = np.where(data_variances > 0, data_variances + problem.background_variances, np.inf)
        off_diagonal = problem.compact_between(data_variances, invertible=True) if correlated else None
        covariance = Covariance(variances, off_diagonal, list(problem.background_shifts.values()))
        return cls(problem, data_variances, covariance, covariance.information(problem.compact))

    def residuals(self, x: Floats) -> tuple[float, Floats]:
        """χ² and W (y − A x)."""
        plain = self.problem.signal - self.problem.compact @ x
        weighted = self.covariance.weigh(plain)
        return float(plain @ weighted), weighted

    def gradient(self, x: Floats) -> Floats:
        """Aᵀ W (y − A x)."""
        return np.asarray(self.residuals(x)[1] @ self.problem.compact)

    def jacobian(self, errors: Floats) -> Floats:
        """E Aᵀ W."""
        return product(errors, self.covariance.weigh_matrix(self.problem.compact).T)

    def propagate(self, jacobian: Floats) -> Floats:
        """D V Dᵀ over the bins that take part."""
        weights, used = self.covariance, self.data_variances > 0
        off_diagonal = self.problem.compact_between(self.data_variances)
        shifts = [shift * used for shift in weights.shifts]
        return Covariance(np.where(used, weights.variances, 0), off_diagonal, shifts).propagate(jacobian)


@dataclass(frozen=True, eq=False)
class Fit:
    """The data term plus tau² |L (x − x₀)|², optionally with the total held to the data's."""

    normal: Normal
    operator: Matrix
    centre: Floats
    area: bool

    @cached_property
    def penalty(self) -> Floats:
        return gram(self.operator)

    @property
    def ndf(self) -> int:
        return int(np.count_nonzero(self.normal.data_variances)) - len(self.centre) - self.area

    def values(self, tau: float) -> Floats:
        """Those of `solve`, without the cost of its derivatives."""
        normal, problem = self.normal, self.normal.problem
        pulls = np.column_stack([normal.gradient(self.centre), problem.efficiency])
        step, direction = solved(problem, normal.information + tau**2 * self.penalty, pulls).T
        x = self.centre + step
        return np.asarray(x + self._multiplier(x, direction) * direction if self.area else x)

    def _multiplier(self, x: Floats, direction: Floats) -> float:
        """How far along the direction x must move to give the data's total."""
        problem = self.normal.problem
        return float((problem.signal.sum() - problem.efficiency @ x) / (problem.efficiency @ direction))

    def solve(self, tau: float) -> Solution:
        normal, problem = self.normal, self.normal.problem
        errors = inverse(problem, normal.information + tau**2 * self.penalty)
        x, multiplier = self.centre + errors @ normal.gradient(self.centre), 0.0
        if self.area:
            direction = errors @ problem.efficiency
            multiplier, total = self._multiplier(x, direction), direction / (problem.efficiency @ direction)
            x += multiplier * direction
            errors -= direction[:, None] * total
        jacobian = normal.jacobian(errors)
        if self.area:
            jacobian += total[:, None]
        chi2, residuals = normal.residuals(x)
        rough = self.operator @ (x - self.centre)
        details = {"chi2_data": chi2, "chi2_penalty": float(tau**2 * (rough @ rough)), "ndf": self.ndf}
        stationary = errors, residuals + multiplier
        return Solution(
            x, jacobian, stationary, data_variances=normal.data_variances, tau=tau, details=details
        )


class Modes:
    """A fit in the basis where both of its terms are diagonal, so that each tau costs one pass over x."""

    def __init__(self, fit: Fit) -> None:
        from scipy.linalg import eigh

        normal, problem = fit.normal, fit.normal.problem
        self.fit = fit
        balance = normal.information.trace() / fit.penalty.trace()
        both = normal.information + balance * fit.penalty
        inverse(problem, both)  # names the bins if no tau can help
        share, basis = eigh(normal.information, both, check_finite=False)
        self.information = np.clip(share, 0, 1)
        self.penalty = np.sum((fit.operator @ basis) ** 2, axis=0)
        self.active = (share > 1e-13) & (self.penalty * balance > 1e-13)
        self.gradient = normal.gradient(fit.centre) @ basis
        self.best = self.gradient / np.where(share > 1e-13, share, np.inf)
        self.least_chi2 = normal.residuals(fit.centre + basis @ self.best)[0]
        self.efficiency = problem.efficiency @ basis
        self.missing = problem.signal.sum() - problem.efficiency @ fit.centre

    @property
    def tau_range(self) -> tuple[float, float]:
        """From where no mode is damped to where all are."""
        halving = np.sqrt(self.information[self.active] / self.penalty[self.active])
        return float(halving.min() / 30), float(halving.max() * 30)

    def _errors(self, tau: float) -> Floats:
        return np.asarray(1 / np.maximum(self.information + tau**2 * self.penalty, 1e-13))

    def terms(self, tau: float) -> tuple[float, float]:
        """χ² of the data term, and |L (x − x₀)|²."""
        errors = self._errors(tau)
        modes = errors * self.gradient
        if self.fit.area:
            direction = errors * self.efficiency
            modes += direction * ((self.missing - self.efficiency @ modes) / (self.efficiency @ direction))
        chi2 = self.least_chi2 + self.information @ (modes - self.best) ** 2
        return float(chi2), float(self.penalty @ modes**2)

    def trace(self, tau: float) -> float:
        """Of the influence matrix."""
        errors = self._errors(tau)
        trace = self.information @ errors
        if self.fit.area:
            direction = errors * self.efficiency
            trace += 1 - self.information @ direction**2 / (self.efficiency @ direction)
        return float(trace)
