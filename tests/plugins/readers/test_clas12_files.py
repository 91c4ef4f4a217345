"""CLAS12's own files against tables that were made from them by other code, and checked with iguana."""

import numpy as np
import pytest

import dis_framework as disfw
from dis_plugins.observables.hadrons import Hadrons

TOLERANCE = 1e-5
KINDS = (211, -211, 321, -321, 2212, -2212)


def table(path, sources):
    rows = np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")
    return rows[np.isin(rows["source"], sources)]


@pytest.mark.parametrize(
    ("name", "beams", "count", "sources", "side"),
    [
        ("clasdis.lund", None, 200, ["lund"], "measured"),
        ("clasdis.lund", None, 200, ["lund"], "truth"),
        ("old_header.lund", None, 11, ["lund"], "measured"),
        ("old_header.lund", None, 11, ["lund"], "truth"),
        ("clas12_real_run5339.hipo", "10.6041xfixed", 1001, ["rec", "rec_tagger"], "measured"),
        ("clas12_geant4.hipo", "10.5xfixed,d", 100, ["rec"], "measured"),
        ("clas12_geant4.hipo", "10.5xfixed,d", 100, ["mc"], "truth"),
    ],
)
def test_every_event_and_hadron(reference_data, name, beams, count, sources, side):
    if name.endswith("hipo"):
        pytest.importorskip("oxihipo")
    path = reference_data / "fixed" / name
    events, expected = disfw.read(path, beams=beams), table(path.with_suffix(".events.csv"), sources)
    assert events.event.tolist() == list(range(count))
    columns = getattr(events, side)
    assert np.flatnonzero(~np.isnan(columns["lepton_energy"])).tolist() == expected["event"].tolist()

    found = events.true_kinematics if side == "truth" else disfw.reconstruct(events, "el")
    expected = expected[expected["y"] > 0]  # one tagged electron has more energy than the beam
    expected["W"] = np.nan_to_num(expected["W"])  # ours is 0 where its square is negative
    assert np.flatnonzero(found.valid).tolist() == expected["event"].tolist()
    ours = {"x": found.x, "y": found.y, "Q2": found.q2, "W": disfw.observe("w", found, columns)}
    for quantity, values in ours.items():
        np.testing.assert_allclose(values[found.valid], expected[quantity], TOLERANCE, err_msg=quantity)

    expected = table(path.with_suffix(".hadrons.csv"), sources)
    hadrons = Hadrons(pdg=KINDS)(found, columns)
    hadrons = hadrons.select(hadrons.spread(ours["W"] > 0))  # the tables list no others
    assert hadrons.owner.tolist() == expected["event"].tolist()
    assert hadrons["pdg"].tolist() == expected["pid"].tolist()
    for quantity, own in {"z": "z", "pT": "pt"}.items():
        np.testing.assert_allclose(hadrons[own], expected[quantity], TOLERANCE, err_msg=quantity)
    for quantity, own in {"xF": "xf", "MX2": "mx2"}.items():  # they pass through zero
        np.testing.assert_allclose(hadrons[own], expected[quantity], TOLERANCE, TOLERANCE, err_msg=quantity)
    assert np.abs(np.exp(1j * hadrons["phi"]) - np.exp(1j * expected["phi_h"])).max() < TOLERANCE


def test_the_helicity_of_real_beam(reference_data):
    pytest.importorskip("oxihipo")
    events = disfw.read(reference_data / "fixed/clas12_real_run5339.hipo", beams="10.6041xfixed")
    helicity = events.measured["helicity"]
    assert (np.sum(helicity == 1), np.sum(helicity == -1)) == (506, 493)
    assert np.flatnonzero(np.isnan(helicity)).tolist() == [0, 1]
    assert events.truth is None


@pytest.mark.parametrize("name", ["clasdis.lund", "old_header.lund"])
def test_neither_a_cross_section_nor_nu_in_the_header_is_a_weight(reference_data, name):
    assert (disfw.read(reference_data / "fixed" / name).weight == 1).all()
