"""What must hold between an analysis's samples, selection and bins for its numbers to be right."""

import math
from itertools import combinations

import numpy as np

from ..config.analysis import Analysis
from ..config.sample import RESPONDING
from ..fill.output import found, leaves
from ..fill.slices import MAIN, NOMINAL, processes
from ..measure.cross_section import intersection
from ..measure.q2_reach import missing_share
from ..model.arrays import effective_events
from ..model.errors import InputError
from ..model.origin import REMEDIES
from ..plugin.systematic import side_labels
from .copies import check_copies
from .findings import Findings
from .reach import q2_reach
from .recorded import CROSS_SECTION_SPREAD, Record
from .skims import check_complete
from .summary import data_over_simulation

INFERRED_CUT_TOLERANCE = 0.03
MAX_MISSING_SHARE = 0.01
UPPER_MARGIN = 1.2
MAX_STRAYS = 0.1
REGION = 6  # bins of the resolution histograms: a factor of two
WRONG_UNITS = 100  # a factor between data and simulation that no model is off by


def check_result(result: Findings) -> None:
    """Refuse a run whose numbers would be wrong, with the cause and the remedy."""
    analysis = result.analysis
    for record in result.records.values():
        _check_record(result, record)
    _check_currents(result)
    check_copies(result)
    _check_stitching(result)
    _check_variations(result)
    if analysis.all_measurements:
        for record in result.records.values():
            if record.slice.role in RESPONDING:
                _check_truth_is_there(record)
        for sample, settings in analysis.samples.items():
            if settings.role != "data":
                check_complete(result, sample)
        check_bins(analysis, q2_reach(result), INFERRED_CUT_TOLERANCE)
        if analysis.named("data"):
            _check_selection(result)
    _check_luminosity(result)


def check_bins(analysis: Analysis, reach: tuple[float, float], tolerance: float = 1e-9) -> None:
    """A bin that the generator's cut passes through would get a response for only part of it."""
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


def _check_record(result: Findings, record: Record) -> None:
    name, totals = record.slice.name, record.totals
    for source, weighted in record.accounted("weighted").items():
        if not weighted and source not in result.skipped:
            raise InputError(f"{source}: it holds no events, or all its weights are zero")
    if totals["stray"] > MAX_STRAYS * totals["read"]:
        raise InputError(f"sample {name}: many events lie far outside its q2_range {record.slice.q2_range}")
    record.sum_of_weights(MAIN)
    stated, own = record.settings.truth_definition, record.origin.truth_definition
    if record.has_truth and stated not in (None, own):
        raise InputError(f"sample {name}: its truth was made with the definition {own!r}, not {stated!r}")
    simulated = result.with_role("simulation")[0].origin.truth_definition
    if record.slice.role in RESPONDING and own != simulated:
        raise InputError(
            f"sample {name}: its truth has the definition {own!r}, the simulation's {simulated!r}"
        )


def _check_currents(result: Findings) -> None:
    """Data may hold both, with one as a background. The samples that describe the signal may not."""
    stated = result.analysis.cross_section.current
    currents = {stated: "cross_section.current"} if stated else {}
    for record in result.records.values():
        if record.slice.role not in ("data", "background") and record.origin.current:
            currents.setdefault(record.origin.current, f"sample {record.slice.name}")
    if len(currents) > 1:
        raise InputError(
            f"{currents['neutral']} is neutral current and {currents['charged']} is charged"
            + REMEDIES["current"]
        )


def _check_truth_is_there(record: Record) -> None:
    read = record.totals["read"]
    lacking = read - record.totals["valid truth"]
    if not lacking or record.settings.without_truth is not None:
        return
    # A few change nothing that the simulation's own statistics could show, unless they lie in one place.
    counts = [(lacking, read)]
    for _, sums in leaves(found(record.sums, "resolution", NOMINAL) or {}):
        if sums.names[0] == "measured":
            region, without = sums.index("measured") // REGION, sums.index("true") == 0
            every, own = (
                effective_events(np.array([np.bincount(region, row * which) for row in sums.sums]))
                for which in (1, without)
            )
            counts += [(n, total) for n, total in zip(np.minimum(own, lacking), every, strict=True) if n > 4]
    if any(n > max(1e-3 * total, 0.3 * math.sqrt(total)) for n, total in counts):
        raise InputError(
            f"sample {record.slice.name}: {lacking:,.0f} of {read:,.0f} events have NaN or a placeholder for "
            'their true x, y or Q². Set without_truth = "drop" if their truth is merely missing, or "fakes" '
            "if they are no signal"
        )


