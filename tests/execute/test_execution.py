"""Executors, checkpoints, and the ways in which a coffea run can go wrong silently."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.execute.executors import Execution
from dis_framework.execute.kept import Kept
from dis_framework.execute.running import process
from dis_plugins.reconstruction.classical import DoubleAngle

FLAT = {
    "lepton_energy": "e_E",
    "lepton_theta": "e_theta",
    "hfs_energy": "hfs_E",
    "true_e_gamma": "true_E_isr",
}
# distributed leaves sockets and dashboards to the garbage collector.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


def resumable(analysis, folder, chunk_size=5000, **where):
    """A run that keeps its sums, and writes no report."""
    return process(analysis, Execution(**where), chunk_size, Kept(folder))


def events_kept(folder):
    """In the largest checkpoint."""
    counts = [0]
    for path in folder.glob("*/[!.]*.npz"):
        with suppress(FileNotFoundError), np.load(path) as arrays:
            counts.append(np.diff(arrays["ranges"]).sum())
    return max(counts)


def test_all_executors_and_chunk_sizes_agree_on_the_h1_sample(reference_data, cluster, assert_same):
    analysis = disfw.Analysis(
        beams="27.6x920",
        samples={"h1": {"files": reference_data / "samples/hera_27.6x920_h1_flat.parquet", "columns": FLAT}},
        methods=["el", "da", "sigma", "isigma", {"method": "kf", "detector": "zeus-gaussian"}],
        selection={"delta": [45, 62]},
        measurements={
            "x": {"truth": {"x": {"bins": 10, "range": [0.004, 0.5], "log": True}}},
            "y": {"truth": {"y": {"bins": 10, "range": [0.01, 0.7], "log": True}}},
        },
    )
    reference = disfw.run(analysis)
    assert reference.cut_flow("h1", "kf")[0].events == 300_000
    for outcomes in reference.measurements.values():
        for outcome in outcomes.values():
            assert (abs(outcome.events.values - outcome.events.truth) < 4 * outcome.events.errors).all()
    assert_same(disfw.run(analysis, chunk_size=37_000), reference)
    assert_same(disfw.run(analysis, workers=2, chunk_size=37_000), reference)
    assert_same(disfw.run(analysis, scheduler=cluster.scheduler_address, chunk_size=110_000), reference)


def test_trained_models_reach_the_workers(describe, files, cluster, assert_same):
    analysis = describe({"files": files}, methods=["kf", {"method": "dnn", "epochs": 2}])
    assert_same(disfw.run(analysis, scheduler=cluster.scheduler_address), disfw.run(analysis))


def test_generated_events_and_smearing_do_not_depend_on_the_chunks(describe, assert_same):
    sample = {"simulate": {"events": 210_000, "q2_min": 400}, "detector": "zeus-gaussian"}
    smear = {"smear": {"kind": "hadron_resolution", "size": 0.05}}
    analysis = describe(sample, beams="27.5x920", systematics=smear)
    assert_same(disfw.run(analysis, chunk_size=1000), disfw.run(analysis))


def test_a_killed_worker_loses_nothing(describe, files, tmp_path, cluster, assert_same):
    from distributed import Client

    marker, client_process = tmp_path / "killed", os.getpid()

    def fatal_once(measured):  # known to no worker, as a script's own method is not
        if os.getpid() != client_process and events_kept(tmp_path / "out/sums") > 6000:
            try:
                marker.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return DoubleAngle()(measured)

    analysis = describe({"files": files}, methods=[fatal_once])
    with Client(cluster) as client:
        result = resumable(analysis, tmp_path / "out", 2000, client=client)
    assert marker.exists()
    assert_same(result, disfw.run(analysis))


CLIENT = """
import sys, time
import dis_framework as disfw
from dis_plugins.reconstruction.classical import DoubleAngle

def da(measured):
    time.sleep(0.15)
    return DoubleAngle()(measured)

