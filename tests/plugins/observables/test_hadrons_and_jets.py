"""Entries and event shapes against vector's boosts, fastjet, brute force and the other side."""

from functools import cache

import awkward as ak
import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.model.entries import Entries
from dis_framework.physics.matching import nearest
from dis_framework.plugin.registry import create, installed

fastjet = pytest.importorskip("fastjet")
pytest.importorskip("pythia8mc")

BEAMS = [disfw.Beams(27.6, 920), disfw.Beams(18, 275, -0.025)]


@cache
def generated(beams=BEAMS[1]):
    return disfw.simulate(300, beams, generator="pythia", q2_min=100, isr=False, fsr=False, seed=4)


def laboratory(events, row):
    """P, q, the lepton and the hadrons of one event, from the generator's particles alone."""
    stable, beams = events.truth.stable_particles[row], events.beams
    lepton, *hadrons = (
        vector.obj(px=p.px, py=p.py, pz=p.pz, E=p.energy)
        for p in (*stable[~stable.hadronic], *stable[stable.hadronic])
    )
    size, angle = np.sqrt(beams.hadron**2 - beams.hadron_type.mass**2), beams.crossing_angle
    target = vector.obj(px=size * np.sin(angle), py=0, pz=size * np.cos(angle), E=beams.hadron)
    return target, vector.obj(px=0, py=0, pz=-beams.lepton, E=beams.lepton) - lepton, lepton, hadrons


def about_boson(particles, rest, q, lepton, direction):
    """Where `rest` is at rest, with q along ±z and the lepton at an azimuth of 0."""
    q, lepton, *particles = (p.boostCM_of(rest) for p in (q, lepton, *particles))
    lepton, *particles = (p.rotateZ(-q.phi).rotateY(direction - q.theta) for p in (lepton, *particles))
    return [p.rotateZ(-lepton.phi) for p in particles]


def in_breit_frame(events, row):
    target, q, lepton, hadrons = laboratory(events, row)
    return about_boson(hadrons, q + target * (-q.dot(q) / target.dot(q)), q, lepton, np.pi)


def entries(name, events, **options):
    return create("collection", name, options)(events.true_kinematics, events.truth).to_awkward()


@pytest.mark.parametrize("beams", BEAMS)
def test_hadrons_are_what_vectors_boosts_give(beams):
    events = generated(beams)[:6]
    for row, found in enumerate(entries("hadron", events)):
        target, q, lepton, hadrons = laboratory(events, row)
        kinds = events.truth.particles[row]
        chosen = np.flatnonzero((kinds.charge != 0) & (abs(kinds.pdg) > 100))
        at_rest, breit = about_boson(hadrons, target, q, lepton, 0), in_breit_frame(events, row)
        expected = {
            "z": [p.E / q.boostCM_of(target).E for p in at_rest],
            "pt": [p.pt for p in at_rest],
            "phi": [p.phi % (2 * np.pi) for p in at_rest],
            "xp": [2 * p.p / np.sqrt(-q.dot(q)) if p.pz < 0 else np.nan for p in breit],
            "lab_eta": [p.eta for p in hadrons],
            "lab_pt": [p.pt for p in hadrons],
        }
        for name, values in expected.items():
            np.testing.assert_allclose(
                found[name], np.array(values)[chosen], rtol=1e-5, atol=1e-6, err_msg=name
            )


@pytest.mark.parametrize("frame", ["lab", "breit", "head-on"])
def test_jets_are_those_of_fastjets_own_classes(frame):
    events, counted = generated()[:12], 0
    algorithm = fastjet.kt_algorithm if frame == "breit" else fastjet.antikt_algorithm
    for row, found in enumerate(entries("jet", events, frame=frame, radius=0.8, pt_min=1.0)):
        particles = {
            "lab": lambda row: laboratory(events, row)[3],
            "breit": lambda row: in_breit_frame(events, row),
            "head-on": lambda row: events.truth.particles[row],
        }[frame](row)
        inputs = [fastjet.PseudoJet(*map(float, (p.px, p.py, p.pz, p.E))) for p in particles]
        sequence = fastjet.ClusterSequence(inputs, fastjet.JetDefinition(algorithm, 0.8))
        jets = fastjet.sorted_by_pt(sequence.inclusive_jets(1.0))
        expected = np.reshape([[jet.pt(), jet.eta(), jet.phi_std(), jet.m()] for jet in jets], (-1, 4)).T
        np.testing.assert_allclose([found.pt, found.eta, found.phi, found.mass], expected, atol=1e-4)
        assert found["rank"].tolist() == list(range(1, len(jets) + 1))
        counted += len(jets)
    assert counted > 10


def test_breit_jets_are_sums_of_laboratory_particles():
    events = generated(BEAMS[0])[:50]
    jets, hadrons = entries("jet", events, frame="breit", pt_min=0), events.truth.particles
    for name in ("px", "py", "pz", "energy"):
        np.testing.assert_allclose(ak.sum(jets[name], axis=1), ak.sum(hadrons[name], axis=1), atol=1e-6)


def test_the_imbalance_is_against_the_lepton():
    events = generated(BEAMS[0])[:10]
    found = disfw.observe("lepton_jet_imbalance", events.true_kinematics, events.truth)
    for row, jets in enumerate(entries("jet", events)):
        lepton, jet = laboratory(events, row)[2].to_xy(), vector.obj(pt=jets.pt[0], phi=jets.phi[0])
        assert [found[row], jets.qt[0]] == pytest.approx([(lepton + jet).rho] * 2, abs=1e-5)
        assert jets.delta_phi[0] == pytest.approx(np.pi - abs(lepton.deltaphi(jet)), abs=1e-6)


