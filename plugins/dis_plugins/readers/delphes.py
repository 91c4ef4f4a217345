"""Delphes output: the generator's record and the energy flow."""

from typing import Any

import numpy as np

from dis_framework import Floats, Origin

from ..particles import Particles, Record
from ..particles.lists import PHOTON, PION_MASS, with_mass
from .collider import cross_section
from .trees import Layout, Window

NEUTRAL_HADRON = 130


class Delphes(Layout):
    tree, number, bulk = "Delphes", "Event.Number", ("Particle.Px", "EFlowTrack.PT")
    prefixes = ("Event", "Particle", "EFlow")

    def origin(self, whole: Window) -> Origin:
        stated = whole.between(len(whole) - 1, len(whole)).firsts("Event.CrossSection", 0.0)[0]
        return Origin("Delphes fast simulation", cross_section(stated))

    def record(self, window: Window) -> Record | None:
        if "Particle.PID" not in window:
            return None
        # In single precision the mass gives a far better E − p_z than the energy does.
        offsets, columns = window.lists("Particle.", "Px", "Py", "Pz", "Mass", "PID", "Status", "M1", "M2")
        return Record(offsets, with_mass(*columns[:4]), *columns[4:])

    def detected(self, window: Window) -> Particles:
        # The tracks' PID and Mass are the generator's, so they stay unread.
        offsets, (pt, eta, phi, charge) = window.lists("EFlowTrack.", "PT", "Eta", "Phi", "Charge")
        kinds = [Particles(offsets, _momentum(pt, eta, phi, PION_MASS), charge, np.zeros_like(charge))]
        for collection, pdg in (("EFlowPhoton.", PHOTON), ("EFlowNeutralHadron.", NEUTRAL_HADRON)):
            offsets, (energy, eta, phi) = window.lists(collection, "E", "Eta", "Phi")
            momentum = _momentum(energy / np.cosh(eta, dtype=np.float64), eta, phi, 0.0)
            kinds.append(Particles(offsets, momentum, np.zeros(len(eta)), np.full(len(eta), pdg)))
        return _joined(kinds)

    def weight(self, window: Window) -> Any:
        return window.firsts("Event.Weight", 1.0)


def _momentum(pt: Any, eta: Any, phi: Any, mass: float) -> Floats:
    px, py, pz = (
        pt * f(angle, dtype=np.float64) for f, angle in ((np.cos, phi), (np.sin, phi), (np.sinh, eta))
    )
    return with_mass(px, py, pz, mass)


def _joined(kinds: list[Particles]) -> Particles:
    events = np.concatenate([kind.spread(np.arange(len(kind.offsets) - 1)) for kind in kinds])
    order = np.argsort(events, kind="stable")
    momentum, charge, pdg = (
        np.concatenate([getattr(kind, name) for kind in kinds], axis=-1).take(order, axis=-1)
        for name in ("momentum", "charge", "pdg")
    )
    return Particles(np.sum([kind.offsets for kind in kinds], axis=0), momentum, charge, pdg)
