"""DIS at leading order: a theory's structure functions, the running of α and leading-log radiation."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from dis_framework import Beams, Events, Floats, InputError, Origin, Prediction, theory
from dis_framework.model.columns import LEPTON
from dis_framework.model.errors import about
from dis_framework.physics import radiation
from dis_framework.physics.couplings import W_MASS, running
from dis_framework.physics.integration import integrals
from dis_framework.physics.invariants import greatest_y
from dis_framework.physics.structure import Current, StructureFunction

from . import lepton_line

PROPOSALS = 2**15  # at a time, to stay in the processor's cache
CONE = 0.4  # ΔR, in which a collider's calorimeter joins photons to the lepton


@dataclass(frozen=True)
class LeadingOrder:
    """Unweighted leading-order events from a theory's structure functions, with photons off the lepton.

    Attributes:
        q2_min: The least Q² at the hadronic vertex, in GeV².
        q2_max: The greatest.
        isr: Whether the lepton radiates. Without this it radiates neither before nor after it scatters.
        f2: A function of x and Q², in place of a theory.
        theory: Whatever `disfw.theory` takes. By default "allm97", and "herapdf2.0" for charged current.
        current: "neutral" or "charged".
        running_alpha: Whether α runs with Q², as it does in nature.
        collinear: Whether every photon keeps exactly to its lepton's direction, so that none is seen.
        cone: A photon within this ΔR of the scattered lepton adds to its energy. With 0 the lepton is bare.
            By default it is 0.4 at a collider, and 0 on a fixed target.

    Example:
        >>> disfw.simulate(10, "27.6x920", q2_min=100, running_alpha=False).origin.running_alpha
        False
    """

    q2_min: float
    q2_max: float = math.inf
    isr: bool = True
    f2: StructureFunction | None = None
    theory: Any = None
    current: Current = "neutral"
    running_alpha: bool = True
    collinear: bool = False
    cone: float | None = None
    block_size: ClassVar[int] = 100_000

    def __post_init__(self) -> None:
        if not 0 < self.q2_min < self.q2_max:
            raise InputError(f"it needs 0 < q2_min < q2_max, not {self.q2_min} and {self.q2_max}")
        if self.f2 is not None and self.theory is not None:
            raise InputError("give either f2 or theory")
        if self.cone is not None and not 0 <= self.cone <= 1:
            raise InputError(f"cone is a ΔR from 0 to 1, not {self.cone}")
        _ = self._prediction  # on the client, so that workers need neither the plugin nor its files

    @cached_property
    def _prediction(self) -> Prediction:
        return theory(self.f2 or self.theory or ("allm97" if self.current == "neutral" else "herapdf2.0"))

    def __call__(self, beams: Beams, count: int, seed: int) -> Events:
        if self.current == "charged":
            with about("charged current"):
                beams.require_collider("without a lepton, a spectrometer cannot tell x and Q²")
        if self.q2_min >= 0.9 * beams.s * greatest_y(np.ones(()), np.asarray(self.q2_min), beams):
            raise InputError(f"q2_min = {self.q2_min:g} GeV² leaves no room below s = {beams.s:g} GeV²")
        rng, ceiling = np.random.default_rng(seed), self._ceiling(beams)
        accepted, total = [], 0
        while total < count:
            accepted.append(self._accept(beams, ceiling, rng))
            total += accepted[-1].shape[1]
        x, y, q2, loss = np.hstack(accepted)[:, :count]
        vertex = lepton_line.Vertex.of(beams, y, q2, loss, rng.uniform(-np.pi, np.pi, count))
        if self.isr and not self.collinear:
            line = lepton_line.radiating(vertex, rng, charged_lepton=self.current == "neutral")
        else:
            line = lepton_line.collinear(vertex)
        usual_cone = 0 if beams.is_fixed_target else CONE
        measured = line.seen(beams, usual_cone if self.cone is None else self.cone)
        if self.current == "charged":
            measured |= {name: np.full(count, np.nan) for name in LEPTON}
        truth = {"true_x": x, "true_y": y, "true_q2": q2, "true_e_gamma": beams.e0 * loss}
        return Events.from_columns(beams, self._origin(beams), **measured, **truth)

    def _origin(self, beams: Beams) -> Origin:
        limits, effects = (self.q2_min, self.q2_max), (self.isr, self.running_alpha, self.current)
        photons = "no ISR" if not self.isr else "collinear ISR" if self.collinear else "with radiation"
        return Origin(
            f"built-in leading-order generator ({self._prediction.name}, {self.current} current, {photons})",
            float(integrals(self._prediction, beams, (0, 1), limits, (0, 1), *effects).observed[0]),
            limits,
            generator_level=True,
            radiative=self.isr,
            running_alpha=self.running_alpha,
            current=self.current,
        )

    def _weight(self, beams: Beams, x: Floats, q2: Floats, y: Floats) -> Floats:
        """The cross section without its propagator."""
        functions = self._prediction.structure_functions(x, q2, beams, self.current).with_masses(x, q2, beams)
        weight = functions.combined(y, y * y, beams.lepton_type.charge)
        return weight * running(q2) if self.running_alpha and self.current == "neutral" else weight

    def _ceiling(self, beams: Beams) -> float:
        q2 = np.geomspace(self.q2_min, min(self.q2_max, beams.s), 40)[:, None] * np.ones(200)
        y = (q2 / beams.s) ** np.linspace(0, 1, 200, endpoint=False)
        weights = self._weight(beams, np.minimum(q2 / (y * beams.s), 1), q2, y)
        # Fitted parton densities dip a little below zero as x nears one; no events are made there.
        if not 0 < weights.max() < math.inf or weights.min() < -1e-3 * weights.max():
            raise InputError(
                f"{self._prediction.name} must be finite and not negative for all x and Q² in reach; "
                "is q2_min inside its range?"
            )
        return 1.15 * float(weights.max())  # room for the radiator's normalisation and the grid

    def _accept(self, beams: Beams, ceiling: float, rng: np.random.Generator) -> Floats:
        """Draw from the propagator, flat in ln x and from the soft radiator; keep events by the rest."""
        draws, mass2 = rng.random((4, PROPOSALS)), W_MASS**2 if self.current == "charged" else 0.0
        reach = 4 * beams.e0 * beams.ep  # no less than s
        first, last = 1 / (self.q2_min + mass2), 1 / (min(self.q2_max, reach) + mass2)
        q2 = 1 / (first + draws[0] * (last - first)) - mass2
        x = np.exp(draws[1] * math.log(self.q2_min / reach))
        beta = radiation.exponent(q2, beams.lepton_type.mass)
        loss = radiation.energy_loss(draws[2], beta) if self.isr else np.zeros(PROPOSALS)
        y = q2 / (x * (1 - loss) * beams.s)
        needed = draws[3] * ceiling / (radiation.hard_factor(1 - loss, beta) if self.isr else 1)
        hopeful = np.flatnonzero((y < 1) & (needed < ceiling))
        kept = hopeful[needed[hopeful] < self._weight(beams, x[hopeful], q2[hopeful], y[hopeful])]
        kept = kept[y[kept] < greatest_y(x[kept], q2[kept], beams)]
        return np.array([column[kept] for column in (x, y, q2, loss)])
