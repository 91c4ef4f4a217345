"""SVD unfolding (Höcker and Kartvelishvili), as TSVDUnfold does it."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from dis_framework import Floats, InputError, Problem, Solution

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
            k = _least_error(problem, singular, smooth @ right.T, right @ curvature / problem.generated)
        tau = 0.0 if k == "none" else float(singular[k - 1])
        solve = partial(_solve, variances=variances, curvature=curvature, tau=tau)
        solution = solve(problem)
        return Solution(
            solution.values,
            solution.jacobian,
            # Smoothing ties the result to the simulation's own spectrum, whose errors only toys follow.
            solution.stationary if k == "none" else None,
            data_variances=variances,
            pulled_towards=np.zeros(count) if self.k == "auto" and k != "none" else None,
            repeat=partial(_values, solve),
            settings={"k": k, "weights": weights},
            details={
                "singular_values": singular,
                "abs_d": abs(np.pad(problem.signal / errors, (0, spare)) @ left),
            },
        )


def _solve(problem: Problem, variances: Floats, curvature: Floats, tau: float) -> Solution:
    normal = Normal.of(problem, variances)
    return Fit(normal, curvature / problem.generated, np.zeros(len(curvature)), area=False).solve(tau)


def _values(solve: "partial[Solution]", problem: Problem) -> Floats:
    return solve(problem).values


def _curvature(problem: Problem) -> Floats:
    """Second differences between neighbours, made invertible. In one dimension flow bins end the chain."""
    count = len(problem.columns)
    if problem.truth.ndim == 1:
        links = np.eye(count, k=1)
    else:
        links = np.zeros((count, count + 1))
        for axis in range(problem.truth.ndim):
            before, here, after = neighbours(problem, axis)
            links[here, before] = links[here, after] = 1
        links = links[:, :count]
    links = np.maximum(links, links.T)
    return np.asarray(links + np.diag(1e-5 - links.sum(axis=1)))


def _least_error(
    problem: Problem, singular: Floats, spectra: Floats, to_modes: Floats
) -> int | Literal["none"]:
    ranks = np.unique(np.linspace(len(singular), 1, 30).round().astype(int))[::-1]
    plausible = np.column_stack([to_modes * problem.doubt, to_modes @ problem.pilot])
    totals = []
    for tau in [0, *singular[ranks - 1]]:
        damped = singular**2 + tau**2
        bias = (spectra * (tau**2 / damped)) @ plausible
        totals.append(spectra**2 @ (singular / damped) ** 2 + (bias**2).sum(axis=1))
    best = best_candidate(problem, totals)
    return int(ranks[best - 1]) if best else "none"
