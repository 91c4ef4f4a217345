"""Statistical: the selection is as tight as the skim whose `lost` events count as misses."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...fill.fillers.sketches import EXTRA, MEASURED, VALUE
from ...model.arrays import Floats
from ...model.beams import Beams
from ...model.errors import InputError
from ...physics.balances import e_minus_pz
from ...physics.invariants import y_and_q2
from ..sums.run import RunRecord, SliceRecord
from ..sums.weighting import Weighting

MAX_SHARE_BEYOND = 0.003  # of the selected data, beyond the range of the simulation
MAX_EVENTS_BEYOND = 10  # that a whole simulation of this size would have had there
MARGIN = 0.01  # for rounding


def check(weighting: Weighting) -> None:
    for record in weighting.run.records.values():
        if record.settings.lost is not None and weighting.analysis.all_measurements:
            _check_skim(weighting.run, record)


def _check_skim(run: RunRecord, skim: SliceRecord) -> None:
    if (kept := _sketch(skim)) is None:
        return
    simulated = _cut_quantities(run.beams, kept)
    limit = max(MAX_SHARE_BEYOND, MAX_EVENTS_BEYOND / max(len(kept["hash"]), 1))
    described = [r for r in run.with_role("data") if skim.settings.period in (None, r.settings.period)]
    for data in filter(None, map(_sketch, described)):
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


def _sketch(record: SliceRecord) -> Mapping[str, Any] | None:
    rows = record.sketch("measured")
    return None if rows is None else rows.columns


def _cut_quantities(beams: Beams, columns: Mapping[str, Any]) -> dict[str, Floats]:
    """What skims cut on, for a sketch's events."""
    absent = np.full(len(columns["hash"]), np.nan)
    energy, theta, sigma, pt = (columns.get(VALUE + name, absent) for name in MEASURED)
    with np.errstate(all="ignore"):
        t, g = np.tan(theta / 2), sigma / pt
        lepton_pt, delta = energy * np.sin(theta), e_minus_pz(energy, theta, sigma)
        y, q2 = y_and_q2(energy, np.cos(theta), beams)
        return {
            "E − p_z": delta,
            "the lepton's energy": energy,
            "the lepton's p_T": lepton_pt,
            "tan(θ/2) of the lepton": t,
            "the hadrons' Σ": sigma,
            "the hadrons' p_T": pt,
            "the p_T balance": pt / lepton_pt,
            "y by the lepton": y,
            "y by the double angle": g / (g + t),
            "y by Σ": sigma / delta,
            "Q² by the lepton": q2,
            "Q² by the double angle": 4 * beams.e0**2 / (t * (g + t)),
            "Q² by Σ": lepton_pt * delta / t,
            "Q² by the hadrons": pt**2 / (1 - sigma / (2 * beams.e0)),
        }
