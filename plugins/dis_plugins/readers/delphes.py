"""Delphes output: the generator's record and the energy flow, or else the leptons, photons and jets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dis_framework import Beams, EventFile, Floats, Integers, Origin

from ..particles import Particles, Record
from ..particles.lists import ELECTRON, MUON, PHOTON, PION_MASS, SOME_HADRON, with_mass
from .assembly import Detection
from .claims import noted, stated_origin
from .trees import TreeFormat, Window

LIGHT_HADRONS = (211, 2112, 2212)
IN_MEV = 100  # their masses are above this in MeV, and far below it in GeV
OBJECTS = {"Electron": ELECTRON, "Muon": MUON, "Photon": PHOTON, "Jet": SOME_HADRON}
OF_HADRONS = ("particles", "hfs_count")  # jets cannot stand in for these
OF_JETS = ("hfs_sigma", "hfs_pt", "hfs_phi", "hfs_energy")
NO_FLOW = (
    "The file holds no energy flow, so {}. For all hadrons, write the EFlow branches, or name a detector "
    "to pass the generator's record through."
)


@dataclass(frozen=True)
class Delphes(TreeFormat):
    has_flow: bool
    objects: tuple[str, ...]  # those that are read in its place
    tree, number = "Delphes", "Event.Number"
    only_weight, all_weights = "Event.Weight", "Weight.Weight"  # all of HepMC's, without their names
    bulk = ("Particle.Px", *(f"{name}.PT" for name in OBJECTS), "EFlowTrack.PT")
    prefixes = ("Event", "Particle", "EFlow", "Weight", *OBJECTS)

    @classmethod
    def of(cls, whole: Window, file: EventFile) -> Self:
        has_flow = any(name.startswith("EFlow") for name in whole.paths)
        record_only = file.options.detector_follows and "Particle.PID" in whole
        objects = tuple(name for name in OBJECTS if f"{name}.PT" in whole)
        return cls(whole.numbered(cls.all_weights), has_flow, () if has_flow or record_only else objects)

    def origin(self, whole: Window) -> Origin:
        stated = [whole.last.firsts(f"Event.CrossSection{part}", -1.0)[0] for part in ("", "Error")]
        if not self.has_flow and not self.objects:
            return stated_origin("The generator's record in a Delphes file", stated, generator_level=True)
        origin = stated_origin("Delphes fast simulation", stated)
        if self.has_flow:
            return origin
        if "Jet" in self.objects:
            return noted(origin, NO_FLOW.format("the hadronic sums are those of its jets and photons"))
        return noted(origin, NO_FLOW.format("only the lepton is measured"))

    def record(self, window: Window) -> Record | None:
        if "Particle.PID" not in window:
            return None
        # In single precision the mass gives a far better E − p_z than the energy does.
        offsets, (px, py, pz, mass, pdg, status, first, second) = window.lists(
            "Particle.", "Px", "Py", "Pz", "Mass", "PID", "Status", "M1", "M2"
        )
        return Record(offsets, with_mass(px, py, pz, _in_gev(offsets, mass, pdg)), pdg, status, first, second)

    def detected(self, window: Window, beams: Beams) -> Detection | None:
        if self.has_flow:
            return Detection(_energy_flow(window))
        if not self.objects:
            return None
        unmeasured = OF_HADRONS if "Jet" in self.objects else OF_HADRONS + OF_JETS
        particles = Particles.joined([_objects(window, name) for name in self.objects])
        return Detection(particles, dict.fromkeys(unmeasured))


def _energy_flow(window: Window) -> Particles:
    # The tracks' PID and Mass are the generator's, so they stay unread.
    offsets, (pt, eta, phi, charge) = window.lists("EFlowTrack.", "PT", "Eta", "Phi", "Charge")
    kinds = [Particles(offsets, _momentum(pt, eta, phi, PION_MASS), charge, np.zeros_like(charge))]
    for collection, pdg in (("EFlowPhoton.", PHOTON), ("EFlowNeutralHadron.", SOME_HADRON)):
        offsets, (energy, eta, phi) = window.lists(collection, "E", "Eta", "Phi")
        momentum = _momentum(energy / np.cosh(eta, dtype=np.float64), eta, phi, 0.0)
        kinds.append(Particles(offsets, momentum, np.zeros(len(eta)), np.full(len(eta), pdg)))
    return Particles.joined(kinds)


def _objects(window: Window, name: str) -> Particles:
    """Identified leptons or photons, or jets."""
    offsets, (pt, eta, phi) = window.lists(f"{name}.", "PT", "Eta", "Phi")
    charge, pdg, mass = np.zeros(len(pt)), np.full(len(pt), OBJECTS[name]), 0.0
    if name == "Jet":
        _, (mass,) = window.lists("Jet.", "Mass")
    elif name != "Photon":
        _, (charge,) = window.lists(f"{name}.", "Charge")
        pdg = -pdg * charge
    return Particles(offsets, _momentum(pt, eta, phi, mass), charge, pdg)


def _in_gev(offsets: Integers, mass: Any, pdg: Any) -> Any:
    """Delphes turns HepMC's momenta from MeV to GeV, but not its masses."""
    rows = np.flatnonzero(mass > IN_MEV)
    rows = rows[np.isin(np.abs(pdg[rows]), LIGHT_HADRONS)]
    if not len(rows):
        return mass
    in_mev = np.diff(np.searchsorted(rows, offsets)) > 0
    return mass / np.repeat(np.where(in_mev, 1000.0, 1.0), np.diff(offsets))


def _momentum(pt: Any, eta: Any, phi: Any, mass: Any) -> Floats:
    px, py, pz = (
        pt * f(angle, dtype=np.float64) for f, angle in ((np.cos, phi), (np.sin, phi), (np.sinh, eta))
    )
    return with_mass(px, py, pz, mass)
