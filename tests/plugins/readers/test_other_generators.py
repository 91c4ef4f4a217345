"""Files from DJANGOH, Herwig, Sherpa, Pythia 6 and BeAGLE, against what is known about them."""

import gzip
import re
from dataclasses import replace

import numpy as np
import pytest
import uproot
from particle_files import assert_same_events, events_of, fortran_text

import dis_framework as disfw
from dis_plugins.particles import history, truth_columns
from dis_plugins.readers.eictree import EICTree
from dis_plugins.readers.hepmc_text import parse
from dis_plugins.readers.trees import Window

PYTHIA6 = "public/pythia6_radgen_10x100.eictree.root"


def record_in(path):
    return parse(gzip.decompress(path.read_bytes()), 3)[0]


def test_djangohs_channels_its_cut_and_its_cross_section(reference_data):
    path = reference_data / "generators/djangoh.hepmc3.gz"
    events = disfw.read(path)
    channel = np.array(re.findall(rb"djangoh_channel (\d+)", gzip.decompress(path.read_bytes())), int)
    traced = history.trace(record_in(path))
    isr, fsr = (traced.total(role)[3] > 0 for role in (history.ISR, history.FSR))
    assert (isr & ~fsr)[channel == 6].mean() >= 0.93
    assert (fsr & ~isr)[channel == 7].mean() >= 0.93
    assert not (isr | fsr)[channel == 1].any()
    np.testing.assert_array_equal(events.truth["e_gamma"] > 0, isr)
    assert events.beams == disfw.Beams(27.6, 920, lepton_species="e+")
    assert (events.origin.cross_section, events.origin.generator_cut) == (3198.6, "lepton")
    assert 200 <= events.truth["q2_generated"].min() < 200.1
    assert "direction" in events.origin.notes[0]


@pytest.mark.parametrize("name", ["generators/djangoh", "samples/eic_18x275", "samples/hera_27.6x920"])
def test_the_truth_survives_the_loss_of_the_history(reference_data, name):
    path = reference_data / f"{name}.hepmc3.gz"
    record, beams = record_in(path), disfw.read(path).beams
    orphans = np.full(len(record.pdg), -1)
    whole, bare = (
        truth_columns(each, beams) for each in (record, replace(record, mother1=orphans, mother2=orphans))
    )
    same = np.all([np.isclose(bare[key], whole[key], rtol=0.01) for key in ("x", "y", "q2")], axis=0)
    assert same.mean() > 0.97


@pytest.mark.parametrize(
    ("name", "count", "lepton", "cut", "photon"),
    [
        ("herwig", 300, "e+", 200, 0),
        ("sherpa_short", 800, "e+", 200, 0.02),
        ("sherpa_full", 300, "e-", 100, 0.02),
    ],
)
def test_herwig_and_sherpa(reference_data, name, count, lepton, cut, photon):
    events = disfw.read(reference_data / f"generators/{name}.hepmc.gz")
    assert len(events) == count
    assert events.beams.agrees_with(disfw.Beams(27.6, 920, lepton_species=lepton))
    assert events.origin.generator_cut == "hadronic"
    assert events.truth["q2_generated"].min() == pytest.approx(cut, rel=0.015)
    assert events.truth["e_gamma"].mean() == pytest.approx(photon, rel=0.5)
    assert np.median(disfw.reconstruct(events, "da").x / events.truth["x"]) == pytest.approx(1, abs=0.005)


def test_sherpas_sorted_weights(reference_data):
    events = disfw.read(reference_data / "generators/sherpa_named_weights.hepmc")
    assert events.weight == pytest.approx([29451.9] * 5, abs=0.05)
    assert events.truth["weight_MUR2_MUF2_PDF261000"][0] == pytest.approx(38036.8458)


def test_the_eictree_has_its_stored_truth_and_the_edge_that_radgen_hides(reference_data):
    events = disfw.read(reference_data / PYTHIA6)
    with uproot.open(reference_data / PYTHIA6) as file:
        for ours, stored in (("x", "trueX"), ("y", "trueY"), ("q2", "trueQ2")):
            np.testing.assert_allclose(events.truth[ours], file["EICTree"][stored].array(), rtol=1e-4)
    assert (len(events), events.origin.generator_cut) == (1000, "lepton")
    assert np.mean(events.truth["q2"] < 9.9) == pytest.approx(0.079, abs=0.004)
    assert 10 <= events.truth["q2_generated"].min() < 10.01
    assert not events.truth["e_gamma"].any()


def test_pythia_6_as_text_agrees_with_its_tree(reference_data, tmp_path):
    with uproot.open(reference_data / PYTHIA6) as file:
        record = EICTree((), "").record(Window.whole(file["EICTree"]).between(0, 100))
    (tmp_path / "pythia.txt").write_bytes(fortran_text(events_of(record)))
    found = disfw.read(tmp_path / "pythia.txt")
    assert_same_events(found, disfw.read(reference_data / PYTHIA6)[:100], rtol=1e-4, atol=1e-4)


def test_the_simple_generators_text_with_its_overfull_columns(reference_data):
    path = reference_data / "public/simple_gen.txt.gz"
    events = disfw.read(path)
    bosons = re.findall(rb"\n3 .*(-[\d.]+) +0 +0 +0", gzip.decompress(path.read_bytes()))
    assert events.beams.agrees_with(disfw.Beams(100, 1000))
    np.testing.assert_allclose(events.truth["q2"], np.array(bosons, float) ** 2, rtol=1e-4)
    assert (len(events), events.truth["hfs_count"].max()) == (1000, 0)


def test_beagles_struck_nucleons_and_its_placeholder(reference_data):
    path = reference_data / "public/beagle_ion.hepmc.gz"
    events = disfw.read(path)
    assert (len(events), events.beams.hadron_species, events.origin.cross_section) == (648, "nucleus", None)
    assert events.true_kinematics.valid.all()
    assert disfw.read(path, beams="18x110,U238").beams.hadron_species == "U238"
