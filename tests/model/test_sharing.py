"""Events and kinematics are shared between plugins, so none of them may change or copy what it is given."""

import pickle

import awkward as ak
import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.model.entries import Entries

BEAMS = disfw.Beams(18, 275, -0.025)
COUNTS = st.lists(st.integers(0, 4), min_size=1, max_size=12)


def particles(counts, seed=0):
    rng = np.random.default_rng(seed)
    px, py, pz = rng.normal(size=(3, sum(counts)))
    fields = {"px": px, "py": py, "pz": pz, "energy": np.sqrt(px**2 + py**2 + pz**2 + 0.02)}
    return ak.unflatten(ak.zip(fields | {"pdg": rng.choice([22, 211], len(px))}), np.array(counts))


def sample(counts=(2, 0, 3)):
    flat = {name: np.linspace(1, 2, len(counts)) for name in ("lepton_energy", "lepton_theta", "weight")}
    flat |= {f"true_{name}": np.linspace(0.1, 0.2, len(counts)) for name in ("x", "y", "q2")}
    stable = particles(counts, 1)
    stable["hadronic"] = stable.pdg == 211
    return disfw.Events.from_columns(BEAMS, particles=particles(counts), true_particles=stable, **flat)


@pytest.mark.parametrize(
    "route",
    [
        lambda events: events,
        lambda events: events[1:],
        lambda events: events[np.array([2, 0])],
        lambda events: events.with_columns(weight=np.ones(3), particles=particles([1, 1, 1])),
        lambda events: disfw.Events.concatenate([events, events]),
        lambda events: pickle.loads(pickle.dumps(events, protocol=4)),
    ],
)
def test_no_array_of_events_can_be_written_to(route):
    events = route(sample())
    arrays = [events.weight, events.event, events.key, events.true_kinematics.x, events.true_kinematics.valid]
    for side in (events.measured, events.truth):
        arrays += [*side.values(), *side.hadrons.values(), side.hadrons.offsets, side.hadrons.counts]
        arrays.append(ak.to_numpy(ak.flatten(side.particles.px)))
    for array in arrays:
        with pytest.raises(ValueError, match="read-only"):
            array[...] = 0
    with pytest.raises(ValueError, match="read-only"):
        events.measured["lepton_energy"] = events.weight
    before, own = events.measured.particles.tolist(), events.measured.particles
    own["px"] = own.px * 2
    assert events.measured.particles.tolist() == before


@pytest.mark.parametrize("route", [lambda found: found, lambda found: pickle.loads(pickle.dumps(found, 4))])
def test_kinematics_cannot_be_changed(route):
    own = np.array([0.1, 0.2])
    found = route(disfw.Kinematics(own, own, own, extras={"width": own}).with_extras(flag=own > 0.15))
    for array in (found.x, found.y, found.q2, found.valid, *found.extras.values()):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    with pytest.raises(ValueError, match="read-only"):
        found.x = own
    with pytest.raises(ValueError, match="read-only"):
        found.extras.pop("width")
    assert own.flags.writeable


def test_the_users_arrays_stay_writable_and_unchanged():
    energy, weight = np.array([20.0, -1.0]), np.ones(2)
    disfw.Events.from_columns("18x275", lepton_energy=energy, lepton_theta=[2, 2], weight=weight)
    assert energy.tolist() == [20, -1]
    assert energy.flags.writeable
    assert weight.flags.writeable


def test_what_is_unchanged_is_the_same_object():
    events = sample().with_columns(lepton_energy=[20, -1, 20])
    varied = events.with_columns(lepton_energy=events.measured["lepton_energy"] * 1.01)
    before, after = events.flat_columns(), varied.flat_columns()
    assert [name for name in before if before[name] is not after[name]] == ["lepton_energy"]
    assert varied.truth is events.truth
    assert events.with_columns(weight=np.ones(3)).measured is events.measured


def test_a_new_placeholder_blanks_its_companions_and_a_new_vector_replaces_the_sums():
    events = sample().with_columns(lepton_theta=[2, 999, 2])
    assert np.isnan(events.measured["lepton_energy"]).tolist() == [False, True, False]
    vectors = {"hfs_px": [3] * 3, "hfs_py": [4] * 3, "hfs_pz": [12] * 3, "hfs_energy": [14] * 3}
    measured = events.with_columns(**vectors).measured
    assert (measured["hfs_sigma"][0], measured["hfs_pt"][0], "hfs_px" in measured) == (2, 5, False)


