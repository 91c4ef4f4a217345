"""Sparse sums against dense ones, and their form on disk."""

import hist
import numpy as np
import pytest

from dis_framework.fill.archive import from_arrays, to_arrays
from dis_framework.fill.axes import counting_axis
from dis_framework.fill.output import leaves
from dis_framework.fill.sparse import SparseHist

AXES = (counting_axis(30, "a"), counting_axis(20, "b"))


def sparse(cells, weights, axes=AXES):
    return SparseHist.gathered(
        axes, np.asarray(cells, dtype=np.int64), np.array([weights, np.square(weights)])
    )


@pytest.mark.parametrize("counts", [(0, 0), (0, 50), (50, 0), (1, 1), (40, 900), (3000, 3000)])
def test_sums_of_sparse_histograms_are_those_of_hist(counts):
    random = np.random.default_rng(counts)
    parts = [
        (random.integers(600, size=count), random.choice([-1.0, 0.0, 0.3, 1.0], count)) for count in counts
    ]
    expected = hist.Hist(*AXES, storage=hist.storage.Weight())
    for cells, weights in parts:
        expected.fill(cells % 30, cells // 30, weight=weights)
    total = sparse(*parts[0]) + sparse(*parts[1])
    np.testing.assert_array_equal(total.cells, SparseHist.of(expected).cells)
    np.testing.assert_allclose(total.to_hist().values(), expected.values(), atol=1e-12)
    np.testing.assert_allclose(total.to_hist().variances(), expected.variances())


def test_cells_too_large_to_carry_their_place():
    total = sparse([2**62, 5, 2**62, 7], [1.0, 2.0, 3.0, 4.0])
    assert (total.cells.tolist(), total.sums[0].tolist()) == ([5, 7, 2**62], [2, 4, 4])


@pytest.mark.parametrize("seed", range(6))
def test_the_stored_form_loses_no_bit(seed):
    random = np.random.default_rng(seed)
    cells = random.integers(600, size=500)
    weights = random.normal(size=500) if seed % 2 else np.ones(500)
    moved = np.where(random.random(500) < 0.05, random.integers(600, size=500), cells)
    variations = {
        "nominal": {
            "h": sparse(cells, weights),
            "empty": sparse([], []),
            "far": sparse([3, 2**40], [1.0, 2.0]),
        },
        "moved": {"h": sparse(moved, weights), "empty": sparse([4], [2.0]), "own": sparse([1], [1.0])},
        "same": {"h": sparse(cells, weights)},
        "weighted": {"h": sparse(cells, 1.1 * weights)},
        "lost": {"h": sparse([], [])},
    }
    sums = {"mc": {"filler": variations}}
    restored = dict(leaves(from_arrays(to_arrays(sums))))
    assert list(restored) == [key for key, _ in leaves(sums)]
    for key, leaf in leaves(sums):
        assert restored[key].axes == leaf.axes
        np.testing.assert_array_equal(restored[key].cells, leaf.cells)
        np.testing.assert_array_equal(restored[key].sums, leaf.sums)


def test_a_variation_stores_only_the_cells_that_it_changes():
    weights = np.random.default_rng(0).normal(size=300)
    nominal, moved = sparse(range(300), weights), sparse([*range(299), 400], weights)
    arrays = to_arrays({"mc": {"filler": {"nominal": {"h": nominal}, "up": {"h": moved}}}})
    assert len(arrays["weights"]) == 301
