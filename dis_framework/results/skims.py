"""A simulation must hold every event that was generated, or its efficiency is too high."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..fill.fillers.controls import e_minus_pz
from ..fill.fillers.sketches import EXTRA, MEASURED, VALUE
from ..fill.output import found
from ..fill.slices import NOMINAL
from ..model.arrays import Floats
from ..model.beams import Beams
from ..model.errors import InputError
from .recorded import Record, Recorded

MAX_SHARE_BEYOND = 0.003  # of the selected data, beyond the range of the simulation
MAX_EVENTS_BEYOND = 10  # that a whole simulation of this size would have had there
MARGIN = 0.01  # for rounding
GIVE_LOST = 'give the truth of those that were removed, as lost = "FILES" in the sample'


def check_complete(run: Recorded, sample: str) -> None:
    """Refuse a simulation that lacks events, or that a result rests on and that may lack some."""
    settings, records = run.analysis.samples[sample], run.records_of([sample])
    read, recorded, counted = (
        round(sum(record.totals[name] for record in records))
        for name in ("read", "generated", "generated known")
    )
    has_real_data = not all(record.has_truth for record in run.with_role("data"))
    is_relied_on = has_real_data or run.analysis.projection is not None
    if settings.generated is not None and settings.generated < read:
        raise InputError(
            f"sample {sample}: it has {read:,} events, more than generated = {settings.generated}"
        )
    if settings.generated is None and counted < read:
        recorded += read - counted  # at the least
    generated = settings.generated or recorded
    has_skipped = any(path in run.skipped for record in records for path in record.accounted("weighted"))
    has_skipped = has_skipped or (settings.generated is not None and bool(run.skipped))
    # Pseudo-data lack the same events, so their number comes back right. Their cross section would not.
    is_closure = run.analysis.has_pseudo_data and records[0].cross_section is None and not settings.generated
    if generated > read and not has_skipped and not is_closure:
        raise InputError(
            f"sample {sample}: {generated:,} events were generated and only {read:,} are there, so its "
            f"efficiency cannot be known; {GIVE_LOST}. If they were chosen at random, or by a cut on the "
            f"truth that the phase space has too, state generated = {read}"
        )
    is_known = settings.generated or settings.lost or (counted == read and recorded >= read)
    if is_relied_on and not is_known and settings.role != "born":
        raise InputError(
            f"sample {sample}: its events do not record how many were generated, and a selection before they "
            f"were stored would lower the result. If every one is there, state generated = {read} in the "
            f"sample. If not, {GIVE_LOST}"
        )
    if settings.lost is not None:
        _check_selection_is_tighter(run, records[0])


def _check_selection_is_tighter(run: Recorded, skim: Record) -> None:
    """Lost events count as misses, which is right only if the selection removes the like from the data."""
    if (kept := _sketch(skim)) is None:
        return
    simulated = _cut_quantities(run.beams, kept)
    limit = max(MAX_SHARE_BEYOND, MAX_EVENTS_BEYOND / max(len(kept["hash"]), 1))
    for data in filter(None, map(_sketch, run.with_role("data"))):
        selected = data.get(f"{EXTRA}selected", np.zeros(len(data["hash"]))) > 0
        for name, values in _cut_quantities(run.beams, data).items():
            usable = simulated[name][simulated[name] > 0]
            if not len(usable) or not selected.any():
                continue
            low, high, values = usable.min(), usable.max(), values[selected]
            below = (values > 0) & (values < low * (1 - MARGIN))
            above = values > high * (1 + MARGIN)
            for edge, beyond in ((low, below), (high, above)):
                if beyond.mean() > limit and beyond.sum() > MAX_EVENTS_BEYOND:
                    raise InputError(
                        f"sample {skim.slice.name}: its events stop at {edge:.4g} in {name}, and "
                        f"{beyond.mean():.1%} of the selected data lie beyond; make the selection as tight "
                        "as the skim"
                    )


def _sketch(record: Record) -> Mapping[str, Any] | None:
    rows = found(record.sums, "sketches", NOMINAL, "measured")
    return None if rows is None else rows.columns


def _cut_quantities(beams: Beams, columns: Mapping[str, Any]) -> dict[str, Floats]:
    """What skims cut on, for a sketch's events."""
    absent = np.full(len(columns["hash"]), np.nan)
    energy, theta, sigma, pt = (columns.get(VALUE + name, absent) for name in MEASURED)
    with np.errstate(all="ignore"):
        t, g = np.tan(theta / 2), sigma / pt
        lepton_pt, delta = energy * np.sin(theta), e_minus_pz(energy, theta, sigma)
        return {
            "E − p_z": delta,
            "the lepton's energy": energy,
            "the lepton's p_T": lepton_pt,
            "tan(θ/2) of the lepton": t,
            "the hadrons' Σ": sigma,
            "the hadrons' p_T": pt,
            "the p_T balance": pt / lepton_pt,
            "y by the lepton": 1 - lepton_pt * t / (2 * beams.e0),
            "y by the double angle": g / (g + t),
            "y by Σ": sigma / delta,
            "Q² by the lepton": 2 * beams.e0 * lepton_pt / t,
            "Q² by the double angle": 4 * beams.e0**2 / (t * (g + t)),
            "Q² by Σ": lepton_pt * delta / t,
            "Q² by the hadrons": pt**2 / (1 - sigma / (2 * beams.e0)),
        }
