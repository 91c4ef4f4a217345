"""`disfw run` takes what `disfw init` writes."""

import tomllib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ntuple_cases import BEAMS, branches, drawn, lund_text, mixed, reconstructed, write_hipo, write_table
from particle_files import fortran_text, lund_event, write_hepmc
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app


def init(folder, *words):
    """What it says, and what it writes."""
    said = CliRunner().invoke(app, ["init", *map(str, words), "-o", str(folder)], catch_exceptions=False)
    return said.output, tomllib.loads((folder / "analysis.toml").read_text(encoding="utf-8"))


def above(cut, count, radiating=False):
    """Events with the scattered lepton's Q² above a cut."""
    random = np.random.default_rng(cut)
    q2, y = cut / random.uniform(0.1, 1, count), random.uniform(0.3, 0.8, count)
    losses = radiating * random.uniform(0, 0.9, count) * (random.random(count) < 0.3)
    return [lund_event(a / (19800 * b), b, isr=loss) for a, b, loss in zip(q2, y, losses, strict=True)]


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("generators/djangoh.hepmc3.gz", "decided by their direction"),
        ("generators/herwig.hepmc.gz", "2768 pb"),
        ("generators/sherpa_short.hepmc.gz", "800 events"),
        ("public/pythia6_radgen_10x100.eictree.root", "cut on the scattered lepton's Q²"),
        ("public/simple_gen.txt.gz", "add its cross_section"),
        ("public/beagle_ion.hepmc.gz", "Name the nucleus"),
    ],
)
def test_other_generators_files_run_as_written(reference_data, tmp_path, file, said):
    assert said in init(tmp_path, reference_data / file)[0]
    result = disfw.run(tmp_path / "analysis.toml")
    assert (result["q2", "el"].events.values > 0).any()


def test_bins_start_well_above_a_cut_on_the_lepton(tmp_path):
    _, written = init(tmp_path, write_hepmc(tmp_path / "a.hepmc", above(10, 600, radiating=True)))
    assert written["samples"]["simulation"]["generator_cut"] == "lepton"
    assert (
        16 <= written["phase_space"]["q2"]["min"] <= written["measurements"]["q2"]["truth"]["q2"]["range"][0]
    )
    assert disfw.run(tmp_path / "analysis.toml").records["simulation"].reach[0] == pytest.approx(10, rel=0.03)


def test_slices_without_cross_sections_are_not_taken_for_one_sample(tmp_path):
    for name, cut in {"a": 10, "b": 11, "c": 100}.items():
        (tmp_path / f"{name}.txt").write_bytes(fortran_text(above(cut, 50)))
    said, written = init(tmp_path, tmp_path / "*.txt")
    assert [sample["files"] for sample in written["samples"].values()] == [["a.txt", "b.txt"], ["c.txt"]]
    assert said.count("q2_range") == said.count("To join the samples, add its cross_section") == 2


def test_the_options_reach_the_sample(tmp_path):
    path = write_hepmc(tmp_path / "a.hepmc", above(10, 3), names="ab", weights=[[1.0, 2.0]] * 3)
    sample = init(tmp_path, path, "--weight", "b", "--truth-definition", "lepton")[1]["samples"]["simulation"]
    assert (sample["weight"], sample["truth_definition"]) == ("b", "lepton")


def test_data_alone_get_a_generated_simulation_once_a_detector_is_named(reference_data, tmp_path):
    words = (reference_data / "generators/djangoh_as_data.parquet", "--beams", "27.6x920,e+")
    with pytest.raises(disfw.InputError, match="name a --detector"):
        init(tmp_path, *words)
    _, written = init(tmp_path, *words, "--detector", "zeus-gaussian")
    simulation, data = written["samples"].values()
    assert "detector" not in data
    assert simulation["simulate"]["q2_min"] < 170 < written["selection"]["q2"]["min"]  # the data's own cut
    simulation["simulate"]["events"], written["methods"] = 50_000, ["isigma"]
    assert disfw.run(disfw.Analysis(**written), None)["q2", "isigma"].events.values.min() > 0


def test_the_guard_on_q2_is_tightened_until_a_run_accepts_it(tmp_path):
    def blurred(q2_min, seed):
        """A lepton measured so badly that twice the generator's cut is not far enough."""
        events = disfw.simulate(20_000, "27.6x920", q2_min=q2_min, seed=seed, isr=False)
        factor = np.random.default_rng(seed).lognormal(0, 0.55, len(events))
        return disfw.Events.from_columns(
            events.beams,
            lepton_energy=events.measured["lepton_energy"] * factor,
            lepton_theta=events.measured["lepton_theta"],
            **{f"true_{name}": events.truth[name] for name in ("x", "y", "q2") if q2_min == 100},
        )

    disfw.write(tmp_path / "mc.root", blurred(100, 1))
    disfw.write(tmp_path / "data.root", blurred(50, 2))
    said, written = init(tmp_path, tmp_path / "*.root")
    assert "refused" not in said
    assert written["selection"]["q2"]["min"] >= 300
    assert "simulation1: For the efficiency, add how many events were generated" in said
    path = tmp_path / "analysis.toml"
    path.write_text(path.read_text().replace('role = "simulation"', 'role = "simulation"\ngenerated = 20000'))
    assert list(disfw.run(path).analysis.measurements) == ["x", "y", "q2"]


