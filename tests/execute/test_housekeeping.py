"""The output folder, stored models and lost workers."""

import os
import re
import signal
import sys

import pytest
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app
from dis_framework.execute.executors import Execution
from dis_framework.execute.kept import Kept
from dis_framework.execute.running import process
from dis_plugins.reconstruction.classical import DoubleAngle

MODULE = """
import numpy as np
import dis_framework as disfw
from dis_plugins.reconstruction.classical import Sigma

FACTOR = 1.0

def scaled(measured):
    found = Sigma()(measured)
    return disfw.Kinematics(found.x * FACTOR, found.y, found.q2)

class Constant:
    def learn(self, simulation, seed, progress):
        return disfw.Learned((), {"factor": np.array([%s])}, history={"factor": [%s]})

    def restore(self, learned, beams):
        return Sigma()
"""


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("dis_framework.output.folder.write_report", lambda *_: None)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Import the user's module afresh, as a new session would."""
    (tmp_path / "users_methods.py").write_text(MODULE % (1, 1))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def fresh():
        sys.modules.pop("users_methods", None)
        return __import__("users_methods")

    yield fresh
    sys.modules.pop("users_methods")


def test_code_that_was_edited_but_not_reloaded_leaves_no_model_for_the_new_code(
    describe, files, tmp_path, load
):
    def factor(module):
        return disfw.run(describe({"files": files}, methods=[module.Constant()]), tmp_path / "out").histories[
            "Constant"
        ]

    stale = load()
    (tmp_path / "users_methods.py").write_text(MODULE % (22, 22))
    assert factor(stale) == {"factor": [1]}
    assert factor(load()) == {"factor": [22]}
    assert len(list(tmp_path.glob("out/models/*"))) == 1


@pytest.mark.slow
def test_a_modules_variable_voids_checkpoints_and_reaches_the_workers(
    describe, files, tmp_path, load, assert_same
):
    module = load()
    analysis = describe({"files": files}, methods=[module.scaled])
    for factor, resumed in ((1.0, 0), (1.0, 3), (1.5, 0)):
        module.FACTOR = factor
        result = process(analysis, Execution(), 10_000, Kept(tmp_path / "checkpoints"))
        assert result.resumed == resumed
    assert_same(disfw.run(analysis, workers=2), result)


def test_what_a_killed_run_leaves_blocks_nothing(describe, files, tmp_path, assert_same):
    analysis, folder = describe({"files": files}), tmp_path / "out"
    reference = process(analysis, Execution(), 500_000, Kept(folder / ".disfw-kept"))
    next(folder.glob(".disfw-kept/sums/*/*.npz")).write_bytes(b"")
    (folder / ".disfw-files.json").write_bytes(b"")
    (folder / ".partial-x/tables").mkdir(parents=True)
    result = disfw.run(analysis, folder)
    assert result.resumed == 0
    assert_same(result, reference)
    assert not list(folder.glob(".partial-*"))


def test_a_lost_worker_is_one_message(describe, files):
    def fatal(measured):
        os.kill(os.getpid(), signal.SIGKILL)
        return DoubleAngle()(measured)

    with pytest.raises(disfw.InputError, match="a worker died"):
        disfw.run(describe({"files": files}, methods=[fatal]), executor="futures", workers=1)


@pytest.mark.parametrize("listed", ["out/results.root", "out/*.root", "link.root", "file://out/results.root"])
def test_a_run_never_writes_over_an_input(describe, events, tmp_path, listed):
    disfw.write(target := tmp_path / "out/results.root", events)
    (tmp_path / "link.root").symlink_to(target)
    with pytest.raises(disfw.InputError, match=r"results\.root: is also an input"):
        disfw.run(describe({"files": re.sub("^(file://)?", rf"\1{tmp_path}/", listed)}), tmp_path / "out")
    assert len(disfw.read(target)) == len(events)


def test_a_report_never_writes_over_the_result_that_it_reads(describe, files, tmp_path):
    disfw.run(describe({"files": files}), tmp_path / "out")
    stored, command = (
        tmp_path / "out/result.npz",
        ["report", str(tmp_path / "out"), "-o", str(tmp_path / "out")],
    )
    before = stored.stat().st_mtime_ns
    CliRunner().invoke(app, command, catch_exceptions=False)
    with pytest.raises(disfw.InputError, match=r"result\.npz: is also an input"):
        CliRunner().invoke(app, [*command, "--unfolder", "bayes"], catch_exceptions=False)
    assert stored.stat().st_mtime_ns == before


def test_a_failed_write_names_its_path(describe, events, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(disfw.InputError, match=r"file/events\.root: cannot be written"):
        disfw.write(tmp_path / "file/events.root", events[:5])
    with pytest.raises(disfw.InputError, match=r"file/out: cannot be written"):
        disfw.run(describe({"events": events}), tmp_path / "file/out")


def test_too_many_bins_are_refused_before_any_event_is_read(describe):
    with pytest.raises(disfw.InputError, match=r"10,?000"):
        describe(
            {"files": "absent.root"}, measurements={"x": {"truth": {"x": {"bins": 10_001, "range": [0, 1]}}}}
        )
