"""Learning the prior: the density of the simulated events in x, Q² and the radiated energy."""

import numpy as np

from dis_framework import Events, Floats
from dis_framework.physics import radiation

from .curves import Curves, design, roughness
from .model import LN_Q2, LN_X, LOGIT_Y, ROOT_LOSS, Prior

ROOT_LOSS_KNOTS = np.array([0.01, 0.03, 0.1, 0.3, 0.55, 0.75, 0.9, 1])
ROOT_LOSS_EDGES = np.array(
    [0, 0.02, 0.04, 0.07, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.68, 0.76, 0.84, 0.9, 0.95, 1]
)
HIGH_X_KNOTS = np.log([0.2, 0.35, 0.5, 0.65, 0.8, 1])
BELOW_CUT = 1e-3  # data have no cut in Q², so events that lie clearly below it must be free to stay there
LATTICE_POINTS = 45_000
GOLDEN_RATIO = (1 + 5**0.5) / 2


def learn_prior(simulation: Events, weight: Floats) -> Curves:
    """The four terms of `Prior`, by maximum likelihood. The first knot in ln Q² is the simulation's cut."""
    from scipy.optimize import minimize
    from scipy.special import expit, logit, logsumexp

    beams, truth = simulation.beams, simulation.true_kinematics
    ln_x, ln_q2, logit_y = np.log(np.minimum(truth.x, 1)), np.log(truth.q2), logit(truth.y)
    root_loss = np.sqrt(np.maximum(1 - truth.q2 / (beams.s * truth.x * truth.y), 0))
    root_loss[root_loss < ROOT_LOSS_EDGES[1]] = 0
    cut, top = np.quantile(ln_q2, 0.001), ln_q2.max() + 0.1
    y_range = logit_y.min() - 0.1, logit_y.max() + 0.1
    knots = [
        np.r_[np.linspace(min(ln_x.min(), -3), -2.3, 5), HIGH_X_KNOTS],
        np.linspace(cut, top, 8),
        np.linspace(*y_range, 12),
        ROOT_LOSS_KNOTS,
    ]

    # The normalisation, as a sum over points. A square grid would resonate with the knots in x.
    count = np.arange(LATTICE_POINTS)
    cell = count % (len(ROOT_LOSS_EDGES) - 1)
    grid_q2 = cut + (top - cut) * ((count + 0.5) / LATTICE_POINTS) ** 2
    grid_y = y_range[0] + (y_range[1] - y_range[0]) * (count * GOLDEN_RATIO % 1)
    low, high = ROOT_LOSS_EDGES[cell], ROOT_LOSS_EDGES[cell + 1]
    grid_loss = np.where(cell > 0, (low + high) / 2, 0)
    beta = radiation.exponent(np.exp(grid_q2), beams.lepton_type.mass)
    grid_x = grid_q2 - np.log(beams.s * expit(grid_y) * (1 - grid_loss**2))
    inside = grid_x < 0
    ln_volume = np.log((high ** (2 * beta) - low ** (2 * beta)) * expit(-grid_y) * (count + 0.5))[inside]
    basis = design(knots, [variable[inside] for variable in (grid_x, grid_q2, grid_y, grid_loss)])
    observed, total = weight @ design(knots, [ln_x, ln_q2, logit_y, root_loss]), weight.sum()
    stiffness = roughness(knots, order=2)

    def cost(values: Floats) -> tuple[float, Floats, Floats]:
        level = basis @ values + ln_volume
        norm = logsumexp(level)
        chance = np.exp(level - norm)
        expected = chance @ basis
        return (
            total * norm - observed @ values + values @ stiffness @ values / 2,
            total * expected - observed + stiffness @ values,
            total * ((basis.T * chance) @ basis - np.outer(expected, expected)) + stiffness,
        )

    # Negative weights may leave a knot with less than nothing, which no density can match.
    observed = np.maximum(observed, 0)
    found = minimize(
        lambda values: cost(values)[:2],
        np.zeros(len(observed)),
        jac=True,
        hess=lambda values: cost(values)[2],
        method="trust-exact",
        options={"gtol": 1e-2, "maxiter": 50},
    )
    return Curves(knots, found.x)


def prior_tables(curves: Curves, blur: float) -> Prior:
    """`blur` is the angle's share of the resolution in ln Q², over which the kernels see the cut."""
    x, q2, y, loss = (
        curves.term(i, axis.centres) for i, axis in enumerate((LN_X, LN_Q2, LOGIT_Y, ROOT_LOSS))
    )
    density = np.exp(q2 - q2.max()) * np.where(LN_Q2.centres > curves.knots[1][0], 1, BELOW_CUT)
    bell = np.exp(-0.5 * np.linspace(-5, 5, 2 * round(5 * np.clip(blur / LN_Q2.step, 2, 150)) + 1) ** 2)
    q2 = np.log(np.convolve(density, bell / bell.sum(), "same"))
    return Prior.from_terms(x - x.max(), q2, y - y.max(), loss - loss.max())
