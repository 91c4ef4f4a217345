"""From the unknowns of each sign to a measurement's own bins."""

import numpy as np
import pytest
from step_cases import BINS, simulation, sums_of

import dis_framework as disfw
from dis_framework.results.steps.inputs import set_up
from dis_framework.results.steps.signs import signed_sum
from dis_framework.results.sums.signs import NEGATIVE, flat_indices

SIGNED = BINS.with_category(NEGATIVE, (0, 1))


def signed(positive, negative):
    """For a perfect detector with so many simulated entries."""
    generated = np.array([*positive, *negative], dtype=float)
    return signed_sum(set_up(sums_of(generated, simulation(np.diag(generated), 0 * generated), bins=SIGNED)))


def test_with_no_negative_weight_each_unknown_is_a_bin():
    bins, matrix = signed_sum(set_up(sums_of([7000, 6000])))
    assert (bins.tolist(), matrix.toarray().tolist()) == ([0, 1], [[1, 0], [0, 1]])


def test_the_negative_part_is_subtracted():
    bins, matrix = signed([500, 400], [300, 600])
    assert (bins.tolist(), matrix.toarray().tolist()) == ([0, 1], [[1, 0, -1, 0], [0, 1, 0, -1]])


def test_a_rare_sign_keeps_its_simulated_share_of_the_other():
    bins, matrix = signed([500, 4], [5, 400])
    assert bins.tolist() == [0, 1]
    np.testing.assert_allclose(matrix @ [1000, 400], [2 * (500 - 5), 4 - 400])


def test_a_bin_is_left_out_if_that_share_is_large():
    bins, matrix = signed([500, 20], [300, 5])
    assert (bins.tolist(), matrix.toarray().tolist()) == ([0], [[1, 0, -1]])
    with pytest.raises(disfw.InputError, match="enough simulated entries with each sign"):
        signed([20, 20], [5, 5])


def test_stored_places_become_flat_indices():
    """Each sign has its underflow, two bins, its overflow, and a place for no entry."""
    assert flat_indices(SIGNED, np.arange(10)).tolist() == [0, 1, 2, 0, 6, 0, 3, 4, 0, 6]
    assert flat_indices(SIGNED, np.arange(10), nearest=True).tolist() == [1, 1, 2, 2, 6, 3, 3, 4, 4, 6]
