"""Pythia itself, set up with beam momenta that we choose event by event."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import awkward as ak

from dis_framework import Beams, Floats, InputError

from .settings import is_taken

MAX_SEED = 900_000_000
PICOBARN_PER_MILLIBARN = 1e9

COMMON = (
    "Print:quiet = on",
    "Print:verbosity = 0",
    "Stat:showProcessLevel = off",
    "Stat:showErrors = off",
    "Stat:reset = on",
    "Random:setSeed = on",
    "Beams:frameType = 3",
    "PDF:lepton = off",  # in DIS it radiates nothing, and spoils the cross section
    "SpaceShower:QEDshowerByL = off",
    "SpaceShower:QEDshowerByQ = off",
    "TimeShower:QEDshowerByQ = off",
    "TimeShower:QEDshowerByGamma = off",
    "Vincia:nGammaToLepton = 0",
    "Vincia:nGammaToQuark = 0",
    "ParticleDecays:limitTau0 = on",
    "ParticleDecays:tau0Max = 10",  # mm, so that K⁰S and Λ are stable
)
DIS = (
    "Beams:allowMomentumSpread = on",
    "SpaceShower:dipoleRecoil = on",  # so that QCD radiation leaves the lepton alone
    "SpaceShower:pTmaxMatch = 2",
    "BeamRemnants:primordialKT = off",  # it would boost photons away from the lepton that radiated them
)


def bindings() -> Any:
    try:
        import pythia8mc
    except ImportError as error:
        raise InputError('Pythia is not installed; run: pip install "dis-framework[pythia]"') from error
    return pythia8mc


def nominal_momenta(beams: Beams) -> tuple[Floats, Floats]:
    """px, py, pz and E of the hadron and of the lepton in the laboratory, which is Pythia's order."""
    lepton, hadron = beams.momenta
    return hadron, lepton


class Engine:
    """A `shift` is six numbers, added to px, py and pz of the hadron beam and of the lepton beam."""

    def __init__(self, beams: Beams, settings: Sequence[str], seed: int) -> None:
        module = bindings()

        class Shape(module.BeamShape):  # type: ignore[misc,name-defined]
            shifts: Iterator[Sequence[float]] = repeat([0.0] * 6)

            def pick(self) -> None:
                shift = next(self.shifts)
                self.deltaPxA, self.deltaPyA, self.deltaPzA = shift[:3]
                self.deltaPxB, self.deltaPyB, self.deltaPzB = shift[3:]

        self._shape, self._pythia = Shape(), module.Pythia("", False)
        lines = [*COMMON, *settings, f"Random:seed = {seed % MAX_SEED + 1}"]
        species = (beams.hadron_type, beams.lepton_type)
        for side, kind, momentum in zip("AB", species, nominal_momenta(beams), strict=True):
            lines.append(f"Beams:id{side} = {kind.pdg}")
            lines += [f"Beams:p{axis}{side} = {float(p)!r}" for axis, p in zip("xyz", momentum, strict=False)]
        for line in lines:
            if not (self._pythia.readString(line, False) and is_taken(line, self._pythia.settings)):
                raise InputError(f"Pythia does not know the setting {line!r}, or does not allow its value")
        self._pythia.setBeamShapePtr(self._shape)
        if not self._pythia.init():
            raise InputError(f"Pythia cannot start at {beams} with this range in Q² and these settings")

    def generate(self, shifts: Floats) -> ak.Array:
        """One event for each row of shifts, or None where Pythia gives up."""
        self._shape.shifts = iter(shifts.tolist())
        return self._pythia.nextBatch(len(shifts), "none")

    def cross_section(self, shift: Sequence[float], count: int) -> float:
        """In pb, from so many events."""
        self._pythia.stat()  # forgets the earlier events
        self._shape.shifts = repeat(shift)
        for _ in range(count):
            self._pythia.next()
        return float(self._pythia.infoPython().sigmaGen()) * PICOBARN_PER_MILLIBARN
