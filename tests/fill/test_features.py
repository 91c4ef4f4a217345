"""The sums for the reweighting in further quantities, against plain sums over the events."""

import awkward as ak
import numpy as np
import pytest
from bead_cases import Q2, U, analysis, with_beads

import dis_framework as disfw

MEASUREMENTS = {"beads": {"per": "bead", "truth": {"u": U}}, "events": {"truth": {"q2": Q2}}}


def features(kinematics, side):
    y, q2 = np.log(kinematics.y.clip(1e-3, 1)), np.log(kinematics.q2)
    particles = side.particles
    z = (particles.energy - particles.pz) / ak.sum(particles.energy - particles.pz, axis=1)
    px, py = ak.sum(particles.px, axis=1), ak.sum(particles.py, axis=1)
    tangent = np.hypot(particles.px / z - px, particles.py / z - py) / np.hypot(px, py)
    shapes = [ak.sum(each, axis=1) for each in (z**0.5, z**2, z * np.sin(np.arctan(tangent)) ** 2)]
    return np.array([y, q2, y * y, y * q2, q2 * q2, *map(ak.to_numpy, shapes), 0 * y])


@pytest.fixture(scope="module")
def case():
    events = with_beads(3000, 1, loss=0.2, detector="zeus-gaussian")
    events = events.with_columns(weight=np.random.default_rng(1).normal(1, 0.6, len(events)))
    settings = {"measurements": MEASUREMENTS, "selection": {"y": [0.1, 0.8]}}
    result = disfw.run(analysis(events, with_beads(1000, 2, detector="zeus-gaussian"), **settings))
    found = disfw.reconstruct(events, "el")
    selected = (found.y > 0.1) & (found.y < 0.8)
    weight = events.weight * result.weighting.factors(["mc"])[0][1]
    both = features(found, events.measured), features(events.true_kinematics, events.truth)
    return result, events, weight, selected, *both


def test_the_products_are_those_of_the_selected_events(case):
    result, _, weight, selected, measured, true = case
    vectors = np.vstack([np.ones(len(weight)), measured, true])[:, selected]
    moments = result.task("beads").sums["el"].further.simulation
    np.testing.assert_allclose(moments.products, vectors * weight[selected] @ vectors.T, rtol=1e-5)
    assert moments.variance == pytest.approx(np.sum(weight[selected] ** 2))


def test_the_cells_of_a_true_bin_hold_the_features_of_its_entries_events(case):
    result, events, weight, _, _, true = case
    sums = result.task("beads").sums["el"]
    cells = sums.simulation.signal
    in_first_bin = (cells.column == 1) & cells.inside
    entries = ak.sum(events.truth.particles.u < U[1], axis=1).to_numpy()
    summed = sums.further.cells[:, in_first_bin] @ cells.sums[0, in_first_bin]
    np.testing.assert_allclose(summed, true @ (weight * entries), rtol=1e-5)


def test_a_measurement_without_hadrons_takes_only_the_kinematics(case):
    assert [len(case[0].task(name).sums["el"].further.cells) for name in MEASUREMENTS] == [9, 6]
