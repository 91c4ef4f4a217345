"""What a pass over the events leaves: raw sums, and what is known of each slice."""

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ...config.analysis import Analysis
from ...config.sample import Sample
from ...fill.output import Output, add_to, lookup
from ...fill.rows import Rows
from ...fill.slices import NOMINAL, Level, Slice, Variations
from ...measure.q2_reach import sharp_start
from ...model.beams import Beams
from ...model.errors import InputError, about
from ...model.origin import Origin
from ...model.quantity import Quantity
from ..calibration import Calibration
from ..provenance import Provenance

CROSS_SECTION_SPREAD = 0.25
# The least share of events with a hard photon off the beam; nature has about twice as many, or more.
HARD_SHARE = {"e": 0.02, "mu": 0.004}


class Finding(NamedTuple):
    """What a check found wrong with a run."""

    name: str  # the check's
    message: str  # the cause and the remedy

    @property
    def with_way_out(self) -> str:
        return f'{self.message}. To go on all the same, set accept = ["{self.name}"]'


class Test(NamedTuple):
    """One test of the data against the simulation. Its effect is worked out only if it is significant."""

    check: str  # "balances", "inputs", "methods" or "refolding"
    subject: str
    p_value: float  # with the trials of its check
    effect: float = 0.0  # the largest move of a reported bin, in errors
    where: str = ""  # that bin
    stops: bool = False
    detail: str = ""
    blames: Sequence[Level] = ()  # if it stops, the measurements and methods that it moves too far


@dataclass(frozen=True, eq=False)
class SliceRecord:
    """What one slice's events are, as they said themselves when they were read."""

    slice: Slice
    settings: Sample
    sums: Output  # by filler and variation
    beams: Beams

    def _accounted(self, *key: str) -> Any:
        return lookup(self.sums, "accounting", NOMINAL, *key)

    @cached_property
    def totals(self) -> dict[str, float]:
        """The totals of all events that were read, by the names in the filler `accounting`."""
        if (totals := self._accounted("totals")) is None:
            raise InputError(f"sample {self.slice.name}: it holds no events")
        return dict(totals.by_label())

    @property
    def weighted_events(self) -> dict[str, int]:
        """The number of events with a weight other than zero, by source."""
        return dict(self._accounted("weighted"))

    @property
    def has_pseudo_data(self) -> bool:
        return bool(self._accounted("weights").shape[-1] > 1)

    @property
    def states(self) -> int:
        """The number of spin states whose sums are kept apart."""
        return int(self._accounted("weights").shape[-2]) // (len(self.slice.boundaries) + 1)

    def is_changed_by(self, variation: str) -> bool:
        return bool(lookup(self.sums, "accounting", variation, "changed"))

    def sketch(self, kind: str) -> Rows | None:
        """A bounded draw of its "measured" or "truth" values, or of "runs" of events. None once checked."""
        rows: Rows | None = lookup(self.sums, "sketches", NOMINAL, kind)
        return rows

    @cached_property
    def origins(self) -> dict[str, list[tuple[Origin, int]]]:
        """What each source says of its events, with their numbers."""
        return {
            source: [(Origin.from_dict(json.loads(text)), count) for text, count in sorted(counts.items())]
            for source, counts in sorted((self._accounted("origins") or {}).items())
        }

    @cached_property
    def _all_origins(self) -> list[tuple[Origin, int]]:
        return [part for parts in self.origins.values() for part in parts]

    @cached_property
    def origin(self) -> Origin:
        with about(f"sample {self.slice.name}"):
            return Origin.joined(self._all_origins)

    @property
    def descriptions(self) -> list[str]:
        return sorted({origin.description for origin, _ in self._all_origins} - {""})

    @property
    def has_truth(self) -> bool:
        return self.totals["truth known"] == self.totals["read"]

    @property
    def radiative(self) -> bool | None:
        """Whether the lepton beam radiates as in nature; None if the events do not say."""
        if self.origin.radiative is False:
            return False
        if self.origin.radiative and self.beams.is_fixed_target:  # near the limit in Q², no photon is hard
            return True
        if self.totals["photon known"] < self.totals["read"]:
            return None
        return self.totals["hard photon"] > HARD_SHARE[self.beams.lepton_flavour] * self.totals["read"]

    @cached_property
    def cross_section(self) -> float | None:
        """The cross section in pb: as stated, or the mean of the files' own."""
        if self.settings.cross_section is not None:
            return self.settings.cross_section
        known = [(origin.cross_section, n) for origin, n in self._all_origins if origin.cross_section]
        if not known:
            return None
        count, first, second = (sum(n * value**power for value, n in known) for power in range(3))
        if second * count / first**2 - 1 > CROSS_SECTION_SPREAD**2:
            raise InputError(
                f"sample {self.slice.name}: its files differ in cross section; make each kind its own sample"
            )
        return float(first / count)

    def needed_cross_section(self) -> float:
        if self.cross_section is None:
            raise InputError(
                f"sample {self.slice.name}: its files give no cross section; state cross_section, in pb"
            )
        return self.cross_section

    def sum_of_weights(self, part: int) -> float:
        """The sum of the nominal weights, before any cut."""
        weights = self._accounted("weights")
        by_part = [] if weights is None else weights.along("part")[0]
        if part < len(by_part) and by_part[part] > 0:
            return float(by_part[part])
        if not self.totals["squared weight"]:
            reason = "all weights are zero"
        else:
            reason = (
                "it has too few events to split"
                if self.totals["weight"] > 0
                else "its weights sum to zero or less"
            )
        raise InputError(f"sample {self.slice.name}: {reason}")

    def own_luminosity(self, part: int) -> float:
        return self.sum_of_weights(part) / self.needed_cross_section()

    @cached_property
    def reach(self) -> tuple[float, float]:
        """The range in Q²: as stated, or else from where the true spectrum starts."""
        low, high = self.slice.q2_range
        if self.settings.q2_range is None and self.slice.q2_range == Origin.q2_range:  # not known beforehand
            low, high = self.origin.q2_range
        if not low and (spectrum := self._accounted("generated q2")) is not None:
            counts = spectrum.along("q2")[0]
            if counts[0] > 0.01 * counts.sum():  # it starts below the axis, whose first edge is no cut
                return low, high
            start = sharp_start(counts[1:-1], spectrum.axes[0].edges)
            round_number = float(f"{start:.2g}")
            low = round_number if abs(round_number - start) < 0.015 * start else float(f"{start:.3g}")
        return low, high


