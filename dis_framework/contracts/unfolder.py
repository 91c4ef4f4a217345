"""The contract check for an unfolder."""

import copy
import pickle
from typing import Any

import cloudpickle
import numpy as np

from ..measure.binned.problems import build_problem
from ..measure.binned.unfolding import check_unfolding, solve
from ..model.binning import Binning
from ..model.errors import InputError
from ..model.problem import Background
from ..model.response import Counts, Response


def _example() -> tuple[Response, Background]:
    """Six bins of a falling spectrum, with some migration, losses and a background."""
    binning = Binning.grid(x=np.arange(7.0))
    generated = 1e5 * 0.7 ** np.arange(6)
    migrations = np.pad((0.6 * np.eye(6) + 0.1 * np.eye(6, k=1) + 0.1 * np.eye(6, k=-1)) * generated, 1)
    misses = np.pad(generated, 1) - migrations.sum(axis=0)
    template = np.pad(np.full(6, 2000.0), 1)
    response = Response(binning, binning, Counts(migrations, migrations), Counts(misses, misses))
    return response, Background(Counts(template, template))


def check_unfolder(method: Any, **options: Any) -> None:
    """Raise InputError, saying what is wrong, unless the method keeps the contract of an unfolder.

    It must leave the problem unchanged, give the same values twice, return the simulation's spectrum from
    its exact image, and have the right jacobian if it gives one.

    Args:
        method: A name, or a function of a `Problem`.
        **options: For a method given by name.

    Example:
        >>> disfw.check_unfolder(lambda problem: np.linalg.solve(problem.matrix, problem.signal))
    """
    unfolder = check_unfolding(method, options)
    response, background = _example()
    truth = 0.5 * response.generated
    data = response.fold(truth) + background.counts[0]
    problem = build_problem(Counts(data, data), response, {"even": background}, {})
    before = copy.deepcopy(problem)
    solution = solve(unfolder, problem)
    for name in ("matrix", "measured", "variances", "generated", "background"):
        if not np.array_equal(getattr(problem, name), getattr(before, name)):
            raise InputError(f"the unfolder changes problem.{name}; work on a copy")
    if not np.allclose(solve(pickle.loads(cloudpickle.dumps(unfolder)), problem).values, solution.values):
        raise InputError("the unfolder gives other values on a second call; seed its random numbers")
    if not np.allclose(solution.values, truth[1:-1], rtol=0.05):
        raise InputError(
            "the unfolder does not return the simulation's own spectrum from its exact image; "
            "subtract problem.background and correct for the efficiency"
        )
    if solution.jacobian is not None:
        step = 1e-3 * response.fold(truth * np.cos(np.arange(8)))
        moved = build_problem(Counts(data + step, data), response, {"even": background}, {})
        change = (
            solution.repeat(moved) if solution.repeat else solve(unfolder, moved).values
        ) - solution.values
        if not np.allclose(solution.jacobian @ step[1:-1], change, atol=0.02 * abs(change).max()):
            raise InputError("the unfolder's jacobian is not the derivative of its values by the data")
