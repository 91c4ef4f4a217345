"""What was read from where, before any cut, and whether each variation changed anything."""

import json
from dataclasses import replace

import hist
import numpy as np

from ...model.entries import Entries
from ...model.events import Events
from ...model.quantity import STANDARD
from ..axes import EvenAxis, counting_axis
from ..batch import Batch, has_truth
from ..column_use import are_same
from ..plan import Plan
from ..slices import NOMINAL
from ..sums import BuiltInFiller, Declared, Sums

GENERATED_Q2_AXIS = EvenAxis(800, -1, 7, True)
HARD_PHOTON = 0.1  # of the lepton beam's energy
STRAY = 1.5  # times outside the generator's cut
TOTALS = (
    "read",
    "weight",
    "squared weight",
    "truth known",
    "valid truth",
    "photon known",
    "hard photon",
    "stray",
    "generated",
    "generated known",
)


class Accounting(BuiltInFiller):
    """Counts the events and weights that were read, and notes their origins."""

    varied = True

    def declare(self, plan: Plan) -> Declared:
        return {
            ("totals",): [hist.axis.StrCategory(TOTALS, name="total", overflow=False)],
            ("weights",): [counting_axis(1, "all")],
            ("generated q2",): [GENERATED_Q2_AXIS.to_hist("q2")],
        }

    def fill(self, batch: Batch, sums: Sums) -> None:
        if batch.variation != NOMINAL:
            sums.keep(("changed",), int(_differ(batch.truth.events, batch.events)))
            return
        read, group = batch.as_read, batch.truth.group
        origin = replace(read.origin, generated=None)  # the same for every batch
        sums.keep(("origins", batch.source, json.dumps(origin.to_dict())), len(read))
        sums.keep(("weighted", batch.source), int(np.count_nonzero(read.weight)))
        weight = batch.plan.corrections.weights_before_cuts(batch.detected)
        sums.add(("weights",), np.zeros_like(group), group, weight)
        totals = {"read": len(read), "weight": read.weight.sum(), "squared weight": read.weight @ read.weight}
        if read.generated is not None:
            totals |= {"generated": read.generated, "generated known": len(read)}
        if read.truth is not None:
            totals |= {"truth known": len(read), "valid truth": np.count_nonzero(has_truth(read))}
            if "e_gamma" in read.truth:
                hard = read.truth["e_gamma"] > HARD_PHOTON * read.beams.e0
                totals |= {"photon known": len(read), "hard photon": np.count_nonzero(hard)}
            q2, (low, high) = batch.truth.generated_q2, batch.plan.slice.q2_range
            if (low, high) != read.origin.q2_range and batch.plan.slice.role != "background":
                totals["stray"] = np.count_nonzero((q2 > 0) & (q2 < low / STRAY) | (q2 > high * STRAY))
            if not low and not read.origin.q2_range[0]:
                sums.add(("generated q2",), GENERATED_Q2_AXIS.index(q2, q2 > 0), group, np.ones(len(q2)))
        sums.count(("totals",), [totals.get(name, 0) for name in TOTALS])


def _differ(nominal: Events, varied: Events) -> bool:
    """Whether a variation has changed a weight or anything measured."""
    if not are_same(nominal.weight, varied.weight):
        return True
    before, after = nominal.measured, varied.measured
    if not set(before.fields) <= set(after.fields):
        return True
    # The user's own columns come last, since a systematic may have barred some from being read.
    standard = [name for name in before if name in STANDARD]
    own = [name for name in before if name not in STANDARD]
    return not (
        all(are_same(before[name], after[name]) for name in standard)
        and (before.hadrons is after.hadrons or _same_entries(before.hadrons, after.hadrons))
        and all(are_same(before[name], after[name]) for name in own)
    )


def _same_entries(one: Entries | None, other: Entries | None) -> bool:
    if one is None or other is None or one.keys() != other.keys():
        return False
    return np.array_equal(one.offsets, other.offsets) and all(
        are_same(one[name], other[name]) for name in one
    )


FILLER = Accounting()
