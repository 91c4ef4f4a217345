"""What a generator's file says of itself: cross section, cut, weights and nucleus."""

import numpy as np
import pytest
from particle_files import (
    NEUTRON,
    PROTON,
    dis_event,
    dot,
    hepmc_events,
    lund_event,
    write_hepmc,
    write_hepmc_tree,
)

import dis_framework as disfw

S = 2 * 18 * (275 + np.sqrt(275**2 - PROTON**2))
both_versions = pytest.mark.parametrize("version", [2, 3])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events.hepmc"


def falling(count, seed=1):
    """Q² above 10 GeV², as the propagator has it."""
    return 1 / np.random.default_rng(seed).uniform(1e-3, 0.1, count)


def at(q2, make=dis_event, isr=0.0, **details):
    return make(q2 / (S * 0.4 * (1 - isr)), 0.4, isr=isr, **details)


@both_versions
@pytest.mark.parametrize(
    ("stated", "kept"), [((1, 0), False), ((1, 0.05), True), (68_900, True), (68_900e3, False), (1e-3, True)]
)
def test_a_cross_section_that_cannot_be_true_is_unknown(path, version, stated, kept):
    """Pythia gives 68,900 pb above 10 GeV² at these beams."""
    write_hepmc(path, [at(q2) for q2 in falling(40)], version, cross_sections=[stated] * 40)
    origin = disfw.read(path).origin
    assert origin.cross_section == (np.ravel(stated)[0] if kept else None)
    assert any("set aside" in note for note in origin.notes) != kept


def test_a_sample_generated_flat_in_q2_keeps_its_cross_section(path):
    q2 = np.random.default_rng(2).uniform(1, 5000, 40)
    write_hepmc(path, [at(each) for each in q2], weights=q2**-2, cross_sections=[9e5] * 40)
    assert disfw.read(path).origin.cross_section == 9e5


@pytest.mark.parametrize("make", [dis_event, lund_event])
@pytest.mark.parametrize("cut", ["hadronic", "lepton"])
def test_the_generators_cut_is_found_from_the_sharp_edge(path, make, cut):
    random = np.random.default_rng(3)
    rows = []
    for q2, kind, loss in zip(
        falling(250), random.integers(3, size=250), random.uniform(0, 0.7, 250), strict=True
    ):
        isr, fsr = loss * (kind == 1), loss * (kind == 2)
        rows.append(at(q2 * (1 - isr) / (1 - fsr) if cut == "lepton" else q2, make, isr, fsr=fsr))
    events = disfw.read(write_hepmc(path, rows))
    assert events.origin.generator_cut == cut
    assert events.truth["q2_generated"] == pytest.approx(falling(250), rel=1e-6)
    assert any("direction" in note for note in events.origin.notes) == (make is lund_event)
    other = "lepton" if cut == "hadronic" else "hadronic"
    overruled = disfw.read(path, generator_cut=other)
    assert overruled.origin.generator_cut == other
    assert overruled.truth["q2_generated"].min() < 8
    with pytest.raises(disfw.InputError, match="Did you mean 'lepton'"):
        disfw.read(path, generator_cut="leptonic")


NAMES, WEIGHTS = ("MEWeight", "Weight", "isr:muR=0.5"), [[7.0, 2.0, 3.0], [8.0, 4.0, 5.0]]


@both_versions
def test_the_nominal_weight_is_taken_by_name_and_the_others_are_offered(path, version):
    write_hepmc(path, [dis_event()] * 2, version, names=NAMES, weights=WEIGHTS, cross_sections=[5.0] * 2)
    events = disfw.read(path)
    assert (events.weight.tolist(), events.origin.cross_section, events.origin.notes) == ([2, 4], 5, ())
    assert events.truth["weight_isr_muR=0.5"].tolist() == [3, 5]
    disfw.write(path.with_suffix(".root"), events)
    assert disfw.read(path.with_suffix(".root")).truth["weight_isr_muR=0.5"].tolist() == [3, 5]
    varied = disfw.read(path, weight="isr:muR=0.5")
    assert (varied.weight.tolist(), varied.truth["weight_Weight"].tolist()) == ([3, 5], [2, 4])
    assert varied.origin.cross_section is None  # it is the nominal weight's
    with pytest.raises(disfw.InputError, match="Did you mean 'Weight'"):
        disfw.read(path, weight="weight")


def test_without_a_nominal_name_the_first_weight_counts_and_the_user_is_told(path):
    write_hepmc(path, [dis_event()] * 2, names="abc", weights=WEIGHTS, cross_sections=[5.0] * 2)
    assert disfw.read(path).weight.tolist() == [7, 8]
    assert "'a'" in disfw.read(path).origin.notes[0]
    chosen = disfw.read(path, weight="b").origin
    assert (chosen.cross_section, chosen.notes) == (5, ())


