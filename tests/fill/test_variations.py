"""What a variation leaves alone is worked out once. Its sums must be those of events that came so changed."""

import numpy as np

import dis_framework as disfw
from dis_framework.fill.output import leaves

TRUTH = {"x": [0.005, 0.02, 0.05, 0.3], "q2": [300, 600, 3000]}
MEASUREMENTS = {
    "whole": {"truth": TRUTH},
    "spread": {"truth": TRUTH, "spread": True},
    # With these, da's events move though its x and Q² stay.
    "cut": {"truth": TRUTH, "spread": True, "selection": {"lepton_energy": {"min": 27}}},
    "column": {"truth": {"lepton_energy": [10, 25, 27, 29, 60]}},
}
SYSTEMATICS = {
    **{kind: {"kind": kind, "size": 0.02} for kind in ("lepton_energy", "hadron_energy", "lepton_theta")},
    "model": {"kind": "weight", "column": "1 + true_y"},
}


def filling(events, systematics):
    samples = {"mc": {"events": events}, "data": {"events": events[:10], "role": "data"}}
    settings = {"methods": ["el", "da"], "measurements": MEASUREMENTS, "systematics": systematics}
    return disfw.DISProcessor(disfw.Analysis(samples=samples, **settings)).fillings["mc"]


def test_a_variation_fills_as_changed_events_do():
    events = disfw.simulate(1000, "27.6x920", q2_min=200, detector="zeus-gaussian", seed=3)
    events = events.with_columns(true_lepton_energy=events.measured["lepton_energy"])
    own = filling(events, SYSTEMATICS)
    sums = own.sums([events], "")["mc"]
    assert len(own.plan.variations) == 7
    for label, variation in own.plan.variations.items():
        expected = dict(leaves(own.sums([variation.change(events)], "")["mc"]))
        for filler in ("migrations", "groups"):
            for key, histogram in leaves(sums[filler][label], (filler, "nominal")):
                np.testing.assert_array_equal(histogram.cells, expected[key].cells)
                np.testing.assert_allclose(histogram.sums, expected[key].sums, rtol=1e-12)
