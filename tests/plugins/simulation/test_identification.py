"""What described detectors call their tracks: against closed forms, and against ePIC's tables."""

import csv
import gzip
import pickle

import numpy as np
import pytest
from coffea.nanoevents import BaseSchema
from coffea.processor import IterativeExecutor, Runner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest, norm
from species_cases import gun, tracker

import dis_framework as disfw
from dis_plugins.particles.lists import SOME_HADRON
from dis_plugins.simulation import detectors

MASSES = {211: 0.13957, 321: 0.493677, 2212: 0.938272}
TABLE = """\
# PDG charge p θ φ e π K p
211 1 1 45 0 0.0 1.0 0.0 0.0
211 1 3 45 0 0.0 0.0 1.0 0.0
211 1 1 135 0 0.0 0.0 0.0 0.0
211 1 3 135 0 0.0 0.0 0.0 1.0
"""


def called(detector, pdg, p, **direction):
    return detector.detect(*gun(pdg, p, **direction)).pdg


def assert_rate(is_so, expected):
    assert binomtest(int(is_so.sum()), len(is_so), expected).pvalue > 1e-5


def table(tmp_path, text=TABLE, name="a.lut", **keys):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return {"path": tmp_path / name, "angles": "degrees"} | keys


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.floats(1, 50), st.floats(1.2, 2), st.floats(0.6, 2.5), st.sampled_from([1, -1]))
def test_the_rates_of_mistakes(pi_k, ratio, share, sign):
    detector, p = tracker({"pi_k": pi_k, "k_p": ratio * pi_k}), share * pi_k
    lighter, heavier = norm.cdf(-1.5 / share**2), norm.cdf(-1.5 * (ratio / share) ** 2)
    pion, kaon, proton = (sign * called(detector, sign * code, p) for code in MASSES)
    assert_rate(pion != 211, lighter)
    assert_rate(kaon == 211, lighter)
    assert_rate(kaon == 2212, heavier)
    assert_rate(proton != 2212, heavier)


def test_the_reach_for_protons_follows_from_the_masses():
    pion, kaon, proton = np.array(list(MASSES.values())) ** 2
    p = 4 * np.sqrt((proton - kaon) / (kaon - pion))
    assert_rate(called(tracker({"pi_k": 4}), 2212, p, count=200_000) != 2212, norm.cdf(-1.5))


def test_a_mistaken_hadron_keeps_its_momentum_and_gets_the_other_mass():
    shot, keys = gun(-321, 8.0)
    found = tracker({"pi_k": 4}).detect(shot, keys)
    assert set(found.pdg) == {-211, -321, -2212}
    np.testing.assert_allclose(found.momentum[:3], shot.momentum[:3])
    np.testing.assert_allclose(found.momentum[3], np.hypot(8, [MASSES[-code] for code in found.pdg]), 1e-7)


def test_thresholds_ranges_and_the_order_of_sections():
    rich = {"eta": [0, 1], "thresholds": [1, 3, 5], "p_max": 9}
    cases = [
        (211, 2, 1),
        (321, 2, 1),
        (321, 4, 1),
        (2212, 4, 1),
        (211, 10, 1),
        (211, 2, 2),
        (3112, 6, 1),
        (13, 6, 1),
    ]
    pdg, p, theta = np.array(cases).T
    none = SOME_HADRON
    found = called(tracker(rich), pdg, p, theta=theta, count=len(cases))
    assert found.tolist() == [211, none, 321, none, none, none, 3112, 13]
    blind = {"pi_k": 0.01}
    assert set(called(tracker(blind, rich), 321, 4.0)) == {321}
    assert 211 in called(tracker(blind, rich), 321, 2.0)
    assert 211 in called(tracker(rich, blind), 321, 4.0)


def test_a_released_file_still_identifies_every_track(tmp_path):
    (tmp_path / "old.toml").write_text("format = 3\nidentifies_hadrons = true\n[[tracker]]\neta = [-2, 2]")
    codes = [211, -321, 2212, 3222, 11]
    assert called(detectors.from_file(tmp_path / "old.toml"), codes, 30.0, count=5).tolist() == codes
    assert (
        called(detectors.from_file(tmp_path / "old.toml", identifies_hadrons=False), 321, 3.0)[0]
        == SOME_HADRON
    )