@dataclass(frozen=True, eq=False, repr=False)
class RunRecord:
    """All that a result stores. Everything else follows from it, with no events."""

    analysis: Analysis
    beams: Beams
    sums: Output  # by slice, filler and variation, with every histogram sparse
    slices: Sequence[Slice]
    variations: Variations
    quantities: Mapping[str, Quantity]
    versions: Mapping[str, str]
    histories: Mapping[str, Mapping[str, list[float]]] = field(default_factory=dict)  # of trained methods
    skipped: Mapping[str, str] = field(default_factory=dict)  # files left out in whole or in part, and why
    resumed: int = 0  # chunks whose sums came from an earlier run
    reused: Sequence[str] = ()  # all that came from one, such as "sums"; it is not stored
    fingerprint: str = ""  # of the measured values of the data
    findings: Sequence[Finding] = ()
    verdict: Sequence[Test] = ()
    calibration: Calibration | None = None
    provenance: Provenance | None = None  # None in results of the formats 1 and 2
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)  # of this pass over the events

    @property
    def accepted(self) -> list[Finding]:
        """The findings that the user has overruled."""
        return [finding for finding in self.findings if finding.name in self.analysis.accept]

    @property
    def open_findings(self) -> list[Finding]:
        """The findings that stop the publication."""
        return [finding for finding in self.findings if finding.name not in self.analysis.accept]

    @cached_property
    def records(self) -> dict[str, SliceRecord]:
        """What is known of each slice, by its name."""
        samples = self.analysis.samples
        return {
            one.name: SliceRecord(one, samples[one.sample], self.sums.get(one.name, {}), self.beams)
            for one in self.slices
        }

    def records_of(self, samples: Sequence[str]) -> list[SliceRecord]:
        return [record for record in self.records.values() if record.slice.sample in samples]

    def with_role(self, role: str) -> list[SliceRecord]:
        return [record for record in self.records.values() if record.slice.role == role]

    @property
    def observed_records(self) -> list[SliceRecord]:
        """The slices of the data, or of the simulation that stands in for them."""
        return self.with_role("data") or self.with_role("simulation")

    @property
    def has_real_data(self) -> bool:
        """Whether any data lack a truth, and so are not known to be simulated."""
        return not all(record.has_truth for record in self.with_role("data"))

    @property
    def is_pseudo_data(self) -> bool:
        """Whether the simulation stands in for data, by a part of it or as a projection."""
        return not self.analysis.named("data")

    @property
    def data_label(self) -> str:
        """What the points are: "data", "pseudo-data", "projection" or, with no methods, "simulation"."""
        if not self.analysis.methods:
            return "simulation"
        if self.analysis.projection is not None:
            return "projection"
        is_simulated = self.is_pseudo_data or any(record.has_truth for record in self.with_role("data"))
        return "pseudo-data" if is_simulated else "data"

    @property
    def q2_ranges(self) -> dict[str, tuple[float, float]]:
        """The generator's cut of each slice."""
        return {one.name: one.q2_range for one in self.slices}


def with_named_sources(sums: Output, sources: Mapping[str, Sequence[str]]) -> Output:
    """The sums with every source of each slice on record, also one that gave no events."""
    for name, own in sources.items():
        for source in own:
            add_to(sums, (name, "accounting", NOMINAL, "weighted", source), 0)
    return sums


def without_sketches(run: RunRecord) -> dict[str, Any]:
    """The fields of a run that change once it is checked: a fingerprint takes the place of its sketches."""
    sketches = (record.sketch("measured") for record in run.observed_records)
    least_hashes = [rows.columns["hash"].min(initial=2**64 - 1) for rows in sketches if rows is not None]
    sums = {
        name: {filler: own for filler, own in by_filler.items() if filler != "sketches"}
        for name, by_filler in run.sums.items()
    }
    return {"sums": sums, "fingerprint": " ".join(f"{least:x}" for least in least_hashes)}
