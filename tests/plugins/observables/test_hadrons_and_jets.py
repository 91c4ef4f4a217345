"""Entries and event shapes against vector's boosts, fastjet, brute force and the other side."""

from functools import cache
from itertools import product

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

NEUTRINOS = (12, 14, 16)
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
    return disfw.observe(name, events.true_kinematics, events.truth, **options)


@pytest.mark.parametrize("beams", BEAMS)
def test_hadrons_are_what_vectors_boosts_give(beams):
    events = generated(beams)[:6]
    for row, found in enumerate(entries("hadron", events)):
        target, q, lepton, hadrons = laboratory(events, row)
        kinds = events.truth.particles[row]
        chosen = np.flatnonzero((kinds.charge != 0) & (abs(kinds.pdg) > 100))
        at_rest, breit = about_boson(hadrons, target, q, lepton, 0), in_breit_frame(events, row)
        hcm = about_boson(hadrons, q + target, q, lepton, 0)
        expected = {
            "z": [p.E / q.boostCM_of(target).E for p in at_rest],
            "pt": [p.pt for p in at_rest],
            "phi": [p.phi % (2 * np.pi) for p in at_rest],
            "xp": [2 * p.p / np.sqrt(-q.dot(q)) if p.pz < 0 else np.nan for p in breit],
            "xf": [2 * p.pz / (q + target).mass for p in hcm],
            "hcm_pz": [p.pz for p in hcm],
            "hcm_et": [p.E * np.sin(p.theta) for p in hcm],
            "xi": [np.log(np.sqrt(-q.dot(q)) / 2 / p.p) if p.pz < 0 else np.nan for p in breit],
            "lab_et": [p.E * np.sin(p.theta) for p in hadrons],
            "lab_eta": [p.eta for p in hadrons],
            "lab_pt": [p.pt for p in hadrons],
        }
        found = ak.with_field(found, found.pt * np.sinh(found.hcm_eta), "hcm_pz")
        for name, values in expected.items():
            np.testing.assert_allclose(
                found[name], np.array(values)[chosen], rtol=1e-5, atol=1e-6, err_msg=name
            )


@pytest.mark.parametrize(
    ("frame", "scheme"), [("lab", "E"), ("breit", "E"), ("head-on", "E"), ("breit", "BIpt"), ("lab", "Et")]
)
def test_jets_are_those_of_fastjets_own_classes(frame, scheme):
    events, counted = generated()[:12], 0
    algorithm = fastjet.kt_algorithm if frame == "breit" else fastjet.antikt_algorithm
    definition = fastjet.JetDefinition(algorithm, 0.8, getattr(fastjet, f"{scheme}_scheme"))
    for row, found in enumerate(entries("jet", events, frame=frame, radius=0.8, pt_min=1.0, scheme=scheme)):
        particles = {
            "lab": lambda row: laboratory(events, row)[3],
            "breit": lambda row: in_breit_frame(events, row),
            "head-on": lambda row: events.truth.particles[row],
        }[frame](row)
        inputs = [
            fastjet.PseudoJet(*map(float, (p.px, p.py, p.pz, p.E)))
            for p, code in zip(particles, events.truth.particles.pdg[row], strict=True)
            if abs(code) not in NEUTRINOS
        ]
        sequence = fastjet.ClusterSequence(inputs, definition)
        jets = fastjet.sorted_by_pt(sequence.inclusive_jets(1.0))
        expected = [[jet.pt(), jet.Et(), jet.eta(), jet.phi_std(), max(jet.m(), 0)] for jet in jets]
        ours = [found.pt, found.et, found.eta, found.phi, found.mass]
        np.testing.assert_allclose(ours, np.reshape(expected, (-1, 5)).T, atol=1e-4)
        assert found["rank"].tolist() == list(range(1, len(jets) + 1))
        counted += len(jets)
    assert counted > 10


@pytest.mark.parametrize(("kind", "count", "order"), [("dijet", 2, "et"), ("trijet", 3, "pt")])
def test_the_leading_jets_are_ranked_after_their_cuts(kind, count, order):
    events, options = generated()[:60], {"frame": "breit", "pt_min": 0.7}
    found = entries(kind, events, pt_max=5, order=order, **options)
    for leading, jets in zip(found, entries("jet", events, **options), strict=True):
        kept = sorted((jet for jet in jets if jet.pt < 5), key=lambda jet: -jet[order])[:count]
        assert len(leading) == (len(kept) == count)
        for entry in leading:
            total = vector.obj(**{c: sum(jet[c] for jet in kept) for c in ("px", "py", "pz", "energy")})
            expected = [kept[1].eta, np.mean([jet.et for jet in kept]), total.mass]
            assert [entry.second_eta, entry.mean_et, entry.mass] == pytest.approx(expected)
    assert 10 < ak.sum(ak.num(found)) < len(events)
    collection = create("collection", kind, options)
    true = collection(events.true_kinematics, events.truth)
    some = true.select(true["mass"] > np.median(true["mass"]))
    partner = collection.match(true, some)
    assert (
        some.owner[partner[partner >= 0]].tolist() == true.owner[partner >= 0].tolist() == some.owner.tolist()
    )


