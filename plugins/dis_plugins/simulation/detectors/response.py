"""What a described detector makes of stable particles."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dis_framework import Beams, Events, Floats, InputError
from dis_framework.model.arrays import Keys
from dis_framework.model.columns import LEPTON
from dis_framework.model.entries import events_of
from dis_framework.model.frame import lepton_momentum
from dis_framework.model.randomness import mix, uniform

from ...particles import Particles, checked_finder, measured_columns
from ...particles.finders import highest_pt
from ...particles.flow import energy_flow
from ...particles.lists import ELECTRON, PHOTON, SOME_HADRON, magnitude
from ..gaussian import NEEDS_SPECTROMETER
from .description import Description
from .identification import Identifier, identifiers_of
from .readout import Arrivals, tracks_and_clusters, whole_particles


@dataclass(frozen=True)
class ParticleDetector:
    """A parametrisation that acts on each stable particle. `h1`, `zeus`, `epic` and `from_file` make one."""

    description: Description
    lepton_finder: Any = None
    identifiers: tuple[Identifier, ...] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        checked_finder(self.lepton_finder)
        object.__setattr__(self, "identifiers", identifiers_of(self.description.identification))

    @property
    def identifies_hadrons(self) -> bool:
        return bool(self.identifiers)

    def __call__(self, events: Events, seed: int) -> Events:
        beams = events.beams
        if not self.description.fixed_target:
            beams.require_collider(NEEDS_SPECTROMETER)
        elif not beams.is_fixed_target:
            raise InputError(f"it is for a fixed target, and the beams are {beams}")
        true = None if events.truth is None else events.truth.stored
        stable = _lepton_alone(events) if true is None else Particles.from_entries(true)
        detected = self.detect(stable, mix(events.key, seed))
        detected = _with_calorimeter_electron(detected, self.description.span("tracker")[0], beams)
        columns = measured_columns(detected, beams, self.lepton_finder, events.truth)
        if true is None:  # empty lists would pass for events without hadrons
            del columns["particles"]
        return events.with_columns(**columns)

    def detect(self, stable: Particles, keys: Keys) -> Particles:
        """The particles as measured in the laboratory, from one random key per event."""
        parts = self.description
        arrivals = Arrivals.of(stable, keys, parts)
        if parts.hadron_response is None:
            detected = whole_particles(arrivals, parts, self.identifiers)
        else:
            detected = energy_flow(*tracks_and_clusters(arrivals, parts, self.identifiers), parts.variance)
        return _with_noise(detected, mix(keys, -1), parts.noise) if parts.noise else detected


def _lepton_alone(events: Events) -> Particles:
    """A spectrometer needs no more for an inclusive measurement."""
    if not events.beams.is_fixed_target or not all(name in events.measured for name in LEPTON):
        raise InputError(
            "this detector acts on particles, and these events have none; "
            "use the generator pythia or a generator's own files, or at a collider the detector zeus-gaussian"
        )
    kind, count = events.beams.lepton_type, len(events)
    energy, theta, phi = (events.measured[name] for name in LEPTON)
    momentum = lepton_momentum(energy, theta, phi, kind.mass)
    return Particles(np.arange(count + 1), momentum, np.full(count, kind.charge), np.full(count, kind.pdg))


def landau(keys: Keys) -> Floats:
    """Standard Landau numbers, by the method of Chambers, Mallows and Stuck."""
    angle, exponential = np.pi * uniform(keys, 0), -np.log(uniform(keys, 1))
    return np.asarray(np.log(angle / (exponential * np.sin(angle))) - angle / np.tan(angle))


def _with_noise(detected: Particles, keys: Keys, width: float) -> Particles:
    """One more massless cluster at the end of each event."""
    axes = [mix(keys, axis) for axis in range(3)]
    noise = np.array([width * landau(each) * np.sign(uniform(each, 2) - 0.5) for each in axes])
    count, momentum = len(keys), np.array([*noise, magnitude(noise)])
    clusters = Particles(np.arange(count + 1), momentum, np.zeros(count), np.full(count, SOME_HADRON))
    return Particles.joined([detected, clusters])


def _with_calorimeter_electron(detected: Particles, edge: float, beams: Beams) -> Particles:
    """At low Q² the electron passes behind the tracker: the hardest cluster there counts as a candidate."""
    if abs(beams.lepton_type.pdg) != ELECTRON or beams.is_fixed_target:
        return detected
    px, py, pz, _ = detected.momentum
    pt = np.sqrt(px * px + py * py)
    rows = np.flatnonzero((detected.pdg == PHOTON) & (pz < np.sinh(edge) * pt))
    event = events_of(detected.offsets, rows)
    # Beside a harder electron track it stays a photon.
    rivals = np.flatnonzero(highest_pt(detected, beams))
    hardest = np.zeros(len(detected.offsets) - 1)
    np.maximum.at(hardest, events_of(detected.offsets, rivals), pt[rivals])
    np.maximum.at(hardest, event, pt[rows])
    chosen = rows[pt[rows] == hardest[event]]
    charge, pdg = detected.charge.copy(), detected.pdg.copy()
    charge[chosen], pdg[chosen] = beams.lepton_type.charge, beams.lepton_type.pdg
    if detected.e_over_p is not None:
        detected = replace(detected, e_over_p=np.where(pdg != detected.pdg, 1, detected.e_over_p))
    return replace(detected, charge=charge, pdg=pdg)
