"""Correction factors, bin by bin."""

import numpy as np

from dis_framework import Floats, InputError, Problem, Solution


class BinByBin:
    """Each bin times the simulation's generated over reconstructed, so it leans on the simulation's shape."""

    def __call__(self, problem: Problem) -> Solution:
        reco, truth = problem.reco, problem.truth
        corners = [reco.lower, reco.upper], [truth.lower, truth.upper]
        if reco.lower.shape != truth.lower.shape or not np.allclose(*corners, atol=0):
            raise InputError(
                "it needs the same bins at both levels, but the detector level has "
                f"{reco.listing(range(1, len(reco) + 1))} and the particle level "
                f"{truth.listing(range(1, len(truth) + 1))}; rebin, or use another method"
            )
        variances = np.where(problem.variances > 0, problem.variances, problem.event_weights**2)
        return Solution(_values(problem), _factors(problem), data_variances=variances, repeat=_values)


def _factors(problem: Problem) -> Floats:
    own_bin = problem.columns[:, None] == problem.rows
    # A flow bin that is not measured follows the total.
    counted = own_bin | ~own_bin.any(axis=1, keepdims=True)
    reconstructed = counted @ (problem.matrix @ problem.generated)
    if (empty := reconstructed == 0).any():
        where = problem.truth.listing(problem.columns[empty])
        raise InputError(f"the simulation reconstructs nothing in {where}; merge bins, or use another method")
    return np.asarray(counted * (problem.generated / reconstructed)[:, None])


def _values(problem: Problem) -> Floats:
    return _factors(problem) @ problem.signal
