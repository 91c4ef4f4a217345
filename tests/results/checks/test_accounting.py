"""Every event counts once: empty files, copies, missing truth and skims."""

from itertools import pairwise

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.fill.fillers.sketches import MEASURED
from dis_framework.fill.rows import Rows

EDGES = np.geomspace(0.008, 0.4, 6)


def generate(count, seed, **options):
    return disfw.simulate(
        count, "27.5x920", **{"q2_min": 400, "detector": "zeus-gaussian"} | options, seed=seed
    )


@pytest.fixture(scope="module")
def data():
    return generate(40_000, 2)


@pytest.fixture(scope="module")
def simulation():
    return generate(120_000, 3)


def table(path, events, names=MEASURED, change=lambda column: column):
    pyarrow.parquet.write_table(pyarrow.table({name: change(events.measured[name]) for name in names}), path)
    return path


@pytest.fixture
def measure(describe, events):
    def run(files, **changes):
        data = {"role": "data", "files": files, "luminosity": 40, "q2_range": [400, np.inf]}
        samples = {"mc": {"events": events}, "data": data}
        changes["accept"] = ["inputs"]  # some files are rounded far more coarsely than the simulation
        return disfw.run(describe(None, samples=samples, beams=events.beams, methods=["el"], **changes))

    return run


@pytest.mark.parametrize("suffix", ["parquet", "root", "csv"])
def test_a_data_file_with_no_rows_is_named(measure, data, tmp_path, suffix):
    empty = tmp_path / f"empty.{suffix}"
    if suffix == "root":
        with uproot.recreate(empty) as file:
            file.mktree("events", dict.fromkeys(MEASURED, float))
    elif suffix == "csv":
        empty.write_text(",".join(MEASURED) + "\n")
    else:
        table(empty, data[:0])
    with pytest.raises(disfw.InputError, match=rf"empty\.{suffix}: .*no events"):
        measure([table(tmp_path / "full.parquet", data), empty])


ROUNDINGS = {
    "exact": lambda column: column,
    "single": lambda column: column.astype(np.float32),
    "two decimals": lambda column: column.round(2),
    "one decimal": lambda column: column.round(1),
}


@pytest.mark.parametrize("names", [MEASURED, MEASURED[:2]], ids=["four columns", "two columns"])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_overlapping_data_are_told_from_chance(measure, data, tmp_path, rounding, names):
    def files(start):
        parts = {"a": data[:20_000], "b": data[start:]}
        return [
            table(tmp_path / f"{n}.parquet", part, names, ROUNDINGS[rounding]) for n, part in parts.items()
        ]

    assert measure(files(20_000)).cut_flow("data", "el")[0].events == 40_000
    with pytest.raises(disfw.InputError, match=r"a\.parquet and .*b\.parquet share events"):
        measure(files(19_000))


def test_copies_are_found_in_any_order_precision_and_file(measure, data, tmp_path):
    strewn = np.random.default_rng(1).permutation(np.r_[20_000:40_000, 0:20_000:1000])
    files = (
        table(tmp_path / "a.parquet", data[:20_000]),
        table(tmp_path / "b.parquet", data[strewn], change=np.float32),
    )
    with pytest.raises(disfw.InputError, match=r"share events \(about 20\)"):
        measure(list(files))
    with pytest.raises(disfw.InputError, match=r"twice\.parquet holds the same events twice"):
        measure(table(tmp_path / "twice.parquet", data[np.r_[0:40_000, 0:500]]))


@pytest.mark.parametrize("filling", [np.nan, 0.0, -999.0, 999.0])
def test_empty_events_are_no_copies(measure, data, tmp_path, filling):
    def emptied(column):
        return np.where(np.arange(len(column)) % 10, column, filling)

    parts = {"a": data[:20_000], "b": data[20_000:]}
    result = measure(
        [table(tmp_path / f"{name}.parquet", part, change=emptied) for name, part in parts.items()]
    )
    assert result.cut_flow("data", "el")[0].events == 40_000


def test_a_sorted_and_rounded_file_is_no_copy(measure, data, tmp_path):
    def part(name, events):
        order = np.lexsort([events.measured[column].round(1) for column in MEASURED[:2]])
        return table(tmp_path / name, events[order], MEASURED[:2], ROUNDINGS["one decimal"])

    result = measure([part("a.parquet", data[:20_000]), part("b.parquet", data[20_000:])])
    assert result.cut_flow("data", "el")[0].events == 40_000


