"""The verdict on data against simulation, in whole runs."""

import numpy as np
import pytest
from bead_cases import with_beads
from data_cases import SCALES, analysis, recorded, simulated

import dis_framework as disfw


@pytest.fixture(scope="module")
def events():
    return simulated(60_000, 2)


def stopped(described):
    with pytest.raises(disfw.InputError) as raised:
        disfw.run(described)
    return dict(raised.value.result.findings), raised.value.result


def test_other_physics_passes():
    events = simulated(120_000, 3, theory="herapdf2.0")
    chance = (events.truth["y"] ** 0.3 * events.truth["q2"] ** -0.2).clip(0, 0.3) / 0.3
    kept = np.random.default_rng(0).random(len(events)) < chance
    result = disfw.run(analysis(recorded(events, kept), methods=["el", "da", "isigma"]))
    assert {test.check for test in result.verdict} == {"balances", "inputs", "methods"}
    assert min(test.p_value for test in result.verdict) > 1e-3


def test_a_wrong_scale_is_stopped_and_named(events):
    findings, result = stopped(analysis(recorded(events, hfs_sigma=0.95, hfs_pt=0.95), systematics=SCALES))
    assert "the hadrons' pT off by -4." in findings["balances"] or "pT off by -5." in findings["balances"]
    assert "calibrate = true" in findings["balances"]

    # The effect that it states is the move that the fault causes.
    faulty = result.redo(accept=list(findings))["m", "isigma"].events
    sound = disfw.run(analysis(recorded(events), systematics=SCALES))["m", "isigma"].events
    moved = abs((faulty.values - sound.values) / faulty.errors).max()
    assert result.verdict[0].effect == pytest.approx(moved, rel=0.4)
    assert faulty.accepted == set(findings)


def test_a_declared_systematic_allows_for_it(events):
    systematics = {"h": {"kind": "hadron_energy", "size": 0.04}}
    result = disfw.run(analysis(recorded(events, hfs_sigma=0.95, hfs_pt=0.95), systematics=systematics))
    assert not result.findings


def test_so_does_a_correction(events):
    corrections = {"h": {"kind": "hadron_energy", "value": 0.95}}
    result = disfw.run(analysis(recorded(events, hfs_sigma=0.95, hfs_pt=0.95), corrections=corrections))
    assert result.verdict[0].p_value > 1e-3


def test_a_significant_difference_that_moves_no_bin_passes(events):
    wide = {"m": {"truth": {"q2": [280, 1500]}}}
    result = disfw.run(analysis(recorded(events, hfs_pt=0.98), measurements=wide))  # which isigma ignores
    assert result.verdict[0].p_value < 1e-9
    assert "too little to matter" in repr(result)


def test_data_that_were_stored_with_a_cut(events):
    data = recorded(events, events.measured["lepton_energy"] > 20)
    findings, _ = stopped(analysis(data))
    assert "lepton energy" in findings["inputs"]
    selection = {"q2": {"min": 230}, "delta": [44, 66], "lepton_energy": {"min": 20}}
    assert not disfw.run(analysis(data, selection=selection, phase_space={"y": [0.05, 0.3]})).findings


def test_a_dead_region_is_located(events):
    findings, _ = stopped(analysis(recorded(events, abs(events.measured["lepton_phi"] - 1.4) > 0.35)))
    assert list(findings) == ["inputs"]
    assert "azimuth, by -100% from 1.05 to 1.75" in findings["inputs"]


def test_a_further_input_of_a_method_is_tested(events):
    def with_depth(sample, shift):
        return sample.with_columns(depth=np.random.default_rng(len(sample)).normal(5 + shift, 1, len(sample)))

    def leaning(side):
        y = 1 - side["lepton_energy"] / side.beams.e0 * np.sin(side["lepton_theta"] / 2) ** 2
        q2 = (
            (side["lepton_energy"] * np.sin(side["lepton_theta"])) ** 2 / (1 - y) * (side["depth"] / 5) ** 0.5
        )
        return disfw.Kinematics(q2 / (y * side.beams.s), y, q2)

    samples = {
        "mc": {"events": with_depth(simulated(150_000, 1), 0)},
        "data": recorded(with_depth(events, 0.7)),
    }
    findings, _ = stopped(analysis(None, samples=samples, methods=[leaning], accept=["generator_cut"]))
    assert "depth" in findings["inputs"]


