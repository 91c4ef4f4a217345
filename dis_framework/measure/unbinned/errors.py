"""The errors of unbinned weights: in closed form from a `LinearResponse`, or else from a bootstrap.

The bootstrap is that of B. Efron, Ann. Statist. 7 (1979) 1.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...model.arrays import Floats, quotient
from ...model.errors import InputError
from ...model.event_basis import EventBasis
from ...model.event_chi2 import sums_covariances
from ...model.event_problem import EventProblem, EventSolution, LinearResponse
from ...model.randomness import mix, normal

NEWTON_STEPS = 6
DENSE_SUMS = 100  # up to this many, a dense product is the quicker

Unfolder = Callable[[EventProblem], Any]
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # like the built-in `map`
Terms = Any  # a sparse array of (sums, events): what each event adds to each sum, before its weight


def solve(unfolder: Unfolder, problem: EventProblem) -> EventSolution:
    returned = unfolder(problem)
    numbers = np.asarray(returned.factors if isinstance(returned, EventSolution) else returned, dtype=float)
    if numbers.shape != problem.weights.shape or not np.isfinite(numbers).all():
        raise InputError(f"it must return {len(problem.weights):,} finite weights, one per simulated event")
    if isinstance(returned, EventSolution):
        return replace(returned, factors=numbers)
    return EventSolution(quotient(numbers, problem.weights))


def _root(covariance: Floats) -> Floats:
    strengths, modes = np.linalg.eigh(covariance)
    return np.asarray(modes * np.sqrt(np.maximum(strengths, 0)))


def _function_sums(basis: EventBasis, values: Floats, weighted: Terms) -> Floats:
    total = np.zeros((weighted.shape[0], len(basis)))
    for rows, functions in basis.blocks(values):
        block = weighted[:, rows].astype(np.float32)
        total += (block.toarray() if len(total) <= DENSE_SUMS else block) @ functions.T
    return total


@dataclass(frozen=True, eq=False)
class ClosedForm:
    """Errors from the derivatives of a fit."""

    problem: EventProblem
    factors: Floats
    linear: LinearResponse

    @cached_property
    def weights(self) -> Floats:
        return self.problem.weights * self.factors

    @cached_property
    def of_sums(self) -> dict[str, Floats]:
        return sums_covariances(self.linear.measured_basis, self.problem, self.weights)

    def covariances(self, terms: Terms) -> dict[str, Floats]:
        """The covariances of the weighted sums, by source."""
        problem, linear = self.problem, self.linear
        weighted = (terms * self.weights).tocsc()
        slopes = _function_sums(linear.true_basis, problem.truth, weighted)
        gain, bias = slopes @ linear.gain, slopes @ linear.doubt
        covariances = {source: gain @ covariance @ gain.T for source, covariance in self.of_sums.items()}
        # A simulated event adds to the sums itself, and takes from them through the fit.
        squared = (weighted * self.weights).tocsc()[:, problem.selected]
        mixed = _function_sums(linear.measured_basis, problem.seen, squared) @ gain.T
        covariances["response"] += (weighted @ weighted.T).toarray() - mixed - mixed.T
        np.fill_diagonal(covariances["response"], covariances["response"].diagonal().clip(0))  # rounding
        return covariances | {"regularisation": bias @ bias.T}

    def _noise(self, events: Any, count: int) -> Floats:
        """A standard normal number for each replica and each of these simulated events."""
        keys = mix(events.astype(np.uint64), self.problem.seed)
        return np.array([normal(keys, replica) for replica in range(count)])

    def _draws(self, count: int) -> dict[str, Floats]:
        """Changes of the true functions' coefficients."""
        problem, linear, random = self.problem, self.linear, np.random.default_rng(self.problem.seed)
        roots = {
            s: linear.gain @ _root(covariance) for s, covariance in self.of_sums.items() if s != "response"
        }
        roots["regularisation"] = linear.doubt
        draws = {
            source: random.normal(size=(count, root.shape[1])) @ root.T for source, root in roots.items()
        }
        seen, moved = np.flatnonzero(problem.selected), np.zeros((count, len(linear.measured_basis)))
        for rows, functions in linear.measured_basis.blocks(problem.seen):
            moved += (self._noise(seen[rows], count) * self.weights[seen[rows]]) @ functions.T
        return draws | {"response": -moved @ linear.gain.T}

    def replicas(self, count: int) -> Callable[[slice], dict[str, Floats]]:
        """A function from a slice of events to weights that scatter as the result may, by source."""
        draws = self._draws(count)

        def of(rows: slice) -> dict[str, Floats]:
            truth = self.problem.truth[rows]
            changes = {source: self.linear.true_basis.combined(truth, draw) for source, draw in draws.items()}
            changes["response"] += self._noise(np.arange(*rows.indices(len(self.weights))), count)
            return {source: self.weights[rows] * (1 + change) for source, change in changes.items()}

        return of

    def _residuals(self, problem: EventProblem, weights: Floats) -> Floats:
        basis = self.linear.measured_basis
        return basis.sums(*problem.signal) - basis.sums(problem.seen, weights[problem.selected])

    @cached_property
    def _nominal_residuals(self) -> Floats:
        return self._residuals(self.problem, self.weights)

    def weights_for(self, problems: Iterable[EventProblem]) -> list[Floats]:
        """The weights for slightly different problems with the same true values."""
        nominal, total, varied = self._nominal_residuals, self.weights.sum(), []
        for problem in problems:
            weights = problem.weights * self.factors
            weights *= total / weights.sum()  # the fit undoes a change of scale exactly, however large
            if np.array_equal(problem.weights, self.problem.weights):
                varied.append(weights * (1 + self._step(self._residuals(problem, weights) - nominal)))
            else:
                varied.append(self._refitted(problem, weights, nominal))
        return varied

    def _step(self, residuals: Floats) -> Floats:
        """The relative change of each weight with which the fit answers these residuals."""
        return self.linear.true_basis.combined(self.problem.truth, self.linear.gain @ residuals)

    def _refitted(self, problem: EventProblem, weights: Floats, nominal: Floats) -> Floats:
        """Newton's method with the nominal derivatives, for other weights of the simulation.

        The fit undoes most of such a change, so the square that one step leaves would outweigh the rest.
        """
        seen, selected, logs = self.problem.seen, self.problem.selected, np.zeros(len(weights))
        for _ in range(NEWTON_STEPS):
            linear_part = self.linear.measured_basis.sums(seen, (self.weights * logs)[selected])
            logs = self._step(self._residuals(problem, weights * np.exp(logs)) - nominal + linear_part)
        return weights * np.exp(logs)


