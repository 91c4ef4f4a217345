"""The features of an event, measured or true, in which the simulation is reweighted to the data."""

import re
from collections.abc import Sequence

import numpy as np
from numba import njit

from ..methods.quantities import Quantities
from ..model.arrays import Floats, Integers
from ..model.entries import COMPONENTS, Entries
from ..model.errors import about
from ..model.formula import inputs_of
from .batch import Batch, Truth
from .kernels import Singles
from .plan import Plan

OF_KINEMATICS = ("ln y", "ln Q²", "ln² y", "ln y ln Q²", "ln² Q²")
FINAL_STATE = ("Σ √z", "Σ z²", "width")
UNDEFINED = "is undefined"  # 1 for an event that lacks some feature, which then counts as 0
LEAST_Y, LEAST_Q2 = 1e-3, 0.1  # so that a few badly measured events do not rule the means


def feature_names(plan: Plan, measurement: str) -> tuple[str, ...]:
    """The features for one measurement. There are none without data, or if the analysis wants none."""
    analysis, further = plan.analysis, plan.analysis.further_quantities
    if further == [] or not analysis.named("data") or plan.slice.role in ("alternative", "born"):
        return ()
    default = FINAL_STATE if _concerns_hadrons(plan, measurement) else ()
    return *OF_KINEMATICS, *dict.fromkeys(further or default), UNDEFINED


def _concerns_hadrons(plan: Plan, name: str) -> bool:
    """Whether a measurement counts hadrons or jets, divides those, or has an observable on an axis."""
    measurements = plan.analysis.measurements
    is_denominator = any(other.per_event == name for other in measurements.values())
    words = re.findall(r"\w+", " ".join(measurements[name].truth.names))  # an axis may be a formula
    binned = inputs_of(words, plan.formulas)
    return measurements[name].counts_entries or is_denominator or not binned.isdisjoint(plan.observables)


def measured_features(batch: Batch, method: str, names: Sequence[str]) -> Singles:
    """The values of some `feature_names` by a method, of shape (features, events)."""
    with about(f"method {method}"):
        return _features(batch.measured(method), names)


def true_features(truth: Truth, names: Sequence[str]) -> Singles:
    """The same at the particle level of a simulation."""
    true = truth.quantities
    assert true is not None
    with about("at particle level"):
        return truth.once(("features", names), lambda: _features(true, names))


def _features(quantities: Quantities, names: Sequence[str]) -> Singles:
    values = np.zeros((len(names), quantities.side.count), np.float32)  # plenty here, and far quicker
    x, q2, s = quantities["x"], quantities["q2"], quantities.side.beams.s
    # y as if nothing had been radiated, since structure functions depend on x and Q² alone.
    with np.errstate(divide="ignore", invalid="ignore"):
        values[0] = (q2 / (x * s)).clip(LEAST_Y, 1)
    values[1] = q2.clip(LEAST_Q2, s)
    ln_y, ln_q2 = np.log(values[:2], out=values[:2])
    for row, column in enumerate([ln_y**2, ln_y * ln_q2, ln_q2**2, *_further(quantities, names)], 2):
        with np.errstate(over="ignore"):
            values[row] = column
    is_undefined = ~np.isfinite(values)
    values[is_undefined] = 0
    values[-1] = is_undefined.any(axis=0)
    return values


def _further(quantities: Quantities, names: Sequence[str]) -> list[Floats]:
    """The features after the kinematic ones. Without particles, those of the final state are left out."""
    further, side = tuple(names[len(OF_KINEMATICS) : -1]), quantities.side
    if further != FINAL_STATE:
        with about("further_quantities"):
            return [quantities[name] for name in further]
    if side.stored is None or (side.is_truth and "hadronic" not in side.stored):
        return []
    assert side.hadrons is not None
    return list(side.hadrons.derived(_of_final_state, side.beams.lepton_direction))


def _of_final_state(hadrons: Entries, lepton_direction: int) -> Floats:
    px, py, pz, energy = (np.asarray(hadrons[name], dtype=np.float64) for name in COMPONENTS)
    against_lepton = pz if lepton_direction < 0 else -pz
    return np.asarray(_final_state(hadrons.offsets, px, py, against_lepton, energy))


@njit(cache=True)  # type: ignore[untyped-decorator]
def _final_state(offsets: Integers, px: Floats, py: Floats, pz: Floats, energy: Floats) -> Floats:
    """How many particles share an event's E − p_z, how hard they are, and how far they spread.

    Each counts by its share z, so that the beam's remnant, noise and the energy scale hardly matter. The
    width is Σ z k²/(k² + z² P²), where P is the p_T of all together and k a particle's p_T less z P.
    """
    values = np.zeros((3, len(offsets) - 1))
    for event in range(len(offsets) - 1):
        sigma = total_x = total_y = 0.0
        for i in range(offsets[event], offsets[event + 1]):
            sigma += max(energy[i] - pz[i], 0.0)
            total_x += px[i]
            total_y += py[i]
        for i in range(offsets[event], offsets[event + 1]):
            if energy[i] > pz[i] and sigma > 0:
                z = (energy[i] - pz[i]) / sigma
                across = (px[i] - z * total_x) ** 2 + (py[i] - z * total_y) ** 2
                along = z * z * (total_x**2 + total_y**2)
                values[0, event] += np.sqrt(z)
                values[1, event] += z * z
                values[2, event] += z * across / (across + along) if across > 0 else 0.0
    return values
