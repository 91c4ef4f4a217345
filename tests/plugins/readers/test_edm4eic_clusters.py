"""Tracks, clusters and their relations: in files that EICrecon wrote, and in ours of both layouts."""

from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
import uproot
from edm4eic_files import generated_columns, listed, readout, reconstructed_columns, write_edm4eic
from particle_files import particles_of, vector

import dis_framework as disfw
from dis_plugins.readers.edm4eic_names import EDM4EIC_BRANCHES
from dis_plugins.readers.eicrecon import detection
from dis_plugins.readers.podio import collection_id
from dis_plugins.readers.pruning import open_tree
from dis_plugins.readers.trees import Window
from dis_plugins.simulation.detectors import epic

BEAMS = "10x130,-25mrad"
NOTHING = listed(particles_of([[]]))


def of_real_file(path):
    with open_tree(str(path), "events", EDM4EIC_BRANCHES) as tree:
        return detection(Window.whole(tree), disfw.Beams.parse(BEAMS)).particles


def read_back(path, particles, hadronic, year=2024, **changed):
    columns = reconstructed_columns(particles, hadronic, year) | changed
    columns = {name: column for name, column in columns.items() if column is not None}
    return disfw.read(write_edm4eic(path / "events.root", columns, year), beams="10x130")


def one_event(*rows, **where):
    """From (pdg, charge, four-momentum, E/p)."""
    particles = particles_of([[row[:3] for row in rows]])
    return listed(replace(particles, e_over_p=[row[3] for row in rows]), **where)


def finder_rates(events):
    """The shares of events with 0.6 < y < 0.95 whose lepton is the right one, and a wrong one."""
    measured, truth = events.measured, events.truth
    eta = np.log(np.tan(measured["lepton_theta"] / 2) / np.tan(truth["lepton_theta"] / 2))
    distance = np.hypot(eta, np.angle(np.exp(1j * (measured["lepton_phi"] - truth["lepton_phi"]))))
    distance = distance[(truth["y"] > 0.6) & (truth["y"] < 0.95)]
    return np.mean(distance < 0.1), np.mean(distance >= 0.1)


@pytest.fixture(scope="module")
def generated():
    """No rule of the finder was set on this seed."""
    pytest.importorskip("pythia8mc")
    events = disfw.simulate(40_000, BEAMS, generator="pythia", q2_min=2, seed=7)
    return events[events.truth["y"] > 0.6]


def test_identifiers_are_those_of_podios_own_table(reference_data):
    with uproot.open(reference_data / "public/epic_2026_gun.edm4eic.root") as file:
        table = file["podio_metadata/events___CollectionTypeInfo"]
        names, known = (
            table[f"{table.name}.{what}"].array()[0].tolist() for what in ("name", "collectionID")
        )
    assert len(names) > 300
    assert [collection_id(name) for name in names] == known


def test_the_relations_of_the_2024_file(reference_data):
    found = of_real_file(reference_data / "public/epic_2024_10x100.edm4eic.root")
    tracks = found.select(found.charge != 0)
    # Read off the file: the first track of each event points to entry 0 and 2 of EcalEndcapPClusters.
    assert tracks.e_over_p == pytest.approx([0.84 / 0.97, 0, 0, 2.16 / 3.46], abs=0.01)
    assert tracks.pdg.tolist() == [211, 0, -11, 211]
    # The one cluster that no track explains is 30 MeV in the barrel. Those in the LFHCAL are the two pions'.
    assert found.select((found.charge == 0) & (found.pdg != 22)).momentum[3] == pytest.approx(
        [0.03], abs=0.005
    )
    # Three clusters of under 0.13 GeV are stored as neutrons at rest, with all their energy as E − p_z.
    photons = found.select(found.pdg == 22)
    assert np.diff(photons.offsets).tolist() == [5, 21]
    assert (photons.momentum[2] > 0.9 * photons.momentum[3]).all()


def test_the_relations_of_the_2026_file(reference_data):
    path = reference_data / "public/epic_2026_gun.edm4eic.root"
    with open_tree(str(path), "events", EDM4EIC_BRANCHES) as tree:
        stored = [ak.flatten(tree[f"ReconstructedParticles.momentum.{c}"].array()) for c in "xyz"]
    assert of_real_file(path).momentum[:3] == pytest.approx(np.array(stored), abs=1e-6)


