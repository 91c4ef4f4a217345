"""Hadrons and their pairs against epic-analysis and iguana, and pairs against brute force."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.plugin.registry import create

PIONS = {"first": {"pdg": [211]}, "second": {"pdg": [-211]}}
ANY = {"charge": "any"}


@pytest.fixture(scope="module")
def reference(reference_data):
    """The events, the true kinematics as the references define them, and their tables."""
    folder = reference_data / "spin/kinematics"
    hadrons, pairs = (
        np.genfromtxt(folder / f"{n}.csv", delimiter=",", names=True) for n in ("hadrons", "pairs")
    )
    return disfw.read(reference_data / "samples/eic_18x275.hepmc3.gz")[:200], hadrons, pairs


def true_entries(events, kind, **options):
    return create("collection", kind, options)(events.true_kinematics, events.truth)


def turn(a, b):
    return np.abs(np.angle(np.exp(1j * (a - b))))


def test_hadrons_are_those_of_epic_analysis(reference):
    events, table, _ = reference
    ours = true_entries(events, "hadron", pdg=[211, -211, 321, -321])
    np.testing.assert_array_equal(ours.owner + 1, table["event"])
    np.testing.assert_array_equal(ours["pdg"], table["pdg"])
    for name, column in {"z": "z", "pt": "pT", "qt": "qT", "xf": "xF", "mx": "MX"}.items():
        np.testing.assert_allclose(ours[name], table[column], rtol=1e-5, atol=1e-5, err_msg=name)
    in_plane = turn(table["phi_h"], table["phi_h_numpy"]) > 1e-3  # epic-analysis gives an error code there
    assert in_plane.sum() == 6
    assert turn(ours["phi"], table["phi_h"])[~in_plane].max() < 1e-5


def test_pairs_are_those_of_iguana(reference):
    events, hadrons, table = reference
    ours, pions = true_entries(events, "pair", **PIONS), hadrons[abs(hadrons["pdg"]) == 211]
    plus, minus = pions["id"][ours["first_row"]], pions["id"][ours["second_row"]]
    order = np.lexsort((minus, plus, ours.owner))
    table = np.sort(table, order=["event", "id_plus", "id_minus"])
    np.testing.assert_array_equal([plus[order], minus[order]], [table["id_plus"], table["id_minus"]])
    columns = {
        "z": "z",
        "mass": "Mh",
        "pt": "pT",
        "xf": "xF",
        "mx2": "MX2",
        "theta": "theta",
        "theta_cm": "theta_cm",
    }
    for name, column in columns.items():
        np.testing.assert_allclose(ours[name][order], table[column], rtol=1e-5, atol=1e-5, err_msg=name)
    assert turn(ours["phi_r"][order], table["phi_R"]).max() < 1e-5
    apart = turn(ours["phi"][order], table["phi_h"])
    assert np.isnan(apart).sum() == 1  # iguana's, in the lepton plane
    # Three pairs run along the boson, with a p_T of 1 keV, and the file's rounding turns them.
    along = table["pT"] < 2e-6
    assert along.sum() == 3
    assert np.nanmax(apart[~along]) < 1e-5
    assert apart[along].max() < 1e-4


def events_of(charges, seed=0):
    """Pions far apart from each other, with these charges in each event."""
    counts, flat = [len(event) for event in charges], np.array([c for event in charges for c in event], float)
    place = np.concatenate([np.arange(count) for count in counts])
    fields = {
        "pt": np.random.default_rng(seed).uniform(0.3, 3, len(flat)),
        "eta": place % 6 / 2 - 1,
        "phi": place - 3.0,
    }
    particles = disfw.Entries.from_counts(counts, fields | {"mass": 0 * flat + 0.14, "charge": flat})
    lepton = {"lepton_energy": 15, "lepton_theta": 2.5, "lepton_phi": 1}
    return disfw.Events.from_columns(
        "18x275", particles=particles, **{name: np.full(len(counts), value) for name, value in lepton.items()}
    )


def measured_pairs(events, **options):
    return create("collection", "pair", options)(disfw.reconstruct(events, "el"), events.measured)


CHARGES = st.lists(st.lists(st.sampled_from([-1, 0, 1]), max_size=6), min_size=1, max_size=4)
KINDS = {"positive": {1}, "negative": {-1}, "charged": {1, -1}, "any": {1, 0, -1}}


@given(CHARGES, st.sampled_from(list(KINDS)), st.sampled_from(list(KINDS)))
def test_each_pair_counts_once(charges, first, second):
    events = events_of(charges)
    pairs = measured_pairs(events, first={"charge": first}, second={"charge": second}).to_awkward()
    for found, particles in zip(pairs, events.measured.particles, strict=True):
        expected = []
        for two in combinations(sorted(particles, key=lambda p: -p.p), 2):
            fitting = [
                (a, b) for a, b in (two, two[::-1]) if a.charge in KINDS[first] and b.charge in KINDS[second]
            ]
            expected += [(a.pt, b.pt, (a + b).mass, a.deltaR(b)) for a, b in fitting[:1]]
        names = ("first_lab_pt", "second_lab_pt", "mass", "delta_r")
        ours = zip(*(found[name].tolist() for name in names), strict=True)
        np.testing.assert_allclose(sorted(ours, key=lambda r: r[2]), sorted(expected, key=lambda r: r[2]))


@given(CHARGES, st.integers(0, 100))
def test_a_pair_is_matched_if_both_its_hadrons_are(charges, seed):
    made, rng = events_of(charges), np.random.default_rng(seed)
    hadrons = made.measured.hadrons
    hadrons = hadrons.with_columns(label=np.arange(hadrons.offsets[-1]))
    shuffled = hadrons.taken(hadrons.offsets, np.lexsort((rng.random(hadrons.offsets[-1]), hadrons.owner)))
    measured, true = (
        measured_pairs(
            made.with_columns(particles=h.select(rng.random(h.offsets[-1]) < 0.8)), first=ANY, second=ANY
        )
        for h in (shuffled, hadrons)
    )
    seen, known = (list(zip(p["first_label"], p["second_label"], strict=True)) for p in (measured, true))
    expected = [known.index(pair) if pair in known else -1 for pair in seen]
    assert create("collection", "pair").match(measured, true).tolist() == expected


def test_too_many_pairs_and_misspelt_options_are_refused():
    with pytest.raises(disfw.InputError, match="1,002,001 pairs"):
        measured_pairs(events_of([[1, -1] * 1001]))
    with pytest.raises(disfw.InputError, match=r"option first.*pgd"):
        create("collection", "pair", {"first": {"pgd": [211]}})


def test_pairs_are_unfolded():
    pytest.importorskip("pythia8mc")
    events = disfw.simulate(2000, "18x275,-25mrad", generator="pythia", q2_min=20, detector="epic", seed=2)
    cuts = {"first_z": {"min": 0.05}, "second_z": {"min": 0.05}}
    axes = {"mass": [0.3, 0.65, 0.9, 1.4, 3], "delta_r": [0, 0.3, 0.6, 1, 3]}
    bins = {n: {"per": "pair", "truth": {n: edges}, "entry_cuts": cuts} for n, edges in axes.items()}
    analysis = disfw.Analysis(samples={"mc": {"events": events}}, methods=["el"], measurements=bins)
    result = disfw.run(analysis.replace(studies=False))
    for name in axes:
        spectrum = result[name, "el"].spectrum
        assert (abs(spectrum.values - spectrum.truth) < 3.5 * spectrum.errors).all()
    # Angles are measured well, so few pairs change bins. Their mass does, where a proton passes for a pion.
    response = result["delta_r", "el"].response
    selected = response.migrations.values[1:-1, 1:-1].reshape(4, 2, 4).sum(axis=1)
    assert (selected.diagonal() > 0.95 * selected.sum(axis=0)).all()