@both_versions
def test_joined_files_whose_weights_differ_are_refused(path, version):
    texts = [
        write_hepmc(path, [dis_event()] * 2, version, names=names, weights=WEIGHTS).read_bytes()
        for names in (NAMES, NAMES[::-1])
    ]
    path.write_bytes(b"".join(texts))
    with pytest.raises(disfw.InputError, match="weights have other names"):
        disfw.read(path)


def test_named_weights_in_the_root_tree(path):
    events = hepmc_events([dis_event()] * 2, names=NAMES, weights=WEIGHTS)
    found = disfw.read(write_hepmc_tree(path, events, NAMES))
    assert (found.weight.tolist(), found.truth["weight_MEWeight"].tolist()) == ([2, 4], [7, 8])


def nucleons(codes, energies=None):
    return [
        dis_event(energies=(18, energy), hadron=code, mass=PROTON if code == 2212 else NEUTRON)
        for code, energy in zip(codes, [110] * len(codes) if energies is None else energies, strict=True)
    ]


def test_the_first_nucleon_is_never_taken_for_the_nucleus(tmp_path):
    paths = [
        write_hepmc(tmp_path / f"{codes[0]}.hepmc", nucleons(codes * 3))
        for codes in ([2212, 2112], [2112, 2212])
    ]
    unnamed, named = disfw.read(paths), disfw.read(paths, beams="18x110,Pb208")
    assert (unnamed.beams.hadron_species, named.beams.hadron_species) == ("nucleus", "Pb208")
    assert ("Pb208" in unnamed.origin.notes[0], named.origin.notes) == (True, ())
    assert named.truth["x"] == pytest.approx([0.05] * 12)
    with pytest.raises(disfw.InputError, match="differ from the file's"):
        disfw.read(paths, beams="18x110,n")


def test_nucleons_with_fermi_motion_take_the_stated_energy_and_keep_their_own_x(path):
    rows = nucleons([2212] * 10, np.random.default_rng(4).normal(113, 8, 10))
    events = disfw.read(write_hepmc(path, rows), beams="18x110,d")
    assert events.beams == disfw.Beams(18, 110, hadron_species="d")
    assert events.truth["q2"] == pytest.approx([0.04 * dot(event[0].p, event[1].p) for event in rows])


def test_protons_are_no_nucleus_and_do_not_turn_into_neutrons(path):
    with pytest.raises(disfw.InputError, match="differ from the file's"):
        disfw.read(write_hepmc(path, nucleons([2212] * 3)), beams="18x110,Pb208")
    with pytest.raises(disfw.InputError, match="event 201 has other beams"):
        disfw.read(write_hepmc(path, nucleons([2212] * 200 + [2112])))


@pytest.mark.parametrize(
    ("leptons", "current"), [((11, 11), "neutral"), ((12, 12), "charged"), ((11, 12), None)]
)
def test_the_current_is_that_of_the_scattered_leptons(path, leptons, current):
    write_hepmc(path, [dis_event(outgoing=lepton) for lepton in leptons])
    assert disfw.read(path).origin.current == current


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "names",
    [
        ("MUF=0.5_MUR=0.5_MERGING=0.000", "Weight_MERGING=0.000", "x"),
        ("MUF=2.0_MUR=1.0_PDF=247000_MERGING=45.000", "Weight_MERGING=45.000", "x"),
        ("MUF=2.0_MUR=1.0", "Weight", "Weight_MERGING=45.000"),
    ],
)
def test_madgraphs_nominal_weight(path, version, names):
    write_hepmc(path, [dis_event()] * 2, version, names=names, weights=WEIGHTS, cross_sections=[5.0] * 2)
    events = disfw.read(path)
    assert (events.weight.tolist(), events.origin.cross_section, events.origin.notes) == ([2, 4], 5, ())


@pytest.mark.parametrize(
    "names", [("Weight_MERGING=30.000", "Weight_MERGING=45.000", "x"), ("MUR0.5_MUF1", "MUR1_MUF1", "x")]
)
def test_a_variation_never_counts_unasked(path, names):
    write_hepmc(path, [dis_event()] * 2, names=names, weights=WEIGHTS)
    with pytest.raises(disfw.InputError, match=f"choose one with weight.*{names[1]}"):
        disfw.read(path)
    assert disfw.read(path, weight=names[1]).weight.tolist() == [2, 4]
