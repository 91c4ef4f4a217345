import pickle
from itertools import pairwise

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st
from ntuple_cases import BEAM, BEAMS, branches, drawn, mixed, particle, require_same, true_x, write_table

import dis_framework as disfw
from dis_framework.inputs.sources import installed_readers, open_file
from dis_framework.model.coordinates import SYSTEMS
from dis_framework.model.event_file import ReadOptions
from dis_plugins.readers import table_particles

BINARY = ("ttree", "rntuple", "parquet")
EVENTS = drawn(20)
MOMENTUM = "px py pz pdg"


def leptons(prefix, events, fields="px py pz"):
    return {prefix + field: [lepton[field] for lepton, _ in events] for field in fields.split()}


def hadrons(prefix, events, fields=MOMENTUM):
    return branches(prefix, [rest for _, rest in events], fields)


def row_per_hadron(events, numbers=None):
    """An event without hadrons has one row, with no momentum."""
    rows = [
        {"event": number, "ex": lepton["px"], "ey": lepton["py"], "ez": lepton["pz"]}
        | {f"h_{name}": hadron.get(name, np.nan) for name in MOMENTUM.split()}
        for number, (lepton, rest) in zip(
            range(len(events)) if numbers is None else numbers, events, strict=True
        )
        for hadron in rest or [{}]
    ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


ROWS = {"lepton_px": "ex", "lepton_py": "ey", "lepton_pz": "ez", "particles": "h"}


@pytest.mark.parametrize("kind", BINARY)
def test_the_lepton_is_found_among_measured_and_true_particles(tmp_path, kind):
    other = drawn(20, seed=1)
    columns = branches("Rec_", mixed(EVENTS), MOMENTUM) | branches("Gen_", mixed(other), MOMENTUM)
    path = write_table(tmp_path, kind, columns)
    events = disfw.read(path, beams=BEAMS, columns={"particles": "Rec", "true_particles": "Gen"})
    require_same(events.measured, EVENTS)
    require_same(events.truth, other)
    np.testing.assert_allclose(events.truth["x"], [true_x(lepton) for lepton, _ in other], 1e-7)
    assert events.event.tolist() == list(range(20))
    assert not events.origin.generator_level


@pytest.mark.parametrize("system", SYSTEMS)
def test_particles_in_any_coordinates(tmp_path, system):
    columns = branches("particles_", mixed(EVENTS), " ".join([*system, "pdg"]))
    require_same(disfw.read(write_table(tmp_path, "parquet", columns), beams=BEAMS).measured, EVENTS)


@pytest.mark.parametrize("kind", ["rntuple", "parquet"])
def test_lists_of_records(tmp_path, kind):
    records = ak.Array(mixed(EVENTS))[["pt", "eta", "phi", "mass", "pdg"]]
    path = write_table(tmp_path, kind, {"Track": records})
    require_same(disfw.read(path, beams=BEAMS, columns={"particles": "Track"}).measured, EVENTS)


def test_beside_a_lepton_of_its_own_the_particles_are_the_hadrons(tmp_path):
    slow = particle(11, 0.5, 0.5, 0.5)
    expected = [(lepton, [*rest, slow]) for lepton, rest in EVENTS]
    columns = leptons("e_", expected, "p theta phi") | hadrons("h_", expected)
    columns |= leptons("true_lepton_", EVENTS) | hadrons("true_particles_", EVENTS)
    events = disfw.read(
        write_table(tmp_path, "ttree", columns), beams=BEAMS, columns={"lepton": "e", "particles": "h"}
    )
    require_same(events.measured, expected)
    require_same(events.truth, EVENTS)
    assert events.origin.truth_definition == "lepton"
    assert "e_gamma" not in events.truth  # 0 would say that the beam does not radiate


def test_a_lepton_that_is_in_the_list_too_is_no_hadron(tmp_path):
    columns = leptons("lepton_", EVENTS) | leptons("true_lepton_", EVENTS)
    columns |= branches("particles_", mixed(EVENTS), MOMENTUM) | branches(
        "true_particles_", mixed(EVENTS), MOMENTUM
    )
    events = disfw.read(write_table(tmp_path, "parquet", columns), beams=BEAMS)
    require_same(events.measured, EVENTS)
    require_same(events.truth, EVENTS)


def test_the_truth_from_a_lepton_alone_or_from_its_own_columns(tmp_path):
    columns = leptons("lepton_", EVENTS) | leptons("true_lepton_", EVENTS) | {"a": np.linspace(0.1, 0.9, 20)}
    truth = disfw.read(write_table(tmp_path, "csv", columns), beams=BEAMS).truth
    np.testing.assert_allclose(truth["x"], [true_x(lepton) for lepton, _ in EVENTS], 1e-7)
    assert truth.hadrons is None
    path = write_table(tmp_path, "parquet", columns | hadrons("true_particles_", EVENTS))
    events = disfw.read(path, beams=BEAMS, columns={"true_x": "a", "true_y": "a", "true_q2": "a"})
    np.testing.assert_array_equal(events.truth["x"], columns["a"])
    require_same(events.truth, EVENTS)
    assert "boson_pt" not in events.truth
    assert events.origin.truth_definition == "hadronic"


def test_data_may_have_the_simulation_s_branches_with_nothing_in_them(tmp_path):
    columns = branches("particles_", mixed(EVENTS), MOMENTUM)
    columns |= {f"true_{name}": ak.Array(column)[:, :0] for name, column in columns.items()}
    columns |= {f"true_lepton_p{axis}": np.full(20, -999.0) for axis in "xyz"}
    events = disfw.read(write_table(tmp_path, "ttree", columns), beams=BEAMS)
    require_same(events.measured, EVENTS)
    assert events.truth is None
    assert "no true particles" in events.origin.notes[0]


@pytest.mark.parametrize("kind", BINARY)
def test_arrays_of_a_fixed_length(tmp_path, kind):
    lists = branches("particles_", mixed(EVENTS), MOMENTUM)
    columns = {name: np.array([[*row, 0, 0, 0][:4] for row in rows]) for name, rows in lists.items()}
    require_same(disfw.read(write_table(tmp_path, kind, columns), beams=BEAMS).measured, EVENTS)


def test_true_particles_alone_are_generator_level(tmp_path):
    decayed = particle(321, 1, 1, 1)
    columns = branches("true_particles_", [[decayed, *row] for row in mixed(EVENTS)], MOMENTUM)
    columns["true_particles_status"] = [[2] + [1] * len(row) for row in mixed(EVENTS)]
    events = disfw.read(write_table(tmp_path, "parquet", columns), beams=BEAMS)
    assert events.origin.generator_level
    require_same(events.measured, EVENTS)


def test_formulas_choose_the_particles_and_the_lepton(tmp_path):
    fast, slow, pion = particle(11, 6, 0.2, 0), particle(11, 3, 0.3, 1), particle(211, 1, 0.5, 2)
    columns = branches("", [[slow, fast, pion, pion], [], [pion]], "px py pz charge")
    columns |= {"status": [[-1, 1, 1, 1], [], [1]], "vz": [[5.0, 5.0, 5.5, 9.0], [], [0.0]]}
    mapped = {f"particles_{name}": name for name in ("px", "py", "pz", "charge")}
    mapped |= {
        "particles_lepton": "status < 0",
        "particles_keep": "abs(vz - vz[0]) < 1",
        "particles_mass": "0",
    }
    measured = disfw.read(write_table(tmp_path, "ttree", columns), beams=BEAMS, columns=mapped).measured
    np.testing.assert_allclose(measured["lepton_energy"], [3, np.nan, np.nan])
    np.testing.assert_allclose(measured.hadrons["energy"], [6, 1, 1])
    assert measured.hadrons.counts.tolist() == [2, 0, 1]


def test_missing_lists_and_padding_are_no_particles(tmp_path):
    columns = {f"particles_p{axis}": [[3.0 + i, 0.0, -999.0, None], None] for i, axis in enumerate("xyz")}
    path = write_table(
        tmp_path, "parquet", columns | {"lepton_p": [4, 4], "lepton_theta": [1, 1], "a": [0, 0]}
    )
    found = disfw.read(path, beams=BEAMS, columns={"lepton_phi": "a"}).measured.hadrons
    assert (found.counts.tolist(), found["pz"].tolist()) == ([1, 0], [5])


@pytest.mark.parametrize("lepton_apart", [False, True])
def test_a_collider_s_laboratory_particles_give_the_invariants(tmp_path, lepton_apart):
    k = vector.obj(px=0, py=0, pz=-18, E=18)
    proton = vector.obj(px=-275 * np.sin(0.025), py=0, pz=275 * np.cos(0.025), E=275)
    lepton = vector.obj(pt=6, eta=-1.3, phi=0.7, mass=0)
    q = k - lepton
    x = -q.dot(q) / (2 * q.dot(proton))
    rows = [
        {"pt": p.pt, "eta": p.eta, "phi": p.phi, "pdg": pdg}
        for p, pdg in ((lepton, 11), (q + x * proton, 21))
    ]
    columns = branches("true_particles_", [rows], "pt eta phi pdg")
    columns |= branches("particles_", [rows[lepton_apart:]], "pt eta phi pdg")
    columns |= {f"lepton_{name}": [rows[0][name]] for name in ("pt", "eta", "phi") if lepton_apart}
    path = write_table(tmp_path, "parquet", columns)
    events = disfw.read(path, beams="18x275,-25mrad", frame="lab")
    for found in (events.true_kinematics, *(disfw.reconstruct(events, m) for m in ("el", "jb", "da"))):
        np.testing.assert_allclose([found.x[0], found.q2[0]], [x, -q.dot(q)], 1e-4)
    unmoved = disfw.read(path, beams="18x275,-25mrad", frame="head-on")
    for side in (unmoved.measured, unmoved.truth):
        assert side["lepton_theta"][0] == pytest.approx(lepton.theta)


@pytest.mark.parametrize("kind", [*BINARY, "csv"])
def test_rows_of_hadrons_are_grouped_by_event(tmp_path, kind):
    numbers = [7, 3, 9, 3, *range(100, 116)]  # joined files repeat a number
    path = write_table(tmp_path, kind, row_per_hadron(EVENTS, numbers))
    events = disfw.read(path, beams=BEAMS, columns=ROWS)
    require_same(events.measured, EVENTS)
    assert events.event.tolist() == numbers
    assert "only the events that have a row" in events.origin.notes[0]


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    events = drawn(12, seed=3, most=9)  # some are longer than a cluster
    columns = row_per_hadron(events)
    paths = [write_table(tmp_path_factory.mktemp(kind), kind, columns, 5) for kind in ("ttree", "parquet")]
    options = ReadOptions(disfw.Beams.parse(BEAMS), ROWS)
    sources = [
        pickle.loads(pickle.dumps(open_file(str(path), options, installed_readers()))) for path in paths
    ]
    return events, len(columns["event"]), sources


@given(st.data())
def test_any_ranges_and_batches_hold_each_event_once_and_whole(grouped, data):
    events, rows, sources = grouped
    source, cuts = (
        data.draw(st.sampled_from(sources)),
        data.draw(st.sets(st.integers(1, rows - 1), max_size=5)),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table_particles, "BATCH_EVENTS", data.draw(st.integers(1, 4)))
        batches = [batch for span in pairwise([0, *sorted(cuts), rows]) for batch in source.read(*span)]
    require_same(disfw.Events.concatenate(batches).measured, events)


@pytest.mark.slow
def test_every_executor_and_chunk_size_counts_each_hadron_once(tmp_path):
    from coffea import nanoevents, processor

    events = drawn(400, seed=4)
    path, edges = write_table(tmp_path, "ttree", row_per_hadron(events), 301), [0.0, 0.2, 0.7]
    mapped = ROWS | {f"true_{name}": column for name, column in ROWS.items()}
    analysis = disfw.Analysis(
        beams=BEAMS,
        methods=["el"],
        samples={
            "data": {"role": "data", "files": [path], "columns": ROWS},
            "mc": {"events": disfw.read(path, beams=BEAMS, columns=mapped), "generated": 400},
        },
        selection={"q2": {"min": 0.5}},
        measurements={"z": {"per": "hadron", "truth": {"z": edges}}},
        accept=["copies", "generator_cut"],
    )
    ours = disfw.DISProcessor(analysis)
    iterative = processor.IterativeExecutor(status=False)
    runner = processor.Runner(iterative, schema=nanoevents.BaseSchema, metadata_cache={}, chunksize=170)
    z = [hadron["energy"] / (BEAM - lepton["energy"]) for lepton, rest in events for hadron in rest]
    for result in (
        disfw.run(analysis, None, executor=iterative),
        disfw.run(analysis, None, executor=processor.FuturesExecutor(workers=1, status=False), chunk_size=50),
        ours.result(runner({"data": [str(path)]}, ours, treename="events")),
    ):
        assert sum(result.records["data"].weighted_events.values()) == 400
        np.testing.assert_allclose(result["z", "el"].events.values, np.histogram(z, edges)[0], 1e-6)


def swapped(columns):
    first = np.flatnonzero(np.diff(columns["event"]) == 0)[0]
    order = [*np.delete(np.arange(len(columns["event"])), first), first]
    return {name: column[order] for name, column in columns.items()}


TABLE = row_per_hadron(EVENTS)
LISTS = branches("particles_", mixed(EVENTS), MOMENTUM)
TRUE = {"true_particles": "particles"}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (swapped(TABLE), {"columns": ROWS}, r"rows of event \d+ lie apart"),
        (
            TABLE,
            {"columns": ROWS | {"event": "floor(event / 2)"}},
            "'ex' differs between the rows of event 0",
        ),
        (TABLE, {"columns": ROWS | {"event": "event + 0 * h_px"}}, "lacks its event number"),
        (TABLE, {"columns": ROWS | {"weight": "h_pdg > 0"}}, "'h_pdg' differs"),
        ({n: c for n, c in TABLE.items() if n != "event"}, {"columns": ROWS}, "as in event=NAME"),
        ({n: np.resize(c[:1], 10_001) for n, c in TABLE.items()}, {"columns": ROWS}, "over 10,000 rows"),
        (TABLE, {"columns": {"lepton_px": "ex", "lepton_py": "ey"}}, "the lepton has only px and py"),
        (TABLE, {"columns": {"particles_px": "h_px"}}, "particles needs px, py and pz"),
        (TABLE, {"columns": {"particles": "k"}}, "start with 'k'. It has: none"),
        (TABLE, {"columns": ROWS | {"particles_pid": "h_pdg"}}, "unknown field.*particles_pdg"),
        (TABLE, {"columns": ROWS, "lepton_finder": "isolated"}, "give only one of"),
        (TABLE, {"columns": {"lepton_p": "ez", "lepton_theta": "ex", "particles": "h"}}, "map lepton_phi"),
        (branches("particles_", mixed(EVENTS), "px py pz"), {}, "map particles_charge or particles_pdg"),
        (LISTS | hadrons("particles_", EVENTS, "charge"), {}, "'particles_charge' differ in length"),
        (LISTS, {"columns": {"particles_px": "particles_px * 1e400"}}, "infinite"),
        (LISTS, {"columns": TRUE, "beams": "160xfixed,mu+"}, r"no final mu\+ among their true particles"),
        (LISTS, {"beams": "18x275,-25mrad"}, "state the table's frame"),
        (LISTS, {"beams": None}, "does not state its beams"),
    ],
)
def test_mistakes_get_one_clear_error(tmp_path, columns, options, message):
    with pytest.raises(disfw.InputError, match=f"table.parquet: .*{message}"):
        disfw.read(write_table(tmp_path, "parquet", columns, 5000), **{"beams": BEAMS} | options)


def test_the_ranges_of_a_row_per_hadron_add_up_to_the_generated_events(tmp_path):
    """Ranges share them by rows, and the first ten events have only one each."""
    uneven = [(lepton, rest if n >= 10 else []) for n, (lepton, rest) in enumerate(EVENTS)]
    table = pa.table(row_per_hadron(uneven), metadata={"genEventCount": str(len(EVENTS))})
    pq.write_table(table, tmp_path / "rows.parquet", row_group_size=10)
    options = ReadOptions(disfw.Beams.parse(BEAMS), ROWS)
    source = open_file(str(tmp_path / "rows.parquet"), options, installed_readers())
    batches = [events for span in source.split(10) for events in source.read(*span)]
    assert sum(events.generated for events in batches) == sum(map(len, batches)) == len(EVENTS)