bins = {"x": {"truth": {"x": {"bins": 5, "range": [0.008, 0.4], "log": True}}}}
analysis = disfw.Analysis(methods=[da], samples={"mc": {"files": "*.root"}}, measurements=bins, studies=False)
disfw.run(analysis, "out", scheduler=sys.argv[1], chunk_size=1000)
"""


def test_a_killed_client_resumes(describe, files, tmp_path, cluster, assert_same):
    (tmp_path / "client.py").write_text(CLIENT)
    command = [sys.executable, "client.py", cluster.scheduler_address]
    with subprocess.Popen(command, cwd=tmp_path) as client:
        while events_kept(tmp_path / "out/.disfw-kept/sums") < 4000:
            assert client.poll() is None
            time.sleep(0.02)
        client.kill()
    assert not (tmp_path / "out/result.npz").exists()
    subprocess.run(command, cwd=tmp_path, check=True)
    result = disfw.load_result(tmp_path / "out")
    assert 4 <= result.resumed < 30
    assert_same(result, disfw.run(describe({"files": files})))


class Scaled:
    def learn(self, simulation, seed, progress):
        return disfw.Learned((), {"factor": np.array([1 + seed / 10])})

    def restore(self, learned, beams):
        def method(measured):
            found = DoubleAngle()(measured)
            return disfw.Kinematics(found.x * learned.parameters["factor"], found.y, found.q2)

        return method


@pytest.mark.slow
def test_a_changed_cut_model_or_file_never_returns_an_old_result(
    describe, events, files, tmp_path, assert_same
):
    other = disfw.simulate(10_000, events.beams, q2_min=400, detector="zeus-gaussian", seed=7)
    analysis = describe({"files": files}, methods=[disfw.train(other[:100], Scaled(), seed=0)])
    folder = tmp_path / "checkpoints"
    assert resumable(analysis, folder).resumed == 0
    assert resumable(analysis, folder).resumed == 6
    assert resumable(analysis.replace(unfolding="bayes"), folder).resumed == 6

    disfw.write(files[1], other[100:7000])  # a cached entry count would be wrong too
    rewritten = resumable(analysis, folder)
    assert rewritten.resumed == 0  # its sums were merged with those of the other files
    assert rewritten.cut_flow("mc", "Scaled")[0].events == 26_900
    assert_same(rewritten, disfw.run(analysis))

    for change in (
        {"selection": {"y": [0.1, 0.8]}},
        {"methods": [disfw.train(other[:100], Scaled(), seed=1)]},
    ):
        resumable(analysis, folder)
        changed = resumable(analysis.replace(**change), folder)
        assert changed.resumed == 0
        assert_same(changed, disfw.run(analysis.replace(**change)))


def test_an_edited_module_of_the_user_voids_the_checkpoints(describe, files, tmp_path, monkeypatch):
    source = "from dis_plugins.reconstruction.classical import *\ndef mine(m): return {}()(m)\n"
    (tmp_path / "my_methods.py").write_text(source.format("Sigma"))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "my_methods", module := __import__("my_methods"))
    analysis = describe({"files": files}, methods=[module.mine])
    resumable(analysis, tmp_path / "checkpoints")
    assert resumable(analysis, tmp_path / "checkpoints").resumed == 6
    (tmp_path / "my_methods.py").write_text(source.format("Mixed"))
    assert resumable(analysis, tmp_path / "checkpoints").resumed == 0


def spoil_baskets(path):
    """The file still opens, and fails only once events are read."""
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 20_000] = bytes(20_000)
    path.write_bytes(content)


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:50_000]),
    "spoilt": spoil_baskets,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_unreadable_file_fails_or_is_skipped_by_choice(describe, files, damage, assert_same):
    DAMAGE[damage](files[1])
    with pytest.raises(disfw.InputError, match=r"part1\.root"):
        disfw.run(describe({"files": files}))
    result = disfw.run(describe({"files": files}, skip_unreadable_files=True))
    assert list(result.skipped) == [str(files[1])]
    assert "part1.root" in repr(result)
    assert_same(result, disfw.run(describe({"files": files[::2]})))

    samples = {"mc": {"files": files[0]}, "data": {"role": "data", "files": files[1:], "luminosity": 20}}
    with pytest.raises(disfw.InputError, match=r"part1\.root"):
        disfw.run(describe(None, samples=samples, skip_unreadable_files=True))


def test_a_dask_client_hears_of_a_bad_file_and_of_a_plugin_error(describe, files, tmp_path, cluster):
    def failing(measured):
        with (tmp_path / "calls").open("a") as log:
            log.write("x")
        raise OSError("no calibration")

    where = {"scheduler": cluster.scheduler_address}
    with pytest.raises(OSError, match="no calibration"):
        disfw.run(describe({"files": files[0]}, methods=[failing], skip_unreadable_files=True), **where)
    assert (tmp_path / "calls").read_text() == "x"  # a bug is not tried again
    spoil_baskets(files[1])
    with pytest.raises(disfw.InputError, match=r"part1\.root"):
        disfw.run(describe({"files": files}), **where)
    assert list(disfw.run(describe({"files": files}, skip_unreadable_files=True), **where).skipped) == [
        str(files[1])
    ]


def test_many_files_are_opened_by_the_workers(describe, events, tmp_path, monkeypatch, cluster, assert_same):
    monkeypatch.chdir(tmp_path)
    for number in range(8):
        disfw.write(f"{number}.root", events[1000 * number : 1000 * (number + 1)])
    DAMAGE["truncated"](tmp_path / "6.root")
    with pytest.raises(disfw.InputError, match=r"6\.root: the file is cut off"):
        disfw.run(describe({"files": "*.root"}), scheduler=cluster.scheduler_address)
    analysis = describe({"files": "*.root"}, skip_unreadable_files=True)
    result = disfw.run(analysis, scheduler=cluster.scheduler_address)
    assert list(result.skipped) == ["6.root"]
    assert_same(result, disfw.run(analysis))


def test_a_file_listed_twice_is_refused(describe, files, tmp_path):
    (tmp_path / "link.root").symlink_to(files[0])
    with pytest.raises(disfw.InputError, match=r"part0\.root: is listed 2 times"):
        disfw.run(describe({"files": [files[0], tmp_path / "link.root"]}))
    with pytest.raises(disfw.InputError, match="listed 2 times"):
        disfw.run(
            describe(None, samples={"mc": {"files": files}, "data": {"role": "data", "files": files[0]}})
        )


def test_merging_adds_no_beams_cross_sections_or_text(describe, events, files):
    result = disfw.run(describe({"files": files}), chunk_size=4000)
    assert result.beams == events.beams
    assert result.records["mc"].cross_section == pytest.approx(events.origin.cross_section)
    assert result.records["mc"].descriptions == [events.origin.description]


def test_bad_weights_and_other_beams_are_refused(describe, events, files, tmp_path):
    (tmp_path / "nan.csv").write_text("lepton_energy,lepton_theta,weight\n20,2,1\n21,2,nan\n")
    with pytest.raises(disfw.InputError, match=r"nan\.csv: the weight of event 1 is nan"):
        disfw.run(describe({"files": tmp_path / "nan.csv"}, beams="27.5x920"))
    disfw.write(files[2], events[:100].with_columns(weight=np.zeros(100)))
    with pytest.raises(disfw.InputError, match=r"part2\.root: .*weights are zero"):
        disfw.run(describe({"files": files}))
    disfw.write(files[2], replace(events[:100], beams=disfw.Beams(27.5, 820)))
    with pytest.raises(disfw.InputError, match=r"part2\.root: its beams"):
        disfw.run(describe({"files": files}))
