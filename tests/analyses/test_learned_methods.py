"""ml_unfolding and head_to_head at a small size, where the gains are smaller than in their READMEs."""

import json
import subprocess
import sys

import pytest

pytest.importorskip("pythia8mc")


@pytest.fixture
def tables_of(repository, tmp_path):
    def run(analysis, *arguments):
        command = [sys.executable, repository / "analyses" / analysis / "run.py", "-o", tmp_path, *arguments]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads((tmp_path / "tables.json").read_text(encoding="utf-8"))["tables"]

    return run


def test_the_network_unfolds_better_than_the_classical_methods(tables_of, tmp_path):
    tables = tables_of("ml_unfolding", "--events", "30000")
    correlations = tables["Mean global correlation, unregularised"]
    for row in (correlations["log10_x"], correlations["log10_y"]):
        assert row["dnn"] < 0.85 * row["sigma"] < 0.85 * row["el"]
    errors = tables["Mean statistical error [%], unregularised"]["tau1b"]
    assert errors["dnn"] < errors["isigma"] < errors["el"]
    assert {path.name for path in tmp_path.glob("*.pdf")} == {f"figure_{n}.pdf" for n in range(2, 11)}


def test_the_trained_methods_win_at_hera_and_at_the_eic(tables_of, tmp_path):
    tables = tables_of("head_to_head", "--events", "8000", "--settings", "hera", "eic-10x100")
    assert len(tables) == 2
    for rows in tables.values():
        for name in ("x [%]", "y [%]", "q2 [%]"):
            assert set(sorted(rows, key=lambda method: rows[method][name])[:2]) == {"kf", "dnn"}
        assert rows["isigma"]["x, 30–100%"] < 0.5 * rows["sigma"]["x, 30–100%"]  # only IΣ withstands ISR
    assert len(list(tmp_path.glob("*.pdf"))) == 10
