import json
import math
import pickle
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.inputs.sources import installed_readers, open_file
from dis_framework.model.event_file import ReadOptions

BEAMS = disfw.Beams(9.781, 110.3, -0.025, "mu+", "He3")
ORIGIN = disfw.Origin("à la carte", 12.3456789, (1.5, math.inf), True, "lepton")


def sample(counts, seed=0, origin=ORIGIN):
    rng, n = np.random.default_rng(seed), len(counts)

    def particles(**further):
        fields = {name: rng.normal(size=sum(counts)) for name in ("px", "py", "pz", "energy")}
        fields |= {name: rng.integers(-3, 9, sum(counts)).astype(kind) for name, kind in further.items()}
        return ak.unflatten(ak.zip(fields), np.array(counts, dtype=int))

    scalars = {
        name: rng.random(n) for name in ("hfs_pt", "weight", "true_x", "true_y", "true_q2", "z vertex")
    }
    scalars["hfs_sigma"] = rng.choice([np.nan, np.inf, 1e-310, 0.1], n)
    lists = {"particles": particles(), "true_particles": particles(pdg="i4", seen=bool, time="f4")}
    return disfw.Events.from_columns(BEAMS, origin, event=rng.integers(0, 2**62, n), **scalars, **lists)


def assert_same(found, expected):
    assert list(found.columns()) == list(expected.columns())
    for name, column in expected.columns().items():
        assert ak.array_equal(found.columns()[name], column, equal_nan=True), name


@given(st.lists(st.integers(0, 4), min_size=1, max_size=20), st.integers(0, 20))
def test_every_column_comes_back_exactly(tmp_path_factory, counts, cut):
    path, events = tmp_path_factory.mktemp("native") / "events.root", sample(counts)
    disfw.write(path, iter([events[:cut], events[cut:]]))
    found = disfw.read(path)
    assert_same(found, events)
    assert (found.beams, found.origin) == (BEAMS, ORIGIN)


def test_selected_events_are_written(tmp_path):
    events = sample([3, 0, 2, 5])[np.array([3, 1, 0])]
    disfw.write(tmp_path / "events.root", events)
    assert_same(disfw.read(tmp_path / "events.root"), events)


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"cross_section": 14.0}, 13.0), ({"cross_section": None}, None), ({"q2_range": (100, 200)}, None)],
)
def test_cross_section_is_the_mean_over_events(tmp_path, change, expected):
    first = replace(ORIGIN, cross_section=10.0)
    disfw.write(
        tmp_path / "a.root", [sample([1], origin=first), sample([1] * 3, 1, replace(first, **change))]
    )
    assert disfw.read(tmp_path / "a.root").origin.cross_section == expected


def test_a_large_file_splits_into_ranges_that_pickle(tmp_path):
    events = disfw.Events.from_columns(BEAMS, hfs_sigma=np.arange(250_001))
    disfw.write(tmp_path / "a.root", events)
    source = pickle.loads(
        pickle.dumps(open_file(str(tmp_path / "a.root"), ReadOptions(), installed_readers()))
    )
    assert len(source.split(10)) == 24
    assert source.split(60_000) == [(0, 100_000), (100_000, 200_000), (200_000, 250_001)]
    assert source.split(220_000) == [(0, 200_000), (200_000, 250_001)]
    assert_same(disfw.Events.concatenate(list(source.read(99_999, 200_003))), events[99_999:200_003])
    with uproot.open(tmp_path / "a.root") as file:
        assert file["events"].classname == "TTree"
        assert file["events/weight"].compression_ratio > 10


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (replace(sample([1]), beams=disfw.Beams(27.6, 920)), "different beams"),
        (sample([1]).with_columns(hfs_pt=None), "only some of the events have hfs_pt"),
    ],
)
def test_a_failed_write_leaves_the_earlier_file(tmp_path, second, message):
    disfw.write(tmp_path / "a.root", sample([1, 2, 3]))
    with pytest.raises(disfw.InputError, match=message):
        disfw.write(tmp_path / "a.root", [sample([1]), second])
    assert len(disfw.read(tmp_path / "a.root")) == 3
    assert [path.name for path in tmp_path.iterdir()] == ["a.root"]


def test_nothing_or_another_suffix_is_refused(tmp_path):
    with pytest.raises(disfw.InputError, match="no events"):
        disfw.write(tmp_path / "a.root", [])
    with pytest.raises(disfw.InputError, match=r"ends in \.root"):
        disfw.write(tmp_path / "a.parquet", sample([1]))


@pytest.mark.parametrize(("version", "message"), [(3, "format 3; upgrade"), (1, "merged from several")])
def test_a_newer_version_or_a_second_header_is_refused(tmp_path, version, message):
    disfw.write(tmp_path / "a.root", sample([1]))
    with uproot.open(tmp_path / "a.root") as file:
        header = json.loads(file["disfw"])
    with uproot.update(tmp_path / "a.root") as file:
        file["disfw"] = json.dumps(header | {"format": version})
    with pytest.raises(disfw.InputError, match=message):
        disfw.read(tmp_path / "a.root")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beams": "10x100"}, "differ from the file's"),
        ({"columns": {"weight": "hfs_pt"}}, "leave out the column map"),
        ({"truth_definition": "isigma"}, "definition 'lepton'"),
        ({"lepton_finder": "truth"}, "leave out the lepton finder"),
    ],
)
def test_options_that_cannot_apply_are_refused(tmp_path, options, message):
    disfw.write(tmp_path / "a.root", sample([1]).with_columns(true_particles=None))
    with pytest.raises(disfw.InputError, match=message):
        disfw.read(tmp_path / "a.root", **options)
