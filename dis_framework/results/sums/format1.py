"""Results of format 1, whose sums are flat arrays under tuples of text, in today's form."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import hist
import numpy as np

from ...config.analysis import Analysis
from ...fill.axes import counting_axis
from ...fill.fillers.accounting import GENERATED_Q2_AXIS, TOTALS
from ...fill.fillers.controls import standard_axes
from ...fill.fillers.cut_flow import AMONG_SELECTED
from ...fill.fillers.migrations import migration_axes
from ...fill.fillers.resolution import KINEMATIC_AXES, RATIO_AXIS
from ...fill.output import Key, Output, add_to
from ...fill.slices import COMMON_CUTS, NOMINAL, Slice, generators
from ...fill.sparse import SparseHist
from ...methods.building import build_variations, describe_quantities, installed_observables
from ...model.beams import Beams
from ...model.origin import Origin


def migrated(
    analysis: Analysis, beams: Beams, ranges: Mapping[str, list[float]], arrays: Mapping[str, Any]
) -> dict[str, Any]:
    """The fields of a result that format 1 lacks, or holds in another form."""
    index, variations = json.loads(arrays["index"].tobytes()), build_variations(analysis, {})
    slices = {}
    for name, (low, high) in ranges.items():
        stitched = [names for names in generators(analysis, variations) if name in names and len(names) > 1]
        edges = {edge for names in stitched for other in names for edge in ranges[other]}
        boundaries = tuple(sorted(edge for edge in edges if low <= edge < high and edge > 0))
        slices[name] = Slice(name, name, analysis.samples[name].role, (low, high), boundaries)
    if len({one.q2_range for one in slices.values() if one.role == "data"}) > 1:  # their luminosities added
        slices |= {n: s._replace(q2_range=(0, math.inf)) for n, s in slices.items() if s.role == "data"}

    sums: Output = {}
    cells, values, start = arrays["cells"], arrays["sums"], 0
    for (kind, name, *rest), _, (_, filled, stop) in index["sums"]:
        key, axes = _place(analysis, beams, kind, rest)
        rows = np.zeros((2, stop))
        rows[0, :filled], rows[1, filled:] = np.split(values[start : start + stop], [filled])
        flat, start = cells[start : start + stop].astype(np.int64), start + stop
        if kind in ("response", "position"):  # the particle-level bin ran fastest
            outer, column = np.divmod(flat, axes[1].extent)
            outer, row = np.divmod(outer, axes[0].extent)
            flat = (outer * axes[1].extent + column) * axes[0].extent + row
        groups = counting_axis(len(slices[name].boundaries) + 1, "segment"), counting_axis(2, "part")
        add_to(sums, (name, *key), SparseHist.gathered((*axes, *groups), flat, rows))

    totals = {tuple(key): np.array(stored) for key, stored in index["totals"]}
    facts = {tuple(fact) for fact in index["facts"]}
    for name in slices:
        for key, leaf in _accounts(analysis, slices[name], totals, facts).items():
            add_to(sums, (name, *key), leaf)
    return {
        "sums": sums,
        "slices": list(slices.values()),
        "variations": variations,
        "quantities": describe_quantities(analysis, installed_observables(analysis), {}),
        "skipped": {fact[2]: fact[3] for fact in facts if fact[0] == "skipped"},
        "fingerprint": " ".join(sorted(fact[1] for fact in facts if fact[0] == "first event")),
    }


def _place(analysis: Analysis, beams: Beams, kind: str, rest: list[str]) -> tuple[Key, list[Any]]:
    if kind == "weights":
        return ("accounting", NOMINAL, kind), [counting_axis(1, "all")]
    if kind == "generated q2":
        return ("accounting", NOMINAL, kind), [GENERATED_Q2_AXIS.to_hist("q2")]
    variation, method, name, *axis = rest
    if kind == "control":
        return ("controls", variation, method, "standard", name), [
            standard_axes(beams)[name].to_hist("value")
        ]
    if kind in ("measured", "ratio"):
        first = RATIO_AXIS.to_hist("ratio") if kind == "ratio" else KINEMATIC_AXES[name].to_hist("measured")
        key = ("resolution", variation, method, name, "ratio" if kind == "ratio" else "migration")
        return key, [first, KINEMATIC_AXES[name].to_hist("true")]
    what = ("counts",) if kind == "response" else ("position", *axis)
    return ("migrations", variation, name, method, *what), migration_axes(
        analysis.measurements[name].bins({})
    )


def _totals(axis: Any, numbers: Any) -> SparseHist:
    return SparseHist(
        (axis,), np.arange(len(numbers)), np.array([numbers, np.zeros(len(numbers))], dtype=float)
    )


def _accounts(analysis: Analysis, one: Slice, totals: Mapping[Key, Any], facts: set[Key]) -> dict[Key, Any]:
    name, settings, (read, weight) = one.name, analysis.samples[one.name], totals["events", one.name]
    known, summed, _ = totals.get(("cross section", name), (0, 0, 0))
    descriptions = sorted(fact[2] for fact in facts if fact[:2] == ("origin", name))
    # The sample's own key never reached a generator.
    definition = (
        settings.simulate.options.get("truth_definition") if settings.simulate else settings.truth_definition
    )
    facts_of_all: dict[str, Any] = {
        "cross_section": summed / known if summed else None,
        "truth_definition": definition or "hadronic",
    }
    leaves: dict[Key, Any] = {}
    for text in descriptions:
        origin = replace(Origin.from_dict({"description": text}), **facts_of_all)
        leaves["accounting", NOMINAL, "origins", name, json.dumps(origin.to_dict())] = read / len(
            descriptions
        )
    # It counted photons of any energy, and Sherpa's soft ones come off the remnant.
    photons = totals.get(("radiative", name))
    hard = (
        photons is not None and photons[0] > 0 and not any("sherpa" in text.lower() for text in descriptions)
    )
    with_truth = read * (("no truth", name) not in facts)
    numbers = {"read": read, "weight": weight, "squared weight": weight**2 / read, "hard photon": read * hard}
    numbers |= {
        "truth known": with_truth,
        "valid truth": with_truth,
        "photon known": read * (photons is not None),
    }
    axis = hist.axis.StrCategory(TOTALS, name="total", overflow=False)
    leaves["accounting", NOMINAL, "totals"] = _totals(axis, [numbers.get(total, 0) for total in TOTALS])
    for method in analysis.labels:
        key, old = ("cut_flow", NOMINAL, method, COMMON_CUTS), (name, NOMINAL, method)
        for what, steps in zip(("events", "weights"), totals["cut flow", *old], strict=True):
            leaves[*key, what] = _totals(counting_axis(len(steps), "step"), steps)
        outside = totals.get(("outside training", *old))
        among = [totals["with lepton", *old][0], outside is not None, 0 if outside is None else outside[0]]
        leaves[*key, "selected"] = _totals(
            hist.axis.StrCategory(AMONG_SELECTED, name="kind", overflow=False), among
        )
    return leaves
