import gzip
import pickle
from itertools import accumulate

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import uproot
import vector
from hypothesis import given
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.inputs.sources import installed_readers, open_file
from dis_framework.model.event_file import ReadOptions
from dis_plugins.readers.blocks import chunks, spans

HERA = disfw.Beams(27.6, 920)
BINARY = ("ttree", "rntuple", "parquet")
RNG = np.random.default_rng(1)
TABLE = {
    "Ee": RNG.uniform(10, 30, 30),
    "LEPTON_THETA": RNG.uniform(1, 3, 30),
    "true_x": RNG.random(30),
    "true_y": RNG.random(30),
    "true_Q2": RNG.random(30),
    "weight": RNG.random(30),
    "zvtx": RNG.integers(-9, 9, 30),
    "unused": RNG.random(30),
}
MAP = {"lepton_energy": "Ee", "vertex": "zvtx"}


def written(folder, kind, columns, block=10):
    """The columns in a file of that kind, with a new cluster every `block` rows."""
    array, path = ak.Array(columns), folder / f"table.{kind if kind in ('parquet', 'csv') else 'root'}"
    if kind == "parquet":
        pq.write_table(ak.to_arrow_table(array, extensionarray=False), path, row_group_size=block)
    elif kind == "csv":
        pyarrow.csv.write_csv(pa.table(columns), path)
    else:
        blocks = [{name: array[name][i : i + block] for name in columns} for i in range(0, len(array), block)]
        with uproot.recreate(path) as file:
            tree = (file.mktree if kind == "ttree" else file.mkrntuple)("t", blocks[0])
            for rows in blocks[1:]:
                tree.extend(rows)
    return path


@pytest.mark.parametrize("kind", [*BINARY, "csv"])
def test_mapped_and_standard_columns_are_read(tmp_path, kind):
    found = disfw.read(written(tmp_path, kind, TABLE), beams=HERA, columns=MAP).columns()
    expected = {
        name.lower(): TABLE[name] for name in ("LEPTON_THETA", "true_x", "true_y", "true_Q2", "weight")
    }
    expected |= {"lepton_energy": TABLE["Ee"], "vertex": TABLE["zvtx"], "event": np.arange(30)}
    np.testing.assert_equal(found, expected)


@pytest.mark.parametrize("kind", BINARY)
def test_ranges_follow_the_clusters_and_keep_the_entry_numbers(tmp_path, kind):
    source = open_file(str(written(tmp_path, kind, TABLE)), ReadOptions(HERA, MAP), installed_readers())
    source = pickle.loads(pickle.dumps(source))
    assert source.split(6) == [(0, 10), (10, 20), (20, 30)]
    assert source.split(25) == [(0, 20), (20, 30)]
    for start, stop in ((10, 20), (7, 23)):
        events = disfw.Events.concatenate(list(source.read(start, stop)))
        np.testing.assert_array_equal(events.event, np.arange(start, stop))
        np.testing.assert_array_equal(events.weight, TABLE["weight"][start:stop])


@given(st.lists(st.integers(1, 50), max_size=20), st.integers(1, 120))
def test_spans_hold_every_row_once(blocks, size):
    edges = [0, *accumulate(blocks)]
    found = spans(edges, size)
    assert [row for span in chunks(edges, size) for row in range(*span)] == list(range(edges[-1]))
    assert [row for span in found for row in range(*span)] == list(range(edges[-1]))
    for start, stop in found:
        assert stop - start <= size or edges.index(stop) == edges.index(start) + 1


@pytest.mark.parametrize("kind", [*BINARY, "csv"])
def test_one_large_block_comes_in_bounded_batches(tmp_path, kind):
    path = written(tmp_path, kind, {"hfs_sigma": np.arange(3e5) / 7, "hfs_pt": np.arange(3e5) / 3}, 10**6)
    batches = list(disfw.iterate(path, beams=HERA))
    assert max(map(len, batches)) <= 250_000
    events = disfw.Events.concatenate(batches)
    np.testing.assert_array_equal(events.measured["hfs_sigma"], events.event / 7)
    assert len(events) == 300_000


@pytest.mark.parametrize("kind", BINARY)
def test_an_index_past_a_list_is_nan_and_never_the_next_event(tmp_path, kind):
    columns = {"E": ak.Array([[1.0, 2.0], [], [3.0], [4.0, 5.0, 6.0]]), "p": np.arange(12.0).reshape(4, 3)}
    path = written(tmp_path, kind, columns, 2)
    measured = disfw.read(path, beams=HERA, columns={"hfs_sigma": "E[1]", "hfs_pt": "p[2]"}).measured
    np.testing.assert_array_equal(measured["hfs_sigma"], [2, np.nan, np.nan, 5])
    np.testing.assert_array_equal(measured["hfs_pt"], [2, 5, 8, 11])
    with pytest.raises(disfw.InputError, match=r"holds a list per event; write it as E\[0\]"):
        disfw.read(path, beams=HERA, columns={"hfs_sigma": "E"})