def test_a_table_beside_its_detector_file_plain_or_packed(tmp_path):
    table(tmp_path, gzip.compress(("\ufeff" + TABLE.replace("\n", "\r\n")).encode()), "a.lut.gz")
    text = '[[tracker]]\neta = [-5, 5]\n[[identification]]\npath = "a.lut.gz"\nangles = "degrees"'
    (tmp_path / "mine.toml").write_text(text)
    pdg, p, theta = [211, -211, 211, 211, 211, 321], [0.1, 2.1, 1.9, 3.9, 4.1, 1], [0.1, 1.5, 1.6, 3, 1, 1]
    for detector in (detectors.from_file(tmp_path / "mine.toml"), tracker(table(tmp_path))):
        found = called(detector, pdg, np.array(p), theta=theta, count=6)
        assert found.tolist() == [211, -321, SOME_HADRON, 2212, SOME_HADRON, SOME_HADRON]
    assert set(called(tracker(table(tmp_path, p_edges=[0.5, 2.5, 9.0])), 211, 2.2)) == {211}


def test_a_table_of_one_sector_by_lower_edges_with_each_charge(tmp_path):
    rows = [
        f"321 {charge} {p} {theta} {phi} {'1 0 0' if (phi == 0) == (charge == 1) else '0 0 1'}"
        for charge in (1, -1)
        for p in (2, 4)
        for theta in (40, 60)
        for phi in (0, 15)
    ]
    detector = tracker(table(tmp_path, "\n".join(rows), places="lower edges"))
    phi = np.radians([5, 20, 95, -10, 5])
    assert called(detector, [321] * 4 + [-321], 5.9, phi=phi, count=5).tolist() == [
        211,
        2212,
        211,
        2212,
        -2212,
    ]
    assert called(detector, 321, 1.9)[0] == SOME_HADRON


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("", {}, "8 or 9 numbers"),
        (TABLE + "211 1 5 45", {}, "number of columns changed"),
        (TABLE.replace("0.0 1.0", "0,0 1,0"), {}, "'0,0'"),
        (TABLE.replace("1.0", "100"), {}, "'211 1 1 45 0 ...' has probabilities that add up"),
        (TABLE.replace("1.0", "nan"), {}, "not finite"),
        (TABLE.replace("211 1 3", "13 1 3"), {}, "a PDG code other than"),
        (TABLE + TABLE, {}, "shares its bin"),
        (TABLE, {"angles": "radians"}, "no polar angle in radians"),
        (TABLE, {"p_edges": [10.0, 20.0]}, "none of its rows"),
        (TABLE, {"p_edges": [2.0, 1.0]}, "identification.0.p_edges: the edges must rise"),
        (TABLE, {"name": "a.gz"}, "a.gz: Not a gzipped file"),
        (TABLE, {"path": "absent.lut"}, "absent.lut: No such file"),
        (gzip.compress(TABLE.encode(), mtime=0), {}, "end its name in .gz"),
        (gzip.compress(TABLE.encode(), mtime=0)[:-20], {"name": "a.gz"}, "ended before"),
    ],
    ids=range(14),
)
def test_a_bad_table_gets_one_clear_error(tmp_path, text, keys, message):
    with pytest.raises(disfw.InputError, match=message):
        tracker(table(tmp_path, text, **keys))


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"k_p": 3}, "k_p needs pi_k"),
        ({"pi_k": 0}, "identification.0.pi_k: should be greater than 0"),
        ({"thresholds": [1, 2]}, "at least 3"),
        ({"thresholds": [2, 3, 4], "p_max": 1}, "below every threshold"),
        ({"pik": 3}, "Did you mean 'pi_k'"),
        ({"path": "a.lut"}, "identification.0.angles: is required"),
        ("a.lut", "or with a path"),
    ],
)
def test_a_bad_section_gets_one_clear_error(section, message):
    with pytest.raises(disfw.InputError, match=message):
        tracker(section)


