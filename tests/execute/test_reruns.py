"""A rerun takes what it can from the earlier run, and gives what a fresh one gives."""

import os
import pickle
import shutil
import sys
import zlib
from dataclasses import dataclass

import numpy as np
import pytest
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app
from dis_framework.execute import fingerprint, generated
from dis_framework.execute.checkpoints import Checkpoints
from dis_framework.execute.executors import Execution
from dis_framework.execute.kept import Kept, load
from dis_framework.execute.running import process
from dis_framework.inputs.sources import FileSource, GeneratedSource
from dis_plugins.reconstruction.classical import DoubleAngle
from dis_plugins.simulation.leading_order import LeadingOrder

MC = {"simulate": {"events": 4000, "q2_min": 400}, "detector": "zeus-gaussian"}
SYSTEMATICS = {"scale": {"kind": "hadron_energy", "size": 0.02}, "lumi": {"kind": "luminosity", "size": 0.02}}
BINS = {"truth": {"x": [0.01, 0.03, 0.1], "q2": [500, 1000, 5000]}}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("dis_framework.output.folder.write_report", lambda *_: None)
    monkeypatch.setattr(LeadingOrder, "block_size", 2000)


@pytest.fixture
def blocks(monkeypatch):
    """The first event of each block that this process generates."""
    starts, block = [], GeneratedSource.block
    monkeypatch.setattr(GeneratedSource, "block", lambda s, a, b: starts.append(a) or block(s, a, b))
    return starts


def forbid_reading(patch):
    for source in (FileSource, GeneratedSource, generated.KeptSource):
        patch.setattr(source, "read", lambda *_: pytest.fail("events were read"))


def analysis_of(**changes):
    settings = {"beams": "27.5x920", "methods": ["da"], "samples": {"mc": MC}, "measurements": {"m": BINS}}
    return disfw.Analysis(**settings | {"studies": False} | changes)


def sums_in(folder, analysis, gigabytes=1.0, **where):
    """A run that keeps all that one with an output folder does, but evaluates nothing."""
    (folder / "events").mkdir(parents=True, exist_ok=True)
    kept = Kept(folder, folder / "models", folder / "events", gigabytes)
    return process(analysis, Execution(**where), 2000, kept)


class Scaled:
    def learn(self, simulation, seed, progress):
        return disfw.Learned((), {"factor": np.array([simulation.weight.sum() / 1200 + seed / 10])})

    def restore(self, learned, beams):
        def method(measured):
            found = DoubleAngle()(measured)
            return disfw.Kinematics(found.x * learned.parameters["factor"] ** 0.1, found.y, found.q2)

        return method


def test_changes_that_need_no_events_read_none(events, tmp_path, monkeypatch, assert_same):
    disfw.write(tmp_path / "data.root", events[:3000])
    data = {"role": "data", "files": tmp_path / "data.root", "luminosity": 3000 / events.origin.cross_section}
    background = MC | {"role": "background", "cross_section": 1.0, "seed": 5}
    samples = {"mc": MC, "data": data, "other": background}
    first = analysis_of(samples=samples, methods=["da", Scaled()], systematics=SYSTEMATICS)
    before = disfw.run(first, tmp_path / "out")
    changed = first.replace(
        title="Again",
        unfolding="bayes",
        reweight=False,
        smooth_shifts=False,
        accept=["copies"],
        cross_section={"model": "herapdf2.0"},
        predictions={"fit": {"theory": "allm97"}},
        designs={"other": "h1"},
        keep_gigabytes=2,
        skip_unreadable_files=True,
        measurements={"m": BINS | {"min_purity": 0.1, "max_error": 0.9, "report": {"q2": [500, 1000]}}},
        samples={
            "mc": MC | {"cross_section": 1.01 * events.origin.cross_section},
            "data": data | {"luminosity": 1.02 * data["luminosity"]},
            "other": background | {"scale": 3},
        },
        systematics={
            "scale": SYSTEMATICS["scale"] | {"correlated": False},
            "lumi": {"kind": "luminosity", "size": 0.05},
            "more": {"kind": "background", "samples": ["other"], "size": 0.3},
        },
    )
    with monkeypatch.context() as patch:
        forbid_reading(patch)
        again = disfw.run(changed, tmp_path / "out")
    fresh = disfw.run(changed)
    assert {"sums", "model Scaled"} <= set(again.reused)
    assert again.provenance.files == before.provenance.files == fresh.provenance.files != ()
    assert_same(again, fresh)
    assert (again.findings, len(again.verdict)) == (fresh.findings, len(fresh.verdict))
    for spectrum in ("reduced", "born"):
        found, expected = (getattr(result["m", "best"], spectrum) for result in (again, fresh))
        np.testing.assert_allclose(found.covariance, expected.covariance, rtol=1e-9)