def test_parquet_nulls_and_flags(tmp_path):
    table = pa.table({"hfs_sigma": [1.5, None], "n": [None, 3], "ok": [True, False], "name": ["a", "b"]})
    pq.write_table(table, tmp_path / "a.parquet")
    measured = disfw.read(tmp_path / "a.parquet", beams=HERA, columns={"n": "n", "ok": "ok"}).measured
    np.testing.assert_equal(dict(measured), {"hfs_sigma": [1.5, np.nan], "n": [np.nan, 3], "ok": [1, 0]})
    with pytest.raises(disfw.InputError, match="'name' does not hold numbers"):
        disfw.read(tmp_path / "a.parquet", beams=HERA, columns={"hfs_pt": "name"})


def test_the_mapped_form_of_the_hadrons_wins(tmp_path):
    values = {"hfs_sigma": 99, "hfs_pt": 99, "x": 3, "hfs_py": 4, "hfs_pz": 1, "E": 8}
    path = written(tmp_path, "parquet", {name: [value] for name, value in values.items()})
    mapped = disfw.read(path, beams=HERA, columns={"hfs_px": "x", "hfs_energy": "E"}).measured
    assert (mapped["hfs_sigma"], mapped["hfs_pt"]) == (7, 5)
    assert disfw.read(path, beams=HERA).measured["hfs_sigma"] == 99


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (TABLE, {"columns": {"lepton_energy": "Eee"}}, "unknown column 'Eee'. Did you mean 'Ee'.*zvtx"),
        (TABLE, {"columns": {"lepton_energy": "Ee[0]"}}, "one value per event"),
        (TABLE, {"columns": {"particles": "Ee"}}, "cannot be called"),
        (TABLE, {"beams": None}, "does not state its beams"),
        (TABLE, {"beams": "18x275,-25mrad"}, "state the table's frame"),
        (TABLE, {"frame": "breit"}, "must be .lab. or .head-on."),
        (TABLE, {"beams": "18x275,-25mrad", "frame": "lab", "columns": MAP}, "needs lepton_phi"),
        (TABLE, {"tree": "T"}, "unknown tree 'T'.*Available: t"),
        ({"a": [1.0], "weight": [1.0]}, {}, "no column has the name.*It has: a, weight"),
        ({"hfs_px": [1.0], "E": [1.0]}, {}, "lacks hfs_py.*It has: hfs_px, E"),
        ({"HFS_pt": [1.0], "hfs_PT": [1.0]}, {}, "could both be hfs_pt"),
        ({"p": np.ones((1, 3))}, {"columns": {"hfs_pt": "p[3]"}}, r"3 entries, so no \[3\]"),
    ],
)
def test_mistakes_get_one_clear_error(tmp_path, columns, options, message):
    with pytest.raises(disfw.InputError, match=f"table.root: .*{message}"):
        disfw.read(written(tmp_path, "ttree", columns), **{"beams": HERA} | options)


def test_several_trees_need_a_name(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        for value, name in enumerate(("one", "folder/two", "one")):
            file.mktree(name, {"hfs_pt": np.array([float(value)])})
    with pytest.raises(disfw.InputError, match=r"several trees \(one, folder/two\)"):
        disfw.read(tmp_path / "a.root", beams=HERA)
    assert disfw.read(tmp_path / "a.root", beams=HERA, tree="folder/two").measured["hfs_pt"] == 1
    assert disfw.read(tmp_path / "a.root", beams=HERA, tree="one").measured["hfs_pt"] == 2  # the last cycle


@pytest.mark.parametrize("kind", [*BINARY, "csv"])
def test_a_truncated_file_is_an_error(tmp_path, kind):
    path = written(tmp_path, kind, TABLE)
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(disfw.InputError, match="cut off"):
        disfw.read(path, beams=HERA, columns=MAP)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b"\xef\xbb\xbfevent;hfs_pt;note\r\n7;1.5;caf\xe9\r\n\r\n8;;x"),
        ("a.CSV", b'"Event", "HFS_PT" \n7, 1.5\n   \n,\n8,nan\n'),
        ("a.tsv", b"event\thfs_pt\r7\t15E-1\r8\tNA\r"),
        ("a.csv", b"# event,hfs_pt\n7.000e+00,1.5\n8.000e+00,nan\n"),
        ("a.csv.gz", gzip.compress(b",event,hfs_pt\n0,7,1.5\n1,8,\n", mtime=0)),
    ],
)
def test_csv_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    found = disfw.read(tmp_path / name, beams=HERA).columns()
    np.testing.assert_equal(found, {"event": [7, 8], "weight": [1, 1], "hfs_pt": [1.5, np.nan]})


