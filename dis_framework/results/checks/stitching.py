"""Exact: the slices of each process can be joined, and whatever needs a luminosity has one."""

import math
from itertools import combinations

import numpy as np

from ...fill.slices import generators, processes
from ...model.errors import InputError
from ..sums.run import CROSS_SECTION_SPREAD, SliceRecord
from ..sums.weighting import Weighting

SAME_CUT = 0.03  # the most by which two cuts in Q² may differ


def check(weighting: Weighting) -> None:
    run, analysis = weighting.run, weighting.analysis
    for samples in processes(analysis, run.variations):
        records = run.records_of(samples)
        for one, other in combinations(records if not records[0].settings.is_recorded else (), 2):
            ratio = one.needed_cross_section() / other.needed_cross_section()
            if one.slice.q2_range == other.slice.q2_range and abs(math.log(ratio)) > CROSS_SECTION_SPREAD:
                raise InputError(
                    f"{one.slice.name} and {other.slice.name} differ in cross section; "
                    "give each slice its q2_range"
                )
            if (
                one.origin.generator_cut != other.origin.generator_cut
                and one.slice.q2_range != other.slice.q2_range
            ):
                raise InputError(
                    f"{one.slice.name} and {other.slice.name} were cut on different kinds of Q², so they "
                    "cannot be stitched; if that is not so, state generator_cut for both"
                )
        weighting.unfitted.factors(samples)
    _ = weighting.spin  # which refuses states that cannot give the asymmetries
    for samples in generators(analysis, run.variations):
        _check_periods_agree(run.records_of(samples))
    if weighting.luminosity is None:
        needs = [f"the background {name}" for name in analysis.named("background")]
        needs += [f"the systematic {n}" for n, sides in run.variations.items() if sides[0].luminosity != 1]
        missing = "the data's luminosity" if analysis.named("data") else "the simulation's cross_section"
        for need in needs:
            raise InputError(f"{need} needs {missing}; state it in the sample")


def _check_periods_agree(records: list[SliceRecord]) -> None:
    """Each period weighs its luminosity times its simulation's cross section, so those must be one."""
    for one, other in combinations(records, 2):
        if one.settings.period != other.settings.period and np.allclose(one.reach, other.reach, SAME_CUT):
            first, second = one.needed_cross_section(), other.needed_cross_section()
            if abs(math.log(first / second)) > CROSS_SECTION_SPREAD:
                raise InputError(
                    f"{one.slice.name} and {other.slice.name} cover the same Q² with {first:.4g} and "
                    f"{second:.4g} pb, so their periods would be mixed wrongly; correct the cross_section"
                )
