"""Whether a simulation's beams, truth and measurements can describe the same events."""

import numpy as np

from ..model.arrays import Floats
from ..model.errors import InputError
from ..model.events import Events
from ..physics.invariants import y_and_q2

TRIAL_EVENTS = 2000
FEWEST_EVENTS = 100


def check_truth(events: Events) -> None:
    """Refuse a simulation whose beams, truth and measurements cannot describe the same events."""
    events = events[:TRIAL_EVENTS]
    if (truth := events.truth) is None:
        return
    true, measured, beams = events.true_kinematics, events.measured, events.beams
    at_vertex = events.origin.truth_definition == "hadronic"
    kept = 1 - truth.get("e_gamma", 0) / beams.e0 if at_vertex else 1
    minus = 2 * beams.e0 * kept  # the whole event's E − p_z
    with np.errstate(all="ignore"):
        _require_one(
            "the true Q²/(x y s)", true.q2 / (true.x * true.y * kept * beams.s), 1.1, f"the beams ({beams})"
        )
        if "lepton_energy" in measured and "lepton_theta" in measured:
            energy, theta = measured["lepton_energy"], measured["lepton_theta"]
            ratio = energy * np.sin(theta) / np.sqrt(true.q2 * (1 - true.y))
            _require_one(
                "the lepton's measured/true p_T", ratio, 1.5, "the columns, and that they are in GeV"
            )
            if beams.is_fixed_target:
                ratio = y_and_q2(energy, np.cos(theta), beams)[1] / true.q2
                suspects = "the beams, and that the lepton beam runs along +z"
                _require_one("the lepton's measured/true Q²", ratio, 1.5, suspects)
            else:
                ratio = energy * (1 - np.cos(theta)) / (minus * (1 - true.y))
                suspects = "the beams, and that angles are measured from the hadron beam"
                _require_one("the lepton's measured/true E − p_z", ratio, 1.2, suspects)
        if "hfs_sigma" in measured and not beams.is_fixed_target:
            ratio = np.where(true.y > 0.05, measured["hfs_sigma"] / (minus * true.y), np.nan)
            _require_one(
                "the hadrons' measured/true E − p_z", ratio, 3, "the columns, and that they are in GeV"
            )
            usable = true.valid & (measured["hfs_sigma"] > 0)
            if np.count_nonzero(usable) >= FEWEST_EVENTS:
                logarithms = np.log([measured["hfs_sigma"][usable], true.y[usable]])
                if np.corrcoef(logarithms)[0, 1] < -0.4:
                    raise InputError(
                        "the hadrons' E − p_z falls as true_y rises; are true_x and true_y swapped?"
                    )


def _require_one(what: str, ratio: Floats, factor: float, suspects: str) -> None:
    """Near 1 in a fifth of the events will do, since most may have the wrong lepton at low Q²."""
    ratio = ratio[ratio > 0]
    if len(ratio) >= FEWEST_EVENTS and np.mean(abs(np.log(ratio)) < np.log(factor)) < 0.2:
        raise InputError(f"{what} is typically {np.median(ratio):.3g}, and seldom 1; check {suspects}")
