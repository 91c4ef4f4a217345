"""Large unfoldings work on sparse matrices. The references are the same numbers as plain arrays."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from unfolding_cases import counts, grid_response, poisson_data, tilted

import dis_framework as disfw
from dis_framework.measure.binned.problems import SummedCovariance
from dis_framework.measure.binned.purity import bin_quality
from dis_framework.model import matrices
from dis_framework.model.response import SparseCounts

PLAIN = grid_response(18, width=0.3, events=200)
PLAIN = replace(PLAIN, fakes=counts(np.rint(0.1 * PLAIN.migrations.values)))
DATA = poisson_data(PLAIN, tilted(PLAIN, 3e3))


def kept_sparse(response):
    parts = {name: getattr(response, name) for name in ("migrations", "fakes")}
    return replace(
        response, **{name: SparseCounts(disfw.Counts(*map(sparse.csr_array, c))) for name, c in parts.items()}
    )


def shared_events():
    """Neighbouring bins have a fifth of their events in common."""
    shared = 0.2 * np.minimum(DATA.variances[1:], DATA.variances[:-1])
    return sparse.diags_array([shared, DATA.variances, shared], offsets=[-1, 0, 1], format="csr")


def test_a_sparse_response_reads_like_a_plain_one():
    response = pickle.loads(pickle.dumps(kept_sparse(PLAIN)))
    for name in ("generated", "normalisation", "efficiency", "probabilities", "matrix", "lost", "selected"):
        np.testing.assert_allclose(getattr(response, name), getattr(PLAIN, name), err_msg=name)
    for name in ("rows", "columns", "filled", "measurable", "migrations", "fakes"):
        np.testing.assert_array_equal(getattr(response, name), getattr(PLAIN, name), err_msg=name)
    np.testing.assert_array_equal(response.hist.values(flow=True), PLAIN.hist.values(flow=True))
    np.testing.assert_allclose(bin_quality(response), bin_quality(PLAIN))
    assert disfw.propose_binning(response, 0.6) == disfw.propose_binning(PLAIN, 0.6)
    with pytest.raises(ValueError, match="read-only"):
        response.migrations.values[1, 1] = 0


def test_nan_in_a_sparse_response_is_named():
    response = kept_sparse(PLAIN)
    response.migrations.sparse.values.data[0] = np.nan
    with pytest.raises(disfw.InputError, match=r"NaN.*0 ≤ x < 0\.5"):
        disfw.unfold(DATA, response)


@pytest.mark.parametrize(
    ("method", "options"), [("tikhonov", {}), ("tikhonov", {"tau": 0.01}), ("bayes", {})]
)
def test_sparse_and_dense_matrices_give_one_result(monkeypatch, method, options):
    covariance = shared_events()
    ours = disfw.unfold(DATA, kept_sparse(PLAIN), method, covariance=SummedCovariance(covariance), **options)
    assert sparse.issparse(ours.problem.compact)
    assert sparse.issparse(ours.problem.compact_correlations)
    figures = ours.values, ours.errors, ours.refolded.chi2, ours.refolded.ndf, ours.rho_avg

    monkeypatch.setattr(matrices, "SMALL", np.inf)
    monkeypatch.setattr(matrices, "ROWS_AT_ONCE", 10_000)
    plain = disfw.unfold(DATA, replace(PLAIN), method, covariance=covariance.toarray(), **options)
    references = plain.values, plain.errors, plain.refolded.chi2, plain.refolded.ndf, plain.rho_avg
    for figure, reference in zip(figures, references, strict=True):
        np.testing.assert_allclose(figure, reference, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(ours.problem.correlations, plain.problem.correlations, atol=1e-12)
    rows = ours.problem.rows
    off_diagonal = (covariance - sparse.diags_array(DATA.variances)).toarray()[np.ix_(rows, rows)]
    np.testing.assert_allclose(ours.problem.between(DATA.variances[rows]), off_diagonal)


def test_a_run_needs_few_matrices_of_its_own_size():
    """Seven of them are 5.6 GB at 10,000 bins."""
    bins = {"y": np.geomspace(0.05, 0.9, 31), "q2": 1 / np.linspace(1 / 100, 1 / 1000, 31)}
    events = {"simulate": {"events": 60_000, "q2_min": 70}, "detector": "zeus-gaussian"}
    measurement = {"truth": bins, "reco": bins, "max_error": 100}
    result = disfw.run(
        disfw.Analysis(
            beams="27.6x920",
            methods=["isigma"],
            samples={"mc": events},
            measurements={"m": measurement},
            projection={"luminosity": 10},
        )
    )
    result.redo()["m", "isigma"]  # so that no import counts
    result.task("m")
    tracemalloc.start()
    errors = result["m", "isigma"].spectrum.errors
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(errors) > 850
    assert peak < 7 * 8 * 900**2
