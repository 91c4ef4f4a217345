"""Files that a release wrote must open for ever. Never rewrite them; a new format gets a new folder."""

import json
from pathlib import Path

import numpy as np
import pytest

import dis_framework as disfw

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))


def numbers(folder):
    """What `expected.json` recorded when the files were written."""
    events, result = disfw.read(folder / "events.dat"), disfw.load_result(folder / "result.npz")
    found = {
        name: disfw.reconstruct(events, disfw.load_model(folder / f"{name}.model")) for name in ("kf", "dnn")
    }
    return {
        "cross section": events.origin.cross_section,
        "tau1b": disfw.observe("tau1b", disfw.reconstruct(events, "da"), events.measured),
        **{name: [kinematics.x, kinematics.extras["sigma_ln_x"]] for name, kinematics in found.items()},
        "luminosity": result.luminosity,
        "response": result.response("x", "da").migrations,
        "measured": result["x", "da"].measured,
    }


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_stored_files_give_the_same_numbers(folder):
    expected = json.loads((folder / "expected.json").read_text())
    for name, values in numbers(folder).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-4, err_msg=name)
