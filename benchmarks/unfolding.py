"""Unfolding against bare linear algebra and pyunfold, and its memory."""

from dataclasses import replace

from harness import cpu_seconds, peak_megabytes, report  # isort: skip

import numpy as np
import scipy.linalg
from scipy.special import ndtr
from unfolding_cases import grid_response, poisson_data, smeared, tilted

import dis_framework as disfw

TAU = 1e-7


def example(truth_bins, reco_bins):
    """A falling spectrum, smeared by 0.6 of a particle-level bin with a flat tail that fills every cell."""
    reco, truth = (disfw.Binning.grid(x=np.linspace(0, 1, bins + 1)) for bins in (reco_bins, truth_bins))
    centres = truth.centres[:, 0]
    shares = np.diff(ndtr((reco.edges[0][:, None] - centres) * truth_bins / 0.6), axis=0)
    cells = np.pad((0.88 * shares + 0.02 / reco_bins) * 1e5 * np.exp(-2 * centres), 1)
    misses = cells.sum(axis=0) / 9
    data = np.random.default_rng(1).poisson(cells @ np.linspace(0.1, 0.15, truth_bins + 2)).astype(float)
    return disfw.Counts(data, data), disfw.Response(
        reco, truth, disfw.Counts(cells, cells), disfw.Counts(misses, misses)
    )


def fresh(response):
    """Without anything that an earlier call has cached."""
    return replace(response, reco=replace(response.reco), truth=replace(response.truth))


def memory():
    data, response = example(400, 2500)
    assert np.isfinite(disfw.unfold(data, response, tau=TAU).errors).all()
    peak = peak_megabytes() / 1024
    report("tikhonov, 400 × 2500, with response statistics: peak memory of the process, GB", peak, at_most=1)


def tikhonov(truth_bins, reco_bins, repeats):
    data, response = example(truth_bins, reco_bins)
    matrix, variances = response.matrix, data.variances[1:-1]
    penalty = np.diff(np.eye(truth_bins), 2, axis=0) * truth_bins / 2

    def bare():
        return scipy.linalg.inv(matrix.T @ (matrix / variances[:, None]) + TAU**2 * (penalty.T @ penalty))

    def ours(tau):
        return disfw.unfold(data, fresh(response), tau=tau).covariances["data"]

    jobs = bare, lambda: ours(TAU), lambda: ours("lcurve")
    base, fixed, scan = (cpu_seconds(job, repeats) for job in jobs)
    size = f"{truth_bins} × {reco_bins}"
    detail = f"{1e3 * fixed:.2f} ms against {1e3 * base:.2f} ms"
    report(
        f"tikhonov with its data covariance, {size}, over bare NumPy", fixed / base, at_most=5, detail=detail
    )
    report(
        f"30-point L-curve, {size}, over one fixed tau",
        scan / fixed,
        at_most=5,
        detail=f"{1e3 * scan:.1f} ms",
    )


def bayes():
    from pyunfold import iterative_unfold

    data, response = example(50, 50)
    generated = response.generated[1:-1]
    cells = response.migrations.values[1:-1, 1:-1]

    def peer():
        return iterative_unfold(
            data=data.values[1:-1],
            data_err=np.sqrt(data.variances[1:-1]),
            response=cells / generated,
            response_err=np.sqrt(cells) / generated,
            efficiencies=cells.sum(axis=0) / generated,
            efficiencies_err=np.sqrt(cells.sum(axis=0)) / generated,
            prior=generated / generated.sum(),
            ts_stopping=0,
            max_iter=4,
        )["unfolded"]

    def ours():
        result = disfw.unfold(data, fresh(response), "bayes", iterations=4)
        return result.values, result.covariance

    assert np.allclose(peer(), ours()[0])
    theirs, own = cpu_seconds(peer), cpu_seconds(ours, 10)
    detail = f"{1e3 * own:.1f} ms against {1e3 * theirs:.0f} ms"
    report(
        "bayes with data and response covariance, 50 bins, 4 iterations, times pyunfold",
        theirs / own,
        at_least=20,
        detail=detail,
    )


def grid(bins):
    """bins × bins at particle level and four times as many at detector level, with 100 events a bin."""
    response = grid_response(bins, events=2e4)
    return poisson_data(response, tilted(response, 100.0 * bins**2)), response


def other_defaults():
    """Each with its own choice of regularisation, and its covariance."""
    data, response = grid(20)

    def seconds(method):
        disfw.unfold(disfw.Counts(np.ones(18), np.ones(18)), smeared(), method)  # loads and compiles
        return cpu_seconds(lambda: disfw.unfold(data, response, method).covariance, 2)

    default = seconds("tikhonov")
    for method in ("bayes", "svd"):
        own = seconds(method)
        what = f"default {method} / default tikhonov, 20 × 20 in 40 × 40 bins, time"
        report(what, own / default, at_most=10, detail=f"{own:.2f} s against {default:.2f} s")


def largest():
    data, response = grid(50)
    seconds = cpu_seconds(lambda: repr(disfw.unfold(data, response)), 1)
    what = (
        "the default with all errors and refolding, 50 × 50 in 100 × 100 bins: peak memory of the process, GB"
    )
    report(what, peak_megabytes() / 1024, at_most=2, detail=f"{seconds:.1f} s")


if __name__ == "__main__":
    memory()
    largest()
    tikhonov(100, 400, repeats=200)
    tikhonov(400, 2500, repeats=10)
    bayes()
    other_defaults()
