"""Regularised least squares: at one tau directly, and at many through one eigendecomposition."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dis_framework import Floats, Problem, Solution
from dis_framework.model.problem import weigh

from .regularisation import inverse


@dataclass(frozen=True, eq=False)
class Normal:
    """The data term (y − A x)ᵀ W (y − A x)."""

    problem: Problem
    variances: Floats  # of data and backgrounds; infinite where a bin is left out
    weighted: Floats  # W A
    information: Floats  # Aᵀ W A

    @classmethod
    def of(cls, problem: Problem, data_variances: Floats) -> Self:
        variances = np.where(data_variances > 0, data_variances + problem.background_variances, np.inf)
        weighted = weigh(problem.matrix, variances, list(problem.background_shifts.values()))
        return cls(problem, variances, weighted, problem.matrix.T @ weighted)

    def residuals(self, x: Floats) -> tuple[float, Floats]:
        """χ² and W (y − A x)."""
        plain = self.problem.signal - self.problem.matrix @ x
        weighted = weigh(plain, self.variances, list(self.problem.background_shifts.values()))
        return float(plain @ weighted), weighted

    def covariance(self, jacobian: Floats) -> Floats:
        """D V Dᵀ over the bins that take part."""
        used = np.isfinite(self.variances)
        shifted = [jacobian @ (shift * used) for shift in self.problem.background_shifts.values()]
        factor = np.column_stack([jacobian * np.sqrt(np.where(used, self.variances, 0)), *shifted])
        return np.asarray(factor @ factor.T)


@dataclass(frozen=True, eq=False)
class Fit:
    """The data term plus tau² |L (x − x₀)|², optionally with the total held to the data's."""

    normal: Normal
    operator: Floats
    centre: Floats
    area: bool

    @cached_property
    def penalty(self) -> Floats:
        return self.operator.T @ self.operator

    @property
    def ndf(self) -> int:
        return int(np.isfinite(self.normal.variances).sum()) - len(self.centre) - self.area

    def solve(self, tau: float) -> Solution:
        normal, problem = self.normal, self.normal.problem
        errors = inverse(problem, normal.information + tau**2 * self.penalty)
        x = self.centre + errors @ (normal.residuals(self.centre)[1] @ problem.matrix)
        multiplier, total = 0.0, np.zeros((1, 1))
        if self.area:
            direction = errors @ problem.efficiency
            norm = problem.efficiency @ direction
            multiplier = (problem.signal.sum() - problem.efficiency @ x) / norm
            x += multiplier * direction
            errors -= np.outer(direction, direction / norm)
            total = direction[:, None] / norm
        jacobian = errors @ normal.weighted.T
        jacobian += total
        chi2, residuals = normal.residuals(x)
        chi2_penalty = float(tau**2 * np.sum((self.operator @ (x - self.centre)) ** 2))
        details = {"chi2_data": chi2, "chi2_penalty": chi2_penalty, "ndf": self.ndf}
        return Solution(x, jacobian, (errors, residuals + multiplier), tau=tau, details=details)


class Spectrum:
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
        self.gradient = normal.residuals(fit.centre)[1] @ problem.matrix @ basis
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
