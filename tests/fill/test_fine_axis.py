import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dis_framework.fill.axes import FineAxis


@given(st.sets(st.floats(-1e8, 1e8), min_size=1, max_size=30), st.lists(st.floats(), max_size=20))
def test_its_places_are_those_of_a_binary_search(edges, others):
    edges = np.array(sorted(edges))
    values = np.r_[edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf), others]
    expected = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, side="right"))
    np.testing.assert_array_equal(FineAxis(edges).places(values), expected)
