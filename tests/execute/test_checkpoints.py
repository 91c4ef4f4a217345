"""Checkpoints stay small, and whatever an interrupted run leaves, each event counts once."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.execute.checkpoints import Checkpoints, Span
from dis_framework.execute.executors import Execution
from dis_framework.execute.kept import Kept
from dis_framework.execute.running import process

SCALE = {"scale": {"kind": "hadron_energy", "size": 0.02}}


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.npz"))


def test_ten_times_the_chunks_take_no_more_disk(describe, files, tmp_path, monkeypatch):
    analysis, write = describe({"files": files[0]}, systematics=SCALE), Checkpoints._write
    peaks, ends = {}, {}

    def noting_the_peak(checkpoints, *content):
        write(checkpoints, *content)
        peaks[chunks] = max(peaks.get(chunks, 0), bytes_in(checkpoints.folder))

    monkeypatch.setattr(Checkpoints, "_write", noting_the_peak)
    for chunks in (5, 50):
        process(analysis, Execution(), 10_000 // chunks, Kept(tmp_path / str(chunks)))
        ends[chunks] = bytes_in(tmp_path / str(chunks))
    assert ends[50] <= ends[5]
    assert peaks[50] < 2.5 * ends[50]  # a file is removed only when its successor is whole
    assert process(analysis, Execution(), 2000, Kept(tmp_path / "50")).resumed == 5


def test_workers_merge_without_losing_a_chunk(describe, files, tmp_path, cluster, assert_same):
    analysis, execution = describe({"files": files}), Execution(scheduler=cluster.scheduler_address)
    first = process(analysis, execution, 1000, Kept(tmp_path / "out"))
    assert len(list(tmp_path.glob("out/sums/*/*"))) == 1
    again = process(analysis, Execution(), 1000, Kept(tmp_path / "out"))
    assert again.resumed == len(list(disfw.DISProcessor(analysis).catalogue.items("mc", 1000))) > 20
    assert_same(again, first)


def test_a_changed_file_leaves_the_other_samples_checkpoints(describe, events, files, tmp_path, assert_same):
    analysis = describe(
        None, samples={"mc": {"files": files[:2]}, "data": {"role": "data", "files": files[2]}}
    )
    process(analysis, Execution(), 5000, Kept(tmp_path / "out"))
    disfw.write(files[2], events[20_000:29_000])
    result = process(analysis, Execution(), 5000, Kept(tmp_path / "out"))
    assert result.resumed == 4
    assert_same(result, disfw.run(analysis))


class Killed(BaseException):
    pass


@pytest.mark.parametrize("seed", range(20))
def test_a_kill_at_any_step_and_repeated_chunks_leave_right_sums(tmp_path, monkeypatch, seed):
    """Chunk n adds 4ⁿ, so the total says how often each was counted."""
    random = np.random.default_rng(seed)
    chunks = [Span(source, start, start + 10) for source in "ab" for start in range(0, 60, 10)]
    checkpoints, finished = Checkpoints(tmp_path), set()

    def dying(step):
        def maybe(*arguments, **options):
            if random.random() < 0.05:
                raise Killed
            return step(*arguments, **options)

        return maybe

    repeats = seed % 2
    with monkeypatch.context() as patch:
        for step in ("rename", "replace", "unlink"):
            patch.setattr(Path, step, dying(getattr(Path, step)))
        for number in random.choice(len(chunks), len(chunks), replace=bool(repeats)).tolist():
            try:
                checkpoints.add("mc", [chunks[number]], {"mc": {"filler": {"nominal": {"total": 4**number}}}})
            except Killed:
                break
            finished.add(chunks[number])
    done, sums = checkpoints.restore(chunks)
    total = sums["mc"]["filler"]["nominal"]["total"] if done else 0
    assert total == sum(4 ** chunks.index(chunk) for chunk in done)
    assert finished <= done


def test_a_checkpoint_of_other_chunks_or_a_copy_is_not_used(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    checkpoints.add("mc", [Span("a", 0, 10)], {"mc": {"filler": {"nominal": {"total": 1}}}})
    (path,) = tmp_path.iterdir()
    shutil.copy(path, path.with_name(f"copy{path.name}"))
    assert checkpoints.restore([Span("a", 0, 10)])[1]["mc"]["filler"]["nominal"]["total"] == 1
    assert checkpoints.restore([Span("a", 0, 7), Span("a", 7, 14)]) == (set(), {})
    assert not list(tmp_path.iterdir())


def test_small_files_that_go_together_count_once_and_resume(
    describe, events, tmp_path, monkeypatch, assert_same
):
    files = [tmp_path / f"{number}.root" for number in range(7)]
    for number, file in enumerate(files):
        disfw.write(file, events[1000 * number : 1000 * (number + 1)])
    analysis, add, added = describe({"files": files}), Checkpoints.add, []
    one_by_one = disfw.run(analysis)

    def killed_after_two(checkpoints, name, spans, sums):
        added.append(spans := list(spans))
        add(checkpoints, name, spans, sums)
        if len(added) == 2:
            raise Killed

    monkeypatch.setattr("dis_framework.execute.chunks.FEWEST_TASKS", 2)
    monkeypatch.setattr(Checkpoints, "add", killed_after_two)
    with pytest.raises(Killed):
        process(analysis, Execution(), 5000, Kept(tmp_path / "out"))
    result = process(analysis, Execution(), 5000, Kept(tmp_path / "out"))
    assert (list(map(len, added)), result.resumed) == ([3, 3, 1], 6)
    assert_same(result, one_by_one)
