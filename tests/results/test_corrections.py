"""Whole runs with corrections, against closed forms and events that were changed by hand."""

from functools import cache

import numpy as np
import pytest
from bead_cases import with_beads
from correction_cases import (
    GRID,
    corrected,
    described,
    efficiency,
    published,
    selected,
    simulation,
    write_correctionlib,
)
from sample_cases import EDGES, count, data, fakes, luminosity_of, recorded, run, simulated

import dis_framework as disfw
from dis_framework.execute.executors import Execution
from dis_framework.execute.kept import Kept
from dis_framework.execute.running import process
from dis_plugins.reconstruction.classical import DoubleAngle

EXACT = {"unfolding": "bin-by-bin", "reweight": False}  # for which a closed form holds
SYSTEMATIC = {"systematics": {"scale": {"kind": "lepton_energy", "size": 0.01}}}


def events_of(result):
    return result["m", "isigma"].events


def predicted(result):
    return result.controls("isigma")["lepton_theta"]


@cache
def plain():
    return corrected(**SYSTEMATIC)


@pytest.mark.parametrize("value", [0.5, 0.95, 1.0, 1.05, 1.6])
def test_an_efficiency_divides_the_cross_section(value):
    result = corrected(efficiency(value, error=0.02), **SYSTEMATIC)
    for level in ("events", "born"):
        found, before = (getattr(r["m", "isigma"], level) for r in (result, plain()))
        np.testing.assert_allclose(found.values, before.values / value, rtol=2e-3)
        np.testing.assert_allclose(found.shifts["scale"] * value, before.shifts["scale"], rtol=0.02)
        sides = [value / (value + step) - 1 for step in (0.02, -0.02)]
        np.testing.assert_allclose(found.shifts["trigger"] / found.values, -np.diff(sides)[0] / 2, rtol=0.01)


def test_up_and_down_are_the_values_of_the_two_sides():
    found = events_of(corrected(efficiency(0.95, up=0.96, down=0.90), **EXACT))
    np.testing.assert_allclose(
        found.sides["trigger"] / found.values, [[0.95 / 0.96 - 1] * 3, [0.95 / 0.9 - 1] * 3]
    )


@pytest.mark.parametrize(
    ("kind", "value", "names"),
    [
        ("lepton_energy", 1.02, ["lepton_energy"]),
        ("hadron_energy", 0.97, ["hfs_sigma", "hfs_pt"]),
        ("hadron_sigma", 0.97, ["hfs_sigma"]),
        ("hadron_pt", 0.97, ["hfs_pt"]),
        ("lepton_theta", 0.003, ["lepton_theta"]),
    ],
)
def test_a_scale_is_as_events_changed_by_hand(kind, value, names):
    def by_hand(amount):
        change, side = np.add if kind == "lepton_theta" else np.multiply, simulation().measured
        changed = simulation().with_columns(**{name: change(side[name], amount) for name in names})
        return corrected(events=changed, methods=["da", "isigma"], **EXACT)

    corrections = {"c": {"kind": kind, "value": value, "error": 0.01}}
    result = corrected(corrections, methods=["da", "isigma"], smooth_shifts=False, **EXACT)
    nominal, up = by_hand(value), by_hand(value + 0.01)
    for method in ("da", "isigma"):
        found = result["m", method].events
        np.testing.assert_allclose(found.values, nominal["m", method].events.values)
        np.testing.assert_allclose(found.values + found.sides["c"][0], up["m", method].events.values)


def test_a_truth_weight_is_as_weights_changed_by_hand():
    weighted = simulation().with_columns(weight=1 + simulation().truth["y"])
    found = corrected({"model": {"kind": "truth_weight", "value": "1 + true_y"}}, **EXACT)
    np.testing.assert_allclose(events_of(found).values, events_of(corrected(events=weighted, **EXACT)).values)


@pytest.mark.parametrize(
    ("correction", "factor"),
    [
        ({"kind": "efficiency", "value": 0.8}, 1 / 0.8),
        ({"kind": "truth_weight", "value": 1.2}, 1),
        ({"kind": "vertex_weight", "value": 1.2}, 1),
    ],
)
def test_a_born_samples_factors_stay(correction, factor):
    born = {"born": {"role": "born", "events": simulated(12_000, 5, 200, isr=False)}}
    before, after = (corrected(c, others=born, **EXACT)["m", "isigma"].born for c in ({}, {"c": correction}))
    np.testing.assert_allclose(after.values, factor * before.values)


