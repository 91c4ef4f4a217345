"""Every stored result of TUnfold, TSVDUnfold and RooUnfold, through the public interface."""

import numpy as np
import pytest
from scipy.special import xlogy
from unfolding_cases import H1_FILES, counts, load, stored_response

import dis_framework as disfw

FILES = [*H1_FILES, "xq2_sigma"]


def inputs(file, settings):
    """The data, response and further arguments that an entry's settings name."""
    entry = file["responses"][settings.get("response", "nominal")]
    response = stored_response(entry)
    data = file["data"][settings["data"]]
    extra = {}
    if name := settings.get("background"):
        stored = file["backgrounds"][name]
        template = response.reco.to_hist(stored["b"], stored["var"])
        extra["backgrounds"] = {"b": disfw.Background(template, stored["scale"], stored["scale_error"])}
    if name := settings.get("alt_response"):
        edges = {key: entry[key] for key in ("gen_edges", "reco_edges")}
        extra["shifts"] = {"alternative": stored_response(edges | file["responses"][name])}
    return response.reco.to_hist(data["y"], data["var"]), response, extra


def tikhonov(file, settings, **options):
    data, response, extra = inputs(file, settings)
    options |= {key: settings[key] for key in ("area", "density", "spacing", "bias_scale")}
    return disfw.unfold(data, response, regularisation=settings["reg"], **options, **extra).with_flow


FIELDS = {
    "columns": lambda r: r.columns,
    "x": lambda r: r.values,
    "rho": lambda r: r.global_correlations,
    "rho_avg": lambda r: r.rho_avg,
    "chi2A": lambda r: r.details["chi2_data"],
    "chi2L": lambda r: r.details["chi2_penalty"],
    "ndf": lambda r: r.details["ndf"],
    "trace": lambda r: r.influence_trace,
    "influence": lambda r: r.influence,
    "influence_diag": lambda r: r.influence.diagonal(),
    "cov_input": lambda r: r.covariances["data"],
    "cov_response": lambda r: r.covariances["response"],
    "cov_background": lambda r: r.covariances["background"],
    "cov_total": lambda r: r.covariance,
    "shift_background": lambda r: -r.shifts.get("b", 0 * r.values),  # TUnfold's sign is the opposite
    "shift_response": lambda r: r.shifts["alternative"],
    "singular_values": lambda r: r.details["singular_values"],
    "abs_d": lambda r: r.details["abs_d"],
}


def assert_agrees(found, expected, tolerance, field=""):
    expected = np.array(expected)
    scale = abs(expected).max()
    if field.startswith("cov"):
        scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert np.shape(found) == expected.shape, field
    assert np.all(abs(found - expected) <= tolerance * scale), field


def assert_fields(result, expected, tolerance, besides=()):
    for field in expected.keys() - set(besides):
        assert_agrees(FIELDS[field](result), expected[field], tolerance, field)


@pytest.mark.parametrize("name", FILES)
def test_tikhonov_at_fixed_tau(reference_data, name):
    file = load(reference_data, name)
    assert file["cases"]
    for case in file["cases"]:
        assert_fields(tikhonov(file, case["settings"], tau=case["settings"]["tau"]), case["expected"], 1e-8)


@pytest.mark.parametrize("name", [*FILES, "paper_tables"])
def test_scans(reference_data, name):
    file = load(reference_data, name)
    assert file["scans"]
    for scan in file["scans"]:
        settings, expected = scan["settings"], scan["expected"]
        tau_range = (settings["tau_min"], settings["tau_max"]) if settings["tau_max"] else None
        chosen = tikhonov(
            file, settings, tau=settings["method"], points=settings["n_points"], tau_range=tau_range
        )
        there = tikhonov(file, settings, tau=expected["tau"])
        assert_fields(there, expected, 1e-8, besides=("tau", "log10_tau", "lx", "ly", "value"))
        if settings["method"] == "lcurve":
            assert chosen.tau == pytest.approx(expected["tau"], rel=1e-6)
            assert_agrees(np.log10(chosen.scan.tau), expected["log10_tau"], 1e-8)
            assert_agrees(np.log10(chosen.scan.chi2), expected["lx"], 1e-8)
            assert_agrees(np.log10(chosen.scan.roughness), expected["ly"], 1e-8)
            continue
        score = {"sure": risk, "rho_avg": mean_correlation}[settings["method"]]
        listed = [score(tikhonov(file, settings, tau=10**log)) for log in expected["log10_tau"]]
        assert_agrees(np.array(listed), expected["value"], 1e-8)
        assert score(chosen) <= min(expected["value"]) * (1 + 1e-8)


def risk(result):
    return result.details["chi2_data"] + 2 * result.influence_trace


def mean_correlation(result):
    """Over all bins, as TUnfold's scan takes it: one that is not an unknown counts as 1."""
    bins = len(result.binning) + 2 * (result.binning.ndim == 1)
    return 1 - (1 - result.global_correlations).sum() / bins


@pytest.mark.parametrize("name", H1_FILES)
def test_a_tau_alone_gives_the_defaults_of_tunfold_density(reference_data, name):
    file = load(reference_data, name)
    case = next(case for case in file["cases"] if case["name"] == "curvature_area_1")
    data, response, _ = inputs(file, case["settings"])
    assert_fields(disfw.unfold(data, response, tau=case["settings"]["tau"]).with_flow, case["expected"], 1e-8)


@pytest.mark.parametrize("name", H1_FILES)
def test_svd(reference_data, name):
    stored = load(reference_data, name)["svd"]
    given = stored["inputs"]
    binning = disfw.Binning.grid(x=np.arange(len(given["y"]) + 1))
    misses = np.pad(given["x_mc"] - np.sum(given["matrix"], axis=0), 1)
    response = disfw.Response(
        binning, binning, counts(np.pad(given["matrix"], 1)), counts(misses, abs(misses))
    )
    assert stored["cases"]
    for case in stored["cases"]:
        result = disfw.unfold(binning.to_hist(given["y"], given["var"]), response, "svd", k=case["k"])
        assert_fields(result, case, 1e-6, besides=["k"])


@pytest.mark.parametrize("name", H1_FILES)
def test_bayes_as_tunfold_iterates(reference_data, name):
    file = load(reference_data, name)
    assert file["em"]
    for entry in file["em"]:
        data, response, extra = inputs(file, entry["settings"])
        result = disfw.unfold(data, response, "bayes", iterations=entry["settings"]["iterations"], **extra)
        result, expected = result.with_flow, entry["expected"]
        assert not np.delete(expected["x"], result.columns).any()
        assert_agrees(result.values, np.take(expected["x"], result.columns), 1e-8)
        errors = np.sqrt(result.covariances["data"].diagonal())
        assert_agrees(errors, np.take(expected["sigma"], result.columns), 1e-8)
        assert_agrees(result.influence_trace, expected["trace"], 1e-8)
        y, mu = result.refolded.measured, result.refolded.values
        assert_agrees(2 * np.sum(mu - y + xlogy(y, y) - xlogy(y, mu)), expected["deviance"], 1e-8)


@pytest.mark.parametrize("name", H1_FILES)
def test_bayes_as_roounfold_iterates(reference_data, name):
    file = load(reference_data, name)
    assert file["bayes"]
    for entry in file["bayes"]:
        data, response, _ = inputs(file, entry["settings"])
        result = disfw.unfold(
            data, response, "bayes", iterations=entry["settings"]["iterations"], merge_flow=True
        )
        assert_fields(result, entry["expected"], 1e-8)
