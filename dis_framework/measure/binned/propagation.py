"""The uncertainty of a solution by source: from its derivatives where it has them, else from toys.

The propagation of the response's statistics and shifts follows S. Schmitt, JINST 7 (2012) T10003.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ...model.arrays import Floats
from ...model.matrices import Matrix, dense, gram, scaled, with_filled
from ...model.problem import Problem
from ...model.response import Counts, Response, stored
from ...model.solution import Solution
from ...support.covariance import Covariance
from ..spectra.covariances import Covariances

SOURCES = ("data", "response", "background", "regularisation")


def fluctuate(counts: Counts, random: np.random.Generator) -> Floats:
    """A toy with these means and variances: Poisson in effective events, or Gaussian if weights cancel.

    The first is the scaled Poisson distribution of G. Bohm and G. Zech, Nucl. Instrum. Meth. A 748 (2014) 1.
    """
    values, variances = counts
    countable = (
        (values > 0) & (variances > 0) & (values**2 >= 0.5 * variances) & (values**2 < 1e15 * variances)
    )
    weights = variances[countable] / values[countable]
    toy = np.array(values, dtype=np.float64)
    toy[countable] = weights * random.poisson(values[countable] / weights)
    rest = ~countable & (variances > 0)
    toy[rest] = random.normal(values[rest], np.sqrt(variances[rest]))
    return toy


def _square(factor: Floats) -> Floats:
    return factor @ factor.T


@dataclass(frozen=True, eq=False, repr=False)
class Propagation:
    """A solution's derivatives and covariances over all unknowns, each computed when first asked for."""

    response: Response
    shifted: Mapping[str, Response]
    problem: Problem
    solution: Solution
    anew: Callable[[Problem], Floats]  # the method with the settings that it chose, for any unknowns
    toys: int
    seed: int
    known: Mapping[str, Floats] = field(default_factory=dict)  # covariances that the caller has, by source
    _covariances: dict[str, Floats] = field(default_factory=dict, init=False)

    @property
    def sources(self) -> list[str]:
        """The names of the uncertainties that this solution has."""
        present = (
            True,
            True,
            self.problem.background_variances.any(),
            self.solution.pulled_towards is not None,
        )
        named = [*self.problem.background_shifts, *self.problem.matrix_shifts]
        return [source for source, has in zip(SOURCES, present, strict=True) if has] + named

    def covariance(self, source: str) -> Floats:
        """The covariance of the unknowns from one source."""
        if source in self.known:
            return self.known[source]
        if source not in self._covariances:
            compute = dict(
                zip(SOURCES, (self._data, self._response, self._background, self._bias), strict=True)
            )
            if source in compute:
                self._covariances[source] = compute[source]()
            else:
                self._covariances[source] = np.outer(self.shifts[source], self.shifts[source])
        return self._covariances[source]

    def variances(self, source: str) -> Floats:
        """The diagonal of `covariance`, by a shorter way where there is one."""
        if source in self.known:
            return Covariances.of(self.known).variances(source)
        if source in self.shifts:
            return self.shifts[source] ** 2
        if source not in self._covariances and source == "data" and not self._data_by_toys:
            return self.data_covariance.propagate_variances(self.jacobian)
        if source not in self._covariances and source == "regularisation":
            return np.asarray((self.possible_biases() ** 2).sum(axis=1))
        return self.covariance(source).diagonal()

    def estimator(self, problem: Problem) -> Floats:
        """The values for other inputs in the same bins, with the regularisation frozen."""
        return (self.solution.repeat or self.anew)(problem)

    @cached_property
    def jacobian(self) -> Floats:
        """∂ unfolded[k] / ∂ measured[i]."""
        if self.solution.jacobian is not None:
            return self.solution.jacobian
        measured, steps = self.problem.measured, 1e-3 * np.sqrt(self.problem.expected_variances)
        places = np.arange(len(steps))
        changes = [self._change(measured=measured + steps * (places == i)) for i in places]
        return np.transpose(changes) / steps

    @cached_property
    def data_covariance(self) -> Covariance:
        """The covariance of the measured bins that the source "data" propagates."""
        problem, variances = self.problem, self.solution.data_variances
        if variances is None:
            variances = (
                problem.variances if self.solution.jacobian is not None else self._data_counts.variances
            )
        return Covariance(variances, problem.compact_between(variances))

    @cached_property
    def influence(self) -> Floats:
        """∂ unfolded[k] / ∂ true[j]."""
        problem = self.problem
        if self.solution.influence is not None:
            return self.solution.influence
        if self.solution.jacobian is not None:
            return np.asarray(self.solution.jacobian @ problem.compact)
        steps = 1e-3 * problem.doubt
        changes = [self._change(measured=problem.measured + shift) for shift in (problem.matrix * steps).T]
        return np.asarray(np.transpose(changes) / steps)

    @cached_property
    def shifts(self) -> dict[str, Floats]:
        """The change of the result when a background or the response moves up by one sigma."""
        problem, solution, jacobian = self.problem, self.solution, self.solution.jacobian
        shifts = {}
        for name, shift in problem.background_shifts.items():
            if jacobian is None or solution.stationary is None:
                shifts[name] = self._change(background=problem.background + shift)
            else:
                shifts[name] = -(jacobian @ shift)
        for name, shift in problem.matrix_shifts.items():
            generated = self.shifted[name].normalisation[problem.columns]
            generated = np.where(
                generated != 0, generated * problem.generated.sum() / generated.sum(), problem.generated
            )
            if jacobian is None or solution.stationary is None:
                shifts[name] = self._change(compact=problem.compact + shift, generated=generated)
                continue
            inverse, residuals = solution.stationary
            shifts[name] = inverse @ (residuals @ shift) - jacobian @ (shift @ solution.values)
            if solution.by_generated is not None:
                shifts[name] += solution.by_generated @ (generated / problem.generated - 1)
        return shifts

    def _change(self, **changed: Matrix) -> Floats:
        return self.estimator(replace(self.problem, **changed)) - self.solution.values

    def _scatter(self, source: str, draw: Callable[[np.random.Generator], dict[str, Matrix]]) -> Floats:
        random = np.random.default_rng([self.seed, SOURCES.index(source)])
        changes = [self._change(**draw(random)) for _ in range(self.toys)]
        return np.atleast_2d(np.cov(changes, rowvar=False))

    @property
    def _data_by_toys(self) -> bool:
        return self.solution.jacobian is None and self.problem.compact_correlations is None

    @property
    def _data_counts(self) -> Counts:
        """The data that toys vary. An empty bin that the simulation fills fluctuates like one event."""
        problem = self.problem
        one_event = problem.event_weights * ((problem.variances == 0) & self.response.filled[problem.rows])
        return Counts(problem.measured + one_event, problem.variances + one_event**2)

    def _data(self) -> Floats:
        if not self._data_by_toys:
            return self.data_covariance.propagate(self.jacobian)
        counts = self._data_counts
        return self._scatter("data", lambda random: {"measured": fluctuate(counts, random)})

    def _background(self) -> Floats:
        problem = self.problem
        if self.solution.jacobian is not None and self.solution.stationary is not None:
            return gram(self.solution.jacobian.T, problem.background_variances)
        counts = Counts(problem.background, problem.background_variances)
        return self._scatter("background", lambda random: {"background": fluctuate(counts, random)})

    def possible_biases(self) -> Floats:
        """The bias (influence − 1) δ of a regularised result whose truth is off by δ.

        There is a column for each unknown that is off by the prior's width, and a last one for the pilot.
        """
        count = len(self.influence)
        biases = np.empty((count, count + 1))
        per_unit = biases[:, :count]  # a view, since a large matrix fills much of the memory
        per_unit[:] = self.influence
        per_unit[np.diag_indices(count)] -= 1
        biases[:, count] = per_unit @ (self.problem.pilot - np.asarray(self.solution.pulled_towards))
        per_unit *= self.problem.doubt
        return biases

    def _bias(self) -> Floats:
        return _square(self.possible_biases())

    @cached_property
    def cell_variances(self) -> tuple[Matrix, Matrix, Floats]:
        """The variances of the probabilities: of migrations, of those with the fakes, and of losses."""
        response, scale = self.response, self.problem.generated**-2.0
        cells = migrations = scaled(response.restrict(stored(response.migrations).variances), scale)
        if response.fakes is not None:
            cells = migrations + scaled(response.restrict(stored(response.fakes).variances), scale)
        return migrations, cells, response.lost.variances[response.columns] * scale

    def _response(self) -> Floats:
        solution = self.solution
        migrations, cells, lost = self.cell_variances
        if solution.jacobian is None or solution.stationary is None:
            if not (cells.sum() or lost.any()):
                return np.zeros((len(lost), len(lost)))
            slopes = solution.column_slopes
            return self._response_toys() if slopes is None else self._response_by_column(slopes())
        # With J[k, i, j] = M[k, j] z[i] − D[k, i] x[j], a fake moves x[k] by J and a migration by
        # J − T, where T[k, j] = Σᵢ J A[i, j] is the effect of normalising. The sums over cells are
        # written as matrix products, so that J is never formed.
        m, z = solution.stationary
        d, x = solution.jacobian, solution.values
        t = m * (z @ self.problem.compact) - self.influence * x
        if solution.by_generated is not None:
            t -= solution.by_generated
        by_fit = m * (z**2 @ cells / 2) - d @ scaled(cells, z[:, None]) * x
        by_norm = t * ((migrations.sum(axis=0) + lost) / 2) - m * (z @ migrations) + d @ migrations * x
        half = by_fit @ m.T + by_norm @ t.T
        covariance = gram(d.T, cells @ x**2) + (half + half.T)
        covariance.flat[:: len(x) + 1] = np.maximum(covariance.diagonal(), 0)  # rounding, where all cancels
        return np.asarray(covariance)

    def _cell_errors(self) -> tuple[Matrix, Matrix, Floats]:
        """The errors of the probabilities: of migrations, of fakes and of losses."""
        migrations, cells, lost = self.cell_variances
        return migrations**0.5, (cells - migrations) ** 0.5, lost**0.5

    def _response_by_column(self, slopes: Iterator[tuple[Floats, Floats]]) -> Floats:
        """The response's covariance from a solution's `column_slopes`."""
        migrations, fakes, lost = map(dense, self._cell_errors())
        covariance = np.zeros((len(lost), len(lost)))
        for j, (by_cell, by_total) in enumerate(slopes):
            by_loss = (by_total - by_cell @ self.problem.matrix[:, j])[:, None]
            own, fake = migrations[:, j] > 0, fakes[:, j] > 0
            effects = (by_cell[:, own] + by_loss) * migrations[own, j], by_cell[:, fake] * fakes[fake, j]
            covariance += _square(np.hstack([*effects, by_loss * lost[j]]))
        return covariance

    def _response_toys(self) -> Floats:
        """The response's covariance from toys, in steps so small that none empties a thinly filled bin."""
        problem, step = self.problem, 1e-3
        migrations, fakes, lost = self._cell_errors()

        def draw(random: np.random.Generator) -> dict[str, Matrix]:
            def steps(errors: Floats) -> Floats:
                return step * errors * random.standard_normal(len(errors))

            moved = with_filled(migrations, steps)
            growth = 1 + moved.sum(axis=0) + steps(lost)
            matrix = scaled(problem.compact + moved + with_filled(fakes, steps), 1 / growth)
            return {"compact": matrix, "generated": problem.generated * growth}

        return self._scatter("response", draw) / step**2
