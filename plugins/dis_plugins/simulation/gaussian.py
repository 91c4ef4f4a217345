"""Detectors that act on the lepton and the hadronic sums, and so need no particles."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dis_framework import Events
from dis_framework.model.randomness import mix, normal

BEAM_PIPE = 2 * np.arctan(np.exp(4))  # θ at η = −4
NEEDS_SPECTROMETER = "use clas12, or a detector file with fixed_target = true"


@dataclass(frozen=True)
class Perfect:
    """No smearing. Only the lepton beam's own radiation is lost, where it leaves down the pipe (η < −4).

    Attributes:
        lepton_finder: Has acted on the generator-level events already.

    Example:
        >>> events = disfw.simulate(5, "27.6x920", q2_min=100, isr=False, detector="perfect")
        >>> np.allclose(disfw.reconstruct(events, "el").y, events.truth["y"])
        True
    """

    lepton_finder: Any = None
    ideal: ClassVar[bool] = True

    def __call__(self, events: Events, seed: int) -> Events:
        return events


@dataclass(frozen=True)
class GaussianDetector:
    """Gaussian smearing of E, θ, Σ and T with the ZEUS-like widths of arXiv:2206.04897.

    A lepton at η < −4 is lost in the beam pipe.

    Attributes:
        energy_stochastic: a in the lepton's σ/E = a/√E ⊕ c.
        energy_constant: Its c.
        theta_stochastic: a in σ = a √θ.
        sigma_stochastic: a in σ = a √Σ.
        pt_stochastic: a in σ = a √T.
        lepton_finder: Has acted on the generator-level events already.

    Example:
        >>> len(disfw.simulate(5, "27.5x920", q2_min=400, detector="zeus-gaussian"))
        5
    """

    energy_stochastic: float = 0.1959
    energy_constant: float = 0.00825
    theta_stochastic: float = 0.0025
    sigma_stochastic: float = 0.35
    pt_stochastic: float = 0.35
    lepton_finder: Any = None

    def __call__(self, events: Events, seed: int) -> Events:
        events.beams.require_collider(NEEDS_SPECTROMETER)
        exact, keys = events.measured, mix(events.key, seed)
        energy = np.where(exact["lepton_theta"] < BEAM_PIPE, exact["lepton_energy"], np.nan)
        variances = {
            "lepton_energy": self.energy_stochastic**2 * energy + (self.energy_constant * energy) ** 2,
            "lepton_theta": self.theta_stochastic**2 * exact["lepton_theta"],
            "hfs_sigma": self.sigma_stochastic**2 * np.abs(exact["hfs_sigma"]),
            "hfs_pt": self.pt_stochastic**2 * exact["hfs_pt"],
        }
        smeared = {
            name: exact[name] + np.sqrt(variance) * normal(keys, stream)
            for stream, (name, variance) in enumerate(variances.items())
        }
        # Any other unsmeared column would leak the truth to a network.
        unmeasured = dict.fromkeys({*exact, "particles"} - {"lepton_phi", "hfs_phi"})
        return events.with_columns(**(unmeasured | smeared))
