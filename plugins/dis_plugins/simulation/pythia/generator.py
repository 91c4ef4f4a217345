"""The generator `pythia`."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import awkward as ak
import numpy as np

from dis_framework import Beams, Events, Floats, InputError, Origin

from ...particles import Record, checked_definition, checked_finder, generated_events
from ...particles.lists import BEAM, FINAL, PHOTON, offsets_of
from . import isr
from .engine import Engine, bindings, nominal_momenta

AT_A_TIME = 2_500  # Pythia's full records are large
MAX_FRUITLESS_CALLS = 1_000
PROCESSES = {"neutral": "WeakBosonExchange:ff2ff(t:gmZ) = on", "charged": "WeakBosonExchange:ff2ff(t:W) = on"}


@dataclass(frozen=True)
class Pythia:
    """Unweighted leading-order events from Pythia 8, with parton showers, hadrons and lepton radiation."""

    q2_min: float
    q2_max: float = math.inf
    current: Literal["neutral", "charged"] = "neutral"
    shower: Literal["default", "vincia"] = "default"
    isr: bool = True
    fsr: bool = True
    lepton_finder: Any = None
    truth_definition: str = "hadronic"
    block_size: ClassVar[int] = 20_000  # starting Pythia costs as much as 1,500 events

    def __post_init__(self) -> None:
        if not 1 <= self.q2_min < self.q2_max:
            raise InputError(f"it needs 1 ≤ q2_min < q2_max (GeV²), not {self.q2_min} and {self.q2_max}")
        checked_finder(self.lepton_finder)
        checked_definition(self.truth_definition)
        bindings()

    def __call__(self, beams: Beams, count: int, seed: int) -> Events:
        if beams.hadron_type.nucleons > 1:
            raise InputError(
                f"pythia takes protons or neutrons, not {beams.hadron_species}; use the generator lo"
            )
        if self.q2_min > 0.6 * beams.s:
            raise InputError(f"q2_min = {self.q2_min:g} GeV² leaves no room below s = {beams.s:g} GeV²")
        found = isr.survey(beams, self._process(), self.q2_min, self.isr)
        origin = Origin(
            self._description(), found.cross_section, (self.q2_min, self.q2_max), True, self.truth_definition
        )
        photons, shifts = isr.draw(beams, found, self.q2_min, count, np.random.default_rng(seed))
        engine = Engine(beams, (*self._process(), *self._showers()), seed)
        parts, pending, fruitless = [], np.arange(count), 0
        while len(pending):
            # An event that fails is tried again with the same photon, or the photon spectrum would be biased.
            tried, pending = pending[:AT_A_TIME], pending[AT_A_TIME:]
            batch = engine.generate(shifts[tried])
            failed = ak.to_numpy(ak.is_none(batch))
            pending = np.concatenate([pending, tried[failed]])
            if not failed.all():
                batch, done = ak.drop_none(batch, axis=0), tried[~failed]
                record = _record(batch.prt, beams, photons[:, done])
                further = {"event": done, "true_q2_generated": -ak.to_numpy(batch.info.tHat)}
                parts.append(generated_events(record, beams, origin, self.lepton_finder, **further))
            elif (fruitless := fruitless + 1) > MAX_FRUITLESS_CALLS:
                raise InputError("Pythia fails to make these events; widen the range in Q²")
        events = Events.concatenate(parts)
        return replace(events[np.argsort(events.event)], origin=origin)

    def _process(self) -> tuple[str, ...]:
        upper = [f"PhaseSpace:Q2Max = {self.q2_max}"] if self.q2_max < math.inf else []
        return (PROCESSES[self.current], f"PhaseSpace:Q2Min = {self.q2_min}", *upper)

    def _showers(self) -> tuple[str, ...]:
        if self.shower == "vincia":
            return ("PartonShowers:model = 2", f"Vincia:ewMode = {int(self.fsr)}")
        return (f"TimeShower:QEDshowerByL = {'on' if self.fsr else 'off'}",)

    def _description(self) -> str:
        radiation = " and ".join(name for name, on in (("ISR", self.isr), ("FSR", self.fsr)) if on)
        return (
            f"Pythia 8 ({self.current} current, {self.shower} shower, {radiation or 'no lepton radiation'})"
        )


def _record(particles: ak.Array, beams: Beams, photons: Floats) -> Record:
    """Pythia's record as if it had started from the nominal beams and radiated the photon itself."""
    offsets, flat = offsets_of(ak.to_numpy(ak.num(particles))), ak.flatten(particles)
    momentum = np.stack([ak.to_numpy(flat["p"][name]) for name in ("px", "py", "pz", "e")])
    pdg, code, mother1, mother2 = (
        ak.to_numpy(flat[name]).astype(np.int64) for name in ("id", "status", "mother1", "mother2")
    )
    status = np.where(code > 0, FINAL, 0)
    mother1[mother1 == 0] = mother2[mother2 == 0] = -1
    # Row 0 stands for the event as a whole, and is free for the photon. The beams follow it.
    first = offsets[:-1]
    momentum[:, first], pdg[first], mother1[first] = photons, PHOTON, 2
    status[first] = np.where(photons[3] > 0, FINAL, 0)
    for row, beam in enumerate(nominal_momenta(beams), start=1):
        momentum[:, first + row], status[first + row] = beam[:, None], BEAM
    return Record(offsets, momentum, pdg, status, mother1, mother2)
