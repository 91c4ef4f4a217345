"""Files as generators and detectors really write them, from `read` through `init` to a run."""

import numpy as np
import pytest
from particle_files import fortran_text, lund_event
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app


@pytest.fixture
def records(reference_data):
    return reference_data / "records"


def run(folder, *arguments):
    said = CliRunner().invoke(app, ["init", *map(str, arguments), "-o", str(folder)], catch_exceptions=False)
    assert "refused" not in said.output
    return disfw.run(folder / "analysis.toml").records["simulation"]


@pytest.mark.parametrize(
    ("file", "beams", "kept", "total", "stated"),
    [("ep", "18x275", 1486, 1500, 67024.83), ("eAu", "18x110,Au197", 198, 200, 48564.99)],
)
def test_djangoh(records, tmp_path, file, beams, kept, total, stated):
    sample = run(tmp_path, records / f"djangoh_{file}.dat.gz", "--beams", beams)
    assert sample.totals["read"] == kept
    assert kept / sample.cross_section == pytest.approx(total / stated)
    assert f"{total - kept} of {total:,} events" in sample.origin.notes[0]


def test_every_event_of_a_muon_ion_collider_has_its_muon_and_all_its_momentum(records):
    measured = disfw.read(records / "muon_ion.hepmc.gz").measured
    lepton = measured["lepton_energy"] * (1 - np.cos(measured["lepton_theta"]))
    assert lepton + measured["hfs_sigma"] == pytest.approx([2 * 960] * 100, rel=1e-3)


@pytest.mark.parametrize("file", ["madgraph_weights.hepmc", "rapgap_like_hera.hepmc.gz"])
def test_the_nominal_weights_count(records, tmp_path, file):
    totals = run(tmp_path, records / file).totals
    assert totals["weight"] == totals["squared weight"] == totals["read"] == 10


@pytest.mark.parametrize("options", [(), ("--detector", "h1")])
def test_delphes_without_energy_flow(records, tmp_path, options):
    sample = run(tmp_path, records / "delphes_lhec_card.root", *options)
    assert sample.totals["read"] == 300
    assert ("detector h1" in sample.origin.description) == bool(options)


def test_sartre(records, tmp_path):
    events = disfw.read(records / "ep_sartre.txt.gz")
    assert events.measured.particles["pdg"].tolist() == [[2212, 443]] * 1000
    assert disfw.reconstruct(events, "jb").y == pytest.approx(events.truth["y"], rel=0.03)
    assert run(tmp_path, records / "ep_sartre.txt.gz").reach[0] == 0


def test_the_smeared_tree_is_named(records):
    with pytest.raises(disfw.InputError, match=r"Smeared tree.*read the EICTree"):
        disfw.read(records / "eicsmear_smeared.root", beams="10x100")


def test_events_that_differ_only_in_azimuth_are_no_copies():
    events = disfw.simulate(2000, "18x275", q2_min=10)
    turned = events.with_columns(event=events.event + 2000, true_lepton_phi=np.ones(2000))
    events = events.with_columns(true_lepton_phi=np.zeros(2000))

    def run_with(other):
        sample = {"events": disfw.Events.concatenate([events, other]), "detector": "zeus-gaussian"}
        return disfw.run(disfw.Analysis(samples={"mc": sample}, methods=["el"]))

    assert run_with(turned).records["mc"].totals["read"] == 4000
    with pytest.raises(disfw.InputError, match="same events twice"):
        run_with(turned.with_columns(true_lepton_phi=np.zeros(2000)))


def test_a_spectrum_that_starts_below_any_usual_cut(tmp_path):
    random = np.random.default_rng(0)
    q2, y = 10 ** random.uniform(-2, 0, 1000), random.uniform(0.3, 0.8, 1000)
    rows = [lund_event(a / (19800 * b), b) for a, b in zip(q2, y, strict=True)]
    (tmp_path / "a.txt").write_bytes(fortran_text(rows))
    assert run(tmp_path, tmp_path / "a.txt").reach[0] == 0
