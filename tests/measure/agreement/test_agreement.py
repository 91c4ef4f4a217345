"""The statistics of the verdict and of the calibration, on small arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import dis_framework as disfw
from dis_framework.measure.agreement.balances import Balances, Regions
from dis_framework.measure.agreement.cells import BALANCES, PLANE, SimulatedTally, Tally, consecutive_groups
from dis_framework.measure.agreement.curves import Curves, least_squares
from dis_framework.measure.agreement.inputs import difference
from dis_framework.measure.agreement.physics import physics_weights
from dis_framework.physics import balances

NOTHING = Tally(np.zeros(0, int), np.zeros(0), np.zeros(0))


def counted(cells):
    filled, counts = np.unique(cells, return_counts=True)
    return Tally(filled, 1.0 * counts, 1.0 * counts)


def balance_cells(random, count):
    """The two balances are correlated, and follow the angles."""
    lepton, hadron, shared = (
        random.integers(10, 20, count),
        random.integers(5, 20, count),
        random.normal(size=count),
    )
    first, second = (
        np.rint(5 + hadron / 3 + shared + random.normal(size=count)).clip(0, 18) for _ in range(2)
    )
    return counted(np.ravel_multi_index((lepton, hadron, first.astype(int), second.astype(int)), BALANCES))


def test_the_balances_chi2_follows_its_degrees_of_freedom():
    random, per_bin = np.random.default_rng(0), []
    for _ in range(20):
        data, simulated = balance_cells(random, 10_000), balance_cells(random, 20_000)
        compared = Balances.of(Regions.of(simulated, 6700), data, NOTHING, simulated, simulated)
        per_bin.append(compared.residuals @ compared.residuals / compared.ndf)
    assert np.mean(per_bin) == pytest.approx(1, abs=0.1)


@given(st.lists(st.floats(0, 1000), min_size=1, max_size=30), st.floats(1, 500), st.integers(1, 10))
def test_groups_are_consecutive_and_full_enough(events, least, most):
    groups = consecutive_groups(np.array(events), least, most)
    assert set(np.diff(groups)) <= {0, 1}
    assert groups[-1] < most
    assert groups[-1] == 0 or np.bincount(groups, events).min() >= least * (1 - 1e-9)


def test_the_bounded_fit_is_the_minimum():
    random = np.random.default_rng(1)
    design, residuals, prior = (
        random.normal(size=(12, 3)),
        random.normal(-2, 3, 12),
        np.diag([1, 0.5, 4]) + 0.2,
    )

    def cost(at):
        return np.sum((residuals - design @ at) ** 2) + at @ np.linalg.solve(prior, at)

    assert (least_squares(residuals, design, prior).parameters < 0).any()
    fit, direct = (
        least_squares(residuals, design, prior, low=0.0),
        minimize(cost, [1, 1, 1], bounds=[(0, None)] * 3),
    )
    np.testing.assert_allclose(fit.parameters, direct.x, atol=1e-4)
    assert fit.chi2 == pytest.approx(direct.fun)


def test_no_balance_shows_the_common_scale():
    curves = Curves.of(balance_cells(np.random.default_rng(2), 5000), 27.6)
    eta, change = curves.knots["lepton_eta"], 1e-4 * curves.common_scale

    def side(step):
        columns = {
            "lepton_energy": 20 * (1 + step * change[curves.own("lepton_energy")]),
            "lepton_theta": 2 * np.arctan(np.exp(-eta)) + step * change[curves.own("lepton_theta")],
            "hfs_sigma": 15 * (1 + step * change[curves.own("hadron_sigma")]),
            "hfs_pt": 12 * (1 + step * change[curves.own("hadron_pt")]),
        }
        return disfw.Events.from_columns("27.6x920", **columns).measured

    assert abs(side(1)["hfs_pt"] / side(0)["hfs_pt"] - 1).min() > 1e-4
    for balance in (balances.delta, balances.pt_balance):
        np.testing.assert_allclose(balance(side(1)), balance(side(0)), rtol=1e-6)


def test_the_physics_weights_find_a_tilt():
    u, v = (each.ravel() for each in np.meshgrid(np.arange(8, 20), np.arange(20, 32)))
    expected, tilt = np.full(len(u), 5000.0), 2 * np.exp(0.05 * (u - 14) - 0.01 * (v - 25) ** 2)
    counts = np.random.default_rng(3).poisson(expected * tilt).astype(float)
    simulated = SimulatedTally(Tally(u * PLANE[1] + v, expected, 0 * expected), np.array([u, v], dtype=float))
    weights = physics_weights(Tally(simulated.tally.cell, counts, counts), NOTHING, simulated)
    np.testing.assert_allclose(weights[u, v], tilt, rtol=0.03)


def sums(counts):
    return np.array([counts, counts], dtype=float)


def test_an_inputs_p_value_is_not_too_small():
    random, shape = np.random.default_rng(4), 400 * np.exp(-0.5 * ((np.arange(60) - 30) / 9) ** 2)
    pairs = [(sums(random.poisson(shape)), sums(random.poisson(3 * shape))) for _ in range(400)]
    p_values = np.array([difference(data, 0 * data, expected, 0).p_value for data, expected in pairs])
    assert 0.01 < np.mean(p_values < 0.1) < 0.14


def test_a_hole_is_located_and_leaves_the_rest_alone():
    expected = np.full(40, 1000.0)
    data = np.where((np.arange(40) >= 10) & (np.arange(40) < 15), 0.4, 1) * expected / 2
    differs = difference(sums(data), sums(0 * data), sums(expected), 0.03)
    assert differs.worst.tolist() == [10, 11, 12, 13, 14]
    assert differs.worst_excess == pytest.approx(-0.6)
    np.testing.assert_allclose(differs.excess, data / 500 - 1)