def test_event_shapes_by_brute_force():
    events = generated()[:10]
    names = ("thrust", "broadening", "hemisphere_mass", "hemisphere_rho")
    found = np.array([disfw.observe(name, events.true_kinematics, events.truth) for name in names])
    counts = create("observable", "charged_multiplicity", {"current": True, "pt_min": 0.5})
    counts = counts(events.true_kinematics, events.truth)
    for row in range(len(events)):
        breit = in_breit_frame(events, row)
        current = [p for p in breit if p.pz < 0]
        expected = [np.nan] * 4
        if sum(p.E for p in current) > 0.1 * np.sqrt(events.truth["q2"][row]):
            size, mass = sum(p.p for p in current), sum(current[1:], current[0]).mass
            along, across = sum(-p.pz for p in current), sum(p.pt for p in current)
            expected = [along / size, across / size / 2, mass, (mass / size / 2) ** 2]
        np.testing.assert_allclose(found[:, row], expected, atol=1e-4)
        triples = zip(breit, laboratory(events, row)[3], events.truth.particles[row], strict=True)
        assert counts[row] == sum(
            p.pz < 0 and lab.pt >= 0.5 and kind.charge != 0 and abs(kind.pdg) > 100
            for p, lab, kind in triples
        )


@pytest.mark.parametrize("beams", BEAMS)
def test_a_perfect_detector_sees_what_is_true(beams):
    events = generated(beams)
    # The beam pipe takes a few particles, and the lepton's cone a few photons.
    whole = events.measured["hfs_count"] == events.truth["hfs_count"]
    assert whole.mean() > 0.95
    events = events[whole]
    # The method neglects the proton's mass, which is what the tolerance is for.
    sides = (disfw.reconstruct(events, "el"), events.measured), (events.true_kinematics, events.truth)
    for name in installed().plugins["observable"]:
        measured, true = (disfw.observe(name, *side) for side in sides)
        np.testing.assert_allclose(measured, true, rtol=1e-3, atol=1e-3, err_msg=name)
        assert np.isfinite(true).mean() > 0.8
    for kind, options in (("hadron", {}), ("jet", {}), ("jet", {"frame": "breit", "pt_min": 2})):
        collection = create("collection", kind, options)
        measured, true = (collection(*side) for side in sides)
        assert collection.match(measured, true).tolist() == list(range(true.offsets[-1]))
        for name in collection.quantities:
            # An azimuth means nothing without a transverse momentum.
            a, b = (e["pt"] * np.exp(1j * e[name]) if name == "phi" else e[name] for e in (measured, true))
            np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-3, err_msg=name)


def test_no_particles_one_or_thousands():
    rng, counts = np.random.default_rng(1), [0, 1, 3000, 2]
    fields = {name: rng.uniform(0.2, 3, sum(counts)) for name in ("pt", "eta", "phi")}
    hadrons = ak.unflatten(ak.zip(fields | {"mass": 0.14, "charge": 1}), counts)
    events = disfw.Events.from_columns(
        "18x275", particles=hadrons, lepton_energy=[15, 15, 15, np.nan], lepton_theta=[2.5] * 4
    )
    for part in (events, events[:1], events[:0]):
        found = disfw.reconstruct(part, "el")
        for name in installed().plugins["observable"]:
            assert disfw.observe(name, found, part.measured).shape == (len(part),)
        for kind, options in (("jet", {}), ("jet", {"frame": "breit"}), ("hadron", {})):
            made = (collection := create("collection", kind, options))(found, part.measured)
            assert collection.match(made, made).tolist() == list(range(made.offsets[-1]))
        assert made.counts.tolist() == counts[: len(part)]


POINTS = st.lists(st.tuples(st.floats(-np.pi, np.pi), st.floats(-1, 1)), max_size=6)


@given(st.lists(st.tuples(POINTS, POINTS), min_size=1, max_size=4))
def test_the_closest_pairs_are_matched_first(events):
    measured, true = (
        Entries.from_counts(
            [len(points) for points in side],
            {name: [p[i] for points in side for p in points] for i, name in enumerate(("phi", "eta"))},
        )
        for side in zip(*events, strict=True)
    )
    turn = np.abs(measured["phi"][:, None] - true["phi"])
    apart = np.minimum(turn, 2 * np.pi - turn) ** 2 + (measured["eta"][:, None] - true["eta"]) ** 2
    apart[measured.owner[:, None] != true.owner] = np.inf
    expected = np.full(len(apart), -1)
    while apart.size and apart.min() < 1.5**2:
        i, j = np.unravel_index(apart.argmin(), apart.shape)
        expected[i], apart[i], apart[:, j] = j, np.inf, np.inf
    np.testing.assert_array_equal(nearest(measured, true, 1.5), expected)


@pytest.mark.parametrize(
    ("kind", "name", "options", "message"),
    [
        ("collection", "jet", {"radius": 0}, "radius must be above 0"),
        ("collection", "jet", {"algorithm": "cone"}, "antikt"),
        ("collection", "jet", {"eta": [2, -1]}, r"\[low, high\]"),
        ("collection", "hadron", {"pdg": [211], "charge": "negative"}, "not by both"),
        ("observable", "thrust", {"energy_min": 5}, "share of Q"),
        ("observable", "charged_multiplicity", {"pt_min": "nan"}, "from 0 up"),
    ],
)
def test_impossible_options_are_refused(kind, name, options, message):
    with pytest.raises(disfw.InputError, match=message):
        create(kind, name, options)


def test_particles_of_unknown_charge_give_no_charged_hadrons():
    events = generated()[:3]
    events = events.with_columns(particles=events.measured.hadrons.with_columns(charge=None))
    with pytest.raises(disfw.InputError, match="measured particles have no charge"):
        create("collection", "hadron")(disfw.reconstruct(events, "el"), events.measured)
