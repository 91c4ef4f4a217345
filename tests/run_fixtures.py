"""Fixtures for the tests that run a whole analysis."""

import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.fill.output import leaves
from dis_framework.fill.sparse import SparseHist

BEAMS = disfw.Beams(27.5, 920)
X_BINS = {"x": {"truth": {"x": {"bins": 5, "range": [0.008, 0.4], "log": True}}}}


@pytest.fixture(scope="session")
def events():
    return disfw.simulate(30_000, BEAMS, q2_min=400, detector="zeus-gaussian", seed=1)


@pytest.fixture
def files(events, tmp_path):
    """The events as three native files."""
    paths = [tmp_path / f"part{number}.root" for number in range(3)]
    for number, path in enumerate(paths):
        disfw.write(path, events[10_000 * number : 10_000 * (number + 1)])
    return paths


@pytest.fixture(scope="session")
def describe():
    def analysis(sample, **changes):
        settings = {"methods": ["da"], "samples": {"mc": sample}, "measurements": X_BINS, "studies": False}
        return disfw.Analysis(**settings | changes)

    return analysis


@pytest.fixture(scope="session")
def assert_same():
    def compare(result, reference):
        found, expected = (
            {k: v for k, v in leaves(r.sums) if isinstance(v, SparseHist)} for r in (result, reference)
        )
        assert found.keys() == expected.keys()
        for key, sums in expected.items():
            np.testing.assert_array_equal(found[key].cells, sums.cells, err_msg=key)
            np.testing.assert_allclose(found[key].sums, sums.sums, rtol=1e-12, err_msg=key)
        for name, outcomes in reference.measurements.items():
            for method, outcome in outcomes.items():
                np.testing.assert_allclose(
                    result[name, method].spectrum.values, outcome.spectrum.values, rtol=1e-12
                )
                np.testing.assert_allclose(
                    result[name, method].spectrum.errors, outcome.spectrum.errors, rtol=1e-12
                )

    return compare


@pytest.fixture(scope="session")
def cluster():
    """A real scheduler and two worker processes. A worker that dies is replaced."""
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(silence_logs=50, **options) as local:
        yield local