@pytest.mark.parametrize("year", [2024, 2026])
def test_the_finder_at_high_y_from_tracks_and_clusters_alone(generated, tmp_path, year):
    vertex = np.random.default_rng(1).normal(0, 35, len(generated))
    columns = reconstructed_columns(*(listed(part, z=vertex) for part in readout(generated, 3)), year)
    events = disfw.read(
        write_edm4eic(tmp_path / "a.root", columns | generated_columns(generated, year), year)
    )
    assert not any("clusters" in note for note in events.origin.notes)
    # The file's truth has no history, so it cannot tell radiation from hadrons.
    events = events.with_columns(**{f"true_{name}": column for name, column in generated.truth.items()})
    right, wrong = finder_rates(events)
    assert right >= 0.88
    assert wrong <= 0.02
    direct = epic()(generated, 3).measured
    tracked = ak.any(
        events.measured.particles["charge"] != 0, axis=1
    ).to_numpy()  # else the vertex is unknown
    for name in ("lepton_energy", "lepton_e_over_p", "hfs_sigma", "hfs_count"):
        same = np.isclose(events.measured[name], direct[name], rtol=1e-4, atol=1e-4, equal_nan=True)
        assert same[tracked].all(), name


ELECTRON = (0, -1, vector(2.0, -1.5, 0.3), 1.0)
PION = (0, 1, vector(2.0, 0.5, -2.8), 0.1)


def test_beam_background_is_kept_out_by_time_and_by_vertex(tmp_path):
    signal = {"z": 20.0, "time": 700.0}
    neutron = (0, 0, vector(1.5, 1.5, 1.0), 0)
    clean = read_back(tmp_path, one_event(ELECTRON, PION, **signal), one_event(neutron, **signal))
    backward, forward = (22, 0, vector(0.3, -3.4, 2.0), 0), (0, 1, vector(3.0, 3.0, 1.0), 0.2)
    unseen = (0, -1, vector(0.5, 0.0, 2.0), 0)  # it has no cluster, and so no time
    late, far = one_event(backward, forward, z=20.0, time=1500.0), one_event(unseen, z=-150.0, time=700.0)
    merged = read_back(
        tmp_path,
        ak.concatenate([late, far, one_event(ELECTRON, PION, **signal)], axis=1),
        ak.concatenate([one_event(neutron, time=100.0), one_event(neutron, **signal)], axis=1),
    )
    assert clean.measured["hfs_count"] == 2
    np.testing.assert_equal(dict(merged.measured), dict(clean.measured))


@pytest.mark.parametrize(
    ("kind", "pt", "e_over_p", "found"),
    [
        (0, 0.7, 1.0, True),
        (-211, 0.7, 1.0, False),  # vetoed
        (-211, 2.0, 1.0, True),  # too fast for the veto
        (0, 2.0, 0.7, False),
        (11, 2.0, 0.7, True),
        (11, 2.0, 0.0, False),
    ],
)
def test_identification_joins_e_over_p(tmp_path, kind, pt, e_over_p, found):
    events = read_back(tmp_path, one_event((kind, -1, vector(pt, -0.5, 0.3), e_over_p)), NOTHING)
    assert np.isfinite(events.measured["lepton_energy"][0]) == found


def test_a_kind_that_no_detector_gave_is_not_used_and_one_that_it_gave_sets_the_mass(tmp_path):
    event = one_event(ELECTRON, (2212, 1, vector(2.0, 0.0, -2.8), 0.1))
    hadron = read_back(tmp_path, event, NOTHING).measured.particles[0, 0]
    assert (hadron["pdg"], hadron["energy"]) == (2212, pytest.approx(np.hypot(2, 0.938272)))
    none = {f"ReconstructedParticles.particleIDs_{edge}": ak.Array([[0, 0]]) for edge in ("begin", "end")}
    hadron = read_back(tmp_path, event, NOTHING, **none).measured.particles[0, 0]
    assert (hadron["pdg"], hadron["energy"]) == (0, pytest.approx(np.hypot(2, 0.13957)))


def test_a_particle_with_two_clusters_has_their_sum(tmp_path):
    spans = {
        "ReconstructedParticles.clusters_begin": ak.Array([[0, 2]]),
        "ReconstructedParticles.clusters_end": ak.Array([[2, 2]]),
    }
    halves = one_event((*ELECTRON[:3], 0.6), (0, 1, vector(2.0, 1.5, -2.8), 0.35))
    assert read_back(tmp_path, halves, NOTHING, **spans).measured["lepton_e_over_p"] == pytest.approx([0.95])


def test_files_that_lack_collections(tmp_path):
    event = one_event(ELECTRON, PION)
    names = reconstructed_columns(event, NOTHING, 2024)

    def without(*prefixes):
        return read_back(tmp_path, event, NOTHING, **{n: None for n in names if n.startswith(prefixes)})

    bare = without("Ecal")
    assert "without E/p" in bare.origin.notes[0]
    assert bare.measured["lepton_phi"] == pytest.approx([0.3])
    assert "neutral hadrons" in without("Hcal", "LFHCAL").origin.notes[0]
    with pytest.raises(disfw.InputError, match="clusters in a collection that the file lacks"):
        without("EcalBarrel")
    with pytest.raises(disfw.InputError, match="points past the end of EcalEndcapNClusters"):
        read_back(tmp_path, event, NOTHING, **{"_ReconstructedParticles_clusters.index": ak.Array([[1, 0]])})