def test_what_a_run_would_refuse_is_asked_for_at_once(tmp_path):
    events = disfw.simulate(2000, "27.6x920", q2_min=200)
    x = np.where(np.arange(2000) % 5, events.truth["x"], np.nan)
    disfw.write(tmp_path / "a.root", events.with_columns(true_x=x))
    assert "without_truth" in init(tmp_path, tmp_path / "a.root")[0]


@pytest.mark.parametrize("form", ["lund", "hipo", "lists", "rows"])
def test_events_on_a_target_run_as_written(tmp_path, form):
    lists, words = mixed(drawn(1500)), ["--beams", BEAMS]
    if form == "lund":
        (path := tmp_path / "a.dat").write_bytes(lund_text(lists, beams=False))
    elif form == "hipo":
        rows = [[reconstructed(one) for one in row] for row in lists]
        path = write_hipo(tmp_path / "a.hipo", {"REC::Particle": rows, "MC::Particle": rows})
    else:
        columns = branches("P_", lists, "pt eta phi pdg")
        if form == "rows":
            columns = {name: np.concatenate(column) for name, column in columns.items()}
            columns["event"] = np.repeat(np.arange(1500), [len(row) for row in lists])
        path = write_table(tmp_path, "parquet", columns, 1000)
        words += ["--column", "particles=P", "--column", "true_particles=P"]
    with pytest.raises(disfw.InputError, match="does not state its beams"):
        init(tmp_path, path, *words[2:])
    said, written = init(tmp_path, path, *words)
    assert "refused" not in said
    assert "The target counts as hydrogen" in said
    assert "add its cross_section" in said
    assert (written["beams"], written["methods"]) == ("10.6xfixed,e-,p", ["el"])
    assert written["phase_space"] == {"w": {"min": 2}, "y": {"max": 0.8}}
    assert (disfw.run(tmp_path / "analysis.toml", None)["q2", "el"].events.values > 0).all()


def test_data_of_which_few_have_a_lepton_are_asked_for_their_exposure(tmp_path):
    (tmp_path / "mc.lund").write_bytes(lund_text(mixed(drawn(400))))
    rows = [[reconstructed(one) for one in row] * (i % 5 == 0) for i, row in enumerate(mixed(drawn(400, 1)))]
    write_hipo(tmp_path / "data.hipo", {"REC::Particle": rows})
    said, written = init(tmp_path, tmp_path / "mc.lund", tmp_path / "data.hipo", "--beams", BEAMS)
    assert "{ charge = mC, thickness = g/cm² }" in said
    assert written["methods"] == ["el"]
    assert written["selection"].keys() == {"q2", "y", "w"}


def test_data_need_none_of_the_truth_columns_that_are_mapped(tmp_path):
    def table(name, seed, *truth):
        events = disfw.simulate(200, "27.6x920", q2_min=200, seed=seed)
        columns = {"E": events.measured["lepton_energy"], "lepton_theta": events.measured["lepton_theta"]}
        pq.write_table(pa.table(columns | {f"gen_{n}": events.truth[n] for n in truth}), tmp_path / name)
        return tmp_path / name

    files = table("data.parquet", 1), table("mc.parquet", 2, "x", "y", "q2")
    words = [
        "--beams",
        "27.6x920",
        "--column=lepton_energy=E",
        "--column=true_y=gen_y",
        "--column=true_q2=gen_q2",
    ]
    with pytest.raises(disfw.InputError, match=r"mc\.parquet: unknown column 'gen_X'"):
        init(tmp_path, *files, *words, "--column=true_x=gen_X")
    words.append("--column=true_x=gen_x")
    with pytest.raises(disfw.InputError, match="unknown column 'gen_y'"):
        init(tmp_path, files[0], *words)
    with pytest.raises(disfw.InputError, match=r"part\.parquet: unknown column 'gen_y'"):
        init(tmp_path, *files, table("part.parquet", 3, "x", "q2"), *words)
    simulation, data = init(tmp_path, *files, *words)[1]["samples"].values()
    assert (simulation["columns"]["true_x"], data["columns"]) == ("gen_x", {"lepton_energy": "E"})


def test_a_folder_among_the_files_is_pointed_to_its_option(tmp_path):
    with pytest.raises(disfw.InputError, match="use -o j1"):
        init(tmp_path, "j1", "events.root")
