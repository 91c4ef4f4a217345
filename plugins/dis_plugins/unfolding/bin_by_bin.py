"""Correction factors, bin by bin."""

import numpy as np

from dis_framework import Floats, InputError, Problem, Solution


class BinByBin:
    """Each bin times the simulation's generated over reconstructed, so it leans on the simulation's shape."""

    def __call__(self, problem: Problem) -> Solution:
        variances = np.where(problem.variances > 0, problem.variances, problem.event_weights**2)
        return Solution(_values(problem), _factors(problem), data_variances=variances, repeat=_values)


def _factors(problem: Problem) -> Floats:
    reco, truth = problem.reco, problem.truth
    if (enclosing := truth.enclosing(reco)) is None or len(np.setdiff1d(range(1, len(truth) + 1), enclosing)):
        raise InputError(
            "it needs the same bins at both levels, or finer ones at detector level, but that has "
            f"{reco.listing(range(1, len(reco) + 1))} and the particle level "
            f"{truth.listing(range(1, len(truth) + 1))}; rebin, or use another method"
        )
    own_bin = problem.columns[:, None] == np.r_[0, enclosing, len(truth) + 1][problem.rows]
    # A flow bin that is not measured follows the total.
    counted = own_bin | ~own_bin.any(axis=1, keepdims=True)
    reconstructed = counted @ (problem.matrix @ problem.generated)
    if (empty := reconstructed == 0).any():
        where = problem.truth.listing(problem.columns[empty])
        raise InputError(f"the simulation reconstructs nothing in {where}; merge bins, or use another method")
    return np.asarray(counted * (problem.generated / reconstructed)[:, None])


def _values(problem: Problem) -> Floats:
    return _factors(problem) @ problem.signal
