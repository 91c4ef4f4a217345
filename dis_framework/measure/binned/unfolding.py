"""Running an unfolder on a measured spectrum."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ...model.arrays import Floats
from ...model.errors import InputError, about
from ...model.problem import Background, Problem
from ...model.response import Counts, Response
from ...model.solution import Solution
from ...plugin.registry import create, name_of
from .problems import SummedCovariance, as_response, build_problem
from .propagation import Propagation
from .unfolded import Unfolded

if TYPE_CHECKING:
    import hist

    from ...plugin.protocols import Unfolder

TOYS, MAX_TOYS = 500, 100_000


def unfold(
    measured: "Counts | hist.Hist[Any]",
    response: Response,
    method: Any = "tikhonov",
    *,
    backgrounds: Mapping[str, Background] | None = None,
    shifts: Mapping[str, Response] | None = None,
    covariance: ArrayLike | SummedCovariance | None = None,
    toys: int = TOYS,
    seed: int = 0,
    **options: Any,
) -> Unfolded:
    """Correct a measured histogram for migrations, losses and fakes.

    Args:
        measured: The data, in the response's detector-level bins.
        response: From `Response.from_hist`, or a `RooUnfoldResponse` as uproot reads it.
        method: `"tikhonov"`, `"poisson"`, `"bayes"`, `"svd"`, `"bin-by-bin"`, a plugin's name, or your
            own function of a `Problem`.
        backgrounds: By name, what to subtract from the data.
        shifts: By name, responses with one systematic moved by one sigma.
        covariance: Of the data, if their bins are correlated, as with several hadrons per event. It runs
            over the detector-level flat index, or over the regular bins, and replaces the data's variances.
        toys: How many repetitions give an uncertainty for which the method has no derivative.
        seed: Of those toys.
        **options: The method's own. Without any, it chooses its regularisation and has the bias in the error.

    Example:
        >>> bins = disfw.Binning.grid(x=[0, 1, 2])
        >>> cells = np.pad([[700.0, 200.0], [100.0, 600.0]], 1)
        >>> misses = np.pad([200.0, 200.0], 1)
        >>> response = disfw.Response(bins, bins, disfw.Counts(cells, cells), disfw.Counts(misses, misses))
        >>> disfw.unfold(bins.to_hist([800, 400], [800, 400]), response).values.round()
        array([1000.,  500.])
    """
    unfolder = check_unfolding(method, {"toys": toys, "seed": seed, **options})
    response = as_response(response)
    shifts = {name: as_response(shifted) for name, shifted in (shifts or {}).items()}
    problem = build_problem(measured, response, backgrounds or {}, shifts, covariance)
    if len(alike := response.inseparable):
        raise InputError(
            f"response: it is singular: the detector-level bins cannot tell apart "
            f"{problem.truth.listing(alike)}; merge these particle-level bins, use finer detector-level "
            "bins, or check the axis order"
        )
    if not isinstance(measured, Counts):  # a run's own sums cannot hold these mistakes
        from .mistakes import refuse_mistakes

        refuse_mistakes(problem, response)
    with about(f"unfolder {name_of(method)!r}"):
        solution = solve(unfolder, problem)
    settings = {**options, **solution.settings} if isinstance(method, str) else {}
    anew = partial(_values, method, settings)
    propagation = Propagation(response, shifts, problem, solution, anew, toys, seed)
    return Unfolded(name_of(method), settings, propagation)


def check_unfolding(method: Any, options: Mapping[str, Any]) -> "Unfolder":
    """The unfolder, or an InputError about its name or options, which may include `toys` and `seed`."""
    own = dict(options)
    check_toys(own.pop("toys", TOYS), own.pop("seed", 0))
    unfolder: Unfolder = create("unfolder", method, own)
    if not callable(unfolder):
        raise InputError(f"an unfolder is a name, or a function of a Problem, not {method!r:.80}")
    return unfolder


def check_toys(toys: int, seed: int) -> None:
    """Refuse a number of toys or a seed that cannot be used."""
    if not isinstance(toys, int | np.integer) or not 2 <= toys <= MAX_TOYS:
        raise InputError(f"toys must be a whole number from 2 to {MAX_TOYS:,}, not {toys!r}")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number, zero or more, not {seed!r}")


def solve(unfolder: "Unfolder", problem: Problem) -> Solution:
    """An unfolder's solution, checked for its length and for NaN."""
    returned = unfolder(problem)
    solution = returned if isinstance(returned, Solution) else Solution(returned)
    values = np.asarray(solution.values, dtype=np.float64)
    if values.shape != problem.columns.shape:
        raise InputError(f"it must return {len(problem.columns)} values, one per column of problem.matrix")
    if not np.isfinite(values).all():
        where = problem.truth.listing(problem.columns[~np.isfinite(values)])
        raise InputError(f"it returned NaN or infinity for {where}")
    return solution if values is solution.values else replace(solution, values=values)


def _values(method: Any, settings: Mapping[str, Any], problem: Problem) -> Floats:
    return solve(create("unfolder", method, settings), problem).values
