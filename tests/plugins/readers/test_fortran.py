"""The text of the EIC's Fortran generators, and eic-smear's tree of the same events."""

import gzip
import pickle
import re

import numpy as np
import pytest
import uproot
from particle_files import (
    NEUTRON,
    Row,
    assert_same_events,
    eictree_columns,
    fortran_text,
    lund_event,
    write_tree,
)

import dis_framework as disfw
from dis_plugins.readers import fortran, text
from dis_plugins.readers.formats import FortranReader

X, Y = np.linspace(0.02, 0.3, 12), np.linspace(0.8, 0.1, 12)


def sample(**details):
    return [
        lund_event(x, y, isr=0.2 * (i % 3 == 1), fsr=0.3 * (i % 3 == 2), phi=i, **details)
        for i, (x, y) in enumerate(zip(X, Y, strict=True))
    ]


@pytest.fixture
def read(tmp_path):
    def reading(content, **options):
        (tmp_path / "events.txt").write_bytes(content)
        return disfw.read(tmp_path / "events.txt", **options)

    return reading


@pytest.mark.parametrize(
    ("generator", "cross_section", "cut"),
    [("PYTHIA", None, "hadronic"), ("DJANGOH", 250, "lepton"), ("RAPGAP", 125, "lepton")],
)
def test_each_generators_layout(read, generator, cross_section, cut):
    events = read(fortran_text(sample(), generator, **{"SIGtot": 0.25, "c.s.": 0.125}))
    assert events.beams == disfw.Beams(18, 275)
    assert events.truth["x"] == pytest.approx(X, rel=1e-4)
    assert events.truth["y"] == pytest.approx(Y, rel=1e-5)
    assert disfw.reconstruct(events, "isigma").x == pytest.approx(X, rel=3e-3)
    assert events.event.tolist() == list(range(1, 13))
    assert (events.origin.cross_section, events.origin.generator_cut) == (cross_section, cut)
    assert generator in events.origin.description


def test_beagle_names_its_nucleus_and_its_fragments(read):
    fragment = Row(1000020040, 1001, np.array([0, 0, 440, np.hypot(440, 3.727)]))
    nucleons = [{}, {"hadron": 2112, "mass": NEUTRON}]
    rows = [[*lund_event(energies=(18, 110), **nucleons[i % 2]), fragment] for i in range(4)]
    content = fortran_text(rows, "BEAGLE", Atarg=208, Ztarg=82)
    events = read(content)
    assert events.beams == disfw.Beams(18, 110, hadron_species="Pb208")
    assert events.truth["x"] == pytest.approx([0.05] * 4, rel=1e-5)
    assert events.truth.stable_particles.charge[:, -1].tolist() == [2] * 4
    with pytest.raises(disfw.InputError, match="differ from the file's"):
        read(content, beams="18x110,Au197")


def test_a_column_of_weights(read):
    assert read(fortran_text(sample(), "DEMP", weight=0.25)).weight.tolist() == [0.25] * 12
    with pytest.raises(disfw.InputError, match="heading names 5 columns"):
        read(fortran_text(sample(), "DEMP").replace(b"weight", b"weight, more"))


def test_a_heading_that_does_not_fit_the_events_gives_no_cross_section(read):
    origin = read(fortran_text(sample(), "DJANGOH").replace(b"SIGtot,", b"SIGtot (fb),")).origin
    assert origin.cross_section is None
    assert "heading" in origin.notes[0]


def test_such_a_heading_still_gives_the_channel(read):
    content = fortran_text(sample(), "DJANGOH", IChannel=[1, 9] * 6).replace(b"SIGtot,", b"SIGtot (fb),")
    assert read(content).event.tolist() == [1, 3, 5, 7, 9, 11]