@given(COUNTS, st.data())
def test_events_are_chosen_as_awkward_chooses_them(counts, data):
    events, size = sample(counts), len(counts)
    masks = st.lists(st.booleans(), min_size=size, max_size=size).map(np.array)
    indices = st.lists(st.integers(-size, size - 1), min_size=1).map(np.array)
    which = data.draw(st.slices(size) | masks | indices)
    assert events[which].array.tolist() == events.array[which].tolist()
    joined = disfw.Events.concatenate([events[which], events])
    assert joined.array.tolist() == events.array[which].tolist() + events.array.tolist()


@given(COUNTS)
def test_entries_sum_and_select_as_awkward_does(counts):
    lists = particles(counts)
    entries = Entries.from_awkward(lists)
    np.testing.assert_allclose(entries.sum(entries["px"]), ak.sum(lists.px, axis=1).to_numpy(), atol=1e-12)
    assert entries.select(entries["pz"] > 0).to_awkward().tolist() == lists[lists.pz > 0].tolist()


def test_a_selection_keeps_the_number_generated_and_batches_add_theirs(tmp_path):
    events = sample().with_origin(generated=12)
    assert events[:2].origin.generated == 8
    assert events[[0]].origin.generated == 12
    disfw.write(tmp_path / "a.root", [events, events.with_columns(event=[4, 5, 6])])
    assert disfw.read(tmp_path / "a.root").origin.generated == 24


@given(COUNTS, st.floats(0.5, 1.5), st.sampled_from([0, 0.3]))
def test_the_sums_follow_the_particles_and_keep_their_noise(counts, factor, size):
    events, noise = sample(counts), vector.obj(px=size, py=-size, pz=size, energy=2 * size)
    total = ak.sum(events.measured.particles, axis=1) + noise
    events = events.with_columns(hfs_px=total.px, hfs_py=total.py, hfs_pz=total.pz, hfs_energy=total.energy)
    hadrons = events.measured.particles
    hadrons = hadrons[hadrons.pz > -0.5] * factor
    found, total = events.with_columns(particles=hadrons).measured, ak.sum(hadrons, axis=1) + noise
    expected = {"sigma": total.energy - total.pz, "pt": total.pt, "energy": total.energy}
    for name, values in (expected | {"count": ak.num(hadrons)}).items():
        np.testing.assert_allclose(found[f"hfs_{name}"], values.to_numpy(), rtol=1e-9, err_msg=name)
    np.testing.assert_allclose(found["hfs_pt"] * np.sin(found["hfs_phi"]), total.py.to_numpy(), atol=1e-9)


@pytest.mark.parametrize("with_kinds", [True, False])
def test_the_photon_follows_the_particles(with_kinds):
    fields = {"pt": [[1.0, 2.0, 3.0]], "eta": [[-3.0, -2.0, -1.0]], "phi": [[0.1, 0.2, 0.3]], "mass": 0.0}
    hadrons = ak.zip(fields | ({"pdg": [[211, 22, 22]]} if with_kinds else {}))
    photon = {"photon_energy": [2 * np.cosh(2)], "photon_eta": [-2], "photon_phi": [0.2]}
    events = disfw.Events.from_columns(BEAMS, particles=hadrons, **photon)
    hadrons = events.measured.particles
    assert events.with_columns(particles=hadrons * 2).measured["photon_energy"] == pytest.approx(
        4 * np.cosh(2)
    )
    without = events.with_columns(particles=hadrons[:, ::2]).measured
    assert without["photon_energy"] == pytest.approx(3 * np.cosh(1) if with_kinds else 0)


def test_true_particles_that_do_not_mark_the_hadrons_give_no_list():
    events = sample().with_columns(true_particles=particles([1, 2, 3]))
    assert ak.num(events.truth.stable_particles).tolist() == [1, 2, 3]
    with pytest.raises(disfw.InputError, match="add the boolean field 'hadronic'"):
        _ = events.truth.particles


def test_flat_events_import_neither_awkward_nor_vector():
    import subprocess
    import sys

    code = (
        "import sys, dis_framework as d; e = d.Events.from_columns('18x275', hfs_pt=[1.0]);"
        "e[:1].with_columns(weight=[2]).columns(); assert not {'awkward', 'vector'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
