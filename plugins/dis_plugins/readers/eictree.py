"""eic-smear's EICTree."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dis_framework import EventFile, Mask, Origin

from ..particles import Record
from ..particles.lists import FINAL, with_mass
from .claims import stated_origin
from .fortran_record import NANOBARN, OFF_THE_QUARK, lund_record, nucleus_code, with_undecayed_meson
from .trees import TreeFormat, Window

MICROBARN = 1e6  # pb
EVENT_CROSS_SECTIONS = ("sigTot", "cs")  # of DJANGOH and RAPGAP, in nb
REMNANT = 90  # DJANGOH's code for what is left of the nucleon before it hadronises


@dataclass(frozen=True)
class EICTree(TreeFormat):
    generator: str
    tree, number, bulk = "EICTree", "number", ("particles.px",)
    prefixes, only_weight = ("",), "weight"

    @classmethod
    def of(cls, whole: Window, file: EventFile) -> Self:
        kind = whole.branch("event").member("fClassName") if "event" in whole else ""
        return cls((), kind.removeprefix("erhic::Event"))

    def origin(self, whole: Window) -> Origin:
        description = f"EICTree generator events{f' from {self.generator}' if self.generator else ''}"
        directory, stated = whole.tree.file.root_directory, []
        if names := [name for name in EVENT_CROSS_SECTIONS if name in whole]:
            stated = [NANOBARN * whole.last.firsts(names[0], 0.0)[0]]
        elif "crossSection" in directory and self.generator != "HepMC":
            # It comes from the generator's log. hadd leaves one for each file, of one setting.
            unit = NANOBARN if self.generator == "Milou" else MICROBARN
            logged = stated_origin("", str(directory["crossSection"])).cross_section
            stated = [unit * logged] if logged else []
        return stated_origin(description, stated, generator_level=True)

    def nucleus(self, whole: Window) -> int | None:
        return nucleus_code(*(whole.first.firsts(name, 0)[0] for name in ("Atarg", "Ztarg")))

    def record(self, window: Window) -> Record:
        # The energy is stored in single precision, and the momentum in double.
        offsets, (status, pdg, mother, *parts) = window.lists(
            "particles.", "KS", "id", "orig", "px", "py", "pz", "m"
        )
        second = window.lists("particles.", "orig1")[1][0] if "particles.orig1" in window else 0 * mother
        record = lund_record(offsets, with_mass(*parts), pdg, status, mother, second)
        return with_undecayed_meson(record) if self.generator == "Sartre" else record

    def hadronless(self, window: Window) -> Mask | None:
        if "IChannel" not in window:
            return None
        # The tree drops DJANGOH's status of the event, but one that failed still has the bare remnant.
        offsets, (status, pdg) = window.lists("particles.", "KS", "id")
        remnants = np.flatnonzero((status == FINAL) & (pdg == REMNANT))
        failed = np.diff(np.searchsorted(remnants, offsets)) > 0
        return np.asarray(failed | (window.firsts("IChannel", 0) == OFF_THE_QUARK))
