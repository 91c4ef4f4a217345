import subprocess
import sys

import pytest


@pytest.mark.slow
def test_the_figures_are_drawn_and_the_example_events_come_back(repository, tmp_path):
    command = [
        sys.executable,
        repository / "analyses/kinematic_fit/run.py",
        "--events",
        "3000",
        "-o",
        tmp_path,
    ]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    assert {path.name for path in tmp_path.iterdir()} == {
        "tables.md",
        *(f"figure_{n}.pdf" for n in range(3, 15)),
    }
    rows = [line.split("|")[3:6] for line in done.stdout.splitlines() if line.startswith("| KF, ours")]
    published = [[(0.180, 0.015), (0.514, 0.027), (15.3, 0.7)], [(0.140, 0.017), (0.182, 0.018), (0, 0)]]
    for row, expected in zip(rows, published, strict=True):
        for ours, (value, deviation) in zip(row, expected, strict=True):
            assert abs(float(ours) - value) <= deviation