def test_one_of_several_weights_can_be_chosen(tmp_path):
    weights = {"EventHeader.weight": ak.Array([[2.0]]), "_EventHeader_weights": ak.Array([[2.0, 3.0]])}
    assert read_back(tmp_path, one_event(ELECTRON), NOTHING, **weights).weight == 2
    assert disfw.read(tmp_path / "events.root", beams="10x130", weight="1").weight == 3


def with_stored(columns, charge, pdg, momentum, **links):
    """One more particle in the only event, linked to the first entry of each named collection."""
    members = dict(zip(("momentum.x", "momentum.y", "momentum.z", "energy"), momentum, strict=True))
    added = {f"ReconstructedParticles.{n}": v for n, v in (members | {"charge": charge, "PDG": pdg}).items()}
    for relation in ("tracks", "clusters", "particleIDs"):
        end = columns[f"ReconstructedParticles.{relation}_end"][0, -1]
        added[f"ReconstructedParticles.{relation}_begin"] = end
        added[f"ReconstructedParticles.{relation}_end"] = end + (relation in links)
    for relation, collection in links.items():
        added[f"_ReconstructedParticles_{relation}.index"] = 0
        added[f"_ReconstructedParticles_{relation}.collectionID"] = collection_id(collection)
    before = {name: columns[name][0].to_numpy() for name in added}
    after = {name: np.append(old, added[name]).astype(old.dtype) for name, old in before.items()}
    return columns | {name: ak.unflatten(values, [len(values)]) for name, values in after.items()}


def at_angle(energy, theta):
    return energy * np.array([np.sin(theta), 0, np.cos(theta), 1])


FAR = {
    "tagger": ((-1, 11, at_angle(7, np.pi)), {}),
    "tagger with a track": ((-1, 11, at_angle(3, np.pi - 0.008)), {"tracks": "TaggerTrackerTracks"}),
    "luminosity": ((0, 22, at_angle(4, np.pi)), {"clusters": "EcalLumiSpecClusters"}),
    "Roman pots": ((1, 2212, at_angle(120, -0.025 + 0.002)), {}),
    "off-momentum": ((1, 2212, at_angle(60, -0.025 - 0.003)), {}),
    "zero degrees": ((0, 2112, at_angle(90, -0.025)), {"clusters": "HcalFarForwardZDCClusters"}),
    "zero degrees, unlinked": ((0, 22, at_angle(1, -0.025)), {}),
    "B0": ((1, 0, at_angle(50, -0.025 - 0.019)), {"tracks": "B0TrackerCKFTracks"}),
    "B0, badly fitted": ((-1, 0, at_angle(20, 0.06)), {"tracks": "B0TrackerCKFTracks"}),
}


@pytest.mark.parametrize("detector", FAR)
@pytest.mark.parametrize(("year", "dropped"), [(2024, ()), (2026, ()), (2026, ("Ecal", "Hcal", "LFHCAL"))])
def test_far_detectors_leave_the_lepton_and_the_hadrons_alone(tmp_path, detector, year, dropped):
    def measured(columns):
        columns = {name: column for name, column in columns.items() if not name.startswith(dropped)}
        return dict(disfw.read(write_edm4eic(tmp_path / "a.root", columns, year), beams=BEAMS).measured)

    central = reconstructed_columns(one_event(ELECTRON, PION), NOTHING, year)
    particle, links = FAR[detector]
    without, with_it = measured(central), measured(with_stored(central, *particle, **links))
    assert np.isnan(without["tagger_energy"])
    assert without["hfs_count"] == 1
    if detector.startswith("tagger"):
        assert with_it["tagger_energy"] == pytest.approx([particle[2][3]], rel=1e-3)
        assert with_it["tagger_theta"] == pytest.approx(np.arccos(particle[2][2] / particle[2][3]), abs=1e-4)
        without |= {name: column for name, column in with_it.items() if name.startswith("tagger")}
    np.testing.assert_equal(with_it, without)


def test_each_event_has_its_own_tagged_electron_of_highest_pt(tmp_path):
    soft, hard = ((11, -1, at_angle(energy, np.pi - angle), 0) for energy, angle in ((8, 1e-4), (5, 4e-3)))
    rows = [(PION, hard, soft), (PION,), (soft, PION), (soft, hard)]
    particles = ak.concatenate([one_event(*event) for event in rows])
    events = read_back(tmp_path, particles, ak.concatenate([NOTHING] * 4))
    assert events.measured["tagger_energy"] == pytest.approx([5, np.nan, 8, 5], nan_ok=True)
    assert events.measured["hfs_count"].tolist() == [1, 1, 1, 0]


def test_the_edge_of_the_central_detector_is_kept(tmp_path):
    edges = [(22, 0, vector(0.1, eta, 0.0), 0) for eta in (-4.2, 4.2)]
    assert read_back(tmp_path, one_event(ELECTRON, *edges), NOTHING).measured["hfs_count"] == 2