def _weights(unfolder: Unfolder, problem: EventProblem) -> Floats:
    return problem.weights * solve(unfolder, problem).factors


def _resampled_weights(unfolder: Unfolder, problem: EventProblem, job: tuple[str, int]) -> Any:
    """Poisson numbers times one kind of weight. A new seed with new data brings in the noise of training."""
    source, toy = job
    random = np.random.default_rng([problem.seed, toy, len(source)])

    def resampled(weights: Floats) -> Floats:
        return np.asarray(weights * random.poisson(1.0, len(weights)))

    if source == "data":
        problem = replace(problem, data_weights=resampled(problem.data_weights), seed=problem.seed + toy + 1)
    elif source == "response":
        problem = replace(problem, weights=resampled(problem.weights))
    else:
        changed = {name: b._replace(weights=resampled(b.weights)) for name, b in problem.backgrounds.items()}
        problem = replace(problem, backgrounds=changed)
    return _weights(unfolder, problem).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Replicas:
    """Weights from repeated unfoldings, by source."""

    weights: Mapping[str, Any]

    def covariances(self, terms: Terms) -> dict[str, Floats]:
        return {
            source: np.atleast_2d(np.cov([terms @ replica for replica in replicas], rowvar=False))
            for source, replicas in self.weights.items()
        }

    def replicas(self, count: int) -> Callable[[slice], dict[str, Floats]]:
        return lambda rows: {source: replicas[:count, rows] for source, replicas in self.weights.items()}


def bootstrap(unfolder: Unfolder, problem: EventProblem, toys: int, run_all: Map) -> Replicas:
    sources = ["data", "response", "background"][: 2 + bool(problem.backgrounds)]
    jobs = [(source, toy) for source in sources for toy in range(toys)]
    weights = np.array(list(run_all(partial(_resampled_weights, unfolder, problem), jobs)))
    return Replicas(dict(zip(sources, weights.reshape(len(sources), toys, -1), strict=True)))


def unfolded_again(unfolder: Unfolder, problems: Sequence[EventProblem], run_all: Map) -> list[Floats]:
    return list(run_all(partial(_weights, unfolder), problems))
