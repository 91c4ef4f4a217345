"""The pilot estimate: a rough first solution, with a Gaussian prior around it.

The default unfolders take their weights from it, and from the prior the bias that they may have.
"""

import numpy as np

from ...model.arrays import Floats
from ...model.matrices import dense, with_filled
from ...model.problem import Pilot, Problem

ITERATIONS = 20
PRIOR_WIDTH = 0.5  # relative
FLOW_WIDTH, MAX_FLOW_WIDTH = 1.0, 10.0  # for a flow bin that is not measured
EXCESS_MARGIN = 1.5


def find_pilot(problem: Problem) -> Pilot:
    """The pilot estimate, the data's variances if it is true, and the prior's width in each unknown."""
    x = _iterated(problem)
    variances = problem.variances_at(x)
    widths = _prior_widths(problem, x, variances)
    # No width is smaller than the bin's error if all the other unknowns were known.
    information = (1 / (variances + problem.background_variances)) @ problem.compact**2
    return Pilot(x, variances, np.sqrt(widths**2 + 1 / information))


def _iterated(problem: Problem) -> Floats:
    """Iterative Bayesian unfolding: G. D'Agostini, Nucl. Instrum. Meth. A 362 (1995) 487."""
    matrix = problem.compact
    if matrix.min() < 0:
        matrix = with_filled(matrix, lambda cells: np.maximum(cells, 0))
    transposed = matrix.T
    efficiency = np.maximum(matrix.sum(axis=0), 1e-300)
    background = np.maximum(problem.background, 0) + 1e-12 * problem.event_weights
    measured = np.maximum(problem.measured, 0)
    x = abs(problem.generated)
    x *= max(problem.signal.sum(), np.sqrt(problem.variances.sum())) / (efficiency @ x)
    for _ in range(ITERATIONS):
        expected = matrix.dot(x) + background
        x *= transposed.dot(measured / expected) / efficiency
    return np.asarray(x)


def _prior_widths(problem: Problem, x: Floats, variances: Floats) -> Floats:
    """The prior's width: half of each bin's content, and more beside a flow bin that is not measured.

    The events beyond the bins are then seen only as they spill in, and the pilot shares an excess of them
    with the bins at the edge. So where those leave the trend of their neighbours, either may be the cause.
    """
    own_rows = np.where(problem.columns == 0, 0, len(problem.reco) + 1)
    flows = [j for j in np.flatnonzero(~problem.regular) if own_rows[j] not in problem.rows]
    if not flows:
        return PRIOR_WIDTH * x
    excess = EXCESS_MARGIN * _excess_at_edges(problem, x)
    widths = np.hypot(PRIOR_WIDTH * x, excess)
    spills = dense(problem.compact[:, flows]).T
    explaining = spills @ (problem.compact @ excess / variances) / (spills**2 @ (1 / variances))
    widths[flows] = np.minimum(np.hypot(FLOW_WIDTH * x[flows], explaining), MAX_FLOW_WIDTH * x[flows])
    return np.asarray(widths)


def _excess_at_edges(problem: Problem, x: Floats) -> Floats:
    """What each bin at an edge holds beyond a line through the next two, in the ratio to the simulation."""
    truth, regular = problem.truth, problem.regular
    excess = np.zeros(len(truth) + 2)
    ratios = np.full(len(truth) + 2, np.nan)
    ratios[problem.columns[regular]] = (x / abs(problem.generated))[regular]
    for axis in range(truth.ndim):
        sides = [np.concatenate([[0], side, [0]]) for side in truth.neighbours(axis)]
        for outward, inward in (sides, sides[::-1]):
            bend = ratios - 2 * ratios[inward] + ratios[inward[inward]]
            excess += np.where(np.isnan(ratios[outward]) & ~np.isnan(bend), bend, 0)
    return excess[problem.columns] * abs(problem.generated)
