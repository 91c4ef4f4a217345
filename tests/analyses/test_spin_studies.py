"""Small versions of the spin studies."""

import runpy

import numpy as np
import pytest

import dis_framework as disfw

pytest.importorskip("pythia8mc")


def small(path, events, **truth):
    """With one sample and fewer bins."""
    analysis = disfw.Analysis.from_file(path / "analysis.toml")
    ((name, measurement),) = analysis.measurements.items()
    sample = {"simulate": {"generator": "pythia", "events": events, "q2_min": 10}, "detector": "epic"}
    measurements = {name: dict(measurement) | {"truth": truth}}
    return disfw.run(analysis.replace(samples={"mc": sample}, measurements=measurements, studies=False))


def test_g1_lies_on_e155(repository):
    g1 = small(repository / "analyses/epic_g1", 3000, x=[0.001, 0.003, 0.01, 0.03], q2=[15, 50])[
        "g1", "best"
    ].g1
    x, q2 = g1.points.T
    f2 = disfw.theory("allm97").structure_functions(x, q2, "18x275").f2
    expected = f2 / (2 * x) * disfw.polarised_model("e155").g1_over_f1(x, q2, "18x275")
    np.testing.assert_allclose(g1.values, expected, rtol=0.02)
    np.testing.assert_allclose(g1.shifts["proton polarisation"], -0.015 * g1.values, rtol=0.01)


def test_sivers_and_collins_reach_the_report_and_the_exports(repository, tmp_path):
    bins = {
        "z": [0.1, 0.2, 0.8],
        "pt": [0.1, 0.5, 2],
        "x": [0.001, 0.2],
        "q2": [15, 200],
        "species": ["pi+", "K+"],
    }
    result = small(repository / "analyses/epic_sivers_collins", 4000, **bins)
    sivers = result["hadrons", "isigma"].asymmetries["UT sin(phi-phi_s)"]
    assert (sivers.where(species="K+").values > sivers.where(species="pi+").values).all()

    disfw.write_outputs(result, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "The amplitude of UT sin(phi+phi_s), divided by" in page
    assert "hadrons</h3>\n<p>The asymmetry of charged hadrons" in page
    name = "ut_sin_phi_minus_phi_s"
    assert (tmp_path / f"figures/hadrons-{name}.pdf").exists()
    table = np.genfromtxt(tmp_path / f"tables/hadrons.isigma.{name}.csv", delimiter=",", names=True)
    np.testing.assert_allclose([table["asymmetry"], table["asymmetry_error"]], [sivers.values, sivers.errors])
    disfw.export_hepdata(result, tmp_path / "record.tar.gz")
    disfw.export_yoda(result, tmp_path / "all.yoda")
    for read in (
        disfw.read_hepdata(tmp_path / "record.tar.gz", f"hadrons-{name}"),
        disfw.read_yoda(tmp_path / "all.yoda", f"/DISFW/hadrons-{name}"),
    ):
        np.testing.assert_allclose(np.sort(read.errors), np.sort(sivers.errors), rtol=1e-3)


def test_one_pseudo_experiment_has_pulls_of_unit_size(repository):
    study = runpy.run_path(str(repository / "analyses/spin_pulls/run.py"))
    asymmetries = [study[name] for name in ("SIVERS", "COLLINS", "CAHN")]
    outcome, _ = study["experiment"](1000, {0.75: 18_000, -0.65: 12_000}, asymmetries, hole=study["HOLE"])
    pulls = [pull for by_bin in study["pulls_of"](outcome).values() for pull in by_bin.values()]
    assert len(pulls) == 96
    assert 0.75 < np.sqrt(np.mean(np.square(pulls))) < 1.25
