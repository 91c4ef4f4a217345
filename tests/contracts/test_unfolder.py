import numpy as np
import pytest
from unfolding_cases import METHODS

import dis_framework as disfw


def invert(problem):
    return np.linalg.solve(problem.matrix, problem.signal)


def overwrites(problem):
    problem.measured[0] += 1
    return invert(problem)


@pytest.mark.parametrize("method", [*METHODS, invert])
def test_sound_unfolders_pass(method):
    assert disfw.check_unfolder(method) is None


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (overwrites, "changes problem.measured"),
        (lambda problem: invert(problem) * np.random.default_rng().uniform(0.99, 1, 6), "second call"),
        (lambda problem: np.linalg.solve(problem.matrix, problem.measured), "subtract problem.background"),
        (lambda problem: disfw.Solution(invert(problem), np.eye(6)), "jacobian"),
    ],
)
def test_faults_are_named(method, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.check_unfolder(method)
