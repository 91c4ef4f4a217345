"""Mistakes in a user's histograms that would show only as a poor fit.

One is named if no spectrum at all fits the data as they are given, and undoing it takes the misfit away.
"""

from dataclasses import replace

import numpy as np

from ...model.arrays import Floats, Mask
from ...model.errors import InputError
from ...model.histograms import GIVE_COUNTS
from ...model.problem import Problem
from ...model.response import Response
from ...support.covariance import Covariance

TINY_P_VALUE = 1e-6
MISFIT_LEFT = 0.1  # the share of the χ² beyond its expectation that may outlast undoing the mistake
MAX_UNKNOWNS = 500  # the time of a non-negative fit grows with their cube


def refuse_mistakes(problem: Problem, response: Response) -> None:
    """Refuse data that are divided by the bin width, and misses that are taken for measured events."""
    if len(problem.columns) > MAX_UNKNOWNS or (problem.reco.is_even and not response.measure_flow):
        return
    from scipy.special import chdtri

    is_regular = (problem.rows > 0) & (problem.rows <= len(problem.reco))
    every_bin = np.ones_like(is_regular)
    bins = len(problem.rows)
    limit = chdtri(bins, TINY_P_VALUE)
    if _chi2(problem, _covariance(problem, response), problem.pilot) < limit:  # the usual case, and quick
        return
    chi2, fitted = _best_fit(problem, response, every_bin)
    if chi2 < limit:
        return
    cured = bins + MISFIT_LEFT * (chi2 - bins)
    misfit = f"no spectrum fits them (χ² = {chi2:.0f} in {bins} bins)"

    widths = np.pad(problem.reco.sizes, 1, constant_values=1)[problem.rows]
    counts = replace(problem, measured=problem.measured * widths, variances=problem.variances * widths**2)
    if not problem.reco.is_even and _best_fit(counts, response, every_bin)[0] < cured:
        raise InputError(f"data: {misfit} until they are multiplied by the bin widths; {GIVE_COUNTS}")

    expected = problem.compact @ fitted + problem.background
    short = ~is_regular & (problem.measured < expected)
    if short.any() and _best_fit(problem, response, ~short)[0] < cured:
        raise InputError(
            f"data: {misfit}, because the response has far more events in "
            f"{problem.reco.listing(problem.rows[short])}. If misses were filled there, with a value such as "
            "-9999, leave out measure_flow (or RooUnfold's UseOverflow), or give the misses by generated="
        )


def _covariance(problem: Problem, response: Response) -> Covariance:
    """The covariance of the data about a folded spectrum, from every source."""
    of_data, x = problem.expected_variances, problem.pilot
    of_simulation = response.restrict(response.selected.variances) @ (x / problem.generated) ** 2
    shifts = [*problem.background_shifts.values(), *(shift @ x for shift in problem.matrix_shifts.values())]
    variances = of_data + problem.background_variances + of_simulation
    return Covariance(variances, problem.compact_between(of_data, invertible=True), shifts)


def _chi2(problem: Problem, covariance: Covariance, x: Floats) -> float:
    residuals = problem.signal - problem.compact @ x
    return float(residuals @ covariance.weigh(residuals))


def _best_fit(problem: Problem, response: Response, used: Mask) -> tuple[float, Floats]:
    """The least χ² in the used bins of any spectrum that is nowhere negative, and that spectrum.

    This is NNLS: C. L. Lawson and R. J. Hanson, Solving Least Squares Problems (1974), chapter 23.
    """
    from scipy.optimize import nnls

    covariance = _covariance(problem, response)
    covariance = replace(covariance, variances=np.where(used, covariance.variances, np.inf))
    information = covariance.information(problem.compact)
    gradient = problem.compact.T @ covariance.weigh(problem.signal)
    # In units of each unknown's own error, where a small ridge keeps the matrix positive.
    units = np.where(information.diagonal() > 0, information.diagonal(), 1) ** -0.5
    root = np.linalg.cholesky(information * np.outer(units, units) + 1e-12 * np.eye(len(units)))
    target = np.linalg.solve(root, units * gradient)
    x = units * nnls(root.T, target, maxiter=100 * len(units))[0]
    return _chi2(problem, covariance, x), x
