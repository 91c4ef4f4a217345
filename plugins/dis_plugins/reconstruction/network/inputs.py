"""The columns that a network reads: measured ones, and sums over the Breit frame's current hemisphere."""

from collections.abc import Callable, Iterable

import numpy as np

from dis_framework import Floats, Kinematics, Side

from ..classical import DoubleAngle, IndependentSigma

# One frame withstands radiation; the other withstands the calorimeters.
FRAMES: dict[str, Callable[[Side], Kinematics]] = {"isigma": IndependentSigma(), "da": DoubleAngle()}
MOMENTA = ("e_plus_pz", "e_minus_pz", "px", "pt", "scalar_pt", "mass")  # in units of Q
SHAPES = ("count", "theta", "spread")
HEMISPHERE = tuple(f"current_{frame}_{name}" for frame in FRAMES for name in (*MOMENTA, *SHAPES))


def input_columns(measured: Side, names: Iterable[str]) -> dict[str, Floats]:
    names = list(names)
    derived = _hemisphere(measured) if set(names) & set(HEMISPHERE) else {}
    return {name: derived[name] if name in derived else measured[name] for name in names}


def _hemisphere(measured: Side) -> dict[str, Floats]:
    from ...observables.breit import current_hemisphere  # imports numba

    columns: dict[str, Floats] = {}
    for frame, method in FRAMES.items():
        kinematics = method(measured)
        sums, q = current_hemisphere(kinematics, measured), np.sqrt(kinematics.q2)
        columns |= {f"current_{frame}_{name}": sums[name] / q for name in MOMENTA}
        columns |= {f"current_{frame}_{name}": sums[name] for name in SHAPES}
    return columns
