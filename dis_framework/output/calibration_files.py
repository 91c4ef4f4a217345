"""What `disfw calibrate` writes: a table of corrections to paste, and its plots."""

import re
import textwrap
from pathlib import Path

import tomli_w

from ..config.analysis_text import plain
from ..results.calibration_summary import Calibrated, calibration_statements
from ..support.files import atomic
from .report.calibration_figures import calibration_figures
from .report.drawing import as_pages

TABLE, PLOTS = "calibration.toml", "calibration.pdf"
NUMBERS = re.compile(r"\[\n((?: +[-+.e\d]+,\n)+) *\]")  # an array, to whose numbers tomli_w gives a line each
WIDTH = 108


def _instructions(calibrated: Calibrated) -> list[str]:
    """The paragraphs of the opening comment."""
    analysis, calibration = calibrated.analysis, calibrated.calibration
    steps = ["Delete `calibrate`, if it is there."]
    for name in calibration.replaced:  # `repr` keeps any name within its comment
        if name in analysis.corrections:
            steps.append(f"Delete `error`, or `up` and `down`, from the correction {name!r}. Keep its value.")
        else:
            steps.append(f"Delete the systematic {name!r}.")
    steps.append(
        "Paste all of this at the end. Keep the other corrections, as the curves act on top of them."
    )
    return [
        *([f"CAUTION: {calibrated.misfit}."] if calibrated.misfit else []),
        calibration_statements(analysis, calibration)[0],
        "To use these curves in place of `calibrate = true`, change the analysis file:",
        *(f"  {number}. {step}" for number, step in enumerate(steps, 1)),
        "The `modes` are the errors, floors included, and take the place of those deleted. Keep the names, "
        "which seed the smearing. Calibrate anew if the samples or the other corrections change.",
    ]


def corrections_toml(calibrated: Calibrated) -> str:
    lines = [line for paragraph in _instructions(calibrated) for line in textwrap.wrap(paragraph, WIDTH)]
    comment = "".join(f"# {line}\n" for line in lines)
    table = {
        name: {"kind": correction.kind, "value": plain(correction.value)}
        for name, correction in calibrated.corrections.items()
    }
    text = tomli_w.dumps({"corrections": table})
    text = NUMBERS.sub(lambda array: f"[{' '.join(array[1].split()).rstrip(',')}]", text)
    return f"{comment}\n{text}"


def write_calibration(calibrated: Calibrated, folder: Path) -> None:
    """Write the corrections and their plots: both or neither."""
    figures = calibration_figures(calibrated.analysis, calibrated.calibration)
    with atomic(folder / TABLE) as table, atomic(folder / PLOTS) as plots:
        table.write_text(corrections_toml(calibrated), encoding="utf-8")
        plots.write_bytes(as_pages(figures))