# Each with what may still be taken from the earlier run.
ON_EVENTS = {
    "bins": ({"measurements": {"m": {"truth": {"x": [0.01, 0.04, 0.1]}}}}, "events model"),
    "phase space": ({"phase_space": {"y": [0.1, 0.8]}}, "events model"),
    "a cut by the method": ({"selection": {"y": [0.1, 0.8]}}, "events model"),
    "a cut before it": ({"selection": {"lepton_energy": {"min": 25}}}, "events"),
    "systematic": ({"systematics": {"scale": {"kind": "hadron_energy", "size": 0.03}}}, "events model"),
    "correction": ({"corrections": {"e": {"kind": "lepton_energy", "value": 1.01}}}, "events"),
    "split": ({"split": {"training": 0.4}}, "events"),
    "detector": (
        {"samples": {"mc": MC | {"detector": {"base": "zeus-gaussian", "pt_stochastic": 0.5}}}},
        "events",
    ),
    "generator": ({"samples": {"mc": MC | {"simulate": MC["simulate"] | {"isr": False}}}}, ""),
    "seed": ({"seed": 1}, ""),
    "beams": ({"beams": "27.5x820"}, ""),
}


def test_a_change_that_acts_on_events_is_noticed(tmp_path, assert_same):
    first = analysis_of(methods=[Scaled()], systematics=SYSTEMATICS)
    sums_in(tmp_path / "first", first)
    for name, (change, reusable) in ON_EVENTS.items():
        shutil.copytree(tmp_path / "first", tmp_path / name)
        again = sums_in(tmp_path / name, first.replace(**change))
        assert {each.split()[0] for each in again.reused} - {"training"} == set(reusable.split()), name
        if name in ("bins", "detector"):
            assert_same(again, disfw.run(first.replace(**change)))


def test_a_calibration_is_fitted_again_only_if_it_would_change(events, tmp_path, monkeypatch, assert_same):
    first = analysis_of(
        samples={"mc": {"events": events[:8000]}}, calibrate=True, projection={"luminosity": 9}
    )
    sums_in(tmp_path, first)
    monkeypatch.setattr("dis_framework.execute.calibration.fitting._fit", lambda *_: pytest.fail("fitted"))
    rebinned = first.replace(measurements={"y": {"truth": {"y": [0.1, 0.3, 0.7]}}})
    again = sums_in(tmp_path, rebinned)
    assert sums_in(tmp_path, rebinned.replace(unfolding="bayes")).reused == ["calibration", "sums"]
    for change in (
        {"projection": {"luminosity": 10}},
        {"selection": {"y": [0.1, 0.8]}},
        {"calibrate": {"lepton_floor": 0.002}},
        {"samples": {"mc": {"events": events[1:8000]}}},
        {"samples": {"mc": {"events": events[:8000], "cross_section": 1.0}}},
    ):
        with pytest.raises(pytest.fail.Exception, match="fitted"):
            sums_in(tmp_path, first.replace(**change))
    monkeypatch.undo()
    assert_same(again, disfw.run(rebinned, chunk_size=2000))


@dataclass
class Level:
    level: float

    def __call__(self, problem):
        return np.full(len(problem.weights), self.level)


def test_unbinned_weights_are_fitted_again_only_if_they_would_change(tmp_path):
    def run(level, **more):
        unbinned = {"u": {"truth": ["y"], "unfolding": Level(level)} | more}
        return sums_in(tmp_path, analysis_of(measurements={}, unbinned=unbinned))

    first, again = run(0.3), run(0.3, spectra={"y": {"y": [0.1, 0.4, 0.8]}})
    assert "unbinned weights" in again.reused
    np.testing.assert_equal(again.fits(), first.fits())
    assert "unbinned weights" not in run(0.4).reused


GENERATOR = """
import dis_framework as disfw

class Generator:
    block_size = 500

    def __call__(self, beams, count, seed):
        import users_helper

        with open("card.txt") as card:
            q2_min = float(card.read()) + users_helper.MORE
        return disfw.simulate(count, beams, q2_min=q2_min, seed=seed)
"""


def test_a_generators_code_files_and_libraries_are_noticed(tmp_path, monkeypatch, blocks):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def generates(file=None, text=""):
        """In a new session, after an edit."""
        if file:
            (tmp_path / file).write_text(text)
        sample = {"simulate": {"events": 500, "generator": __import__("users_generator").Generator()}}
        blocks.clear()
        sums_in(tmp_path / "kept", analysis_of(samples={"mc": sample}, measurements={}))
        del sys.modules["users_generator"], sys.modules["users_helper"]
        return bool(blocks)

    (tmp_path / "users_helper.py").write_text("MORE = 0")
    (tmp_path / "card.txt").write_text("400")
    assert generates("users_generator.py", GENERATOR)
    assert not generates()
    assert generates("card.txt", "500")
    assert generates("users_helper.py", "MORE = 1")
    assert generates("users_generator.py", GENERATOR.replace("seed=seed", "seed=seed + 1"))
    assert not generates()
    monkeypatch.setattr(fingerprint, "_installation", fingerprint._installation.__wrapped__)
    assert not generates()
    (tmp_path / "pythia8mc-9.0.dist-info").mkdir()
    assert generates()