def test_a_csv_event_with_nothing_measured_is_kept(tmp_path):
    (tmp_path / "a.csv").write_text("hfs_sigma,hfs_pt\n1,2\n,\n3,4\n")
    np.testing.assert_equal(disfw.read(tmp_path / "a.csv", beams=HERA).measured["hfs_pt"], [2, np.nan, 4])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"event;hfs_pt\n1;2,5\n", "column 'hfs_pt'.*Row #2.*'2,5'.*decimal point"),
        (b"hfs_pt,hfs_pt\n1,2\n", "several columns called 'hfs_pt'"),
        (b"My events\nevent,hfs_pt\n1,2\n", "first line, 'My events'"),
        ("event,hfs_pt\n1,2\n".encode("utf-16"), "UTF-8"),
        (b"event,hfs_pt\n", "no events"),
    ],
)
def test_ambiguous_csv_is_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(disfw.InputError, match=message):
        disfw.read(tmp_path / "a.csv", beams=HERA)


def test_a_laboratory_table_gives_the_invariants(tmp_path):
    beams, n = disfw.Beams(18, 275, -0.025), 50
    k = vector.obj(px=0, py=0, pz=-18, E=18)
    proton = vector.obj(px=-275 * np.sin(0.025), py=0, pz=275 * np.cos(0.025), E=275)
    energy, theta, phi = RNG.uniform(8, 15, n), RNG.uniform(2, 2.9, n), RNG.uniform(-3, 3, n)
    lepton = vector.array({"pt": energy * np.sin(theta), "theta": theta, "phi": phi, "E": energy})
    q, hadrons = k - lepton, (k + proton) - lepton
    theta[0] = -1  # no lepton was found
    table = {"lepton_energy": energy, "lepton_theta": theta, "lepton_phi": phi, "hfs_sigma": np.zeros(n)}
    table |= {f"hfs_{name}": np.array(getattr(hadrons, name)) for name in ("px", "py", "pz", "energy")}
    table |= {"photon_energy": energy, "photon_eta": np.array(lepton.eta), "photon_phi": phi}
    path = written(tmp_path, "parquet", table)
    events = disfw.read(path, beams=beams, frame="lab")
    for method in ("el", "jb", "da"):
        found = disfw.reconstruct(events, method)
        np.testing.assert_allclose(found.q2[1:], -q.dot(q)[1:], rtol=1e-4)
        np.testing.assert_allclose(found.y[1:], q.dot(proton)[1:] / k.dot(proton), rtol=1e-4)
        assert found.valid[0] == (method == "jb")
    np.testing.assert_allclose(events.measured["photon_energy"][1:], events.measured["lepton_energy"][1:])
    unmoved = disfw.read(path, beams=beams, frame="head-on")
    np.testing.assert_array_equal(unmoved.measured["lepton_energy"][1:], energy[1:])


def test_a_parquet_page_that_fails_its_checksum(tmp_path):
    path, energies = tmp_path / "a.parquet", np.linspace(10, 30, 50)
    stored = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(pa.table({"lepton_energy": energies}), path, **stored)
    assert len(disfw.read(path, beams=HERA)) == 50
    path.write_bytes(path.read_bytes().replace(energies[7].tobytes(), np.float64(99).tobytes()))
    with pytest.raises(disfw.InputError, match="fails its checksum"):
        disfw.read(path, beams=HERA)


def test_a_recorded_total_of_generated_events(tmp_path):
    with uproot.recreate(tmp_path / "nano.root") as file:
        file.mktree("Runs", {"genEventCount": np.array([30, 12])})
        file.mktree("Events", TABLE)
    pq.write_table(pa.table(TABLE, metadata={"genEventCount": "42"}), tmp_path / "a.parquet")
    for name in ("nano.root", "a.parquet"):
        events = disfw.read(tmp_path / name, beams=HERA)
        assert (len(events), events.origin.generated) == (30, 42)


def test_what_the_user_says_of_a_tables_truth_and_weight_is_recorded(tmp_path):
    path = written(tmp_path, "parquet", {name: TABLE[name] for name in TABLE if name != "LEPTON_THETA"})
    events = disfw.read(path, beams=HERA, truth_definition="lepton", generator_cut="lepton", weight="unused")
    assert (events.origin.truth_definition, events.origin.generator_cut) == ("lepton", "lepton")
    np.testing.assert_array_equal(events.weight, TABLE["unused"])
    with pytest.raises(disfw.InputError, match="true_q2_generated"):
        disfw.read(path, beams=HERA, generator_cut="lepton")


@pytest.mark.parametrize("beams", ["10.6x0.9383", "10.6x0.94,n", "160x2", "27.6x5,Au197", "0.5x100,mu-"])
def test_a_beam_too_slow_for_a_collider_is_refused(tmp_path, beams):
    with pytest.raises(disfw.InputError, match="too slow"):
        disfw.read(written(tmp_path, "csv", TABLE), beams=beams)


def test_the_slowest_beam_that_passes_has_s_right():
    beams = disfw.Beams(3.5, 9.39)
    assert 4 * beams.e0 * beams.ep == pytest.approx(
        2 * 3.5 * (9.39 + np.sqrt(9.39**2 - 0.93827**2)), rel=0.0026
    )
