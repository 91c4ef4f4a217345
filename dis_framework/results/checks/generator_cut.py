"""Statistical: neither the bins nor the selected data reach beyond the generator's cut in Q²."""

import math
from contextlib import nullcontext

import numpy as np

from ...config.analysis import Analysis
from ...config.periods import Period, in_period, periods
from ...measure.q2_reach import missing_share
from ...measure.spectra.cross_section import intersection
from ...model.arrays import effective_events
from ...model.errors import InputError, about
from ..sums.distributions import generated_against_measured_q2, share_below
from ..sums.radiation import simulation_radiates
from ..sums.reach import q2_reach, q2_reaches
from ..sums.weighting import Weighting

INFERRED_CUT_TOLERANCE = 0.03
MAX_MISSING_SHARE = 0.01
UPPER_MARGIN = 1.2


def check(weighting: Weighting) -> None:
    analysis = weighting.analysis
    check_bins(analysis, q2_reach(weighting.run), INFERRED_CUT_TOLERANCE)
    for label, own in analysis.beside.items():
        if reaches := [record.reach for record in weighting.run.records_of(own.samples)]:
            with about(f"prediction {label}"):
                _check_covers(weighting, (min(low for low, _ in reaches), max(high for _, high in reaches)))
    _check_common_reach(weighting)
    for period in periods(analysis) if analysis.named("data") else ():
        with nullcontext() if period is None else about(f"period {period}"):
            _check_selection(weighting, period)


def check_bins(analysis: Analysis, reach: tuple[float, float], tolerance: float = 1e-9) -> None:
    """Refuse a bin that the generator's cut passes through. A stated cut needs no events for that."""
    for name in analysis.all_measurements:
        start, stop = _q2_extent(analysis, name, reach)
        if start < reach[0] * (1 - tolerance):
            raise InputError(
                f"measurement {name}: it starts at Q² = {start:g} GeV², the simulation only at {reach[0]:g}"
            )
        if stop > reach[1] * (1 + tolerance):
            raise InputError(
                f"measurement {name}: it ends at Q² = {stop:g} GeV², the simulation at {reach[1]:g}"
            )


def _q2_extent(analysis: Analysis, name: str, reach: tuple[float, float]) -> tuple[float, float]:
    limits = intersection({"q2": (0.0, math.inf)}, *({n: cut} for n, cut in analysis.true_cuts(name)))
    (floor, ceiling), binned = limits["q2"], analysis.measurements.get(name)
    if binned is None or "q2" not in (truth := binned.truth).names:
        return floor or reach[0], ceiling if ceiling < math.inf else reach[1]
    edges = truth.edges[truth.names.index("q2")]
    return max(floor, edges[0]), min(ceiling, edges[-1])


def _check_covers(weighting: Weighting, reach: tuple[float, float]) -> None:
    """Another generator must have the range in Q² that the results refer to."""
    for name in weighting.analysis.measurements:
        own, wanted = (_q2_extent(weighting.analysis, name, r) for r in (reach, q2_reach(weighting.run)))
        if not np.allclose(np.clip(own, *reach), wanted, rtol=INFERRED_CUT_TOLERANCE):
            raise InputError(
                f"it has Q² from {reach[0]:g} to {reach[1]:g} GeV², and the measurement {name} from "
                f"{wanted[0]:g} to {wanted[1]:g}; under [phase_space], keep q2 to what they share"
            )


def _check_common_reach(weighting: Weighting) -> None:
    """Where a measurement leaves its range in Q² to the generator, all periods must have the same."""
    analysis, reaches = weighting.analysis, q2_reaches(weighting.run).values()
    for name in analysis.all_measurements:
        extents = np.array([_q2_extent(analysis, name, reach) for reach in reaches])
        if not np.allclose(extents, extents[0], rtol=INFERRED_CUT_TOLERANCE):
            low, high = q2_reach(weighting.run)
            raise InputError(
                f"measurement {name}: the periods are simulated in different ranges of Q²; under "
                f"[phase_space], keep q2 to what they share, from {low:g} to {high:g} GeV²"
            )


