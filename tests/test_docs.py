"""The manual's examples run, in order, in an empty folder."""

import doctest
import re
import shlex
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app
from dis_framework.physics.structure import allm97

DOCS = Path(__file__).parent.parent / "docs"
PAGES = [*sorted(DOCS.glob("*.md")), DOCS.parent / "README.md"]


def blocks(page, languages):
    """Each block's language and text."""
    pattern = rf"^```({languages})\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run_commands(text):
    for line in text.replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line)
        assert program == "disfw"
        outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, text in blocks(page, "python|bash"):
        try:
            run_commands(text) if language == "bash" else exec(compile(text, page.name, "exec"), names)
        except disfw.InputError as error:
            if re.search(r"dis-framework\[\w+\]", str(error)):
                pytest.skip(str(error))
            raise


def test_the_tutorials_cross_section_from_delphes(reference_data, tmp_path):
    run_commands(f"disfw init {reference_data}/samples/eic_18x275_delphes_athena.root -o {tmp_path}")
    start = (tmp_path / "analysis.toml").read_text(encoding="utf-8").partition("[selection]")[0]
    (tmp_path / "analysis.toml").write_text(
        start + blocks(DOCS / "tutorial.md", "toml")[0][1], encoding="utf-8"
    )
    reduced = disfw.run(tmp_path / "analysis.toml")["sigma_r", "da"].reduced
    assert len(reduced.values) >= 4
    # Pythia's parton densities are not ALLM97, but both describe the same proton.
    assert (abs(reduced.values - allm97(*reduced.points.T)) < 0.3 * reduced.values + 3 * reduced.errors).all()


def test_the_example_analysis_file_runs(tmp_path):
    (tmp_path / "analysis.toml").write_text(blocks(DOCS / "analysis-file.md", "toml")[0][1], encoding="utf-8")
    assert "lepton energy" in disfw.run(tmp_path / "analysis.toml")["x", "kf-gauss"].spectrum.shifts


def test_the_reference_has_every_public_name():
    pages = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("reference*.md"))
    assert set(disfw.__all__) == set(re.findall(r"^::: dis_framework\.(\w+)$", pages, re.MULTILINE))


def documented_modules():
    root = Path(disfw.__file__).parent
    paths = (path for path in sorted(root.rglob("*.py")) if ">>> " in path.read_text(encoding="utf-8"))
    return [".".join(path.relative_to(root.parent).with_suffix("").parts) for path in paths]


@pytest.mark.parametrize("module", documented_modules())
def test_the_examples_in_docstrings_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    outcome = doctest.testmod(import_module(module), globs={"disfw": disfw, "np": np}, optionflags=flags)
    plt.close("all")
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize("page", ["analysis-file.md", "corrections.md", "fixed-target.md", "samples.md"])
def test_the_analysis_files_in_the_manual_are_valid(page, tmp_path):
    for _, text in blocks(DOCS / page, "toml"):
        (tmp_path / "analysis.toml").write_text(text, encoding="utf-8")
        assert disfw.Analysis.from_file(tmp_path / "analysis.toml").samples
