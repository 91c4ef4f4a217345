"""Step 5, for A_LL: the virtual photon's asymmetry A₁ and the structure function g₁, with A₂ taken as zero.

A_LL = D A₁ with D = (1 − (1 − y) ε)/(1 + εR), and g₁ = A₁ F₂/(2x(1 + R)), as in COMPASS,
Phys. Lett. B 753 (2016) 18. The numerator of D was applied to each event. R and F₂ are the theory's, at each
bin's mean kinematics.
"""

from dataclasses import replace

import numpy as np

from ....config.measurement import Measurement
from ....measure.binned.amplitudes import ratio
from ....measure.spectra.spectrum import Spectrum
from ....model.arrays import Floats
from ....model.errors import InputError
from ....physics.structure import gamma_squared
from ....physics.theory import Prediction
from .spectra import Asymmetries


def with_a1_and_g1(
    asymmetries: Asymmetries, settings: Measurement, theory: Prediction, is_recorded: bool
) -> Asymmetries:
    """With A₁ in the place of "LL", and with g₁ if events are counted. Simulated data may have R = 0."""
    name = next(each.name for each in settings.modulations if each.is_double_spin)
    f2, r = _f2_and_r(asymmetries.amplitudes[name], theory)
    is_known = np.isfinite(f2 * r)
    f2, r = (np.where(is_known, each, 0) for each in (f2, r))
    if is_recorded and is_known.any() and not r.any():
        raise InputError(
            f"{theory.name} has R = 0, with which A₁ of real data would be up to a quarter too low. Under "
            '[cross_section] choose a model that has F_L, such as "herapdf2.0", or leave out depolarisation'
        )
    a1 = _a1(asymmetries.amplitudes[name], r)
    return asymmetries._replace(
        amplitudes=asymmetries.amplitudes | {name: a1},
        tests=asymmetries.tests | {f"{theory.name} gives no R there": is_known},
        g1=_g1(a1, f2, r) if settings.is_of_events else None,
    )


def _f2_and_r(amplitude: Spectrum, theory: Prediction) -> tuple[Floats, Floats]:
    """F₂ and R = σ_L/σ_T in each bin. They are NaN beyond the theory's range."""
    x, q2, beams = amplitude.means["x"], amplitude.means["q2"], amplitude.beams
    assert beams is not None
    f2, fl, _ = theory.structure_functions(x, q2, beams)
    return f2, fl / ((1 + gamma_squared(x, q2, beams)) * f2 - fl)


def _a1(amplitude: Spectrum, r: Floats) -> Spectrum:
    factors = 1 + amplitude.means["epsilon"] * r
    a1 = replace(amplitude * factors, name="A1")
    if amplitude.truth is None:
        return a1
    # What was injected is A₁ itself, so only the departure from that grows.
    values = amplitude.truth + factors * (amplitude.values - amplitude.truth)
    return replace(a1, values=values, truth=amplitude.truth)


def _g1(a1: Spectrum, f2: Floats, r: Floats) -> Spectrum:
    """It is quoted at the mean x and Q², with each event weighted as in A₁."""
    points = np.transpose(
        [a1.means[name] if name in ("x", "q2") else a1.at(name) for name in a1.binning.names]
    )
    g1 = a1.converted("g1", "", ratio(f2, 2 * a1.means["x"] * (1 + r)))
    return replace(g1, points=points, name="g1", densities={})