def _check_selection(weighting: Weighting, period: Period) -> None:
    """Refuse a selection that lets in data from where the simulation has no events."""
    run, analysis = weighting.run, weighting.analysis
    (low, high), (start, stop) = q2_reaches(run)[period], q2_reaches(run, "data")[period]
    data = in_period(analysis, "data", period)[0]
    escape = f". If the sample {data} was generated with the same cut, state its q2_range"
    # A background that takes over below the simulation, as photoproduction does, accounts for those data.
    below = [r.reach for r in run.records_of(in_period(analysis, "background", period))]
    covered = any(ends[0] < low / 10 and low * 0.9 <= ends[1] < math.inf for ends in below)
    for name in analysis.all_measurements:
        first, last = _q2_extent(analysis, name, (low, high))
        if first < start * (1 - INFERRED_CUT_TOLERANCE) or last > stop:
            raise InputError(
                f"measurement {name}: it covers Q² from {first:g} to {last:g} GeV², and the simulated data "
                f"only from {start:g} to {stop:g}"
            )
        for method in analysis.methods_of(name):
            cuts = ({quantity: cut} for quantity, cut in analysis.cuts(method, name))
            selected = intersection({"q2": (0.0, math.inf)}, *cuts)["q2"]
            if stop > high and selected[1] * UPPER_MARGIN > high:
                wanted = f"q2 = {{ max = {math.floor(high / UPPER_MARGIN)} }}"
                raise InputError(
                    f"the simulation ends at Q² = {high:g} GeV², and the data do not; select {wanted}{escape}"
                )
            if covered or start >= low * (1 - INFERRED_CUT_TOLERANCE):
                continue
            _check_training_reach(weighting, method, low, period)
            _check_radiative_reach(weighting, method, low, period)
            migration = generated_against_measured_q2(weighting, method, period)
            share = missing_share(migration, low, selected[0])
            # About a third of the events take part in the estimate.
            events = effective_events(np.array([migration.values().sum(), migration.variances().sum()])) / 3
            if share - math.sqrt(share / max(float(events), 1)) > MAX_MISSING_SHARE:
                guards = guarding_cuts(run.beams.e0, low)
                if run.beams.is_fixed_target:
                    del guards["delta"]
                wanted = " and ".join(f"{k} = {v}" for k, v in guards.items())
                raise InputError(
                    f"the simulation starts at Q² = {low:g} GeV², and about {share:.0%} of the data that "
                    f"{method} selects may come from below; generate lower, or tighten [selection], "
                    f"as by {wanted}{escape}"
                )


def _check_training_reach(weighting: Weighting, method: str, low: float, period: Period) -> None:
    """Refuse data from far below the cut, which a trained method has never seen and may put anywhere."""
    data, simulation = (
        share_below(weighting, role, method, "rough", low / 1.5, period) for role in ("data", "simulation")
    )
    if data is not None and simulation is not None and (excess := data - simulation) > MAX_MISSING_SHARE:
        raise InputError(
            f"{excess:.0%} of the data that {method} selects lie below Q² = {low:g} GeV², where its training "
            f"starts; cut them away by a classical method, as in sigma.q2 = {{ min = {low:g} }}"
        )


def _check_radiative_reach(weighting: Weighting, method: str, low: float, period: Period) -> None:
    """On a fixed target no balance keeps out hard radiation, which gives a tenth of a bin at high y."""
    share = share_below(weighting, "simulation", method, "lifted", low, period)
    if share is not None and share > MAX_MISSING_SHARE and simulation_radiates(weighting.run):
        raise InputError(
            f"the simulation starts at Q² = {low:g} GeV², and a photon can lift events from below that to "
            f"where {method} selects {share:.0%} of its events; generate from (1 − y) times the lowest Q² "
            "that you select, or tighten the limits on y and q2 under [selection]"
        )


def guarding_cuts(lepton_beam: float, q2_cut: float) -> dict[str, str]:
    """TOML values that usually do: hard radiation is what lifts events from far below."""
    return {
        "q2": f"{{ min = {float(f'{2 * q2_cut:.2g}'):g} }}",
        "delta": f"[{1.6 * lepton_beam:.3g}, {2.4 * lepton_beam:.3g}]",
        "y": "{ max = 0.8 }",
    }
