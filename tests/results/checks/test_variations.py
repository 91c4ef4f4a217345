"""A weight that cancels is no systematic."""

import numpy as np
import pytest
from sample_cases import EDGES, run, simulated

import dis_framework as disfw

UNBINNED = {"measurements": {}, "unbinned": {"u": {"truth": ["q2"]}}}


def with_weight(column, **changes):
    events = simulated(20_000, 2)
    weight = np.random.default_rng(0).normal(1, 0.5, len(events))  # some are negative
    step = 1 + 0.1 * np.digitize(events.truth["q2"], EDGES)
    events = events.with_columns(weight=weight, step=step, rounded=(0.98 * weight).astype(np.float32))
    return run({"mc": {"events": events}}, systematics={"w": {"kind": "weight", "column": column}}, **changes)


@pytest.mark.parametrize(
    ("column", "changes"),
    [("0.98 * weight", {}), ("rounded", {}), ("step * weight", {}), ("rounded", UNBINNED)],
)
def test_a_weight_that_cancels_is_refused(column, changes):
    with pytest.raises(disfw.InputError, match=r'w: it cancels.*\[corrections\].*kind = "efficiency"'):
        with_weight(column, **changes)


def test_a_weight_that_changes_one_response_passes():
    bins = {"m": {"truth": {"q2": EDGES}}, "y": {"truth": {"y": [0.05, 0.3, 0.8]}}}
    assert with_weight("step * weight", measurements=bins)["y", "isigma"].events.shifts["w"].any()
    assert with_weight("weight * (1 + 0.001 * true_y)")["m", "isigma"].events.shifts["w"].any()