def epic_with(folder, *names):
    """With a perfect tracker, so that a track stays in its row."""
    tables = [{"path": folder / name, "angles": "degrees" if "tof" in name else "radians"} for name in names]
    tracks = [{"eta": [-5, 5]}]
    keys = {"tracker": tracks, "electromagnetic": tracks, "hadron_response": {}, "identification": tables}
    return detectors.from_file(None, **keys)


@pytest.mark.parametrize("name", ["drich.lut.gz", "pfrich_v0.1.lut", "tof.lut"])
def test_epics_tables_are_drawn_from_row_by_row(reference_data, name):
    rows, repeats = np.loadtxt(reference_data / "spin/pid" / name), 100
    chances = np.pad(rows[:, 5:], ((0, 0), (9 - rows.shape[1], 0)))
    pdg, _, p, theta = np.repeat(rows[:, :4], repeats, axis=0).T
    theta, sign = np.radians(theta) if name == "tof.lut" else theta, np.resize([1, -1], len(p))
    detector = epic_with(reference_data / "spin/pid", name)
    found = detector.detect(*gun(sign * pdg.astype(int), p, theta, count=len(p)))
    answers = abs(found.pdg[found.charge != 0]).reshape(-1, repeats)
    counts = np.array([(answers == code).sum(axis=1) for code in (11, 211, 321, 2212)]).T
    assert not counts[chances == 0].any()
    is_open = (chances > 0.1) & (chances < 0.9)
    pulls = (counts - repeats * chances)[is_open] / np.sqrt(repeats * chances * (1 - chances))[is_open]
    assert abs(pulls.mean()) < 4 / np.sqrt(len(pulls))
    assert pulls.std() == pytest.approx(1, abs=4 / np.sqrt(len(pulls)))
    assert abs(counts / repeats - chances).max() < 0.25


def test_a_later_table_overwrites_only_where_it_answers(reference_data):
    def kaons(p, *names):
        found = called(epic_with(reference_data / "spin/pid", *names), 321, p, theta=0.1099)
        return np.mean(found == 321)

    assert kaons(5.0, "tof.lut", "drich.lut.gz") > 0.99 > 0.7 > kaons(5.0, "drich.lut.gz", "tof.lut")
    assert kaons(1.0, "tof.lut", "drich.lut.gz") > 0.99 > kaons(1.0, "drich.lut.gz") == 0


def test_epic_has_the_reach_of_epics_tables(reference_data):
    with (reference_data / "spin/pid/separation.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if "RICH" in row["detector"]]
    assert len(rows) == 4
    for row in rows:
        theta = 2 * np.arctan(np.exp(-(float(row["eta_min"]) + float(row["eta_max"])) / 2))
        found = called(detectors.epic(), 321, float(row["p3_pi_K"]), theta=theta)
        assert np.sum(found == 211) / np.isin(found, list(MASSES)).sum() == pytest.approx(0.067, abs=0.015)


def test_a_run_reads_a_table_beside_its_analysis_itself_and_keys_its_checkpoints_on_it(tmp_path):
    disfw.write(tmp_path / "mc.root", disfw.simulate(50, "10.6xfixed", q2_min=1))
    detector = '{ base = "clas12", identification = [{ path = "a.lut", angles = "degrees" }] }'
    (tmp_path / "a.toml").write_text(
        f'methods = ["el"]\n[samples.mc]\nfiles = "mc.root"\ndetector = {detector}'
    )

    def processor_with(text):
        table(tmp_path, text)
        processor = disfw.DISProcessor(tmp_path / "a.toml")
        (tmp_path / "a.lut").unlink()
        processor.catalogue.stamp()
        return processor, processor.catalogue.stamps(["mc"])

    (processor, first), (_, again), (_, changed) = map(
        processor_with, [TABLE, TABLE, TABLE.replace("1.0", "0.9")]
    )
    assert first == again != changed
    runner = Runner(IterativeExecutor(status=False), schema=BaseSchema, metadata_cache={})
    output = runner(
        {"mc": [str(tmp_path / "mc.root")]}, pickle.loads(pickle.dumps(processor)), treename="events"
    )
    assert processor.result(output).cut_flow("mc", "el")[0].events == 50
