"""What a measurement refers to: its beams, luminosity, phase space and systematics."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...fill.output import lookup
from ...fill.slices import COMMON_CUTS, NOMINAL
from ...measure.spectra.cross_section import Region
from ...measure.spectra.spectrum import Spectrum
from ...model.beams import Beams
from ...physics.structure import Current
from ...plugin.systematic import Variation
from .further import systematic_of
from .reach import phase_space
from .run import RunRecord
from .weighting import Weighting


@dataclass(frozen=True, eq=False)
class Conditions:
    """What all the spectra of one measurement have in common.

    Attributes:
        beams: Those of the run.
        luminosity: In pb⁻¹, or None if it is not known.
        phase_space: The limits that the true events obey, beside the bins'.
        current: None if it is not known.
        systematics: Each one's variations, without their functions of events.
        is_projection: Whether the data are those that the simulation expects.
        is_recorded: Whether they are real, as they have no truth.
        data_set: The same for every spectrum that is measured from these data.
        accepted: The names of the findings that the user has overruled.
        simulated: What stands in for real data, as in `Spectrum.simulated`.
    """

    beams: Beams
    luminosity: float | None = None
    phase_space: Region = field(default_factory=dict)
    current: Current | None = "neutral"
    systematics: Mapping[str, Sequence[Variation]] = field(default_factory=dict)
    is_projection: bool = False
    is_recorded: bool = False
    data_set: str = ""
    accepted: frozenset[str] = frozenset()
    simulated: frozenset[str] = frozenset()

    def attached_to(self, spectrum: Spectrum, further_limits: Region | None = None) -> Spectrum:
        """The spectrum, saying that it was measured under these conditions."""
        luminosities = {
            name: self.beams
            for name, sides in self.systematics.items()
            if sides[0].correlated and any(side.luminosity != 1 for side in sides)
        }
        return replace(
            spectrum,
            beams=self.beams,
            current=self.current,
            phase_space={**self.phase_space, **(further_limits or {})},
            data_set=self.data_set,
            luminosities=luminosities,
            accepted=self.accepted,
            simulated=self.simulated,
        )


def conditions_of(weighting: Weighting, name: str) -> Conditions:
    """The conditions of a binned or unbinned measurement."""
    run = weighting.run
    systematics = {
        systematic: [replace(side, change=None) for side in sides]
        for systematic, sides in run.variations.items()
    }
    if (reweighting := systematic_of(run, name)) is not None:
        systematics[reweighting] = [Variation()]
    return Conditions(
        beams=run.beams,
        luminosity=weighting.luminosity,
        phase_space=phase_space(run, name),
        current=_current(run, name),
        systematics=systematics,
        is_projection=run.analysis.projection is not None,
        is_recorded=run.has_real_data,
        data_set=data_set(run),
        accepted=frozenset(finding.name for finding in run.accepted),
        simulated=frozenset({run.data_label} - {"data"}),
    )


def _current(run: RunRecord, name: str) -> Current | None:
    """The current as stated or recorded; else neutral if most selected events have a lepton; else None."""
    records, methods = run.with_role("simulation"), run.analysis.methods_of(name)
    if (stated := run.analysis.cross_section.current or records[0].origin.current) or not methods:
        return stated
    with_lepton = selected = 0.0
    for record in records:
        flows = lookup(record.sums, "cut_flow", NOMINAL, methods[0])
        flow = flows.get(name) or flows[COMMON_CUTS]
        with_lepton += flow["selected"].by_label()["with lepton"]
        selected += flow["events"].along("step")[0, -1]
    return "neutral" if with_lepton >= selected / 2 else None


def data_set(run: RunRecord) -> str:
    """A code that is the same for all runs on the same data, or on the same expected data."""
    facts = [(r.totals["read"], f"{r.totals['weight']:.9g}") for r in run.observed_records]
    projected = [run.analysis.projection.luminosity] if run.analysis.projection else []
    return f"{zlib.crc32(repr((run.beams, facts, run.fingerprint, *projected)).encode()):08x}"
