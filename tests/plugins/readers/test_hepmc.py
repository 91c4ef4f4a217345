import gzip
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from particle_files import NEUTRON, assert_same_events, dis_event, hepmc_events, write_hepmc, write_hepmc_tree

import dis_framework as disfw
from dis_framework.plugin.registry import create
from dis_plugins.readers import hepmc
from dis_plugins.readers.formats import HepMCReader
from dis_plugins.readers.hepmc_text import parse

X, Y = np.linspace(0.02, 0.3, 12), np.linspace(0.8, 0.1, 12)
both_versions = pytest.mark.parametrize("version", [2, 3])


def sample(**details):
    return [
        dis_event(x, y, isr=0.1 * (i % 3), fsr=0.2 * (i % 2), phi=i, **details)
        for i, (x, y) in enumerate(zip(X, Y, strict=True))
    ]


def assert_right(events):
    assert events.truth["x"] == pytest.approx(X, rel=1e-7)
    assert events.truth["y"] == pytest.approx(Y, rel=1e-7)
    found = disfw.reconstruct(events, "isigma")
    assert found.x == pytest.approx(X, rel=3e-3)
    assert found.q2 == pytest.approx(events.truth["q2"], rel=3e-3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events.dat"


@both_versions
def test_kinematics_weights_numbers_and_the_last_cross_section(path, version):
    weights, numbers = np.linspace(-1, 2, 12), list(range(100, 136, 3))
    write_hepmc(
        path, sample(angle=-0.025), version, weights=weights, numbers=numbers, cross_sections=range(1, 13)
    )
    events = disfw.read(path)
    assert_right(events)
    assert events.beams == disfw.Beams(18, 275, -0.025)
    assert events.weight == pytest.approx(weights)
    assert events.event.tolist() == numbers
    assert events.origin.cross_section == 12
    assert events.origin.generator_level
    assert f"HepMC{version}" in events.origin.description


@pytest.mark.parametrize("unit", ["GEV", "MEV"])
def test_the_root_tree_agrees_with_the_text(tmp_path, path, unit):
    details = {"weights": np.linspace(1, 2, 12), "numbers": list(range(7, 19))}
    tree = write_hepmc_tree(
        tmp_path / "events.root", hepmc_events(sample(angle=-0.025), unit=unit, **details)
    )
    assert_right(disfw.read(tree))
    assert_same_events(
        disfw.read(tree), disfw.read(write_hepmc(path, sample(angle=-0.025), **details)), 1e-8, 1e-9
    )


@pytest.mark.parametrize("energies", [(10.0, 130.0), (9.781, 100.0)])
def test_beam_energies_are_not_rounded_to_known_ones(path, energies):
    events = disfw.read(write_hepmc(path, sample(energies=energies)))
    assert (events.beams.lepton, events.beams.hadron) == energies
    assert disfw.reconstruct(events, "el").y[0] == pytest.approx(Y[0], rel=1e-4)


def test_stated_beams_are_checked_against_the_file(path):
    write_hepmc(path, sample(energies=(9.781, 100.0)))
    assert disfw.read(path, beams="9.8x100").beams.lepton == 9.781
    with pytest.raises(disfw.InputError, match=r"stated beams .* differ from the file's \(e- 9.781"):
        disfw.read(path, beams="10x100")


@pytest.mark.parametrize(("pdg", "species"), [(-11, "e+"), (13, "mu-")])
def test_other_lepton_beams(path, pdg, species):
    events = disfw.read(write_hepmc(path, sample(lepton=pdg)))
    assert events.beams.lepton_species == species
    assert_right(events)


@pytest.mark.parametrize(
    ("pdg", "species", "mass", "scale"),
    [
        (2112, "n", NEUTRON, 1),
        (1000010020, "d", 0.93780647, 2),
        (1000791970, "Au197", 0.93134, 197),
        (1000020030, "He3", 0.93613, 1),
    ],
)
def test_neutrons_and_ions_count_per_nucleon_and_w_has_their_mass(path, pdg, species, mass, scale):
    rows = sample(energies=(10.0, 110.0), hadron=pdg, mass=mass)
    rows = [[beam, target._replace(p=scale * target.p), *rest] for beam, target, *rest in rows]
    events = disfw.read(write_hepmc(path, rows))
    assert events.beams == disfw.Beams(10, 110, hadron_species=species)
    assert_right(events)
    total = rows[0][5].p + rows[0][6].p
    w = create("observable", "w")(events.true_kinematics, events.truth)[0]
    assert w**2 == pytest.approx(total[3] ** 2 - total[:3] @ total[:3], abs=1e-3)


@pytest.mark.parametrize(
    "turn",
    [
        np.diag([1, -1, -1]),
        np.diag([-1, 1, -1]),
        [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
        [[0.8, 0, 0.6], [0, 1, 0], [-0.6, 0, 0.8]],
        [[0, 0, 1], [0, 1, 0], [-1, 0, 0]],
    ],
    ids=["hadron along -z", "turned about y", "vertical crossing", "tilted", "beams along x"],
)
def test_beams_in_any_direction(path, turn):
    rows = [
        [row._replace(p=[*np.dot(turn, row.p[:3]), row.p[3]]) for row in event]
        for event in sample(angle=-0.025)
    ]
    events = disfw.read(write_hepmc(path, rows))
    assert_right(events)
    assert abs(events.beams.crossing_angle) == 0.025
    stable = events.truth.stable_particles
    assert (stable.pz[stable.pdg == 2112][:, 0].to_numpy() > 190).all()  # the remnant


def test_a_hadron_that_is_neither_fast_nor_at_rest_is_refused(path):
    with pytest.raises(disfw.InputError, match="too slow"):
        disfw.read(write_hepmc(path, [dis_event(energies=(160.0, 3.0), mass=NEUTRON)]))


def test_a_change_of_beams_within_a_file_is_refused(path):
    with pytest.raises(disfw.InputError, match="has other beams"):
        disfw.read(write_hepmc(path, sample(energies=(10.0, 100.0)) + sample(energies=(10.0, 130.0))))


def test_a_record_without_beams_takes_the_stated_ones(path):
    final = [row._replace(mothers=()) for row in dis_event() if row.status == 1]
    write_hepmc(path, [final] * 2)
    with pytest.raises(disfw.InputError, match="does not state its beams"):
        disfw.read(path)
    assert disfw.read(path, beams="18x275").truth["y"] == pytest.approx([0.4, 0.4])


@both_versions
def test_mev(path, version):
    events = disfw.read(write_hepmc(path, sample(), version, unit="MEV"))
    assert events.beams == disfw.Beams(18, 275)
    assert_right(events)


@both_versions
@pytest.mark.parametrize(
    "change",
    [
        lambda text: b"\n" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.rstrip(),
        lambda text: text[: text.rindex(b"HepMC::")],
        gzip.compress,
    ],
    ids=["blank line", "CRLF", "byte order mark", "no last newline", "no footer", "gzip"],
)
def test_other_ways_to_save_a_file(path, version, change):
    clean = disfw.read(write_hepmc(path, sample(), version, cross_sections=[5.0] * 12))
    path.write_bytes(change(path.read_bytes()))
    assert_same_events(disfw.read(path), clean)
    assert disfw.read(path).origin == clean.origin


@both_versions
def test_joined_files_are_numbered_by_entry(path, version):
    path.write_bytes(write_hepmc(path, sample(), version).read_bytes().replace(b"W nominal", b"W 0") * 2)
    events = disfw.read(path)
    assert events.event.tolist() == list(range(24))
    assert (events.weight == 1).all()


@both_versions
def test_a_file_cut_anywhere_in_an_event_is_an_error(path, version):
    text = write_hepmc(path, sample()[:3], version).read_bytes()
    start, stop = text.rindex(b"\nE ") + 2, text.rindex(b"\nHepMC::") + 1
    line_ends = [at + 1 for at in range(start, stop - 1) if text[at] == ord("\n")]
    for cut in [*range(start, stop, 23), *line_ends, stop - 1]:
        path.write_bytes(text[:cut])
        with pytest.raises(disfw.InputError, match="cut off"):
            disfw.read(path)


def test_a_cut_gzip_stream_is_an_error(path):
    path.write_bytes(gzip.compress(write_hepmc(path, sample()).read_bytes())[:-40])
    with pytest.raises(disfw.InputError, match="cut off"):
        disfw.read(path)


@both_versions
@pytest.mark.parametrize(
    "damage", [lambda line: b"", lambda line: line[:40] + b"\n", lambda line: line.replace(b".", b"x", 1)]
)
def test_a_damaged_line_in_the_middle_names_its_event(path, version, damage):
    lines = write_hepmc(path, sample(), version).read_bytes().splitlines(keepends=True)
    at = next(i for i, line in enumerate(lines) if line.startswith(b"E 5 "))
    at = next(i for i in range(at, len(lines)) if lines[i].startswith(b"P "))
    path.write_bytes(b"".join([*lines[:at], damage(lines[at]), *lines[at + 1 :]]))
    with pytest.raises(disfw.InputError, match="event 5 has"):
        disfw.read(path)


@both_versions
def test_a_missing_cross_section_is_none(path, version):
    assert disfw.read(write_hepmc(path, sample(), version)).origin.cross_section is None


def test_all_weights_zero(path):
    with pytest.raises(disfw.InputError, match="all weights are zero"):
        disfw.read(write_hepmc(path, sample(), weights=[0.0] * 12))


def test_a_header_without_events(path):
    path.write_text(
        "HepMC::Version 3.02.05\nHepMC::Asciiv3-START_EVENT_LISTING\nHepMC::Asciiv3-END_EVENT_LISTING\n"
    )
    with pytest.raises(disfw.InputError, match="holds no events"):
        disfw.read(path)


@both_versions
@pytest.mark.parametrize("block", [500, 5000])
def test_the_split_changes_nothing(path, version, block, monkeypatch):
    whole = disfw.read(write_hepmc(path, sample(angle=-0.025), version, numbers=[0] * 12))
    monkeypatch.setattr(hepmc, "BLOCK", block)
    source = pickle.loads(pickle.dumps(HepMCReader()(disfw.EventFile(str(path)))))
    assert len(source.split(4)) > 1
    assert_same_events(
        disfw.Events.concatenate([b for span in source.split(4) for b in source.read(*span)]), whole
    )


def test_a_url(path):
    assert_right(disfw.read(write_hepmc(path, sample()).as_uri()))


@given(st.floats(-1e30, 1e30), st.sampled_from(["{!r}", "{:.16e}", "{:+.22E}", "{:.5f}", "{:g}"]))
def test_numbers_are_parsed_as_python_does(value, form):
    word = form.format(value)
    record, _, _ = parse(f"E 1 0 1\nP 1 0 11 {word} 0 0 1 0 1\n".encode(), 3)
    assert record.momentum[0, 0] == pytest.approx(float(word), rel=1e-15, abs=1e-280)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\nU GEV", b" @ 0.1 0 0 0\nU GEV"),
    ],
    ids=["as written", "CRLF", "with the event's position"],
)
def test_early_hepmc3_under_the_header_of_hepmc2(path, change):
    write_hepmc(path, sample(), 3, weights=np.arange(1.0, 13), cross_sections=[5.0] * 12)
    path.write_bytes(change(path.read_bytes().replace(b"Asciiv3", b"IO_GenEvent")))
    events = disfw.read(path)
    assert_right(events)
    assert (events.weight.tolist(), events.origin.cross_section) == (list(range(1, 13)), 5)
    assert "HepMC3" in events.origin.description