def _check_stitching(result: Findings) -> None:
    analysis = result.analysis
    for samples in processes(analysis, result.variations):
        records = result.records_of(samples)
        for one, other in combinations(records if records[0].slice.role != "data" else (), 2):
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
        result.weighting.factors(samples)
    if result.luminosity is None:
        needs = [f"the background {name}" for name in analysis.named("background")]
        needs += [f"the systematic {n}" for n, sides in result.variations.items() if sides[0].luminosity != 1]
        missing = "the data's luminosity" if analysis.named("data") else "the simulation's cross_section"
        for need in needs:
            raise InputError(f"{need} needs {missing}; state it in the sample")


def _check_variations(result: Findings) -> None:
    for name, sides in result.variations.items():
        labels = [label for label, side in side_labels(name, sides).items() if side.change is not None]
        changed = (
            found(r.sums, "accounting", label, "changed") for r in result.records.values() for label in labels
        )
        if labels and not any(changed):
            raise InputError(
                f"systematic {name}: it changes no weight and nothing measured in any event; "
                "check that the events have the columns that it acts on"
            )


def _check_luminosity(result: Findings) -> None:
    for record in result.with_role("data"):
        stated, totals = record.settings.luminosity, record.totals
        if stated is not None and record.cross_section is not None:
            # Weights may be a tilt that the stated cross section does not know of.
            weighted = totals["weight"] != totals["squared weight"]
            tolerance = 0.25 if weighted else 0.03 if record.has_truth else 0.15
            tolerance += 4 * math.sqrt(totals["squared weight"]) / totals["weight"]
            if abs(math.log(stated / (own := record.own_luminosity(MAIN)))) > tolerance:
                raise InputError(
                    f"sample {record.slice.name}: these simulated events amount to {own:.4g} pb⁻¹, not "
                    f"{stated:g}; leave out the luminosity, or use a projection"
                )
    if (ratio := data_over_simulation(result)) is not None and not 1 / WRONG_UNITS < ratio < WRONG_UNITS:
        raise InputError(
            f"the data are {ratio:.3g} times the simulation; "
            "give the luminosity in pb⁻¹ and the cross_section in pb"
        )


def _check_selection(result: Findings) -> None:
    """Data have no generator cut, so the selection must keep out what the simulation lacks."""
    analysis, (low, high), (start, stop) = result.analysis, q2_reach(result), q2_reach(result, "data")
    escape = (
        f". If the sample {analysis.named('data')[0]} was generated with the same cut, state its q2_range"
    )
    # A background that takes over below the simulation, as photoproduction does, accounts for those data.
    below = [r.reach for r in result.with_role("background")]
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
            _check_training_reach(result, method, low)
            migration = result.histogram("reach", method, "generated").project("true", "measured")
            share = missing_share(migration, low, selected[0])
            # About a third of the events take part in the estimate.
            events = effective_events(np.array([migration.values().sum(), migration.variances().sum()])) / 3
            if share - math.sqrt(share / max(float(events), 1)) > MAX_MISSING_SHARE:
                wanted = " and ".join(f"{k} = {v}" for k, v in guarding_cuts(result.beams.e0, low).items())
                raise InputError(
                    f"the simulation starts at Q² = {low:g} GeV², and about {share:.0%} of the data that "
                    f"{method} selects may come from below; generate lower, or tighten [selection], "
                    f"as by {wanted}{escape}"
                )


def _check_training_reach(result: Findings, method: str, low: float) -> None:
    """A trained method has never seen an event from far below the cut, and may put it anywhere."""
    analysis, shares = result.analysis, []
    for role in ("data", "simulation"):
        if (rough := result.weighting.summed(analysis.named(role), "reach", method, "rough")) is None:
            return
        weights, edges = rough.along("q2")[0], rough.axes[0].edges
        shares.append(weights[: np.searchsorted(edges, low / 1.5)].sum() / max(weights.sum(), 1e-300))
    if (excess := shares[0] - shares[1]) > MAX_MISSING_SHARE:
        raise InputError(
            f"{excess:.0%} of the data that {method} selects lie below Q² = {low:g} GeV², where its training "
            f"starts; cut them away by a classical method, as in sigma.q2 = {{ min = {low:g} }}"
        )


def guarding_cuts(lepton_beam: float, q2_cut: float) -> dict[str, str]:
    """TOML values that usually do: hard radiation is what lifts events from far below."""
    return {
        "q2": f"{{ min = {float(f'{2 * q2_cut:.2g}'):g} }}",
        "delta": f"[{1.6 * lepton_beam:.3g}, {2.4 * lepton_beam:.3g}]",
        "y": "{ max = 0.8 }",
    }
