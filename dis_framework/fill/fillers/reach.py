"""Q² spectra that show whether the selected data come from below the simulation's cut in Q²."""

import numpy as np

from ...model.arrays import Floats
from ...model.side import Side
from ...physics.balances import MEASUREMENTS, e_minus_pz
from ...physics.invariants import y_and_q2
from ...plugin.protocols import Remembering
from ..batch import Batch
from ..plan import Plan
from ..sums import BuiltInFiller, Declared, Sums
from .resolution import KINEMATIC_AXES

AXIS = KINEMATIC_AXES["q2"]


def rough_q2(side: Side) -> Floats:
    """Q² by the Σ method, or by the hadrons if there is no lepton. It owes nothing to a training."""
    nothing = np.full(side.count, np.nan)
    energy, theta, sigma, pt = (side.get(name, nothing) for name in MEASUREMENTS)
    with np.errstate(all="ignore"):
        if side.beams.is_fixed_target:  # where there is only the lepton
            return y_and_q2(energy, np.cos(theta), side.beams)[1]
        delta = np.where(np.isnan(sigma), 2 * side.beams.e0, e_minus_pz(energy, theta, sigma))
        by_lepton = energy * (1 + np.cos(theta)) * delta
        return np.asarray(np.where(np.isnan(energy), pt**2 / (1 - sigma / (2 * side.beams.e0)), by_lepton))


class Reach(BuiltInFiller):
    """Fills measured against generated Q², and `rough_q2` for the methods that were trained.

    On a fixed target it also fills Q² (1 − y), the least from which a photon off the beam can lift an event.
    """

    def declare(self, plan: Plan) -> Declared:
        declared = {}
        for method in plan.analysis.labels if plan.analysis.named("data") else ():
            if plan.slice.role == "simulation":
                declared[method, "generated"] = [AXIS.to_hist("measured"), AXIS.to_hist("true")]
                if plan.beams.is_fixed_target:
                    declared[method, "lifted"] = [AXIS.to_hist("q2")]
            if isinstance(plan.methods[method], Remembering):
                declared[method, "rough"] = [AXIS.to_hist("q2")]
        return declared

    def fill(self, batch: Batch, sums: Sums) -> None:
        group = batch.truth.group
        for method, what in sums.declared:
            selected = batch.selected(method)
            if what == "rough":
                rough = batch.once("rough q2", lambda: rough_q2(batch.events.measured))
                sums.add((method, what), AXIS.index(rough, selected & (rough > 0)), group)
            elif what == "lifted":
                least = batch.measured(method)["q2"] * (1 - batch.measured(method)["y"])
                sums.add((method, what), AXIS.index(least, selected), group)
            else:
                generated, true = batch.truth.generated_q2, batch.events.true_kinematics.q2
                if batch.events.origin.generator_cut == "lepton":
                    # What final-state radiation takes below such a cut is missing from the truth as well.
                    generated = np.fmax(generated, true)
                outer = group * (AXIS.bins + 2) + AXIS.index(generated, selected)
                sums.add((method, what), AXIS.index(batch.measured(method)["q2"], selected), outer)


FILLER = Reach()