def test_a_vertex_weight_keeps_the_cross_section():
    z = np.random.default_rng(1).normal(0, 10, len(simulation()))
    events = simulation().with_columns(
        true_vertex_z=z, hfs_sigma=simulation().measured["hfs_sigma"] + 0.1 * z
    )
    found = corrected({"z": {"kind": "vertex_weight", "value": "exp(true_vertex_z / 20)"}}, events)
    by_hand = corrected(events=events.with_columns(weight=np.exp(z / 20)))
    np.testing.assert_allclose(events_of(found).values, events_of(by_hand).values)
    np.testing.assert_allclose(predicted(found).simulation.values(), predicted(by_hand).simulation.values())


def test_control_plots_and_the_cut_flow_have_the_efficiency():
    result, side = corrected(efficiency("1 - 0.1 * lepton_theta")), simulation().measured
    passed = selected(simulation())
    kept = (1 - 0.1 * side["lepton_theta"])[passed].sum()
    scale = luminosity_of(simulated(4000, 2, 200)) / luminosity_of(simulation())
    assert predicted(result).simulation.values().sum() == pytest.approx(scale * kept)
    first, *_, last = result.cut_flow("mc", "isigma")
    assert (first.sum_of_weights, last.events, last.sum_of_weights) == pytest.approx(
        (len(passed), passed.sum(), kept)
    )


def test_only_simulated_samples_are_changed():
    wrong = fakes(300, 6, (0.9, 1.0))
    others = {
        "wrong": {"role": "background", "events": recorded(wrong), "luminosity": 100.0},
        "simulated": {"role": "background", "events": fakes(300, 7, (0.9, 1.0)), "scale": 0.1},
    }
    corrections = efficiency(0.5, error=0.1) | {"e": {"kind": "lepton_energy", "value": 1.05, "error": 0.01}}
    before, after = corrected(others=others), corrected(corrections, others=others)
    for sample in ("data", "wrong"):
        assert after.cut_flow(sample, "isigma") == before.cut_flow(sample, "isigma")
        assert all(list(sums) == ["nominal"] for sums in after.sums[sample].values())
    assert after.cut_flow("wrong", "isigma")[-1].sum_of_weights == count(wrong)
    last = after.cut_flow("simulated", "isigma")[-1]
    assert last.sum_of_weights == 0.5 * last.events


@pytest.mark.parametrize("keys", [{"period": 2007}, {"samples": ["late"]}])
def test_a_correction_of_one_period(keys):
    early, late = simulation(), simulated(8000, 8, 200)
    others = {
        "mc": {"events": early, "period": 2006},
        "late": {"events": late, "period": 2007},
        "data": data(simulated(4000, 2, 200), period=2006),
        "late data": data(simulated(2000, 9, 200), period=2007),
    }
    result = corrected(efficiency(0.6, error=0.03, **keys), others=others)
    parts = [count(early) * 4000 / len(early), count(late) * 2000 / len(late)]
    total = parts[0] + 0.6 * parts[1]
    assert predicted(result).simulation.values().sum() == pytest.approx(total, rel=0.005)
    shift = events_of(result).shifts["trigger"] / events_of(result).values
    np.testing.assert_allclose(shift, -0.03 * parts[1] / total, rtol=0.1)


def test_pseudo_data_have_the_corrected_detector():
    samples = {"mc": {"events": simulation()}}
    before, after = (
        events_of(run(samples, corrections=c, **EXACT)) for c in ({}, efficiency(0.8, error=0.02))
    )
    np.testing.assert_allclose(after.values, before.values)
    np.testing.assert_allclose(after.truth, before.truth)
    np.testing.assert_allclose(after.sides["trigger"][0] / after.values, 0.8 / 0.82 - 1)


def test_a_projection_expects_fewer_events():
    samples, settings = {"mc": {"events": simulation()}}, {"projection": {"luminosity": 100}} | EXACT
    before, after = (events_of(run(samples, corrections=c, **settings)) for c in ({}, efficiency(0.64)))
    np.testing.assert_allclose(after.values, before.values)
    np.testing.assert_allclose(after.covariances["data"], before.covariances["data"] / 0.64)


