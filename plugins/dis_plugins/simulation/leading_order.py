"""Neutral-current DIS at leading order: one-photon exchange, F₂ alone, and collinear radiation."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from dis_framework import Beams, Events, Floats, InputError, Origin
from dis_framework.physics import radiation
from dis_framework.physics.integration import integrated_cross_section
from dis_framework.physics.structure import StructureFunction, default_f2, y_plus

BEAM_PIPE = 2 * math.atan(math.exp(4))  # θ at η = −4
PROPOSALS = 2**15  # at a time, to stay in the processor's cache


@dataclass(frozen=True)
class LeadingOrder:
    """Unweighted leading-order events with ALLM97 (or your `f2`) and leading-log initial-state radiation."""

    q2_min: float
    q2_max: float = math.inf
    isr: bool = True
    f2: StructureFunction | None = None
    block_size: ClassVar[int] = 100_000

    def __post_init__(self) -> None:
        if not 0 < self.q2_min < self.q2_max:
            raise InputError(f"it needs 0 < q2_min < q2_max, not {self.q2_min} and {self.q2_max}")

    def __call__(self, beams: Beams, count: int, seed: int) -> Events:
        if self.q2_min >= 0.9 * beams.s:
            raise InputError(f"q2_min = {self.q2_min:g} GeV² leaves no room below s = {beams.s:g} GeV²")
        rng = np.random.default_rng(seed)
        cross_section, ceiling = _survey(self, beams)
        accepted, total = [], 0
        while total < count:
            accepted.append(self._accept(beams, ceiling, rng))
            total += accepted[-1].shape[1]
        x, y, q2, loss = np.hstack(accepted)[:, :count]
        model = "ALLM97" if self.f2 is None else "custom F2"
        description = f"built-in leading-order generator ({model}, {'with' if self.isr else 'no'} ISR)"
        origin = Origin(description, cross_section, (self.q2_min, self.q2_max), generator_level=True)
        measured = _final_state(beams.e0 * (1 - loss), y, q2, rng.uniform(-np.pi, np.pi, count))
        truth = {"true_x": x, "true_y": y, "true_q2": q2, "true_e_gamma": beams.e0 * loss}
        return Events.from_columns(beams, origin, **measured, **truth)

    def _accept(self, beams: Beams, ceiling: float, rng: np.random.Generator) -> Floats:
        """Draw flat in 1/Q², ln x and the radiator's quantile, and keep events by what that leaves out."""
        draws = rng.random((4, PROPOSALS))
        q2 = 1 / (1 / self.q2_min + draws[0] * (1 / min(self.q2_max, beams.s) - 1 / self.q2_min))
        x = np.exp(draws[1] * math.log(self.q2_min / beams.s))
        beta = radiation.exponent(q2, beams.lepton_type.mass)
        loss = radiation.energy_loss(draws[2], beta) if self.isr else np.zeros(PROPOSALS)
        y = q2 / (x * (1 - loss) * beams.s)
        weight = y_plus(y) * (self.f2 or default_f2(beams))(x, q2)
        if self.isr:
            weight *= radiation.hard_factor(1 - loss, beta)
        return np.stack([x, y, q2, loss])[:, (y < 1) & (draws[3] * ceiling < weight)]


@lru_cache(maxsize=16)
def _survey(generator: LeadingOrder, beams: Beams) -> tuple[float, float]:
    """The cross section, and a bound on the acceptance weight."""
    f2, limits = generator.f2 or default_f2(beams), (generator.q2_min, min(generator.q2_max, beams.s))
    q2 = np.geomspace(*limits, 200)[:, None] * np.ones(400)
    y = (q2 / beams.s) ** np.linspace(0, 1, 400, endpoint=False)
    weights = y_plus(y) * f2(np.minimum(q2 / (y * beams.s), 1), q2)
    if not (weights >= 0).all() or not 0 < weights.max() < math.inf:
        raise InputError("f2 must be finite and not negative for all x and Q² in reach")
    cross_section = integrated_cross_section(f2, beams, (0, 1), limits, radiative=generator.isr)
    return cross_section, 1.15 * float(weights.max())  # room for the radiator's normalisation and the grid


def _final_state(beam_energy: Floats, y: Floats, q2: Floats, phi: Floats) -> dict[str, Floats]:
    pt, sigma_e = np.sqrt(q2 * (1 - y)), 2 * beam_energy * (1 - y)
    theta = 2 * np.arctan2(sigma_e, pt)
    return {
        "lepton_energy": (sigma_e + pt * pt / sigma_e) / 2,
        "lepton_theta": np.where(theta < BEAM_PIPE, theta, np.nan),
        "lepton_phi": phi,
        "hfs_sigma": 2 * beam_energy * y,
        "hfs_pt": pt,
        "hfs_phi": phi - np.copysign(np.pi, phi),
    }
