import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import dis_framework as disfw

pytest.importorskip("pythia8mc")
FOLDER = "analyses/epic_inclusive"


@pytest.fixture(scope="module")
def script(repository):
    return SimpleNamespace(**runpy.run_path(str(repository / FOLDER / "pseudo_experiments.py")))


@pytest.fixture(scope="module")
def study(script, repository):
    analysis = script.simplified(disfw.Analysis.from_file(repository / FOLDER / "analysis.toml"))
    events = script.simulated(analysis, size=0.1)
    return script.run_on(analysis, events), events


def test_the_study_has_all_its_parts(study):
    result, _ = study
    best = result["sigma_r", "best"]
    assert (result.luminosity, result.leading("sigma_r")) == (10_000, "best")
    assert {"el", "da", "esigma"} <= set(best.methods)
    assert len(best.methods) > 100
    assert best.reduced.binning.lower[:, 1].min() == 1
    assert set(best.reduced.apart) == {"response", "background"}
    np.testing.assert_allclose(best.events.values, best.events.simulation, rtol=1e-6)
    theory = best.theory.reduced(best.reduced.at("x"), best.reduced.at("q2"), result.beams, "neutral")
    np.testing.assert_allclose(best.reduced.values, theory, rtol=1e-9)

    def fakes(without):
        """Their share of the events in each bin of y."""
        control = result.controls("el", without)["y"]
        return control.backgrounds["photoproduction"].values() / np.maximum(control.data.values(), 1)

    assert fakes(None)[:10].max() < 0.02
    assert 0.1 < fakes(None)[16:19].mean() < fakes("delta")[16:19].mean()


def test_the_errors_are_the_scatter_of_pseudo_experiments(script, study):
    result, events = study
    for method, values in script.pseudo_experiments(result, events, count=700).items():
        verdict = script.Verdict(result["sigma_r", method].events, values)
        assert verdict.scatter == pytest.approx(1, abs=0.15), method
        # Chance takes the mean or the width of some bin this far, to either side, once in a thousand times.
        assert max(verdict.worst) < stats.norm.isf(0.001 / (4 * values.shape[1])), method
        assert verdict.chi2_per_bin == pytest.approx(1, abs=0.1), method
    ratio, error = verdict.between(result["sigma_r", "best"].methods)
    assert error < 0.15
    assert ratio == pytest.approx(1, abs=3 * error)


def test_best_is_the_best_and_its_data_error_falls_with_the_luminosity(script, study):
    assert script.excess_of_best(study[0]).max() < 1.05
    assert [script.scaling(study[0], factor) for factor in (0.1, 10)] == pytest.approx([1, 1], abs=0.02)


def test_charged_current_with_a_lepton_veto_closes(repository, tmp_path):
    text = (repository / FOLDER / "charged_current.toml").read_text(encoding="utf-8")
    (tmp_path / "small.toml").write_text(text.replace("60_000", "20_000"), encoding="utf-8")
    result = disfw.run(tmp_path / "small.toml", executor="iterative")
    for sample, (low, high) in {"charged": (0.99, 1), "neutral": (0.02, 0.06)}.items():
        before, vetoed = (step.events for step in result.cut_flow(sample, "jb")[1:3])
        assert low < vetoed / before < high
    assert result["sigma_r", "jb"].reduced.current == "charged"
    found = result["sigma_r", "jb"].differential
    residuals = found.values - found.simulation
    assert len(residuals) >= 10
    chi2 = residuals @ np.linalg.solve(sum(found.covariances.values()), residuals)
    assert 0.001 < stats.chi2.sf(chi2, len(residuals)) < 0.999
    assert found.values @ found.binning.sizes == pytest.approx(found.truth @ found.binning.sizes, rel=0.05)