@pytest.mark.parametrize("value", [0.8, 1.3])
def test_an_unbinned_measurement(value):
    tables = {"measurements": {}, "unbinned": {"u": {"truth": ["q2"]}}, "phase_space": {"q2": {"min": 300}}}
    before, after = (
        corrected(c, **tables).unbinned["u"].spectrum("q2", EDGES)
        for c in ({}, efficiency(value, error=0.02))
    )
    np.testing.assert_allclose(after.values, before.values / value, rtol=0.01)
    np.testing.assert_allclose(after.shifts["trigger"] / after.values, -0.02 / value, rtol=0.1)


def with_hadrons(corrections, events=None, **further):
    measurements = {
        "m": {"truth": {"q2": [300, 5000]}},
        "hadrons": {"per": "hadron", "truth": {"lab_eta": [-0.2, 0.7, 2]}},
        "ratio": {"per": "hadron", "per_event": "m", "truth": {"q2": [300, 5000]}},
    }
    others = {"data": {"role": "data", "events": with_beads(2000, 2)}}
    settings = {"measurements": measurements | further, "methods": ["el"], "selection": {"q2": {"min": 250}}}
    return corrected(corrections, events or with_beads(6000, 1), others, **settings, **EXACT)


def test_an_events_efficiency_takes_its_hadrons_along():
    flow = {"per": "hadron", "truth": {"q2": [300, 5000]}, "weight": "lab_pt"}
    before, after = with_hadrons({}, pt=flow), with_hadrons(efficiency(0.8, error=0.02), pt=flow)
    for name in ("hadrons", "pt"):
        np.testing.assert_allclose(after[name, "el"].events.values, before[name, "el"].events.values / 0.8)
    ratio = after["ratio", "el"].spectrum
    np.testing.assert_allclose(ratio.values, before["ratio", "el"].spectrum.values)
    np.testing.assert_allclose(ratio.shifts["trigger"], 0, atol=1e-9)


def test_a_particles_efficiency_and_scale_are_as_by_hand():
    corrections = {
        "dead": {
            "kind": "efficiency",
            "per": "particle",
            "value": {"bins": {"u": [0, 0.3, 1]}, "values": [0, 1]},
        },
        "scale": {"kind": "hadron_energy", "per": "particle", "value": "1 + 0.1 * charge * lab_pt"},
    }
    events = with_beads(6000, 1)
    hadrons = events.measured.hadrons
    factor = 1 + 0.1 * hadrons["charge"]
    scaled = hadrons.with_columns(**{name: factor * hadrons[name] for name in ("px", "py", "pz", "energy")})
    by_hand = with_hadrons({}, events.with_columns(particles=scaled.select(hadrons["u"] >= 0.3)))
    result = with_hadrons(corrections)
    for name in result.measurements:
        np.testing.assert_allclose(result[name, "el"].spectrum.values, by_hand[name, "el"].spectrum.values)


def test_a_particles_efficiency_raises_the_multiplicity():
    before = with_hadrons({})["ratio", "el"].spectrum
    after = with_hadrons(efficiency(0.8, error=0.1, per="particle"))["ratio", "el"].spectrum
    noise = np.sqrt(0.2 / 0.8 / 5000)  # of the draw, with some 5,000 selected hadrons
    np.testing.assert_allclose(after.values, before.values / 0.8, rtol=4 * noise)
    np.testing.assert_allclose(
        after.shifts["trigger"] / after.values, (0.8 / 0.9 - 0.8 / 0.7) / 2, atol=4 * noise
    )
    with pytest.raises(disfw.InputError, match="no particle can be added"):
        with_hadrons(efficiency(1.02, per="particle"))


def every_form(path):
    table = {"bins": {"lepton_energy": [0, 25, 30, 99], "lepton_theta": [0, 2.3, 3.2]}, "values": GRID}
    curve = {"along": "hadron_eta", "at": [-1, 2], "values": [0.02, 0.05]}
    return efficiency(published(path), up=published(path, "up"), down=published(path, "down")) | {
        "selection": {"kind": "efficiency", "value": table, "error": "0.01 * lepton_theta"},
        "wider": {"kind": "hadron_resolution", "value": curve, "error": 0.01},
        "scale": {"kind": "lepton_energy", "value": 1.01},
    }