def test_what_a_generator_loads_when_it_is_built_is_in_its_fingerprint(monkeypatch):
    def with_theory(name):
        monkeypatch.setattr("dis_plugins.simulation.leading_order.theory", lambda _: theories[name])
        generator = LeadingOrder(100)
        monkeypatch.undo()
        return fingerprint.fingerprint(generator)

    theories = {name: disfw.theory(name) for name in ("allm97", "herapdf2.0")}
    assert with_theory("allm97") == with_theory("allm97") != with_theory("herapdf2.0")


def test_a_model_file_is_noticed_and_is_in_the_provenance(events, tmp_path):
    def run(seed=None):
        if seed is not None:
            disfw.train(events[:100], Scaled(), seed=seed).save(file)
        methods = [{"model": str(file), "learner": Scaled()}]
        return sums_in(tmp_path / "kept", analysis_of(methods=methods, measurements={}))

    file = tmp_path / "model.safetensors"
    first, again, other = run(0), run(), run(1)
    assert ["sums" in each.reused for each in (first, again, other)] == [False, True, False]
    assert first.provenance.files == again.provenance.files != other.provenance.files


def bare(count, seed=0, cut=0.0):
    sample = {"simulate": {"events": count, "q2_min": 400}, "seed": seed}
    return analysis_of(samples={"mc": sample}, measurements={}, selection={"y": {"min": cut}})


def test_a_damaged_block_is_generated_again_and_a_larger_sample_keeps_the_rest(tmp_path, blocks, assert_same):
    sums_in(tmp_path, bare(6000))
    _, flipped, emptied = sorted((tmp_path / "events").iterdir())
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    emptied.write_bytes(b"")
    blocks.clear()
    again = sums_in(tmp_path, bare(8000))
    assert blocks == [2000, 4000, 6000]
    assert_same(again, disfw.run(bare(8000)))


def test_the_size_holds_and_no_needed_block_is_evicted(tmp_path, blocks):
    def generated_for(*settings, room=2.5):
        blocks.clear()
        sums_in(tmp_path, bare(*settings), room * size / 1e9)
        assert sum(file.stat().st_size for file in (tmp_path / "events").iterdir()) <= room * size
        return list(blocks)

    sums_in(tmp_path, bare(2000, seed=1))
    size = next((tmp_path / "events").iterdir()).stat().st_size
    assert generated_for(2000, 2) == [0]
    assert generated_for(2000, 1, 0.1) == []  # an unused sample stays while there is room
    assert generated_for(8000, 3) == [0, 2000, 4000, 6000]
    assert generated_for(8000, 3, 0.1) == generated_for(8000, 3, 0.2) == [4000, 6000]
    assert len(generated_for(8000, 3, 0.3, room=1.5)) == 3


def test_a_full_disk_costs_kept_events_and_not_the_run(tmp_path, monkeypatch):
    sums_in(tmp_path, bare(8000))
    monkeypatch.setattr(generated, "store", lambda *_: 0)
    assert sums_in(tmp_path, bare(10_000)).cut_flow("mc", "da")[0].events == 10_000
    assert 0 < len(list((tmp_path / "events").iterdir())) <= 2


def test_workers_keep_events_and_the_client_keeps_the_sums(
    tmp_path, cluster, blocks, monkeypatch, assert_same
):
    monkeypatch.setattr(LeadingOrder, "block_size", 100_000)  # as the workers have it
    sums_in(tmp_path, bare(4000), scheduler=cluster.scheduler_address)
    monkeypatch.setattr(Checkpoints, "add", lambda *_: None)  # as on a worker that does not see the folder
    again = sums_in(tmp_path, bare(4000, cut=0.1))
    assert not blocks
    assert "sums" in sums_in(tmp_path, bare(4000, cut=0.1)).reused
    assert_same(again, disfw.run(bare(4000, cut=0.1)))


def test_a_kept_file_runs_no_code(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    content = pickle.dumps(Maker())
    (tmp_path / "block").write_bytes(content + zlib.crc32(content).to_bytes(4))
    assert load(tmp_path / "block", generated.OF_EVENTS) is None
    assert not (tmp_path / "made").exists()


def test_the_command_says_what_it_reused_and_can_keep_nothing(tmp_path, blocks):
    def said(*options):
        return CliRunner().invoke(app, ["run", str(file), *options], catch_exceptions=False).output

    file = tmp_path / "analysis.toml"
    file.write_text(
        'beams = "27.5x920"\nmethods = ["da"]\nsamples.mc.simulate = { events = 500, q2_min = 400 }'
    )
    assert "No events were read" not in said()
    assert "No events were read" in said()
    file.write_text(file.read_text() + "\nselection.y = [0.1, 0.9]")
    assert "Taken from an earlier run: events of mc" in said()
    assert blocks == [0]
    said("--keep-gigabytes", "0")
    assert blocks == [0, 0]
    assert not (tmp_path / "results/.disfw-kept").exists()
