"""Step 4, from small arrays."""

import numpy as np
import pytest

from dis_framework.config.measurement import Measurement
from dis_framework.measure.binned.purity import BinQuality
from dis_framework.results.steps.choice import choose_bins, unreported_bins

U = {"u": [0, 0.1, 0.3, 0.6, 1]}
QUALITY = BinQuality(np.array([0.9, 0.2, 0.9, np.nan]), np.array([0.9, 0.9, 0.2, 0.9]), np.ones(4))


def choice(errors=(0.1, 0.1, 0.1, 0.1), tests=None, truth=U, **settings):
    measurement = Measurement(truth=truth, **settings)
    return choose_bins(measurement.truth, measurement, QUALITY, np.array(errors), tests or {})


@pytest.mark.parametrize(
    ("arguments", "reported", "reason"),
    [
        ({"errors": [0.5, 0.51, np.inf, np.nan]}, [0], "expected error is over 50%"),
        ({"min_purity": 0.3}, [0], "purity or stability is under 0.3"),
        ({"report": {"u": [0.1, 0.1 + 0.2 + 0.2]}}, [1], "beyond the report's"),
        ({"tests": {"they are odd": np.arange(4) % 2 == 0}}, [0, 2], "as they are odd"),
        (
            {"truth": {"u": [0, 1, 2], "charge": {"values": [-1, 1]}}, "report": {"charge": {"min": 1}}},
            [2, 3],
            "charge is not asked for",
        ),
    ],
)
def test_each_test_drops_its_bins_with_a_note(arguments, reported, reason):
    chosen = choice(**arguments)
    (note,) = chosen.notes
    assert (np.flatnonzero(chosen.reported).tolist(), chosen.why_none) == (reported, None)
    assert reason in note


def test_a_bin_is_named_under_the_first_reason_and_the_last_says_why_none_is_left():
    chosen = choice([0.9] * 4, min_purity=0.3)
    assert ["0 ≤ u < 0.1" in note for note in chosen.notes] == [False, True]
    assert chosen.why_none == "no bin is left to report, as the expected error is over 50%"


def test_unreported_bins_hold_events_and_were_wanted():
    settings = Measurement(truth=U, report={"u": {"min": 0.1}})
    truth, has_events = settings.truth, np.array([True, True, True, False])
    assert unreported_bins(truth, has_events, truth.select([1]), settings.report) == truth.select([2])
    assert unreported_bins(truth, has_events, truth.select([1, 2]), settings.report) is None