def test_methods_that_disagree(events):
    findings, _ = stopped(analysis(recorded(events, lepton_energy=1.05), methods=["el", "da"]))
    assert "disagree by" in findings["methods"]


def test_an_unbinned_measurement_alone_is_stopped_by_any_significant_difference(events):
    unbinned = {"measurements": {}, "unbinned": {"all": {"truth": ["q2"]}}}
    findings, _ = stopped(analysis(recorded(events, hfs_sigma=0.95, hfs_pt=0.95), **unbinned))
    assert "no binned measurement" in findings["balances"]


def test_the_effect_on_weighted_entries():
    data = with_beads(6000, 2, detector="zeus-gaussian")
    samples = {
        "mc": {"events": with_beads(12_000, 1, detector="zeus-gaussian")},
        "data": {
            "role": "data",
            "events": data[data.measured["lepton_phi"] > -2].with_origin(cross_section=None),
        },
    }
    flow = {"m": {"per": "hadron", "weight": "lab_pt", "truth": {"q2": [300, 5000]}}}
    described = disfw.Analysis(
        methods=["el"], samples=samples, measurements=flow, selection={"q2": {"min": 250}}
    )
    findings, _ = stopped(described)
    assert "azimuth" in findings["inputs"]


def test_the_verdict_is_stored_without_its_tables(events, tmp_path):
    result = disfw.run(analysis(recorded(events)))
    result.save(tmp_path / "result.npz")
    loaded = disfw.load_result(tmp_path / "result.npz")
    assert loaded.verdict == result.verdict
    assert not {"balances", "inputs", "slopes"} & loaded.sums["mc"].keys()


def test_a_dead_region_that_only_the_simulation_has(events):
    mc = simulated(150_000, 1)
    is_dead = abs(mc.measured["lepton_phi"] - 1.4) < 0.36
    mc = mc.with_columns(lepton_energy=np.where(is_dead, np.nan, mc.measured["lepton_energy"]))
    findings, _ = stopped(analysis(None, samples={"mc": {"events": mc}, "data": recorded(events)}))
    assert "azimuth, with no simulated events from 1.05 to 1.75" in findings["inputs"]


def test_a_loss_in_hadrons_that_the_method_does_not_read_still_stops(events):
    data = recorded(events, abs(events.measured["hfs_pt"] - 19) > 1.5)
    findings, _ = stopped(analysis(data, methods=["el"]))
    assert "hadronic pT" in findings["inputs"]


def test_a_method_that_cannot_be_unfolded_hides_no_other_from_the_verdict(events):
    methods = ["isigma", {"method": "da", "selection": {"lepton_energy": {"min": 1e4}}}]
    data = recorded(events, abs(events.measured["lepton_phi"] - 1.4) > 0.35)
    findings, _ = stopped(analysis(data, methods=methods))
    assert "azimuth" in findings["inputs"]


def test_an_unbinned_result_that_does_not_fit_the_data():
    """The data's `depth` is measured far more sharply than the simulation's, which no true one can give."""

    def with_depth(sample, blur):
        true, noise = np.random.default_rng(len(sample)).normal(size=(2, len(sample)))
        return sample.with_columns(depth=0.2 * true + blur * noise, true_depth=0.2 * true)

    samples = {
        "mc": {"events": with_depth(simulated(150_000, 1)[:20_000], 1), "generated": 20_000},
        "data": recorded(with_depth(simulated(60_000, 2)[:8000], 0.7)),
    }
    unbinned = {"u": {"truth": ["depth"]}}
    with pytest.raises(
        disfw.InputError, match=r'no true spectrum fits the data in u .*\["refolding"\]'
    ) as stop:
        disfw.run(analysis(None, samples=samples, measurements={}, unbinned=unbinned))
    assert stop.value.result.redo(accept=["refolding"])["u"].accepted == {"refolding"}
