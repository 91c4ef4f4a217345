"""Runs that meet in one folder, runs that are killed, and the names of files and methods."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import uhi.io.json
from typer.testing import CliRunner
from unfolding_cases import smeared

import dis_framework as disfw
from dis_framework.cli import app
from dis_framework.execute.fingerprint import digest
from dis_framework.support.lock import locked
from dis_plugins.reconstruction.classical import DoubleAngle

BUSY = "out: another run is writing here"
ENDLESS_RUN = """
import sys, time
from pathlib import Path
from coffea.processor import FuturesExecutor
import dis_framework as disfw

def endless(measured):
    Path("working").touch()
    time.sleep(600)

if __name__ == "__main__":
    where = {"executor": sys.argv[1], "workers": 2}
    if sys.argv[1] == "forked":
        where = {"executor": FuturesExecutor(workers=1, status=False)}
    disfw.run(disfw.Analysis(methods=[endless], samples={"mc": {"files": "*.root"}}), "out", **where)
"""


@pytest.fixture(autouse=True)
def quick_and_in_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("dis_framework.output.folder.write_report", lambda *_: None)
    monkeypatch.chdir(tmp_path)


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def started(arguments, is_working):
    """A Python process once it is at work, and the processes that it has started. None is left behind."""
    with psutil.Popen([sys.executable, *arguments], stderr=subprocess.DEVNULL) as parent:
        children = []
        try:
            wait_until(lambda: parent.poll() is not None or is_working(parent), 120)
            assert parent.poll() is None
            children = parent.children(recursive=True)
            yield parent, children
        finally:
            for process in [parent, *children]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def endless_run(executor):
    Path("client.py").write_text(ENDLESS_RUN)
    return started(["client.py", executor], lambda _: Path("working").exists())


@pytest.mark.slow
def test_a_folder_takes_one_writer_until_that_is_killed(describe, files):
    analysis, response = describe({"files": files}), smeared()
    result = disfw.run(analysis, "other")
    histograms = {"response": response.hist, "data": response.hist.project(0)}
    Path("in.json").write_text(json.dumps(histograms, default=uhi.io.json.default))
    Path("link").symlink_to("out")
    with endless_run("forked") as (run, workers):
        before = sorted(Path("out").rglob("*"))
        for write in (
            lambda: disfw.run(analysis, "out"),
            lambda: disfw.run(analysis, "link/../out"),
            lambda: disfw.write_outputs(result, "out"),
            lambda: command("report", "other", "-o", "out"),
            lambda: command("unfold", "in.json:data", "in.json:response", "--axes=reco,truth", "-o", "out"),
        ):
            with pytest.raises(disfw.InputError, match=BUSY):
                write()
        assert sorted(Path("out").rglob("*")) == before
        run.kill()
        run.wait()
        assert any(map(is_alive, workers))  # those of the user's own executor, which hold no lock
        disfw.run(analysis, "out")
    assert sorted(os.listdir("out")) == sorted(os.listdir("other"))  # noqa: PTH208


def test_a_second_writer_in_the_same_process_is_refused(describe, files):
    analysis = describe({"files": files})
    with locked(Path("out")), ThreadPoolExecutor(1) as threads:
        with pytest.raises(disfw.InputError, match=BUSY):
            disfw.run(analysis, "out")
        with pytest.raises(disfw.InputError, match=BUSY):
            threads.submit(disfw.run, analysis, "out").result()


def test_a_failed_run_frees_its_folder(describe, files):
    with pytest.raises(disfw.InputError, match="no such file"):
        disfw.run(describe({"files": "absent.root"}), "out")
    disfw.run(describe({"files": files}), "out")
    assert Path("out/result.npz").exists()


@pytest.mark.parametrize(
    ("executor", "how"), [("futures", signal.SIGTERM), ("futures", signal.SIGKILL), ("dask", signal.SIGKILL)]
)
@pytest.mark.slow
def test_workers_end_with_a_killed_run(files, executor, how):
    if executor == "dask":
        pytest.importorskip("distributed")
    with endless_run(executor) as (run, workers):
        assert len(workers) >= 2
        run.send_signal(how)
        wait_until(lambda: not any(map(is_alive, workers)), 30)


def test_workers_end_with_a_killed_simulation():
    words = "simulate -n 1000000000 --beams 27.5x920 --q2-min 400 --workers 2 -o a.root"
    arguments = ["-m", "dis_framework.cli", *words.split()]
    with started(arguments, lambda parent: len(parent.children()) > 2) as (run, workers):
        run.kill()
        wait_until(lambda: not any(map(is_alive, workers)), 30)


@pytest.mark.parametrize(
    "folder", ["env-analysis", "env", "env/analysis", "my-site-packages", "site-packages"]
)
def test_an_edited_module_is_noticed_in_any_folder(tmp_path, monkeypatch, folder):
    (tmp_path / folder).mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "env"))

    def stamp(factor):
        code = f"class Learner:\n    def learn(self):\n        return {factor}"
        (tmp_path / folder / "own_learner.py").write_text(code)
        try:
            return digest(__import__("own_learner").Learner())
        finally:
            del sys.modules["own_learner"]

    assert stamp(1) == stamp(1) != stamp(2)


def best(measured):
    return DoubleAngle()(measured)


@pytest.mark.parametrize(
    "method", [{"method": "el", "label": "best"}, {"method": "el", "label": "truth"}, best]
)
def test_a_method_cannot_take_a_name_that_results_use(describe, method):
    with pytest.raises(disfw.InputError, match=r"'(best|truth)' themselves; give this method another label"):
        disfw.run(describe({"files": "absent.root"}, methods=["da", method]))


@pytest.mark.parametrize(
    "name",
    [
        "run$HOME.root",
        "${HOME}/a.root",
        "~/a.root",
        "~nobody-here.root",
        "a[1].root",
        "a*.root",
        "a:b %41#'\".root",
    ],
)
def test_a_file_runs_under_its_own_name(events, name):
    disfw.write(Path(name).absolute(), events[:5000])
    disfw.write("a1.root", events[5000:5100])
    command("init", name)
    analysis = disfw.Analysis.from_file("analysis.toml").replace(methods=["da"], measurements={})
    assert disfw.run(analysis).cut_flow("simulation", "da")[0].events == 5000


def test_a_name_that_would_be_read_as_two_urls_is_refused(events):
    disfw.write("a::b.root", events[:10])
    with pytest.raises(disfw.InputError, match="'::' joins URLs"):
        disfw.read("*.root")


def test_the_folder_of_an_analysis_is_no_pattern(events):
    disfw.write("run[1]/a.root", events[:300])
    disfw.write("run1/a.root", events[:100])
    disfw.write("run1/b.root", events[:100])
    text = 'methods = ["da"]\n[samples.mc]\nfiles = "%s"'
    Path("run[1]/all.toml").write_text(text % "*.root")
    assert disfw.run("run[1]/all.toml").cut_flow("mc", "da")[0].events == 300
    Path("run[1]/absent.toml").write_text(text % "b.root")
    with pytest.raises(disfw.InputError, match="no file matches"):
        disfw.run("run[1]/absent.toml")


def test_the_home_folder_is_still_expanded(events, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    disfw.write("home/a.root", events[:100])
    Path("a.toml").write_text('methods = ["da"]\n[samples.mc]\nfiles = "~/*.root"')
    assert len(disfw.read("~/a.root")) == disfw.run("a.toml").cut_flow("mc", "da")[0].events == 100