@pytest.mark.slow
def test_chunks_and_executors_do_not_matter(tmp_path):
    analysis = described(every_form(write_correctionlib(tmp_path / "sf.json")))
    reference = disfw.run(analysis)
    for options in ({"chunk_size": 2500}, {"chunk_size": 7000, "workers": 2}):
        found, expected = events_of(disfw.run(analysis, **options)), events_of(reference)
        np.testing.assert_allclose(found.values, expected.values, rtol=1e-9)
        np.testing.assert_allclose(found.covariance, expected.covariance, rtol=1e-7)


def test_a_stored_result_needs_no_file(tmp_path):
    path = write_correctionlib(tmp_path / "sf.json")
    result = corrected(every_form(path))
    result.save(tmp_path / "result.zip")
    path.unlink()
    again = disfw.load_result(tmp_path / "result.zip").redo(title="Again")
    assert again.analysis.to_dict()["corrections"] == result.analysis.to_dict()["corrections"]
    np.testing.assert_allclose(events_of(again).covariance, events_of(result).covariance)


def test_a_path_is_relative_to_the_analysis_file(tmp_path):
    write_correctionlib(tmp_path / "sf.json", np.full((3, 2), 0.5))
    (tmp_path / "analysis.toml").write_text(
        """
        beams = "27.6x920"
        methods = ["da"]
        samples.mc = { simulate = { events = 500, q2_min = 200 }, detector = "zeus-gaussian" }
        [corrections.trigger]
        kind = "efficiency"
        value = { path = "sf.json", name = "trigger", inputs = { energy = "lepton_energy", side = "up" } }
        """,
        encoding="utf-8",
    )
    last = disfw.run(tmp_path / "analysis.toml").cut_flow("mc", "da")[-1]
    assert last.sum_of_weights == pytest.approx(0.52 * last.events)


def test_a_checkpoint_is_not_reused_after_a_change(tmp_path, describe):
    sample, path = {"files": str(tmp_path / "mc.root")}, write_correctionlib(tmp_path / "sf.json")
    disfw.write(sample["files"], simulated(2000, 1, 400))

    def resumed(value):
        analysis = describe(sample, corrections=efficiency(value), measurements={})
        return process(analysis, Execution(), 5000, Kept(tmp_path / "checkpoints")).resumed

    assert [resumed(published(path)), resumed(published(path))] == [0, 1]
    write_correctionlib(path, np.full((3, 2), 0.5))
    assert [resumed(published(path)), resumed(0.9), resumed(0.9), resumed(0.8)] == [0, 0, 1, 0]


class Learner:
    def learn(self, simulation, seed, progress):
        return disfw.Learned((), {"factor": np.ones(1)})

    def restore(self, learned, beams):
        return DoubleAngle()


def test_methods_train_on_the_corrected_events(tmp_path, describe, monkeypatch):
    events, trained = simulated(2000, 1, 400), []

    def noting(events, *arguments, **options):
        trained.append(events)
        return disfw.train(events, *arguments, **options)

    def trainings(scale):
        corrections = efficiency(published(path)) | {"e": {"kind": "lepton_energy", "value": scale}}
        analysis = describe({"events": events}, corrections=corrections, methods=[Learner()], measurements={})
        disfw.DISProcessor(analysis, models=tmp_path / "models")
        return len(trained)

    monkeypatch.setattr("dis_framework.execute.training.train", noting)
    path = write_correctionlib(tmp_path / "sf.json", np.full((3, 2), 0.5))
    assert [trainings(1.1), trainings(1.1), trainings(1.2)] == [1, 1, 2]
    energies = events.measured["lepton_energy"][np.isin(events.event, trained[0].event)]
    np.testing.assert_allclose(trained[0].measured["lepton_energy"], 1.1 * energies)
    np.testing.assert_allclose(trained[0].weight, 0.5)
    write_correctionlib(path)
    assert trainings(1.2) == 3


def test_a_neutral_correction_of_particles_changes_nothing():
    events = with_beads(6000, 1)  # whose stored sums are not those of their particles
    before, after = (corrected(c, events) for c in ({}, efficiency(1.0, per="particle")))
    np.testing.assert_allclose(events_of(after).values, events_of(before).values)
