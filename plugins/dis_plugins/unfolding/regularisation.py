"""Penalties |L (x − x₀)|²: TUnfold's, and the one that only damps what the data cannot see."""

from functools import lru_cache
from typing import Literal, NoReturn

import numpy as np

from dis_framework import Binning, Floats, InputError, Integers, Problem
from dis_framework.model.matrices import Matrix, compact, in_parts, scaled, scaled_both_ways
from dis_framework.support.covariance import positive_inverse

Kind = Literal["size", "derivative", "curvature"]
LEAST_PIVOT = 1e-14
FEW_MODES = 500  # up to here the weak ones are quicker to find one by one than all together


def check_tau(tau: float | str) -> None:
    if not isinstance(tau, str) and not 0 <= tau < 1e100:
        raise InputError(f"tau must be finite and not negative, not {tau}")


def neighbours(truth: Binning, columns: Integers, axis: int) -> tuple[Integers, Integers, Integers]:
    """The regular unknowns as places in x, and what precedes and follows them; len(x) where nothing does."""
    place = np.full(len(truth) + 2, len(columns))
    here = np.flatnonzero((columns > 0) & (columns <= len(truth)))
    place[columns[here]] = here
    before, after = (place[index[columns[here] - 1]] for index in truth.neighbours(axis))
    return before, here, after


def operator(problem: Problem, kind: Kind, density: bool, spacing: bool) -> Matrix:
    """TUnfoldDensity's L. Flow bins stay free, and a row that needs a missing bin is left out."""
    return _operator(problem.truth, tuple(problem.columns.tolist()), kind, density, spacing)


@lru_cache(maxsize=4)  # toys and systematics ask for the same one again and again
def _operator(truth: Binning, unknowns: tuple[int, ...], kind: Kind, density: bool, spacing: bool) -> Matrix:
    from scipy.sparse import eye_array, vstack

    columns = np.array(unknowns)
    bins = np.clip(columns - 1, 0, len(truth) - 1)
    if kind == "size":
        rows = eye_array(len(columns), format="csr")[bins == columns - 1]
    else:
        by_axis = [_differences(truth, columns, axis, bins, kind, spacing) for axis in range(truth.ndim)]
        rows = vstack(by_axis, format="csr")
    return compact(scaled(rows, 1 / truth.sizes[bins]) if density else rows, np.arange(len(columns)))


def _differences(
    truth: Binning, columns: Integers, axis: int, bins: Integers, kind: Kind, spacing: bool
) -> Matrix:
    """The sparse rows of L along one axis. An axis of categories has no neighbours, and so none."""
    from scipy.sparse import csr_array

    count = len(columns)
    before, here, after = neighbours(truth, columns, axis)
    complete = (after < count) & ((before < count) | (kind == "derivative"))
    before, here, after = before[complete], here[complete], after[complete]
    centres, widths = truth.centres[bins, axis], (truth.upper - truth.lower)[:, axis]
    # In one dimension TUnfold counts the flow bins, as wide as their neighbours, in the mean width.
    mean = np.r_[widths, widths[0], widths[-1]].mean() if truth.ndim == 1 else widths.mean()
    ahead = centres[after] - centres[here]

    def steps_to(others: Integers, weights: Floats) -> Matrix:
        """The rows weights × (x[others] − x[here])."""
        weights = weights if spacing else np.ones(len(here))
        places = np.tile(np.arange(len(here)), 2), np.r_[others, here]
        return csr_array((np.r_[weights, -weights], places), (len(here), count))

    if kind == "derivative":
        return steps_to(after, mean / ahead)
    behind = centres[here] - centres[before]
    scale = mean**2 / (ahead + behind)
    return steps_to(after, scale / ahead) + steps_to(before, scale / behind)


def damping(problem: Problem, information: Floats) -> Floats:
    """The L that tops up each mode's information until its error is no larger than `problem.doubt`.

    Modes that the data measure better than that get no row, and so no bias.
    """
    from scipy.linalg import eigh

    widths, is_correlated = problem.doubt, problem.compact_correlations is not None
    relative = scaled_both_ways(information, widths)  # to the prior's
    if not is_correlated and _exceeds_unity(relative):
        return np.zeros((0, len(widths)))  # no mode is weak, which is far quicker to see than the modes
    if is_correlated or len(widths) > FEW_MODES:  # correlations can weaken any mode
        strengths, modes = eigh(relative.T, driver="evd", overwrite_a=True, check_finite=False)
    else:
        strengths, modes = eigh(relative.T, subset_by_value=(-np.inf, 1), check_finite=False)
    needed = _variance_factors(problem, modes)
    weak = strengths < needed * (1 - 1e-9)
    rows = modes.T[weak]
    rows *= np.sqrt((needed - strengths)[weak])[:, None]
    rows /= widths
    return np.asarray(rows)


def _exceeds_unity(matrix: Floats) -> bool:
    """Whether every eigenvalue of a symmetric matrix is above 1."""
    from scipy.linalg import lapack

    lowered = matrix.copy()
    lowered.flat[:: len(matrix) + 1] -= 1
    return not lapack.dpotrf(lowered.T, overwrite_a=True)[1]


def _variance_factors(problem: Problem, modes: Floats) -> Floats:
    """How much the data's correlations raise the variance of each mode, given in units of the prior."""
    factors = np.ones(modes.shape[1])
    if (off_diagonal := problem.compact_between(problem.expected_variances)) is None:
        return factors
    variances = problem.expected_variances + problem.background_variances
    for some in in_parts(len(factors)):
        weighted = problem.compact @ (modes[:, some] * problem.doubt[:, None]) / variances[:, None]
        correlated = (off_diagonal @ weighted * weighted).sum(axis=0)
        factors[some] += correlated / np.maximum(variances @ weighted**2, 1e-300)
    return np.maximum(factors, 1e-3)


def best_candidate(problem: Problem, variances: list[Floats]) -> int:
    """Which set of total variances leaves the regular bins, on average, closest to each one's least error."""
    errors = np.sqrt(variances)[:, problem.regular]
    losses = (errors / errors.min(axis=0)).mean(axis=1)
    return int(np.argmax(losses <= losses.min() * (1 + 1e-6)))


def inverse(problem: Problem, hessian: Floats) -> Floats:
    """The inverse of a fit's second derivatives, or an error that names the bins which it leaves open."""
    covariance = positive_inverse(hessian, LEAST_PIVOT)
    return _refuse_singular(problem, hessian) if covariance is None else covariance


def solved(problem: Problem, hessian: Floats, vectors: Floats) -> Floats:
    """`inverse(problem, hessian) @ vectors`, at a quarter of the cost."""
    from scipy.linalg import lapack

    factor, solution, failed = lapack.dposv(hessian, vectors, lower=True)
    if failed or not (factor.diagonal() ** 2 > LEAST_PIVOT * hessian.diagonal()).all():
        _refuse_singular(problem, hessian)
    return np.asarray(solution)


def _refuse_singular(problem: Problem, hessian: Floats) -> NoReturn:
    norms = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1))
    strengths, modes = np.linalg.eigh(hessian / np.outer(norms, norms))
    share = (modes[: len(problem.columns), strengths <= max(strengths[0], 1e-13)] ** 2).sum(axis=1)
    where = problem.truth.listing(problem.columns[share > 1e-3 * share.max()])
    raise InputError(
        f"the fit is singular: the filled detector-level bins do not determine {where}; "
        "leave tau out, use finer detector-level bins, or merge these"
    )