def test_breit_jets_are_sums_of_laboratory_particles_but_neutrinos():
    events = generated(BEAMS[0])
    jets, hadrons = entries("jet", events, frame="breit", pt_min=0), events.truth.particles
    is_neutrino = sum(abs(hadrons.pdg) == code for code in NEUTRINOS) > 0
    assert ak.any(is_neutrino)
    hadrons = hadrons[~is_neutrino]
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
    names = ("thrust", "broadening", "hemisphere_mass", "hemisphere_rho", "c_parameter", "tau_c")
    found = np.array([disfw.observe(name, events.true_kinematics, events.truth) for name in names])
    counts = create("observable", "charged_multiplicity", {"current": True, "pt_min": 0.5})
    counts = counts(events.true_kinematics, events.truth)
    for row in range(len(events)):
        breit = in_breit_frame(events, row)
        current = [p for p in breit if p.pz < 0]
        expected = [np.nan] * 6
        if sum(p.E for p in current) > 0.1 * np.sqrt(events.truth["q2"][row]):
            size, mass = sum(p.p for p in current), sum(current[1:], current[0]).mass
            along, across = sum(-p.pz for p in current), sum(p.pt for p in current)
            rho = (size**2 - sum(current[1:], current[0]).p ** 2) / (2 * size) ** 2
            c = (
                1.5
                * sum(a.p * b.p * np.sin(a.deltaangle(b)) ** 2 for a in current for b in current)
                / size**2
            )
            signs = np.array(list(product([-1, 1], repeat=len(current))))
            longest = np.linalg.norm(signs @ [[p.px, p.py, p.pz] for p in current], axis=1).max()
            expected = [along / size, across / size / 2, mass, rho, c, 1 - longest / size]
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


def test_a_sum_over_hadrons_takes_a_formula():
    events = generated(BEAMS[0])[:20]
    options = {
        "charge": "any",
        "only_hadrons": False,
        "eta": (-1, 2),
        "of": "lab_energy - lab_pt * sinh(lab_eta)",
    }
    inside = (particles := events.truth.particles)[(particles.eta > -1) & (particles.eta < 2)]
    expected = ak.sum(inside.energy - inside.pz, axis=1)
    np.testing.assert_allclose(entries("hadron_sum", events, **options), expected, atol=1e-9)


def test_decayed_particles_are_found_by_their_code(tmp_path):
    disfw.write(tmp_path / "events.root", generated())
    for events in (generated(), disfw.read(tmp_path / "events.root")[100:]):
        pions, photons = entries("hadron", events, pdg=[111]), entries("hadron", events, pdg=[22])
        # Most photons come from a π⁰, and nearly every π⁰ gives two.
        assert ak.sum(ak.num(photons)) / ak.sum(ak.num(pions)) == pytest.approx(2.1, abs=0.15)
        assert ak.sum(pions.z) / ak.sum(photons.z) == pytest.approx(0.9, abs=0.1)
        mass2 = pions.energy**2 - pions.px**2 - pions.py**2 - pions.pz**2
        np.testing.assert_allclose(ak.flatten(mass2), 0.13498**2, atol=1e-5)
    # They are no part of the final state.
    both = entries("pair", events, first={"pdg": [111]}, second={"charge": "charged"})
    assert ak.all(ak.num(both) == ak.num(pions) * ak.num(entries("hadron", events)))
    assert "true_decayed_particles" not in events.with_columns(true_particles=None).columns()
    with pytest.raises(disfw.InputError, match="413 decay, and these events have no record"):
        entries("hadron", events.with_columns(true_decayed_particles=None), pdg=[211, 413])


def test_observe_takes_a_collection_of_your_own():
    events = generated()[:5]
    found = entries(lambda kinematics, side: side.particles[["px", "pdg"]], events)
    assert found.pdg.tolist() == events.truth.particles.pdg.tolist()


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
        ("collection", "dijet", {"pt_max": 3}, "above pt_min"),
        ("observable", "hadron_sum", {"of": "z^2"}, "write a power"),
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


def test_a_file_of_final_particles_alone_gives_no_zero_for_neutral_pions(reference_data):
    full, short = (disfw.read(reference_data / f"generators/sherpa_{n}.hepmc.gz") for n in ("full", "short"))
    assert ak.mean(ak.num(entries("hadron", full, pdg=[111]))) > 5
    with pytest.raises(disfw.InputError, match="111 decay, and these events have no record"):
        entries("hadron", short, pdg=[111])
