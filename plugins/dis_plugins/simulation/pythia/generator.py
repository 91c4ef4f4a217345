"""The generator `pythia`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import awkward as ak
import numpy as np

from dis_framework import Beams, Events, InputError, Integers, Origin
from dis_framework.model.errors import about

from ...particles import checked_definition, checked_finder, generated_events
from . import isr
from .collisions import batches, in_order, record_of
from .engine import DIS, Engine, bindings
from .settings import OwnSettings, alpha_runs, own_lines

LEAST_Q2 = 0.1  # GeV²; below it more and more events fail to hadronise
LEAST_BEAM = 10  # GeV on a fixed target; 4% of the events fail to hadronise at 10.6 GeV, and 17% at 6
PROCESSES = {"neutral": "WeakBosonExchange:ff2ff(t:gmZ) = on", "charged": "WeakBosonExchange:ff2ff(t:W) = on"}


@dataclass(frozen=True)
class Pythia:
    """Unweighted leading-order events from Pythia 8, with parton showers, hadrons and lepton radiation.

    An ion is a mix of free protons and neutrons, and the cross section is per nucleon.

    Attributes:
        q2_min: The least Q² of the hard process in GeV², 0.1 or more.
        q2_max: The greatest.
        current: "neutral" or "charged".
        shower: "default", with dipole recoil, or "vincia".
        isr: Whether the lepton beam radiates.
        fsr: Whether the scattered lepton radiates.
        lepton_finder: A finder's name, or a function.
        truth_definition: "hadronic", "lepton" or "isigma".
        settings: Lines in Pythia's own syntax, read after ours.

    Example:
        >>> own = ["PDF:pSet = 8"]
        >>> len(disfw.simulate(5, "10x110,He3", generator="pythia", q2_min=10, isr=False, settings=own))
        5
    """

    q2_min: float
    q2_max: float = math.inf
    current: Literal["neutral", "charged"] = "neutral"
    shower: Literal["default", "vincia"] = "default"
    isr: bool = True
    fsr: bool = True
    lepton_finder: Any = None
    truth_definition: str = "hadronic"
    settings: OwnSettings = ()
    block_size: ClassVar[int] = 20_000  # starting Pythia costs as much as 1,500 events

    def __post_init__(self) -> None:
        if not LEAST_Q2 <= self.q2_min < self.q2_max:
            raise InputError(
                f"it needs {LEAST_Q2} ≤ q2_min < q2_max (GeV²), not {self.q2_min} and {self.q2_max}; "
                "the generator pythia-photoproduction goes on down to Q² = 0"
            )
        checked_finder(self.lepton_finder)
        checked_definition(self.truth_definition)
        own_lines(self.settings)
        bindings()

    def __call__(self, beams: Beams, count: int, seed: int) -> Events:
        if self.current == "charged":
            with about("charged current"):
                beams.require_collider("without a lepton, a spectrometer cannot tell x and Q²")
        if beams.is_fixed_target and beams.lepton < LEAST_BEAM:
            raise InputError(
                f"on a fixed target Pythia needs a beam of {LEAST_BEAM} GeV or more, or the hadronic mass "
                "is too small for its strings; use lo, or another generator's files"
            )
        if self.q2_min > 0.6 * beams.s:
            raise InputError(f"q2_min = {self.q2_min:g} GeV² leaves no room below s = {beams.s:g} GeV²")
        lines, shares = self._lines(), _nucleons(beams)
        surveys = {nucleon: isr.survey(nucleon, lines, self.q2_min, self.isr) for nucleon in shares}
        cross_sections = {nucleon: shares[nucleon] * surveys[nucleon].cross_section for nucleon in shares}
        origin = Origin(
            self._description(),
            math.fsum(cross_sections.values()),
            (self.q2_min, self.q2_max),
            generator_level=True,
            truth_definition=self.truth_definition,
            radiative=self.isr,
            current=self.current,
            running_alpha=alpha_runs(self.settings),
        )
        parts, rng = [], np.random.default_rng(seed)
        for place, (nucleon, numbers) in enumerate(_struck(cross_sections, count, seed).items()):
            photons, shifts = isr.draw(nucleon, surveys[nucleon], self.q2_min, len(numbers), rng)
            engine = Engine(nucleon, (*self._showers(), *lines), seed + place)
            for done, batch in batches(engine, shifts):
                record = record_of(batch.prt, nucleon, photons[:, done])
                further = {"event": numbers[done], "true_q2_generated": -ak.to_numpy(batch.info.tHat)}
                parts.append(generated_events(record, beams, origin, self.lepton_finder, **further))
        return in_order(parts)

    def _lines(self) -> tuple[str, ...]:
        """The settings on which the cross section may depend."""
        upper = [f"PhaseSpace:Q2Max = {self.q2_max}"] if self.q2_max < math.inf else []
        # Since Q² = y m̂² and p̂_T² = Q² (1 − y), Pythia's usual limits on the two would cut off high y.
        scale = math.sqrt(min(self.q2_min, 1))
        limits = (f"PhaseSpace:mHatMin = {scale}", f"PhaseSpace:pTHatMinDiverge force= {0.05 * scale}")
        process = (PROCESSES[self.current], f"PhaseSpace:Q2Min = {self.q2_min}", *upper, *limits)
        return (*DIS, *process, *own_lines(self.settings))

    def _showers(self) -> tuple[str, ...]:
        if self.shower == "vincia":
            return ("PartonShowers:model = 2", f"Vincia:ewMode = {int(self.fsr)}")
        return (f"TimeShower:QEDshowerByL = {'on' if self.fsr else 'off'}",)

    def _description(self) -> str:
        radiation = " and ".join(name for name, on in (("ISR", self.isr), ("FSR", self.fsr)) if on)
        facts = (f"{self.current} current", f"{self.shower} shower", radiation or "no lepton radiation")
        return f"Pythia 8 ({', '.join((*facts, *own_lines(self.settings)))})"


def _nucleons(beams: Beams) -> dict[Beams, float]:
    """The beams with a free proton or neutron in place of the hadron, and the share of each."""
    protons = beams.hadron_type.charge / beams.hadron_type.nucleons
    shares = {"p": protons, "n": 1 - protons}
    return {replace(beams, hadron_species=name): share for name, share in shares.items() if share > 0}


def _struck(cross_sections: Mapping[Beams, float], count: int, seed: int) -> dict[Beams, Integers]:
    """The numbers of the events on each nucleon, drawn by its part of the cross section."""
    parts = np.array(list(cross_sections.values()))
    which = np.random.default_rng([seed, 1]).choice(len(parts), count, p=parts / parts.sum())
    return {beams: np.flatnonzero(which == i) for i, beams in enumerate(cross_sections) if i in which}