def test_a_particle_that_left_before_it_decayed_is_final_and_no_beam(read):
    rows = [[*event[:-1], event[-1]._replace(status=4)] for event in sample()]
    assert_same_events(read(fortran_text(rows)), read(fortran_text(sample())))


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.replace(b"\n", b"\r\n"),
        lambda t: t.replace(b"\n", b"\r"),
        lambda t: t.replace(b"\n", b"\n\n"),
        lambda t: re.sub(rb" +", b" ", t),
        lambda t: re.sub(rb" +", b"\t", t),
        lambda t: re.sub(rb"(?m)^ +| +$", b"", t),
        lambda t: re.sub(rb"(\.\d{6}) +-", rb"\1-", t),
        lambda t: t.replace(b"E-01", b"D-01"),
        lambda t: t.replace(b"       0.000000 \n", b"*************** \n"),
        lambda t: b"\xef\xbb\xbf" + t,
        lambda t: t.rstrip(b" =\n"),
        gzip.compress,
    ],
    ids="CRLF CR blank-lines one-space tabs trimmed full-columns D stars BOM no-end gzip".split(),  # noqa: SIM905
)
def test_other_ways_to_save_a_file(read, change):
    content = fortran_text(sample(), "DJANGOH")
    clean, changed = read(content), read(change(content))
    assert_same_events(changed, clean)
    assert changed.origin == clean.origin


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.decode().encode("utf-16"), "UTF-16"),
        (lambda t: t.replace(b".", b","), "event 1 has a line that is damaged"),
        (lambda t: t[:2000] + t[2000:].replace(b"  ", "\N{NO-BREAK SPACE}".encode()), "damaged"),
        (lambda t: re.sub(rb"(?m)^( +[1-9] .{80})", rb"\1\n", t), "columns"),
        (lambda t: re.sub(rb"(?m)^     5 .*\n", b"", t), "event 1 lacks a particle"),
        (lambda t: re.sub(rb"(?m)^     7 .*\n", b"", t), "event 2 lacks a particle"),
        (lambda t: re.sub(rb"(?m)^     0      3 .*\n", b"", t), "event 2 is followed by"),
        (lambda t: re.sub(rb".*finished.*\n", b"", t, count=1), "event 1 is not finished"),
        (lambda t: t[: t.index(b"     0      1")], "holds no events"),
        (lambda t: gzip.compress(t)[:-40], "cut off"),
    ],
)
def test_what_cannot_be_read_is_named(read, change, message):
    with pytest.raises(disfw.InputError, match=message):
        read(change(fortran_text(sample())))


def test_a_file_cut_anywhere_in_an_event_is_an_error(read):
    content = fortran_text(sample()[:2])
    for cut in range(content.rindex(b"     0      2") + 6, content.rindex(b"finished") + 8, 37):
        with pytest.raises(disfw.InputError, match="cut off"):
            read(content[:cut])


def test_joined_files(read):
    assert read(fortran_text(sample()) * 2).truth["y"] == pytest.approx([*Y, *Y], rel=1e-5)


@pytest.mark.parametrize("block", [700, 5000])
@pytest.mark.parametrize("size", [0.3, 1, 5])
def test_the_split_changes_nothing(read, tmp_path, monkeypatch, block, size):
    whole = read(fortran_text(sample()))
    monkeypatch.setattr(fortran, "BLOCK", block)
    source = pickle.loads(pickle.dumps(FortranReader()(disfw.EventFile(str(tmp_path / "events.txt")))))
    assert len(source.split(size)) > 1
    batches = [batch for span in source.split(size) for batch in source.read(*span)]
    assert_same_events(disfw.Events.concatenate(batches), whole)


def test_an_endless_event_is_refused_in_bounded_memory(read, monkeypatch):
    monkeypatch.setattr(text, "LARGEST_EVENT", 2**20)
    with pytest.raises(disfw.InputError, match="larger than 1 MB"):
        read(gzip.compress(fortran_text(sample()) + b" " * 2**25, 1))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_les_houches_files_get_their_remedy(read, pack):
    with pytest.raises(disfw.InputError, match=r"Les Houches.*HepMC"):
        read(pack(b'<?xml version="1.0"?>\n<LesHouchesEvents version="3.0">\n<init>\n'))


def test_the_tree_agrees_with_the_text(read, tmp_path):
    tree = disfw.read(write_tree(tmp_path / "a.root", "EICTree", eictree_columns(sample(), sigTot=0.25)))
    assert_same_events(tree, read(fortran_text(sample())), rtol=1e-4, atol=1e-4)
    assert tree.origin.cross_section == 250


