"""Backgrounds with cuts of their own: those from data, and those that are normalised in a control region."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from ..model.cut import Cut
from ..model.errors import InputError, about, require
from ..model.quantity import Quantity
from .analysis import Analysis

MAX_CONTROL_REGIONS = 16  # every combination of them has a cell


def normalised(analysis: Analysis) -> list[str]:
    """The backgrounds that have a control region."""
    return [name for name, sample in analysis.samples.items() if sample.normalise]


def systematic_name(background: str) -> str:
    """What the statistical error of a fitted factor is called."""
    return f"normalisation of {background}"


def as_seen_by(analysis: Analysis, sample: str) -> Analysis:
    """The analysis with a sample's own cuts in the place of the selection's."""
    own = analysis.samples[sample].selection
    return analysis.model_copy(update={"selection": analysis.selection | own}) if own else analysis


def counted_together(analysis: Analysis) -> list[list[str]]:
    """The sets of samples in which no event may be twice. Under opposite cuts it counts only once."""
    cuts = {name: analysis.selection | sample.selection for name, sample in analysis.samples.items()}
    sets = {tuple(name for name in cuts if not _are_disjoint(own, cuts[name])) for own in cuts.values()}
    return [list(names) for names in sorted(sets)]


def _are_disjoint(one: Mapping[str, Cut], other: Mapping[str, Cut]) -> bool:
    """Whether no event can pass both tables of cuts."""
    return any(not _overlap(one[name], other[name]) for name in one.keys() & other.keys())


def _overlap(one: Cut, other: Cut) -> bool:
    # If any value passes both, a listed one does, or the higher of the lower limits, or NaN.
    values = np.array([*one.values, *other.values, max(one[0], other[0]), np.nan])
    return bool((one.passes(values, Quantity("")) & other.passes(values, Quantity(""))).any())


def check_backgrounds(analysis: Analysis) -> None:
    """Refuse what would subtract the signal, or a background twice."""
    recorded = [name for name in analysis.named("background") if analysis.samples[name].is_recorded]
    for name in recorded:
        with about(f"sample {name}"):
            _check_recorded(analysis, name)
    for one, other in combinations(recorded, 2):
        _check_distinct(analysis, one, other)
    for name in normalised(analysis):
        with about(f"sample {name}"):
            _check_region(analysis, name)
    if len(normalised(analysis)) > MAX_CONTROL_REGIONS:
        raise InputError(f"samples: at most {MAX_CONTROL_REGIONS} can have a control region")


def _check_recorded(analysis: Analysis, name: str) -> None:
    if not analysis.named("data"):
        raise InputError(
            "with a luminosity it is a background from data, and there are no data; "
            "leave it out, or if it is simulated give its cross_section instead"
        )
    own = analysis.samples[name].selection
    further = [*analysis.methods, *analysis.all_measurements.values()]
    for quantity in own:
        require("cut of [selection] to replace:", quantity, analysis.selection)
        if any(quantity in settings.selection for settings in further):
            raise InputError(
                f"a method or a measurement cuts on {quantity} too; cut on it under [selection] alone"
            )
    if own and not _are_disjoint(own, analysis.selection):
        raise InputError(
            "its selection overlaps the analysis's, so signal would be subtracted; reverse one of the cuts"
        )


def _check_distinct(analysis: Analysis, one: str, other: str) -> None:
    """Data samples add, but each background is scaled to all the data. Only the user knows what is meant."""
    first, second = analysis.samples[one], analysis.samples[other]
    share_data = first.period == second.period or None in (first.period, second.period)
    if share_data and first.selection == second.selection and None in (first.scale, second.scale):
        raise InputError(
            f"the backgrounds {one} and {other} would each be scaled to the same data. If they are parts of "
            "one, give each its period, or make them one sample with the sum of the luminosities. "
            "If they are two, state scale = 1 in both"
        )


def _check_region(analysis: Analysis, name: str) -> None:
    region = analysis.samples[name].normalise
    if not any(_are_disjoint(region, {n: cut}) for n, cut in analysis.cuts(analysis.labels[0])):
        raise InputError(
            "its control region overlaps the selection, so the signal would be fitted away; "
            "under normalise, give a range that a cut of [selection] rejects"
        )
    if systematic_name(name) in analysis.systematics:
        raise InputError(f"its fit adds the systematic {systematic_name(name)!r}; give yours another name")
