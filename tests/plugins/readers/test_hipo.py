import pickle
import sys

import numpy as np
import pytest
from ntuple_cases import (
    BEAMS,
    drawn,
    lund_rows,
    mixed,
    particle,
    reconstructed,
    require_same,
    true_x,
    write_hipo,
)

import dis_framework as disfw
from dis_framework.inputs.sources import installed_readers, open_file
from dis_framework.model.event_file import ReadOptions

EVENTS, TRUE = drawn(30), drawn(30, seed=1)
SINGLE = 1e-6  # precision
MEASURED = {"REC::Particle": [[reconstructed(one) for one in row] for row in mixed(EVENTS)]}
GENERATED = {"MC::Particle": [[reconstructed(one) for one in row] for row in mixed(TRUE)]}
LUND = ("type", "pid", "parent", "px", "py", "pz", "energy", "mass")


def test_data_in_any_ranges(tmp_path):
    helicity = [[{"helicity": value}] for value in (1, -1, 0, -99)] + [[]] * 26
    path = write_hipo(tmp_path / "run [1].hipo", MEASURED | {"REC::Event": helicity})
    with pytest.raises(disfw.InputError, match="does not state its beams"):
        disfw.read(path)
    source = open_file(str(path), ReadOptions(disfw.Beams.parse(BEAMS)), installed_readers())
    source = pickle.loads(pickle.dumps(source))
    assert len(source.split(10)) > 2
    for spans in (source.split(2), source.split(10), [(0, 1), (1, 23), (23, 30)]):
        events = disfw.Events.concatenate([batch for span in spans for batch in source.read(*span)])
        require_same(events.measured, EVENTS, SINGLE)
        assert events.event.tolist() == list(range(30))
    np.testing.assert_equal(events.measured["helicity"], [1, -1] + [np.nan] * 28)
    assert events.truth is None


def test_which_electron_is_the_lepton(tmp_path):
    slow, fast, pion = particle(11, 2, 0.3, 0), particle(11, 7, 0.06, 0), particle(-211, 9, 0.2, 0)
    rows = [
        [reconstructed(slow, -2210), reconstructed(fast, 1110)],  # the trigger before the tagger
        [reconstructed(slow, 1110), reconstructed(fast, -1110)],
        [reconstructed(fast, 2210), reconstructed(pion, -2200)],  # it did not trigger
        [],
    ]
    path = write_hipo(tmp_path / "a.hipo", {"REC::Particle": rows})
    found = disfw.read(path, beams=BEAMS).measured["lepton_energy"]
    np.testing.assert_allclose(found, [2, 7, np.nan, np.nan], SINGLE)
    found = disfw.read(path, beams=BEAMS, lepton_finder="highest-pt").measured["lepton_energy"]
    np.testing.assert_allclose(found, [7, 7, 7, np.nan], SINGLE)
    own = {"particles_lepton": "'REC::Particle.status' == -2210", "vertex": "REC::Particle.vz[0]"}
    measured = disfw.read(path, beams=BEAMS, columns=own).measured
    np.testing.assert_allclose(measured["lepton_energy"], [2, np.nan, np.nan, np.nan], SINGLE)
    np.testing.assert_equal(measured["vertex"], [-2.5, -2.5, -2.5, np.nan])


def test_deuterons_unknown_tracks_and_neutrals_without_momentum(tmp_path):
    track = particle(211, 1, 0.5, 0)
    row = [reconstructed(track, pid=45), reconstructed(track, pid=0), reconstructed(track, pid=0, charge=0)]
    row.append(reconstructed(track, pid=2112, charge=0, px=0, py=0, pz=0))
    hadrons = disfw.read(
        write_hipo(tmp_path / "a.hipo", {"REC::Particle": [row]}), beams=BEAMS
    ).measured.hadrons
    assert hadrons["pdg"].tolist() == [1000010020, 0, 0]
    np.testing.assert_allclose(hadrons["energy"], np.hypot(1, [1.875613, 0.1395704, 0]), SINGLE)


def test_the_truth_from_the_final_state_or_from_the_whole_record(tmp_path):
    record = {"MC::Lund": [[dict(zip(LUND, row, strict=True)) for row in lund_rows(e)] for e in mixed(TRUE)]}
    for name, banks, beams in (("final", GENERATED, BEAMS), ("whole", GENERATED | record, None)):
        events = disfw.read(path := write_hipo(tmp_path / name, MEASURED | banks), beams=beams)
        require_same(events.measured, EVENTS, SINGLE)
        require_same(events.truth, TRUE, SINGLE)
        np.testing.assert_allclose(events.truth["x"], [true_x(lepton) for lepton, _ in TRUE], 1e-5)
        assert not events.origin.generator_level
    require_same(disfw.read(path, detector="perfect").measured, TRUE, SINGLE)


def test_a_simulation_that_starts_with_empty_entries_and_is_not_reconstructed(tmp_path):
    banks = {"MC::Particle": [[]] * 300 + GENERATED["MC::Particle"]}
    events = disfw.read(write_hipo(tmp_path / "a.hipo", banks, described=banks), beams=BEAMS)
    assert events.origin.generator_level
    assert not events.true_kinematics.valid[:300].any()
    require_same(events[300:].truth, TRUE, SINGLE)


def test_weights_need_the_users_word(tmp_path):
    header = {"MC::Event": [[{"ebeam": 10.6, "weight": weight}] for weight in range(1, 31)]}
    path = write_hipo(tmp_path / "a.hipo", MEASURED | GENERATED | header)
    with pytest.raises(disfw.InputError, match=r'weight = "MC::Event.weight\[0\]"'):
        disfw.read(path, beams=BEAMS)
    assert disfw.read(path, beams=BEAMS, weight="MC::Event.weight[0]").weight.tolist() == list(range(1, 31))


def test_a_damaged_file_gives_its_events_or_a_message(tmp_path):
    path = write_hipo(tmp_path / "a.hipo", MEASURED)
    whole, random, refusals = path.read_bytes(), np.random.default_rng(5), 0
    for length in random.integers(4, len(whole), 30):
        path.write_bytes(whole[:length])
        try:
            require_same(disfw.read(path, beams=BEAMS).measured, EVENTS, SINGLE)
        except disfw.InputError as error:
            assert "cut off" in str(error)  # noqa: PT017
            refusals += 1
    assert refusals > 20


def test_the_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "a.hipo").write_bytes(b"HIPO" + bytes(100))
    monkeypatch.setitem(sys.modules, "oxihipo", None)
    with pytest.raises(disfw.InputError, match=r"dis-framework\[hipo\]"):
        disfw.read(tmp_path / "a.hipo", beams=BEAMS)
