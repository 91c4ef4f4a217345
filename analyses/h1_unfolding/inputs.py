"""The H1 response matrices that both scripts start from."""

import json
import os
from pathlib import Path

import numpy as np

import dis_framework as disfw

METHODS = {"electron": "el", "sigma": "isigma", "dnn": "dnn"}
NAMES = [f"{observable}_{method}" for observable in "xy" for method in METHODS]


def add_data_argument(parser):
    folder = os.environ.get("DISFW_REFERENCE_DATA")
    parser.add_argument(
        "--data", type=Path, default=folder, required=not folder, help="the reference data folder"
    )


def load(folder, name):
    return json.loads((folder / "unfolding" / f"{name}.json").read_text(encoding="utf-8"))


def response_of(name, stored):
    """The stored matrices are [reco][gen] with their flow bins, in log10 x or log10 y."""
    reco, truth = (
        disfw.Binning.grid(**{f"log10_{name[0]}": stored[k][0]}) for k in ("reco_edges", "gen_edges")
    )
    migrations = disfw.Counts(np.array(stored["sumw"]), np.array(stored["sumw2"]))
    return disfw.Response(reco, truth, migrations, disfw.Counts(*np.zeros((2, len(truth) + 2))))