def test_the_trees_logged_cross_section_its_nucleus_and_its_weights(tmp_path):
    path = write_tree(
        tmp_path / "a.root", "EICTree", eictree_columns(sample(), Atarg=197, Ztarg=79, weight=0.5)
    )
    with uproot.update(path) as file:
        file["crossSection"] = "2.5E-004"  # µb
    events = disfw.read(path)
    assert (events.origin.cross_section, events.beams.hadron_species) == (250, "Au197")
    assert (events.weight == 0.5).all()


def with_hadronless(hadron_when_failed):
    """Of twelve events, the first and the last failed, and the sixth repeats the fifth."""
    rows, channel, status = sample(), np.ones(12), np.zeros(12)
    for index in (0, 11):
        failed = lund_event(hadron=hadron_when_failed, jet=-2)
        rows[index], status[index] = [*failed[:-1], failed[-1]._replace(pdg=90)], 15
    rows[5], channel[5] = rows[4], 9
    return rows, channel, status


def assert_the_rest(events):
    kept = np.array([1, 2, 3, 4, 6, 7, 8, 9, 10])
    assert events.event.tolist() == (kept + 1).tolist()
    assert events.truth["y"] == pytest.approx(Y[kept], rel=1e-4)
    assert len(events) / events.origin.cross_section == pytest.approx(12 / 250)  # the file's luminosity
    assert "3 of 12 events" in events.origin.notes[0]


@pytest.mark.parametrize("hadron_when_failed", [2212, 1000791970])
@pytest.mark.parametrize("change", [bytes, gzip.compress, lambda text: text.replace(b"\n", b"\r")])
@pytest.mark.parametrize("block", [3000, 2**20])
def test_djangohs_events_without_hadrons_are_left_out(read, monkeypatch, hadron_when_failed, change, block):
    monkeypatch.setattr(fortran, "BLOCK", block)
    rows, channel, status = with_hadronless(hadron_when_failed)
    content = fortran_text(rows, "DJANGOH", SIGtot=0.25, IChannel=channel, status=status)
    assert_the_rest(read(change(content), beams="18x275"))


def test_they_are_left_out_of_the_tree_too(tmp_path):
    rows, channel, _ = with_hadronless(1000791970)
    columns = eictree_columns(rows, sigTot=0.25, IChannel=channel)
    assert_the_rest(disfw.read(write_tree(tmp_path / "a.root", "EICTree", columns)))


def test_they_are_counted_in_joined_files_and_a_file_of_nothing_else_is_refused(read):
    rows, channel, status = with_hadronless(2212)
    events = read(fortran_text(rows, "DJANGOH", SIGtot=0.25, IChannel=channel, status=status) * 2)
    assert (len(events), events.origin.cross_section) == (18, 187.5)
    with pytest.raises(disfw.InputError, match=r"all its events .* failed to hadronise"):
        read(fortran_text(rows, "DJANGOH", status=15))


@pytest.mark.parametrize("photon", [0.3, np.arange(12) % 2, 1e-8])
def test_beagle_counts_a_photon_that_it_does_not_list(read, photon):
    content = fortran_text(sample(), "BEAGLE", EBrems=photon)
    assert read(content).truth["y"] == pytest.approx(Y, rel=1e-5)
    with pytest.raises(disfw.InputError, match="event 2 lacks a particle"):
        read(re.sub(rb"(?m)^     7 .*\n", b"", content))


@pytest.mark.parametrize(("pdg", "daughters"), [(443, ()), (22, ()), (333, (321, -321))])
def test_sartres_meson_is_final_unless_it_has_daughters(read, pdg, daughters):
    *rows, meson, proton = lund_event()
    rows += [Row(990, 2, 0.1 * proton.p), proton, Row(pdg, 2, meson.p)]
    rows += [Row(daughter, 1, meson.p / 2, (len(rows) - 1,)) for daughter in daughters]
    rows[3] = rows[3]._replace(mothers=(2,))  # it names the photon as the lepton's mother
    events = read(fortran_text([rows], "SARTRE"))
    assert events.measured.particles["pdg"].tolist() == [[2112, *(daughters or [pdg])]]
    assert disfw.reconstruct(events, "jb").y == pytest.approx([0.4], rel=1e-3)
