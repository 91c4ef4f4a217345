"""The correction to the Born level as HERA took it: one generator without radiation over itself with it."""

from typing import NamedTuple

import numpy as np

from ...measure.spectra.cross_section import limits
from ...model.arrays import Floats, effective_events
from ...physics import radiation
from ...physics.couplings import running
from .measurement import generated_bins
from .radiation import alpha_runs
from .reach import q2_reach, stated_phase_space
from .run import RunRecord
from .signs import NEGATIVE, unfolded_bins
from .weighting import Weighting

SAME_CUT = 0.01  # the most by which two cuts in Q² may differ
LEPTON_CUT_MARGIN = 1.5  # nearer the cut, its loss changes too quickly across a bin
FEWEST_EVENTS = 10  # effective, in a bin


class BornSample(NamedTuple):
    """The correction in each bin of a measurement. It is NaN where a sample has too few events."""

    names: list[str]  # of the samples
    factors: Floats  # from the data to the Born level with α fixed
    relative_variances: Floats  # from the statistics of both samples


def born_sample_obstacle(weighting: Weighting, name: str, has_alpha: bool) -> str | None:
    """Why the Born sample cannot correct this measurement, with the remedy."""
    run, records = weighting.run, weighting.run.with_role("born")
    if any(record.radiative for record in records):
        return "the Born sample has hard photons off the beam; generate it without radiation"
    if NEGATIVE in unfolded_bins(run, name).truth.names:  # radiation shifts such a sum, even one of zero
        return (
            "no factor can correct a sum with negative weights. Declare max(w, 0) and max(-w, 0) as "
            "quantities with one unit, measure each, and subtract their Born levels"
        )
    if not weighting.is_absolute:
        return "the Born sample needs the simulation's cross_section; state it in the sample"
    q2 = limits(run.analysis.measurements[name].truth, stated_phase_space(run, name))["q2"]
    ranges = [np.clip(q2_reach(run, role), q2.min(), q2.max()) for role in ("born", "simulation")]
    if not np.allclose(ranges[0], ranges[1], rtol=SAME_CUT):
        born, simulated = (f"{low:g} to {high:g}" for low, high in ranges)
        return (
            f"the Born sample covers Q² from {born} GeV², and the simulation from {simulated}. "
            "Generate both alike, or limit q2 under [phase_space]"
        )
    if _is_cut_on_the_lepton(run) and q2.min() < (lowest := LEPTON_CUT_MARGIN * q2_reach(run)[0]):
        return f"the simulation cuts on the lepton's Q². Under [phase_space], keep q2 above {lowest:g}"
    # A generator's switch for radiation may act on α too. Only our own generators record either.
    says_alpha = all(record.origin.radiative is not None for record in records)
    if has_alpha and not says_alpha and run.analysis.cross_section.born_alpha is None:
        return (
            "the Born sample does not say whether α runs in it. Under [cross_section] set "
            'born_alpha = "same" if α is as in the simulation, or "fixed" if it runs only there'
        )
    return None


def born_sample(weighting: Weighting, name: str, has_alpha: bool) -> BornSample:
    """The Born sample's correction. `has_alpha` is whether the cross section goes with α²."""
    run = weighting.run
    born, radiative = (generated_bins(weighting, name, role) for role in ("born", "simulation"))
    enough = np.minimum(effective_events(born), effective_events(radiative)) >= FEWEST_EVENTS
    born, radiative = np.where(enough, born, np.nan), np.where(enough, radiative, np.nan)
    mean_ln_q2, mean_inverse_q2 = (
        generated_bins(weighting, name, "born", "position", moment)[0] / born[0]
        for moment in ("ln q2", "1/q2")
    )
    factors, q2 = born[0] / radiative[0], np.exp(mean_ln_q2)
    if _is_cut_on_the_lepton(run):  # such a generator loses the events whose lepton radiates too much
        least_kept = np.maximum(q2_reach(run)[0] * mean_inverse_q2, 1e-9)
        exponent = radiation.exponent(q2, run.beams.lepton_type.mass)
        factors *= radiation.inverse_moments(least_kept, exponent)[0]
    if has_alpha:
        stated = run.analysis.cross_section.born_alpha
        in_ratio = stated == "fixed" if stated else alpha_runs(run, "simulation") - alpha_runs(run, "born")
        factors *= running(q2) ** (in_ratio - alpha_runs(run, "data"))
    # The response's own covariance holds the simulation's true content fixed, so that counts here.
    relative_variances = born[1] / born[0] ** 2 + radiative[1] / radiative[0] ** 2
    return BornSample(run.analysis.named("born"), factors, relative_variances)


def _is_cut_on_the_lepton(run: RunRecord) -> bool:
    """Whether the generator cut on the lepton's Q², while the truth is not the lepton's.

    A spectrometer measures the bare lepton, so it would not have selected what such a cut has lost.
    """
    origin = run.with_role("simulation")[0].origin
    return (
        origin.generator_cut == "lepton"
        and origin.truth_definition != "lepton"
        and not run.beams.is_fixed_target
    )
