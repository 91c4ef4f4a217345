"""Results of formats 1 and 2, in today's form."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...config.bin_settings import binning_from, halved
from ...fill.output import Output, branch, leaves, lookup
from ...fill.slices import NOMINAL


def with_detector_bins(analysis: dict[str, Any]) -> dict[str, Any]:
    """A stored analysis that states its detector-level bins, which by default had every axis halved."""
    measurements = {}
    for name, settings in analysis["measurements"].items():
        truth = binning_from(settings["truth"])
        is_default = "reco" not in settings and truth.ndim > 2
        measurements[name] = settings | ({"reco": halved(truth)} if is_default else {})
    return analysis | {"measurements": measurements}


def with_cell_steps(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The arrays as `from_arrays` takes them. Format 2 had every cell's index and both its sums."""
    stored = dict(arrays)
    weights, squares = stored.pop("sums")
    steps = np.diff(stored.pop("cells"), prepend=0)
    return stored | {
        "steps": steps,
        "weights": weights,
        "squares": squares,
        "unchanged": np.zeros(0, np.uint8),
    }


def with_overlaps_by_level(sums: Output) -> Output:
    """The sums with each overlap under its two levels, and no longer under a measurement too."""
    for by_filler in sums.values():
        stored = list(leaves(lookup(by_filler, "overlaps", NOMINAL) or {}))
        by_filler["overlaps"] = {}
        for (name, *rest), overlap in stored:
            key = (name, rest[0], name, rest[1]) if len(rest) == 2 else rest
            branch(by_filler, "overlaps", NOMINAL, *key[:-1])[key[-1]] = overlap
    return sums