def test_copies_within_the_simulation_and_of_it(describe, events, files, tmp_path):
    (tmp_path / "part3.root").write_bytes(files[0].read_bytes())
    with pytest.raises(disfw.InputError, match=r"part0\.root and .*part3\.root share events"):
        disfw.run(describe({"files": tmp_path / "*.root"}))
    with pytest.raises(disfw.InputError, match="sample data and sample mc share events"):
        disfw.run(
            describe(
                None, samples={"mc": {"events": events}, "data": {"role": "data", "events": events[:5000]}}
            )
        )
    exact = generate(10_000, 4, detector="perfect")
    smeared = {name: {"events": exact, "detector": "zeus-gaussian"} for name in "ab"}
    with pytest.raises(disfw.InputError, match="sample a and sample b share events"):
        disfw.run(describe(None, samples=smeared))
    smeared["b"]["role"] = "alternative"
    assert disfw.run(describe(None, samples=smeared))["x", "da"].alternative is not None


@given(st.lists(st.integers(0, 300), min_size=1, max_size=5), st.integers(1, 400))
def test_a_draw_does_not_depend_on_the_chunks(sizes, limit):
    hashes = np.random.default_rng(1).integers(0, 2**64, sum(sizes), dtype=np.uint64)
    chunks = [Rows({"hash": part}, len(part), limit) for part in np.split(hashes, np.cumsum(sizes)[:-1])]
    chunks = [
        Rows({"hash": c.columns["hash"][c.columns["hash"] / 2**64 < c.fraction]}, c.seen, limit)
        for c in chunks
    ]
    expected = hashes[hashes / 2**64 < limit / max(len(hashes), 1)]
    np.testing.assert_array_equal(sum(chunks[1:], chunks[0]).columns["hash"], expected)


def ratio(describe, sample, data, **changes):
    """The unfolded events over the true ones, in total."""
    samples = {"mc": sample, "data": {"role": "data", "events": data}}
    events = disfw.run(describe(None, samples=samples, **changes)).measurements["x"].popitem()[1].events
    return events.values.sum() / np.histogram(data.truth["x"], EDGES)[0].sum()


@pytest.mark.parametrize(
    ("column", "placeholder"), [("x", np.nan), ("y", -999), ("x", 999), ("q2", 0), ("q2", 99999), ("x", 1)]
)
def test_missing_truth_is_counted_and_then_dropped(describe, simulation, data, column, placeholder):
    spoilt = np.where(np.arange(len(simulation)) % 10, simulation.truth[column], placeholder)
    sample = {"events": simulation.with_columns(**{f"true_{column}": spoilt})}
    with pytest.raises(disfw.InputError, match="12,000 of 120,000 events have NaN or a placeholder"):
        ratio(describe, sample, data)
    assert ratio(describe, sample | {"without_truth": "drop"}, data) == pytest.approx(1, abs=0.01)
    assert ratio(describe, sample | {"without_truth": "fakes"}, data) == pytest.approx(0.9, abs=0.01)


def quantity(events, name):
    found = disfw.reconstruct(events, "el")
    if name == "delta":
        return disfw.observe(name, found, events.measured)
    return getattr(found, name) if name in ("y", "q2") else events.measured[name]


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("delta", [45, 99]),
        ("lepton_energy", [20, 999]),
        ("y", [0.1, 9]),
        ("q2", [450, 1e9]),
        ("hfs_pt", [18, 999]),
    ],
)
def test_a_skim_is_refused_and_then_mended_by_its_lost_events(describe, simulation, data, name, limits):
    kept = (quantity(simulation, name) >= limits[0]) & (quantity(simulation, name) < limits[1])
    sample = {"events": simulation[kept], "cross_section": simulation.origin.cross_section}
    settings = {"methods": ["el"], "selection": {name: limits, "hfs_sigma": {"min": 0.5}}}
    with pytest.raises(disfw.InputError, match=r"120,000 events were generated.* as lost ="):
        ratio(describe, sample, data, **settings)
    lost = simulation[~kept].with_columns(**dict.fromkeys(simulation.measured))
    whole = ratio(describe, {"events": simulation}, data, **settings)
    assert ratio(describe, sample | {"lost": lost}, data, **settings) == pytest.approx(whole, rel=1e-9)


