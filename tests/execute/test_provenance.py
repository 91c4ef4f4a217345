"""A result says which files, which date and which commit it comes from."""

import hashlib
import subprocess
from datetime import UTC, datetime

import fsspec
import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.execute import provenance

ANALYSIS = 'methods = ["da"]\nsamples.mc.files = "part0.root"\n'


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("dis_framework.output.folder.write_report", lambda *_: None)


def git(folder, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def test_a_stored_result_has_the_date_the_checksums_and_the_commit(files, tmp_path):
    (file := tmp_path / "analysis.toml").write_text(ANALYSIS)
    git(tmp_path, "init")
    git(tmp_path, "add", file.name)
    git(tmp_path, "commit", "-m", "First")
    before = datetime.now(UTC).replace(microsecond=0)
    result = disfw.run(file, tmp_path / "out")
    stored, content = disfw.load_result(tmp_path / "out").provenance, files[0].read_bytes()

    assert stored == result.provenance
    assert before <= datetime.fromisoformat(stored.date) <= datetime.now(UTC)
    assert stored.files == ((str(files[0]), len(content), hashlib.sha256(content).hexdigest(), False),)
    assert (stored.commit, stored.modified) == (git(tmp_path, "rev-parse", "HEAD"), False)
    assert not result.redo().provenance.modified
    assert result.redo(unfolding="bayes").provenance.modified

    file.write_text(ANALYSIS + "seed = 1\n")
    (untracked := tmp_path / "other.toml").write_text(ANALYSIS)
    for changed in map(provenance.started, (file, untracked)):
        assert (changed.commit, changed.modified) == (stored.commit, True)


def test_there_is_no_commit_without_a_repository_or_without_git(tmp_path, monkeypatch):
    (file := tmp_path / "analysis.toml").write_text(ANALYSIS)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert provenance.started(file).commit is None
    git(tmp_path, "init")
    git(tmp_path, "commit", "--allow-empty", "-m", "First")
    monkeypatch.setenv("PATH", "")
    assert provenance.started(file).commit is None


def test_a_checksum_is_worked_out_again_only_for_a_changed_file(
    describe, events, files, tmp_path, monkeypatch
):
    analysis, checksum, summed = describe({"files": files[:2]}, measurements={}), provenance._checksum, []
    first = disfw.run(analysis, tmp_path / "out").provenance
    monkeypatch.setattr(provenance, "_checksum", lambda *given: summed.append(given[0]) or checksum(*given))
    disfw.write(files[1], events[10_000:12_000])
    second = disfw.run(analysis, tmp_path / "out").provenance
    assert summed == [str(files[1])]
    assert second.files[0] == first.files[0]
    assert second.files[1].checksum == hashlib.sha256(files[1].read_bytes()).hexdigest()


def test_a_large_file_is_summed_as_the_manual_says_wherever_it_lies(tmp_path):
    content = np.random.default_rng(0).bytes(size := 2**24 + 1)
    (tmp_path / "large").write_bytes(content)
    starts = [piece * (size - 65_536) // 15 for piece in range(16)]
    summed = b"".join([b"16777217", *(content[start : start + 65_536] for start in starts)])
    server = fsspec.filesystem("memory")
    server.pipe("/large", content)
    for path in (str(tmp_path / "large"), "memory://large"):
        assert provenance._checksum(path, "") == (size, hashlib.sha256(summed).hexdigest(), True)
    server.rm("/large")
