"""Step 1, from small arrays."""

import numpy as np
import pytest
from step_cases import GENERATED, MIGRATIONS, MISSES, RESPONSE, simulation, sums_of

import dis_framework as disfw
from dis_framework.results.steps.inputs import (
    data_covariance,
    expected_data,
    inputs_of,
    observed_data,
    set_up,
)

SEEN = MIGRATIONS.sum(axis=1)


@pytest.mark.parametrize(
    ("factor", "is_absolute", "scale"), [(1.2, True, 1), (1.2, False, 1.2), (0.1, True, 0.1), (5, True, 5)]
)
def test_the_simulation_keeps_its_scale_only_if_that_is_known_and_about_right(factor, is_absolute, scale):
    background = np.array([300, 100])
    sums = sums_of(factor * SEEN + background, simulation(background=background), is_absolute=is_absolute)
    setup = set_up(sums)
    assert setup.scale == pytest.approx(scale)
    np.testing.assert_allclose(expected_data(setup).counts.values[1:-1], scale * SEEN + background)


def test_the_observed_variances_are_the_products_and_the_expected_have_their_weight():
    data = np.array([8000, 5000])
    setup = set_up(sums_of(data, covariance=np.diag(3 * data)))
    np.testing.assert_allclose(np.array(observed_data(setup).counts)[:, 1:-1], [data, 3 * data])
    np.testing.assert_allclose(np.array(expected_data(setup).counts)[:, 1:-1], [SEEN, 3 * SEEN])


def test_the_data_keep_their_correlation_under_other_variances():
    single = set_up(sums_of(SEEN))
    assert data_covariance(single, observed_data(single), np.ones(4)) is None
    setup = set_up(sums_of(SEEN, covariance=[[400, 300], [300, 900]]))
    covariance = data_covariance(setup, observed_data(setup), np.array([0.0, 4, 25, 0]))
    np.testing.assert_allclose(covariance.toarray()[1:-1, 1:-1], [[4, 5], [5, 25]])


@pytest.mark.parametrize("exact", [False, True])
def test_the_inputs_are_the_data_the_probabilities_and_the_backgrounds(exact):
    setup = set_up(sums_of([8000, 5000], simulation(background=[300, 100])))
    inputs = inputs_of(
        setup.layout, observed_data(setup), setup.sums.simulation, reweight=False, exact_backgrounds=exact
    )
    np.testing.assert_allclose(inputs.measured.values[1:-1], [8000, 5000])
    np.testing.assert_allclose(inputs.response.normalisation[1:-1], GENERATED)
    np.testing.assert_allclose(inputs.response.efficiency[1:-1], RESPONSE.sum(axis=0))
    values, variances = np.array(inputs.backgrounds["b"])[:, 1:-1]
    np.testing.assert_allclose([values, variances], [[300, 100], [0, 0] if exact else [300, 100]])


def test_a_thin_bin_joins_its_neighbour_and_is_named():
    migrations, bins = np.pad(MIGRATIONS, (0, 1)), disfw.Binning.grid(u=[0, 1, 2, 3])
    migrations[2, 2] = 3
    setup = set_up(sums_of([8000, 5000, 7], simulation(migrations, np.append(MISSES, 1)), bins=bins))
    np.testing.assert_allclose(observed_data(setup).counts.values[1:-1], [8000, 5007, 0])
    merged = setup.layout.merged(setup.sums.simulation.signal)
    assert (merged.reco_into, merged.truth_into) == ({3: 2}, {3: 2})
