"""Backgrounds that would give a wrong number are refused before a file is opened."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_cases import SELECTION, analysis, run

import dis_framework as disfw
from dis_framework.config.backgrounds import counted_together

UNREAD = {"files": "no-such-file.root"}
SAMPLES = {"mc": UNREAD, "data": UNREAD | {"role": "data", "luminosity": 1}}
RECORDED = UNREAD | {"role": "background", "luminosity": 1}


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ({"b": RECORDED | {"cross_section": 1}}, "a simulated one a cross_section"),
        ({"b": RECORDED | {"selection": {"delta": [20, 50]}}}, "overlaps the analysis's"),
        ({"b": RECORDED | {"selection": {"dleta": [20, 30]}}}, "dleta.*delta"),
        (
            {"b": RECORDED | {"luminosity": None, "selection": {"delta": [20, 30]}}},
            "only a background from data",
        ),
        ({"b": RECORDED, "data": UNREAD}, "there are no data"),
        ({"a": RECORDED, "b": RECORDED}, "would each be scaled to the same data"),
        ({"mc": UNREAD | {"normalise": {"delta": [20, 30]}}}, "normalise belongs to a sample with"),
        ({"b": RECORDED | {"normalise": {"delta": [20, 45]}}}, "overlaps the selection"),
        ({"b": RECORDED | {"normalise": {"hfs_pt": [0, 5]}}}, "overlaps the selection"),
    ],
)
def test_refusals(samples, message):
    with pytest.raises(disfw.InputError, match=message):
        run(SAMPLES | samples)


WHOLE = st.integers(-3, 3)
RANGES = st.tuples(WHOLE, st.integers(1, 4)).map(lambda pair: {"min": pair[0], "max": sum(pair)})
CUTS = RANGES | st.lists(WHOLE, min_size=1, max_size=3).map(lambda values: {"values": values})


@given(CUTS, CUTS)
def test_samples_may_share_files_exactly_if_no_value_passes_both_cuts(ours, theirs):
    def kept(cut):
        return set(cut.get("values") or np.arange(cut["min"], cut["max"], 0.5))

    samples = SAMPLES | {"b": RECORDED | {"selection": {"n": theirs}}}
    sets = counted_together(analysis(samples, selection=SELECTION | {"n": ours}))
    assert sets == ([["mc", "data", "b"]] if kept(ours) & kept(theirs) else [["b"], ["mc", "data"]])
