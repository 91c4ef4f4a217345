"""Iterative Bayesian unfolding (Richardson–Lucy, or expectation maximisation).

G. D'Agostini, Nucl. Instrum. Meth. A 362 (1995) 487.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from dis_framework import Floats, InputError, Problem, Solution
from dis_framework.model.arrays import quotient
from dis_framework.model.matrices import Matrix, beside, gram
from dis_framework.support.covariance import Covariance

from .history import History
from .iteration import Iteration
from .regularisation import best_candidate

MAX_ITERATIONS = 100_000
FEWEST_AUTOMATIC_ITERATIONS, MAX_AUTOMATIC_ITERATIONS = 20, 20_000
MAX_AUTOMATIC_WORK = 2e10  # iterations × unknowns² × measured bins: a few seconds
SETTLED_CHI2 = 0.2  # the most that twice the iterations may still gain
MAX_HISTORY = 2e7  # numbers kept for the exact derivative by the response; beyond it, toys
LARGE = 200_000  # cells of a full matrix, from which going back through the iterations is quicker
NEARLY_CONVERGED = 1_000  # from here on the result depends on the response as a fit does


@dataclass(frozen=True)
class Bayes:
    """Iterations from a prior, with the data's errors carried through every one.

    With iterations="auto" it stops where statistical error and possible bias together are least,
    and that bias is in the error.
    """

    iterations: int | Literal["auto"] = "auto"
    # "simulation" is its spectrum as it stands; the others are scaled to the data. A list omits the flow.
    prior: Literal["simulation", "scaled", "flat"] | list[float] | None = None
    merge_flow: bool = False  # iterate the particle-level flow as one bin of fakes, as RooUnfold does

    def __post_init__(self) -> None:
        if self.iterations != "auto" and not 1 <= self.iterations <= MAX_ITERATIONS:
            raise InputError(f"iterations must be from 1 to {MAX_ITERATIONS:,}, not {self.iterations:,}")
        if isinstance(self.prior, list) and not all(0 <= value < np.inf for value in self.prior):
            raise InputError("the prior must be finite and not negative")

    def __call__(self, problem: Problem) -> Solution:
        automatic = self.iterations == "auto"
        count = self._stopping_point(problem) if self.iterations == "auto" else self.iterations
        frozen = replace(
            self, iterations=count, prior=self.prior or ("scaled" if automatic else "simulation")
        )
        x, jacobian = frozen._run(problem, count, derivative=True)
        solution = Solution(
            x,
            jacobian,
            repeat=partial(frozen._values, count=count),
            settings={"iterations": count, "prior": frozen.prior},
        )
        if automatic or count >= NEARLY_CONVERGED:
            variances = problem.variances_at(x)
            residuals = (problem.signal - problem.compact @ x) / variances
            solution = replace(solution, stationary=(gram(jacobian.T, variances), residuals))
        elif frozen.prior == "simulation" and not self.merge_flow and count * jacobian.size <= MAX_HISTORY:
            solution = replace(solution, column_slopes=partial(_column_slopes, problem, count))
        if automatic:
            # Scaled by data over expectation, the influence is exactly 1 where the iterations have converged.
            expected = problem.compact @ x + problem.background
            influence = jacobian * quotient(problem.measured, expected.clip(0)) @ problem.compact
            solution = replace(
                solution, data_variances=variances, influence=influence, pulled_towards=problem.pilot
            )
        return solution

    def _stopping_point(self, problem: Problem) -> int:
        affordable = MAX_AUTOMATIC_WORK / (len(problem.columns) ** 2 * len(problem.rows))
        most = int(np.clip(affordable, FEWEST_AUTOMATIC_ITERATIONS, MAX_AUTOMATIC_ITERATIONS))
        if most == FEWEST_AUTOMATIC_ITERATIONS:
            return most
        method = replace(self, prior=self.prior or "scaled")

        def chi2(count: int) -> float:
            residuals = problem.signal - problem.compact @ method._values(problem, count)
            return float(residuals**2 @ (1 / (problem.expected_variances + problem.background_variances)))

        # A bin on its way to zero, or a prior far from the data, converges more slowly than predicted.
        count = _predicted_best(problem, most)
        current = chi2(count) if 2 * count <= most else 0
        while 2 * count <= most and (later := chi2(2 * count)) < current - SETTLED_CHI2:
            count, current = 2 * count, later
        return count

    def _values(self, problem: Problem, count: int) -> Floats:
        return self._run(problem, count, derivative=False)[0]

    def _run(self, problem: Problem, count: int, derivative: bool) -> tuple[Floats, Floats]:
        matrix, x = problem.compact, self._start(problem)
        jacobian = np.zeros((len(x), len(problem.rows) if derivative else 0))
        if self.prior != "simulation":
            total = max(problem.signal.sum(), problem.event_weights.min())
            x = x * total / (problem.efficiency @ x)
            jacobian += x[:, None] / total
        if not self.merge_flow or problem.regular.all():
            return _iterated(matrix, problem, x, jacobian, count)
        fakes = x * ~problem.regular
        split = np.column_stack([np.eye(len(x))[:, problem.regular], fakes / fakes.sum()])
        merge = (split > 0).T.astype(np.float64)
        merged = beside(matrix[:, problem.regular], [matrix @ split[:, -1]])
        x, jacobian = _iterated(merged, problem, merge @ x, merge @ jacobian, count)
        return split @ x, split @ jacobian

    def _start(self, problem: Problem) -> Floats:
        x = abs(problem.generated)
        if isinstance(self.prior, list) and len(self.prior) != len(problem.truth):
            raise InputError(
                f"the prior has {len(self.prior)} values for {len(problem.truth)} particle-level bins"
            )
        if isinstance(self.prior, list) or self.prior == "flat":
            bins = problem.columns[problem.regular]
            shape = (problem.truth.sizes if self.prior == "flat" else np.array(self.prior))[bins - 1]
            if not shape.all():
                raise InputError(
                    f"the prior is zero, and would stay so, in {problem.truth.listing(bins[shape == 0])}"
                )
            x[problem.regular] = shape * x[problem.regular].sum() / shape.sum()
        return x


def _predicted_best(problem: Problem, most: int) -> int:
    """Near the solution each iteration shrinks the remainder of every mode by a fixed factor."""
    variances = problem.expected_variances
    scale = np.sqrt(np.maximum(problem.pilot, 1e-3 * problem.doubt) / abs(problem.efficiency))
    scaled = problem.matrix * scale
    rates, modes = np.linalg.eigh(scaled.T @ (scaled * (problem.event_weights / variances)[:, None]))
    rates = np.clip(rates, 1e-15, 1)
    spectra = modes * scale[:, None]
    noise = (scaled @ modes).T * (problem.event_weights / np.sqrt(variances))
    ones = np.ones(len(variances))
    noise = Covariance(ones, problem.compact_between(ones)).propagate(noise)
    prior_widths = modes.T * (problem.doubt / scale)
    counts = np.unique(np.geomspace(FEWEST_AUTOMATIC_ITERATIONS, most, min(21, most // 5)).round())
    totals = []
    for count in counts:
        remainder = (1 - rates) ** count
        gain = spectra * ((1 - remainder) / rates)
        totals.append(
            ((gain @ noise) * gain).sum(axis=1) + (((spectra * remainder) @ prior_widths) ** 2).sum(axis=1)
        )
    return int(counts[best_candidate(problem, totals)])


def _iterated(
    matrix: Matrix, problem: Problem, x: Floats, jacobian: Floats, count: int
) -> tuple[Floats, Floats]:
    """The spectrum after the iterations, and its derivative by the data unless that starts empty."""
    large = isinstance(matrix, np.ndarray) and jacobian.size >= LARGE
    if large and count <= NEARLY_CONVERGED:
        history = History(matrix, problem, x, count)
        if history.is_smooth:
            return history.result, history.jacobian(jacobian)
    Iteration(matrix, problem).run(x, count, jacobian)
    return x, jacobian


def _column_slopes(problem: Problem, count: int) -> Iterator[tuple[Floats, Floats]]:
    """The simulation supplies both the response and the prior."""
    return History(problem.compact, problem, abs(problem.generated), count).column_slopes()
