import pickle
from contextlib import closing

import awkward as ak
import numpy as np
import pytest
import uproot
from particle_files import assert_same_events, delphes_columns, edm4eic_columns, write_rntuple, write_tree

import dis_framework as disfw
from dis_plugins.readers.formats import DelphesReader, EDM4eicReader

ATHENA = "samples/eic_18x275_delphes_athena.root"
BEAMS = "18x275,-25mrad"


@pytest.fixture(scope="module")
def delphes(reference_data):
    return delphes_columns(reference_data / ATHENA)


@pytest.fixture(scope="module")
def original(reference_data):
    return disfw.read(reference_data / ATHENA)


@pytest.fixture(scope="module")
def edm4eic(delphes):
    return edm4eic_columns(first(delphes), 2026)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events.root"


def first(columns, without=()):
    return {name: column[:50] for name, column in columns.items() if not name.startswith(without)}


@pytest.mark.parametrize(("year", "container"), [(2024, "TTree"), (2026, "TTree"), (2026, "RNTuple")])
def test_delphes_rewritten_as_edm4eic_gives_the_same_kinematics(delphes, original, path, year, container):
    columns = edm4eic_columns(delphes, year)
    events = disfw.read(
        write_tree(path, "events", columns) if container == "TTree" else write_rntuple(path, columns)
    )
    assert "EDM4eic" in events.origin.description
    assert not events.origin.generator_level
    untagged = events.with_columns(tagger_energy=None, tagger_theta=None, tagger_phi=None)
    assert_same_events(untagged, original, rtol=1e-5, atol=1e-4)
    for method in ("el", "jb", "da", "isigma"):
        np.testing.assert_allclose(
            disfw.reconstruct(events, method).q2, disfw.reconstruct(original, method).q2, 2e-3
        )


@pytest.mark.parametrize("size", [170, 1000, 10**6])
def test_the_split_changes_nothing(reference_data, original, size):
    with closing(disfw.EventFile(str(reference_data / ATHENA))) as file:
        source = pickle.loads(pickle.dumps(DelphesReader()(file)))
    batches = [batch for span in source.split(size) for batch in source.read(*span)]
    assert {batch.origin.cross_section for batch in batches} == {source.origin.cross_section}
    assert_same_events(disfw.Events.concatenate(batches), original)


def test_an_rntuple_can_be_split_inside_a_cluster(edm4eic, path):
    whole = disfw.read(write_rntuple(path, edm4eic, copies=2))
    assert whole.event.tolist() == list(range(100))  # its own numbers repeat
    with closing(disfw.EventFile(str(path))) as file:
        source = EDM4eicReader()(file)
    assert_same_events(
        disfw.Events.concatenate([b for span in source.split(30) for b in source.read(*span)]), whole
    )


@pytest.mark.parametrize("form", ["Delphes", "no branches", "empty lists"])
def test_no_mc_particles(delphes, edm4eic, original, path, form):
    if form == "Delphes":
        write_tree(path, "Delphes", first(delphes, without="Particle"))
    elif form == "no branches":
        write_tree(path, "events", first(edm4eic, without=("MCP", "_MCP")))
    else:
        write_tree(path, "events", {k: v[:, :0] if "MCP" in k else v for k, v in edm4eic.items()})
    with pytest.raises(disfw.InputError, match="does not state its beams"):
        disfw.read(path)
    events = disfw.read(path, beams=BEAMS)
    assert events.truth is None
    np.testing.assert_allclose(
        disfw.reconstruct(events, "da").q2, disfw.reconstruct(original[:50], "da").q2, 1e-4
    )


def test_a_hadron_beam_along_minus_z_turns_the_detected_particles_too(delphes, original, path):
    mirrored = ("Py", "Pz", "Eta", "Phi")
    columns = {
        name: -column if name.endswith(mirrored) else column for name, column in first(delphes).items()
    }
    assert_same_events(disfw.read(write_tree(path, "Delphes", columns)), original[:50], 1e-7, 1e-7)


