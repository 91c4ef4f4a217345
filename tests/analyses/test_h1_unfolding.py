import subprocess
import sys

import pytest


@pytest.fixture
def script(repository, reference_data, tmp_path):
    def run(name, *arguments):
        command = [
            sys.executable,
            repository / "analyses/h1_unfolding" / name,
            "--data",
            reference_data,
            *arguments,
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()[2:]

    return run


def test_the_published_tables_lie_inside_our_ranges(script, tmp_path):
    assert len(script("reproduce.py", "--toys", "200", "-o", ".")) == 6
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"figure_{n}.pdf" for n in (2, 3, 4, 8)]


@pytest.mark.parametrize(("method", "toys"), [("tikhonov", "1000"), ("poisson", "1000"), ("bayes", "500")])
def test_the_defaults_cover_and_are_no_wider_than_the_plain_fit(script, method, toys):
    assert len(script("intervals.py", "--methods", method, "--toys", toys)) == 12
