import numpy as np

from dis_framework.model.arrays import quotient


def test_a_quotient_broadcasts_and_has_a_stated_value_where_the_divisor_is_zero():
    above, below = np.array([[2, 3, 4], [0, 0, 8]]), np.array([2, 0, -4])
    assert quotient(above, below).tolist() == [[1, 0, -1], [0, 0, -2]]
    assert quotient(1, below.clip(0), np.inf).tolist() == [0.5, np.inf, np.inf]