def test_lost_events_come_from_files_and_stay_right_with_training(describe, simulation, data, tmp_path):
    kept = quantity(simulation, "delta") >= 45
    disfw.write(tmp_path / "kept.root", simulation[kept])
    lost = {f"t{name}": simulation.truth[name][~kept] for name in ("x", "y", "q2", "e_gamma")}
    pyarrow.parquet.write_table(pyarrow.table(lost), tmp_path / "lost.parquet")
    columns = {f"true_{name[1:]}": name for name in lost}
    sample = {
        "files": tmp_path / "kept.root",
        "lost": {"files": tmp_path / "lost.parquet", "columns": columns},
    }
    settings = {"methods": ["kf"], "selection": {"delta": [45, 99]}, "split": {"max_training_events": 3000}}
    settings["systematics"] = {"scale": {"kind": "hadron_energy", "size": 0.01}}
    assert ratio(describe, sample, data, **settings) == pytest.approx(1, abs=0.01)


def real(data):
    """As an experiment has them, with no truth."""
    events = disfw.Events.from_columns(data.beams, **{name: data.measured[name] for name in MEASURED})
    luminosity = len(data) / data.origin.cross_section
    return {"role": "data", "events": events, "luminosity": luminosity, "q2_range": [400, np.inf]}


def ntuple(path, events, **changed):
    pyarrow.parquet.write_table(pyarrow.table(events.columns() | changed), path)
    return {"files": path, "cross_section": events.origin.cross_section or 1000.0}


def test_a_stated_or_recorded_total_must_be_the_number_of_events(describe, simulation):
    with pytest.raises(disfw.InputError, match="130,000 events were generated and only 120,000"):
        disfw.run(describe({"events": simulation, "generated": 130_000}))
    with pytest.raises(disfw.InputError, match="130,000 events were generated and only 120,000"):
        disfw.run(describe({"events": simulation.with_origin(generated=130_000)}))
    with pytest.raises(disfw.InputError, match="120,000 events, more than generated = 1000"):
        disfw.run(describe({"events": simulation, "generated": 1000}))


@pytest.mark.parametrize("form", ["whole", "rounded", "blanked"])
def test_a_whole_ntuple_needs_only_its_count(describe, simulation, data, tmp_path, form):
    failed = quantity(simulation, "delta") < 35
    change = {
        "whole": lambda column: column,
        "rounded": lambda column: column.round(2),
        "blanked": lambda column: np.where(failed, np.nan, column),
    }[form]
    sample = ntuple(
        tmp_path / "mc.parquet", simulation, **{n: change(simulation.measured[n]) for n in MEASURED}
    )

    def run(**keys):
        samples = {"mc": sample | keys, "data": real(data)}
        return disfw.run(describe(None, samples=samples, beams=data.beams, selection={"delta": [40, 70]}))

    with pytest.raises(disfw.InputError, match=r"do not record how many.*generated = 120000"):
        run()
    unfolded = run(generated=120_000)["x", "da"].events.values.sum()
    assert unfolded == pytest.approx(np.histogram(data.truth["x"], EDGES)[0].sum(), rel=0.01)


@pytest.mark.parametrize("role", ["simulation", "alternative", "background"])
def test_a_projection_needs_the_count_of_every_table(describe, simulation, data, tmp_path, role):
    samples = {"mc": {"events": simulation}, "table": ntuple(tmp_path / "t.parquet", data) | {"role": role}}
    samples["table"]["q2_range"] = [400, np.inf]
    analysis = describe(None, samples=samples, beams=data.beams)
    assert disfw.run(analysis).measurements  # pseudo-data share whatever the tables lack
    with pytest.raises(disfw.InputError, match="sample table: its events do not record"):
        disfw.run(analysis.replace(projection={"luminosity": 100}))


