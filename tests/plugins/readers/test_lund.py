import bz2
import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ntuple_cases import BEAM, BEAMS, drawn, lund_text, mixed, particle, require_same, true_x
from particle_files import Row, write_hepmc

import dis_framework as disfw
from dis_plugins.readers import lund_text as parsing
from dis_plugins.readers import text

EVENTS = drawn(6)
CLEAN = lund_text(mixed(EVENTS))


def read(folder, content, **options):
    (folder / "events.dat").write_bytes(content)
    return disfw.read(folder / "events.dat", **options)


def test_the_beams_truth_and_polarisation(tmp_path):
    events = read(tmp_path, CLEAN)
    assert events.beams == disfw.Beams.parse(BEAMS)
    assert events.origin.generator_level
    assert events.origin.cross_section is None
    for side in (events.measured, events.truth):
        require_same(side, EVENTS)
    np.testing.assert_allclose(events.truth["x"], [true_x(lepton) for lepton, _ in EVENTS], 1e-7)
    assert events.measured["beam_polarisation"].tolist() == [0.85] * 6


def test_without_beam_rows_the_header_is_not_trusted(tmp_path):
    content = lund_text(mixed(EVENTS), beams=False)
    with pytest.raises(disfw.InputError, match="does not state its beams"):
        read(tmp_path, content)
    require_same(read(tmp_path, content, beams="10.6xfixed,d").truth, EVENTS)


def test_other_stated_beams_and_a_change_of_beam_are_refused(tmp_path):
    with pytest.raises(disfw.InputError, match="differ from the file's"):
        read(tmp_path, CLEAN, beams="6.5xfixed")
    with pytest.raises(disfw.InputError, match="event 240 has other beams"):
        read(tmp_path, CLEAN * 40 + CLEAN.replace(b"10.6000000000", b"7.5"))


def test_protons_and_neutrons_in_turn_are_a_nucleus(tmp_path):
    content = CLEAN + CLEAN.replace(b"21  2212", b"21  2112")
    assert read(tmp_path, content).beams.hadron_species == "nucleus"
    assert read(tmp_path, content, beams="10.6xfixed,d").beams.hadron_species == "d"


def test_a_radiated_photon_is_taken_from_the_beam(tmp_path):
    lepton, photon = EVENTS[0][0], particle(22, 2.0, 1e-7, 0)
    truth = read(tmp_path, lund_text([[lepton, photon]])).truth
    assert truth["e_gamma"] == pytest.approx([2])
    assert truth["q2"] == pytest.approx([2 * (BEAM - 2) * (lepton["energy"] - lepton["pz"])], 1e-5)


def test_an_event_without_particles_or_without_a_lepton_is_kept(tmp_path):
    lepton, pion = EVENTS[0][0], particle(211, 1, 1, 1)
    events = read(tmp_path, lund_text([[], [lepton], [pion], []], beams=False), beams=BEAMS)
    assert events.true_kinematics.valid.tolist() == [False, True, False, False]


@pytest.mark.parametrize("direction", [(0, 0, 1), (0, 0, -1), (1, 0, 0)])
def test_hepmc_on_a_target_is_turned_to_plus_z(tmp_path, direction):
    lepton, axis = EVENTS[0][0], np.array(direction)
    beam = np.array([*np.sqrt(BEAM**2 - lepton["mass"] ** 2) * axis, BEAM])
    scattered = np.array([*(lepton["pz"] * axis + [0, lepton["pt"], 0]), lepton["energy"]])
    rows = [Row(11, 4, beam), Row(2212, 4, np.array([0, 0, 0, 0.93827208816])), Row(11, 1, scattered, (0, 1))]
    events = disfw.read(write_hepmc(tmp_path / "a.hepmc", [rows]))
    assert events.beams == disfw.Beams.parse(BEAMS)
    assert events.measured["lepton_theta"] == pytest.approx([lepton["theta"]])
    assert events.truth["x"] == pytest.approx([true_x(lepton)])


def test_a_tenth_column_that_varies_needs_the_users_word(tmp_path):
    content = lund_text(mixed(EVENTS), tenth=[1, 2, 3, 4, 5, 6])
    for asking in (content, CLEAN * 40 + content):
        with pytest.raises(disfw.InputError, match='weight = "header_10"'):
            read(tmp_path, asking)
    assert read(tmp_path, content, weight="header_10").weight.tolist() == [1, 2, 3, 4, 5, 6]
    assert read(tmp_path, content, weight="1").weight.tolist() == [1] * 6


def test_any_column_can_be_mapped(tmp_path):
    content = re.sub(rb"(2212  1  1.0)\n", rb"\1 77\n", CLEAN)
    measured = read(tmp_path, content, columns={"process": "header_11", "vertex": "vz[0]"}).measured
    assert (measured["process"].tolist(), measured["vertex"].tolist()) == ([77] * 6, [-2.5] * 6)


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        re.sub(b" +", b"\t", CLEAN).rstrip(),
        b"\n \n" + CLEAN.replace(b"\n", b" \n\n"),
        re.sub(rb"-?\d+\.\d{10}", lambda number: b"%.12E" % float(number[0]), CLEAN).replace(b"E", b"D"),
        CLEAN.replace(b"-2.5000", b"*******"),
        gzip.compress(CLEAN),
        bz2.compress(CLEAN),
    ],
    ids=["windows", "return", "tabs", "blank", "fortran", "overflow", "gzip", "bzip2"],
)
def test_as_people_save_it(tmp_path, saved):
    require_same(read(tmp_path, saved).measured, EVENTS)


@given(st.integers(1, 3000), st.sampled_from([b"\n", b"\r\n"]))
def test_blocks_of_any_size_hold_each_event_once(tmp_path_factory, size, ending):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "BLOCK", size)
        events = read(tmp_path_factory.mktemp("lund"), CLEAN.replace(b"\n", ending))
    require_same(events.measured, EVENTS)
    assert events.event.tolist() == list(range(6))


LINES = CLEAN.splitlines(keepends=True)
SECOND = int(LINES[0].split()[0]) + 1  # the line of the second header


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"".join(LINES[:-1]), "event 5 is not finished"),
        (CLEAN[:-30], "event 5 has a particle's line that is damaged, cut off"),
        (b"".join(LINES[: SECOND + 2] + LINES[SECOND + 3 :]), "event 1 does not number its particles"),
        (b"".join(LINES[:SECOND] + LINES[SECOND + 1 :]), "event 1 has a header that is damaged"),
        (CLEAN + b"The end\n", "event 6 has a header that is damaged.*'The end'"),
        (CLEAN.replace(b"10.6000000000", b"NaN"), "event 0 has a particle's line.*NaN"),
        (CLEAN.replace(b"  -2.5000", b""), "13 for a particle"),
    ],
    ids=range(7),
)
def test_damage_is_named(tmp_path, content, message):
    with pytest.raises(disfw.InputError, match=f"events.dat: .*{message}"):
        read(tmp_path, content)


def test_an_endless_event_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "LARGEST_EVENT", 2**20)
    with pytest.raises(disfw.InputError, match="larger than 1 MB"):
        read(tmp_path, CLEAN + b"1" * 2**21)
