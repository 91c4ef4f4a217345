"""SVD unfolding as in TSVDUnfold: A. Höcker and V. Kartvelishvili, Nucl. Instrum. Meth. A 372 (1996) 469."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from dis_framework import Floats, InputError, Problem, Solution
from dis_framework.support.covariance import Covariance

from .least_squares import Fit, Normal
from .regularisation import best_candidate, neighbours


@dataclass(frozen=True)
class Svd:
    """Smooths the ratio to the simulation by damping the modes beyond the k-th.

    With k="auto" it takes the k, or none, at which statistical error and possible bias together are least,
    and that bias is in the error.
    """

    k: int | Literal["auto", "none"] = "auto"
    weights: Literal["observed", "expected"] = "observed"  # "auto" always takes the expected variances

    def __call__(self, problem: Problem) -> Solution:
        count = len(problem.columns)
        if isinstance(self.k, int) and not 1 <= self.k <= count:
            raise InputError(f"k must be from 1 to the number of unknowns, {count}, not {self.k}")
        weights = "expected" if self.k == "auto" else self.weights
        observed = (problem.variances > 0) & (weights == "observed")
        variances = np.where(observed, problem.variances, problem.expected_variances)
        errors = np.sqrt(variances + problem.background_variances)
        curvature = _curvature(problem)
        smooth = problem.generated[:, None] * np.linalg.inv(curvature)
        spare = max(count - len(errors), 0)  # rows of zeros, so that every mode is there
        whitened = np.pad(problem.matrix / errors[:, None], ((0, spare), (0, 0)))
        left, singular, right = np.linalg.svd(whitened @ smooth, full_matrices=False)
        singular = np.maximum(singular, 1e-16 * singular[0])
        k = self.k
        if k == "auto":
            off_diagonal = problem.compact_between(variances / errors**2)
            noise = (
                None
                if off_diagonal is None
                else Covariance(np.ones(len(errors)), off_diagonal).propagate(left[: len(errors)].T)
            )
            k = _least_error(
                problem, singular, smooth @ right.T, right @ curvature / problem.generated, noise
            )
        tau = 0.0 if k == "none" else float(singular[k - 1])
        fit = _fit(problem, variances, curvature)
        solution = fit.solve(tau)
        assert solution.stationary is not None
        penalty, x = tau**2 * fit.penalty, solution.values
        return replace(
            solution,
            # Smoothing ties the result to the simulation's own spectrum.
            by_generated=solution.stationary[0] @ (np.diag(penalty @ x) + penalty * x),
            tau=None,
            pulled_towards=np.zeros(count) if self.k == "auto" and k != "none" else None,
            repeat=partial(_values, variances, curvature * tau / problem.generated.sum()),
            settings={"k": k, "weights": weights},
            details={
                "singular_values": singular,
                "abs_d": abs(np.pad(problem.signal / errors, (0, spare)) @ left),
            },
        )


def _fit(problem: Problem, variances: Floats, curvature: Floats) -> Fit:
    return Fit(
        Normal.of(problem, variances), curvature / problem.generated, np.zeros(len(curvature)), area=False
    )


def _values(variances: Floats, curvature: Floats, problem: Problem) -> Floats:
    """The curvature is per generated event, so that the size of the simulation does not set the strength."""
    return _fit(problem, variances, curvature).values(problem.generated.sum())


def _curvature(problem: Problem) -> Floats:
    """Second differences between neighbours, made invertible. In one dimension flow bins end the chain."""
    count = len(problem.columns)
    if problem.truth.ndim == 1 and not problem.truth.categories:
        links = np.eye(count, k=1)
    else:
        links = np.zeros((count, count + 1))
        for axis in range(problem.truth.ndim):
            before, here, after = neighbours(problem.truth, problem.columns, axis)
            links[here, before] = links[here, after] = 1
        links = links[:, :count]
    links = np.maximum(links, links.T)
    return np.asarray(links + np.diag(1e-5 - links.sum(axis=1)))


def _least_error(
    problem: Problem, singular: Floats, spectra: Floats, to_modes: Floats, noise: Floats | None
) -> int | Literal["none"]:
    """`noise` is the covariance of the modes of the data, if it is not the unit matrix."""
    ranks = np.unique(np.linspace(len(singular), 1, 30).round().astype(int))[::-1]
    plausible = np.column_stack([to_modes * problem.doubt, to_modes @ problem.pilot])
    totals = []
    for tau in [0, *singular[ranks - 1]]:
        damped = singular**2 + tau**2
        bias = (spectra * (tau**2 / damped)) @ plausible
        gain = spectra * (singular / damped)
        totals.append(((gain if noise is None else gain @ noise) * gain).sum(axis=1) + (bias**2).sum(axis=1))
    best = best_candidate(problem, totals)
    return int(ranks[best - 1]) if best else "none"
