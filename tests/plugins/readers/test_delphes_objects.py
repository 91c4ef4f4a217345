"""Delphes files without energy flow."""

import awkward as ak
import numpy as np
import pytest
from particle_files import dis_event, signed_mass, write_tree

import dis_framework as disfw

X, Y = np.linspace(0.02, 0.3, 6), np.linspace(0.8, 0.2, 6)


def write(path, collections, lepton=11):
    """The lepton and the struck quark, exactly, as the named collections."""
    events = [dis_event(x, y, lepton=lepton) for x, y in zip(X, Y, strict=True)]
    leaves = {
        "PID": lambda row: row.pdg,
        "Status": lambda row: row.status,
        "M1": lambda row: (*row.mothers, -1)[0],
        "M2": lambda row: (*row.mothers, -1, -1)[1],
        "Mass": lambda row: signed_mass(row.p),
        "Charge": lambda row: -np.sign(row.pdg),
        "PT": lambda row: np.hypot(*row.p[:2]),
        "Eta": lambda row: np.arcsinh(row.p[2] / max(np.hypot(*row.p[:2]), 1e-9)),
        "Phi": lambda row: np.arctan2(row.p[1], row.p[0]),
    } | {f"P{axis}": lambda row, i=i: row.p[i] for i, axis in enumerate("xyz")}
    rows = {"Particle": slice(None), "Electron": slice(4, 5), "Muon": slice(4, 5), "Jet": slice(5, 6)}
    columns = {
        f"{name}.{leaf}": ak.Array([[value(row) for row in event[rows[name]]] for event in events])
        for name in collections
        for leaf, value in leaves.items()
    }
    return write_tree(path / "a.root", "Delphes", columns)


@pytest.mark.parametrize(("name", "lepton"), [("Electron", 11), ("Electron", -11), ("Muon", 13)])
def test_leptons_and_jets_give_the_kinematics(tmp_path, name, lepton):
    events = disfw.read(write(tmp_path, ("Particle", name, "Jet"), lepton))
    for method in ("el", "jb", "da"):
        assert disfw.reconstruct(events, method).y == pytest.approx(Y, rel=1e-3)
    assert not events.origin.generator_level
    assert "jets" in events.origin.notes[0]
    assert "particles" not in events.columns()  # a jet is no hadron


def test_without_jets_there_are_no_hadronic_sums(tmp_path):
    events = disfw.read(write(tmp_path, ("Electron",)), beams="18x275")
    assert disfw.reconstruct(events, "el").y == pytest.approx(Y, rel=1e-3)
    with pytest.raises(disfw.InputError, match="hfs_sigma"):
        disfw.reconstruct(events, "jb")
    with pytest.raises(disfw.InputError, match="through a detector already"):
        disfw.read(tmp_path / "a.root", beams="18x275", detector="h1")


@pytest.mark.parametrize("detector", ["perfect", "zeus-gaussian", "h1"])
def test_the_record_goes_through_another_detector(tmp_path, detector):
    alone = disfw.read(write(tmp_path, ("Particle",)))
    assert alone.origin.generator_level
    expected = disfw.read(tmp_path / "a.root", detector=detector)
    events = disfw.read(write(tmp_path, ("Particle", "Electron")), detector=detector)
    np.testing.assert_equal(dict(events.measured), dict(expected.measured))
    assert events.truth["y"] == pytest.approx(Y)
    assert np.isfinite(events.measured["hfs_sigma"]).all()