@pytest.mark.parametrize("route", ["memory", "file", "batches", "twice"])
def test_a_selection_in_python_keeps_the_count(describe, simulation, data, tmp_path, route):
    def prescaled(events):
        return events[(events.measured["lepton_energy"] > 20) | (events.event % 10 == 0)]

    sample = {"files": tmp_path / "skim.root", "cross_section": simulation.origin.cross_section}
    if route == "batches":
        disfw.write(tmp_path / "whole.root", simulation)
        disfw.write(sample["files"], map(prescaled, disfw.iterate(tmp_path / "whole.root")))
    elif route == "file":
        disfw.write(sample["files"], prescaled(simulation))
    else:
        skim = prescaled(simulation)
        sample = {"events": skim if route == "memory" else skim[skim.measured["hfs_pt"] > 1]}
    with pytest.raises(disfw.InputError, match="120,000 events were generated and only"):
        disfw.run(describe(None, samples={"mc": sample, "data": real(data)}), chunk_size=17_000)


@given(st.integers(1, 60), st.lists(st.integers(0, 60), max_size=4))
def test_slices_share_out_the_count(kept, cuts):
    events = disfw.Events.from_columns("27.5x920", disfw.Origin(generated=60), hfs_sigma=np.ones(60))
    skim, edges = events[np.arange(kept)], [0, *sorted(cuts), 60]
    parts = [skim[start:stop] for start, stop in pairwise(edges)]
    assert disfw.Events.concatenate(parts).origin.generated == 60
    assert [events[start:stop].origin.generated for start, stop in pairwise(edges)] == list(np.diff(edges))


def test_a_cut_on_the_truth_runs_once_its_count_is_stated(describe, simulation, data):
    high = simulation[simulation.truth["y"] > 0.1]
    assert disfw.run(describe({"events": high})).measurements  # a closure in numbers of events
    keys = {"phase_space": {"y": {"min": 0.3}}, "selection": {"y": {"min": 0.3}}}
    samples = {"mc": {"events": high, "generated": len(high)}, "data": real(data)}
    unfolded = disfw.run(describe(None, samples=samples, **keys))["x", "da"].events.values.sum()
    true = np.histogram(data.truth["x"][data.truth["y"] > 0.3], EDGES)[0].sum()
    assert unfolded == pytest.approx(true, rel=0.015)


def test_an_earlier_release_s_simulation_is_whole(repository):
    for folder in ("format-1", "format-2"):
        events = disfw.read(repository / "tests/stored" / folder / "events.dat")
        assert events.origin.generated in (None, len(events))
    assert events.origin.generated == len(events)


@pytest.mark.parametrize("form", ["three decimals", "a column less", "one event"])
def test_copies_in_another_form(measure, data, tmp_path, form):
    second = {
        "three decimals": (data[15_000:], MEASURED, lambda column: column.round(3)),
        "a column less": (data[15_000:], MEASURED[:3]),
        "one event": (data[np.r_[20_000:40_000, [30_000] * 2000]],),
    }[form]
    with pytest.raises(disfw.InputError, match="would count twice"):
        measure([table(tmp_path / "a.parquet", data[:20_000]), table(tmp_path / "b.parquet", *second)])


def test_a_few_events_without_truth_in_one_place_are_counted(describe, simulation, data):
    x, high = simulation.truth["x"].copy(), np.flatnonzero(simulation.truth["q2"] > 12_000)[:80]
    x[high] = np.nan
    with pytest.raises(disfw.InputError, match="80 of 120,000 events have NaN"):
        ratio(describe, {"events": simulation.with_columns(true_x=x)}, data)
    x = np.where(np.arange(len(x)) % 1500, simulation.truth["x"], np.nan)
    assert ratio(describe, {"events": simulation.with_columns(true_x=x)}, data) == pytest.approx(1, abs=0.01)


def test_lost_events_need_their_weights_and_a_selection_as_tight(describe, simulation, data):
    kept = quantity(simulation, "delta") >= 45
    lost = simulation[~kept].with_columns(**dict.fromkeys(simulation.measured))
    with pytest.raises(
        disfw.InputError, match=r"stop at 45.* in E − p_z, and .* of the selected data lie beyond"
    ):
        ratio(describe, {"events": simulation[kept], "lost": lost}, data, selection={"delta": [35, 70]})
    weighted = simulation[kept].with_columns(weight=np.full(kept.sum(), 0.01))
    with pytest.raises(disfw.InputError, match="lost: they have no weights"):
        ratio(describe, {"events": weighted, "lost": lost}, data, selection={"delta": [45, 70]})