def test_simulation_output_without_reconstruction_is_generator_level(edm4eic, original, path):
    events = disfw.read(write_tree(path, "events", first(edm4eic, without="Reconstructed")))
    assert events.origin.generator_level
    assert events.truth["x"] == pytest.approx(original.truth["x"][:50])


def test_weights_that_were_never_set_are_one_and_zeros_that_were_set_are_an_error(edm4eic, path):
    zeros = edm4eic | {"EventHeader.weight": 0 * edm4eic["EventHeader.weight"]}
    events = disfw.read(write_tree(path, "events", zeros))
    assert (events.weight == 1).all()
    assert "no weights stored" in events.origin.description
    write_tree(path, "events", zeros | {"EventHeader.weights_end": ak.Array([[1]] * 50)})
    with pytest.raises(disfw.InputError, match="all weights are zero"):
        disfw.read(path)


def test_weights_and_the_last_cross_section(delphes, edm4eic, path):
    steps = ak.Array([[float(i)] for i in range(50)])
    events = disfw.read(
        write_tree(path, "Delphes", first(delphes) | {"Event.Weight": steps, "Event.CrossSection": steps})
    )
    assert (events.weight.tolist(), events.origin.cross_section) == (list(range(50)), 49)
    parameters = {
        "GPStringKeys": ak.Array([["Other", "GenCrossSection"]] * 50),
        "GPStringValues": ak.Array([[["x"], [f"{i}.0e+00 0.1 -1 -1"]] for i in range(50)]),
    }
    events = disfw.read(write_rntuple(path, edm4eic | parameters | {"EventHeader.weight": steps}))
    assert (events.weight.tolist(), events.origin.cross_section) == (list(range(50)), 49)


def test_a_missing_cross_section_is_none(delphes, edm4eic, path):
    assert disfw.read(write_tree(path, "events", edm4eic)).origin.cross_section is None
    unknown = first(delphes) | {"Event.CrossSection": ak.Array([[0.0]] * 50)}
    assert disfw.read(write_tree(path, "Delphes", unknown)).origin.cross_section is None


def test_a_missing_branch_is_named(delphes, path):
    with pytest.raises(disfw.InputError, match=r"lacks the branch EFlowPhoton\.E"):
        disfw.read(write_tree(path, "Delphes", first(delphes, without="EFlowPhoton")))


def test_a_cut_file_is_an_error(reference_data, path):
    path.write_bytes((reference_data / ATHENA).read_bytes()[:3_000_000])
    with pytest.raises(disfw.InputError, match=r"events\.root: .*(cut off|cannot be read)"):
        disfw.read(path)


def test_another_tree_called_events_is_left_to_other_readers(path):
    write_tree(path, "events", {"lepton_energy": ak.Array([20.0])})
    with closing(disfw.EventFile(str(path))) as file:
        assert EDM4eicReader()(file) is None


def test_delphes_masses_left_in_mev(delphes, original, path):
    """Delphes rescales the momenta of HepMC input in MeV, but copies the masses."""
    unit = np.where(np.arange(50) < 30, 1000.0, 1.0)  # as after merging two files
    columns = first(delphes) | {"Particle.Mass": delphes["Particle.Mass"][:50] * unit}
    assert_same_events(disfw.read(write_tree(path, "Delphes", columns)), original[:50], 1e-7, 1e-7)


def test_delphes_placeholder_unnamed_weights_and_recorded_total(delphes, path):
    further = {"Event.CrossSection": [1.0], "Event.CrossSectionError": [0.0], "Weight.Weight": [2.0, 3.0]}
    write_tree(
        path, "Delphes", first(delphes) | {name: ak.Array([row] * 50) for name, row in further.items()}
    )
    with uproot.update(path) as file:
        file.mktree("Runs", {"genEventCount": np.array([80])})
    events = disfw.read(path)
    assert (events.weight[0], events.origin.cross_section, events.origin.generated) == (2, None, 80)
    assert disfw.read(path, weight="1").weight[0] == 3
