"""What a run recorded beside its measurements: cut flows, resolutions and any filler's histograms."""

from typing import Any, NamedTuple

import hist
import numpy as np

from ...config.backgrounds import as_seen_by
from ...config.periods import Period, by_period, in_period
from ...fill.output import leaves, lookup
from ...fill.slices import COMMON_CUTS, NOMINAL
from ...measure.resolution import Resolution
from ...model.arrays import Floats
from ...model.errors import InputError, require
from .run import RunRecord, SliceRecord
from .weighting import Weighting


class Step(NamedTuple):
    """A row of a cut flow: what is left after it, with the files' own weights and their corrections."""

    name: str
    events: int
    sum_of_weights: float


def histogram(
    weighting: Weighting, filler: str, *key: str, samples: str = "simulation", variation: str = NOMINAL
) -> hist.Hist[Any]:
    """See `Result.histogram`."""
    filled = {
        label
        for record in weighting.run.records.values()
        for label, sums in record.sums.get(filler, {}).items()
        if lookup(sums, *key) is not None
    }
    require("variation of this histogram:", variation, {NOMINAL, *filled})
    if samples == "data":
        sums = weighting.observed(filler, *key)
    else:
        names = weighting.analysis.named(samples) or [samples]
        require("sample or role", names[0], weighting.analysis.samples)
        sums = weighting.summed(names, filler, *key, variation=variation)
    if sums is None:
        raise InputError(f"the filler {filler} has filled no histogram {key} for {samples}")
    return sums.to_hist()


def cut_flow(run: RunRecord, sample: str, method: str, measurement: str | None) -> list[Step]:
    """See `Result.cut_flow`."""
    cuts = as_seen_by(run.analysis, sample).cuts(method, measurement)
    table = np.zeros((2, 3 + len(cuts)))
    for record in run.records_of([sample]):
        flows = lookup(record.sums, "cut_flow", NOMINAL, method)
        flow = flows.get(measurement) or flows[COMMON_CUTS]
        table[:, 0] += record.totals["read"], record.totals["weight"]
        table[:, 1:] += [flow[what].along("step")[0] for what in ("events", "weights")]
    dropped = run.analysis.samples[sample].without_truth == "drop"
    names = ["read", "with truth, and " * dropped + "not used for training", "reconstructed"]
    names += [cut.describe(name) for name, cut in cuts]
    steps = [Step(name, int(n), float(weight)) for name, n, weight in zip(names, *table, strict=True)]
    return steps if steps[1].events < steps[0].events else [steps[0], *steps[2:]]


def outside_training(run: RunRecord, sample: str, method: str) -> int | None:
    """See `Result.outside_training`."""
    key = ("cut_flow", NOMINAL, method, COMMON_CUTS, "selected")
    among = [lookup(record.sums, *key).by_label() for record in run.records_of([sample])]
    return sum(int(each["outside training"]) for each in among) if among[0]["range known"] else None


def resolution(weighting: Weighting, method: str, name: str) -> Resolution:
    """See `Result.resolution`."""
    ratio, migration = (
        histogram(weighting, "resolution", method, name, key) for key in ("ratio", "migration")
    )
    return Resolution(ratio.project("true", "ratio"), migration.project("true", "measured"))


def data_over_simulation(weighting: Weighting, period: Period = None) -> float | None:
    """The ratio of the selected events by the first method; None if the simulation predicts no number."""
    analysis = weighting.analysis
    if not analysis.named("data") or not weighting.is_absolute:
        return None

    def selected(samples: list[str]) -> float:
        total = 0.0
        for own, names in by_period(analysis, samples).items():
            sums = weighting.summed(names, "resolution", analysis.labels[0], "q2", "migration")
            total += weighting.share_in(period, own) * (sums.sums[0].sum() if sums else 0.0)
        return total

    data = selected(analysis.named("data"))
    predicted = sum(map(selected, weighting.processes))
    return float(data / predicted) if data > 0 and predicted > 0 else None


def without_truth_by_region(record: SliceRecord, bins_per_region: int) -> list[tuple[Floats, Floats]]:
    """The sums of all selected events and of those without truth, by region of each method's x, y and Q²."""
    tables: list[Any] = []
    for _, sums in leaves(lookup(record.sums, "resolution", NOMINAL) or {}):
        if sums.names[0] == "measured":
            region, lacks_truth = sums.index("measured") // bins_per_region, sums.index("true") == 0
            every, lacking = (
                np.array([np.bincount(region, row * which) for row in sums.sums])
                for which in (1, lacks_truth)
            )
            tables.append((every, lacking))
    return tables


def generated_against_measured_q2(weighting: Weighting, method: str, period: Period) -> hist.Hist[Any]:
    """The selected events of the simulation, by the Q² that the generator cut on and the method's."""
    sums = weighting.filled(in_period(weighting.analysis, "simulation", period), "reach", method, "generated")
    return sums.to_hist().project("true", "measured")


def share_below(
    weighting: Weighting, role: str, method: str, table: str, q2: float, period: Period
) -> float | None:
    """The share of a method's selected events below a Q², in a table of `reach`. None if it has no such."""
    samples = in_period(weighting.analysis, role, period)
    if (sums := weighting.summed(samples, "reach", method, table)) is None:
        return None
    weights = sums.along("q2")[0]
    return float(weights[: np.searchsorted(sums.axes[0].edges, q2)].sum() / max(weights.sum(), 1e-300))


def measured_counts(weighting: Weighting, name: str, method: str) -> tuple[Floats, Floats]:
    """The sums in each detector-level place of the data, and of the simulation with the backgrounds."""
    key = "migrations", name, method, "whole"
    if weighting.observed(*key) is None:  # the events are not spread
        key = "migrations", name, method, "counts"
    every = [weighting.observed(*key), *(weighting.summed(samples, *key) for samples in weighting.processes)]
    observed, *parts = (sums.along("reco") for sums in every if sums is not None)
    return observed, np.sum(parts, axis=0)
