"""Opening an analysis's samples, and cutting them into work items."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..config.analysis import Analysis
from ..config.backgrounds import check_backgrounds, counted_together
from ..config.periods import check_periods
from ..config.sample import Sample, Stored
from ..fill.slices import Slice
from ..inputs.simulation import simulated_source
from ..inputs.sources import (
    BATCH_SIZE,
    MAX_EVENTS,
    DetectedSource,
    FileSource,
    LostSource,
    MemorySource,
    expand,
    installed_readers,
    open_file,
    refuse_duplicates,
)
from ..model.beams import Beams
from ..model.errors import InputError, about
from ..model.event_file import ReadOptions
from ..model.events import Events
from ..model.origin import Origin
from ..plugin.detectors import create_detector, detector_label
from ..plugin.protocols import Detector, Reader, Source
from .executors import Dispatch
from .fingerprint import file_stamp, fingerprints

FIRST_EVENTS = 1000
LOST = " (lost)"  # follows a path, in the name of the source of its lost events
COUNTING_STEP = 50_000  # events
OPENED_BY_CLIENT = 3  # files of a sample, so that a mistake in its description shows at once


class Item(NamedTuple):
    """A range of one source: what an executor hands to a worker."""

    slice: str
    name: str  # the path, or the sample's name for events that are in no file
    source: Source
    start: int
    stop: int
    is_file: bool
    stamp: str  # its source's


class Listed(NamedTuple):
    """One source of a slice."""

    name: str
    source: Source
    is_file: bool = False
    is_lost: bool = False
    stamp: str = ""  # changes with its events; only a run that keeps things needs it

    @property
    def path(self) -> str | None:
        """That of its file, if it has one."""
        return self.name.removesuffix(LOST) if self.is_file or self.name.endswith(LOST) else None


@dataclass
class Catalogue:
    """The slices of all samples, with their sources."""

    slices: dict[str, Slice] = field(default_factory=dict)
    sources: dict[str, list[Listed]] = field(default_factory=dict)  # by slice
    skipped: dict[str, str] = field(default_factory=dict)  # path: reason

    @property
    def paths(self) -> list[str]:
        """The files that were opened."""
        return [listed.path for sources in self.sources.values() for listed in sources if listed.path]

    def stamp(self) -> None:
        """Give each source its stamp: of its settings and code, and of its file's size and time."""
        every = ((name, each) for name, sources in self.sources.items() for each in sources)
        stamps = fingerprints((name, s.name, s.source, s.path and file_stamp(s.path)) for name, s in every)
        self.sources = {
            name: [each._replace(stamp=next(stamps)) for each in sources]
            for name, sources in self.sources.items()
        }

    def stamps(self, names: Iterable[str]) -> list[str]:
        """Those of all sources of some slices."""
        return [listed.stamp for name in names for listed in self.sources[name]]

    def items(self, name: str, size: int) -> Iterator[Item]:
        for listed in self.sources[name]:
            for span in listed.source.split(size):
                yield Item(name, listed.name, listed.source, *span, listed.is_file, listed.stamp)

    def size(self, name: str) -> int:
        """About how many events a slice has. Sources tell only their ranges, of which the last is short."""
        return COUNTING_STEP * sum(len(each.source.split(COUNTING_STEP)[1:]) for each in self.sources[name])

    def beams(self, stated: Beams | None) -> Beams:
        """Those that all sources share."""
        by_role = sorted(self.slices.values(), key=lambda one: one.role != "simulation")
        every = [listed for one in by_role for listed in self.sources[one.name]]
        if not every:
            if stated is None:
                raise InputError("no sample lists its files, so state the beams, or pass the fileset")
            return stated
        for name, source, *_ in every:
            if not source.beams.agrees_with(every[0].source.beams):
                raise InputError(
                    f"{name}: its beams ({source.beams}) differ from those of {every[0].name} "
                    f"({every[0].source.beams})"
                )
        return every[0].source.beams


def first_events(source: Source) -> Events | None:
    """They show which columns a source has."""
    spans = source.split(FIRST_EVENTS)[:100]
    return next((events for span in spans for events in source.read(*span) if len(events)), None)


def may_skip(analysis: Analysis, name: str) -> bool:
    """Simulation is normalised by the weights that were read. Data would lose luminosity unnoticed."""
    sample = analysis.samples[name]
    return analysis.skip_unreadable_files and not sample.is_recorded and sample.lost is None


@dataclass(frozen=True)
class Opener:
    """Opens one sample's files, on the client or on a worker."""

    options: ReadOptions
    readers: Mapping[str, Reader]
    folder: Path
    may_skip: bool
    detector: Detector | None  # built on the client, so that a worker needs none of its files
    detector_label: str
    seed: int

    @classmethod
    def of(cls, analysis: Analysis, name: str) -> "Opener":
        sample = analysis.samples[name]
        seed = analysis.seed ^ zlib.crc32(name.encode()) if sample.seed is None else sample.seed
        options, skip = sample.read_options(analysis.beams), may_skip(analysis, name)
        detector, label = None, ""
        if sample.detector is not None and sample.simulate is None:  # a simulation builds its own
            detector, label = (
                create_detector(sample.detector, options.lepton_finder),
                detector_label(sample.detector),
            )
        return cls(options, installed_readers(), Path.cwd(), skip, detector, label, seed)

    def open(self, path: str) -> FileSource:
        source = open_file(path, self.options, self.readers, self.folder)
        if not source.split(MAX_EVENTS):
            raise InputError(f"{path}: it holds no events")
        return source

    def detected(self, source: Source) -> Source:
        return (
            source
            if self.detector is None
            else DetectedSource(source, self.detector, self.detector_label, self.seed)
        )

    def __call__(self, path: str) -> dict[str, Source | str]:
        """The file's source, or the reason to skip it."""
        try:
            return {path: self.open(path)}
        except InputError as error:
            if not self.may_skip:
                raise
            return {path: str(error)}


def open_samples(analysis: Analysis, dispatch: Dispatch) -> Catalogue:
    """A sample that lists nothing gets a slice with no sources, for a coffea Runner to fill."""
    check_periods(analysis)
    check_backgrounds(analysis)
    files, lost = {}, {}
    for name, sample in analysis.samples.items():
        with about(f"sample {name}"):
            files[name] = expand(sample.files) if sample.files else []
            lost[name] = expand(sample.lost.files) if sample.lost and sample.lost.files else []
    # The lost events may be another tree of the same files.
    for paths in (files, lost) if "copies" not in analysis.accept else ():
        for names in counted_together(analysis):
            refuse_duplicates([path for name in names for path in paths[name]])
    catalogue = Catalogue()
    for name, sample in analysis.samples.items():
        with about(f"sample {name}"):
            opener = Opener.of(analysis, name)
            listed = _sources(analysis, name, opener, files[name], dispatch, catalogue.skipped)
            by_range = _by_range(sample, listed)
            if sample.lost is not None:
                next(iter(by_range.values())).extend(_lost(name, sample.lost, lost[name], opener, listed))
        for (low, high), sources in by_range.items():
            label = name if len(by_range) == 1 else f"{name} (Q² from {low:g} to {high:g})"
            catalogue.slices[label] = Slice(label, name, sample.role, (max(low, 0.0), high))
            catalogue.sources[label] = sources
    _refuse_unstated_periods(analysis, catalogue)
    return catalogue


def _refuse_unstated_periods(analysis: Analysis, catalogue: Catalogue) -> None:
    """Simulations of one range in Q² are mixed by their sizes, which is wrong if their detectors differ."""
    data = analysis.named("data")
    if len(data) < 2 or analysis.samples[data[0]].period is not None:
        return
    simulated = [one for one in catalogue.slices.values() if one.role == "simulation"]
    for one, other in combinations(simulated, 2):
        if one.q2_range == other.q2_range:
            raise InputError(
                f"there are several data samples, and the simulations {one.sample} and {other.sample} cover "
                "the same Q², so they would be mixed by their sizes and not by the data's luminosities. Give "
                'each data sample and simulation its period, as period = "2006", or one and the same period '
                "to all if they share a detector"
            )


def _sources(
    analysis: Analysis,
    name: str,
    opener: Opener,
    files: list[str],
    dispatch: Dispatch,
    skipped: dict[str, str],
) -> list[Listed]:
    sample = analysis.samples[name]
    if sample.simulate is not None:
        return [Listed(f"sample {name}", _simulated(analysis, sample, opener.seed))]
    if sample.events is not None:
        pieces = _in_memory(analysis.beams, _as_stated(sample, sample.events))
        return [Listed(f"sample {name}", opener.detected(piece)) for piece in pieces]
    opened: dict[str, Source | str] = {}
    for path in files[:OPENED_BY_CLIENT]:
        opened |= opener(path)
    if rest := files[OPENED_BY_CLIENT:]:
        opened = dispatch("Files", "files", opener, rest, opened)
    skipped |= {path: reason for path, reason in opened.items() if isinstance(reason, str)}
    sources = [(path, source) for path in files if not isinstance(source := opened[path], str)]
    if files and not sources:
        raise InputError(f"it has no readable events; {opened[files[0]]}")
    return [Listed(path, opener.detected(source), is_file=True) for path, source in sources]


def _simulated(analysis: Analysis, sample: Sample, seed: int) -> Source:
    assert sample.simulate is not None
    if analysis.beams is None:
        raise InputError('a simulation needs beams; add a line such as beams = "27.6x920" at the top')
    options = sample.simulate.options
    if sample.lepton_finder is not None:
        options["lepton_finder"] = sample.lepton_finder
    if sample.truth_definition not in (None, Origin.truth_definition):
        options.setdefault("truth_definition", sample.truth_definition)
    count, generator = sample.simulate.events, sample.simulate.generator
    return simulated_source(count, analysis.beams, generator, sample.detector, seed, options)


def _as_stated(sample: Sample, events: Events) -> Events:
    """Events that a script made from bare columns say nothing about themselves, so the sample may."""
    stated = {key: value for key in ("truth_definition", "generator_cut") if (value := getattr(sample, key))}
    if events.origin.description:
        stated.pop("truth_definition", None)
    return events.with_origin(**stated)


def _in_memory(beams: Beams | None, events: Events) -> list[Source]:
    """In pieces, so that no worker is sent them all."""
    if beams and not beams.agrees_with(events.beams):
        raise InputError(f"its beams ({events.beams}) are not the stated {beams}")
    if not len(events):
        raise InputError("it holds no events")
    starts = range(0, len(events), BATCH_SIZE)
    return [MemorySource(events[start : start + BATCH_SIZE], start) for start in starts]


def _by_range(sample: Sample, sources: list[Listed]) -> dict[tuple[float, float], list[Listed]]:
    by_range: dict[tuple[float, float], list[Listed]] = {}
    for listed in sorted(sources, key=lambda listed: listed.source.origin.q2_range):
        by_range.setdefault(listed.source.origin.q2_range, []).append(listed)
    if len(by_range) < 2:
        return {sample.q2_range or next(iter(by_range), Origin.q2_range): sources}
    if Origin.q2_range in by_range and sample.luminosity is not None:  # only some files say how they were cut
        return {sample.q2_range or Origin.q2_range: sources}
    for key in ("q2_range", "cross_section", "lost"):
        if getattr(sample, key) is not None:
            raise InputError(
                f"its files have different Q² cuts, so one {key} cannot serve; make each a sample"
            )
    return by_range


def _lost(name: str, lost: Stored, files: list[str], opener: Opener, kept: list[Listed]) -> list[Listed]:
    if not kept or (template := first_events(kept[0].source)) is None:
        raise InputError("lost needs the sample's own files too")
    with about("lost"):
        if lost.events is not None:
            sources = [(f"the lost events of {name}", s) for s in _in_memory(template.beams, lost.events)]
        else:
            true = {
                ours: theirs
                for ours, theirs in opener.options.columns.items()
                if ours.startswith("true_") or ours == "weight"
            }
            options = replace(
                opener.options, beams=template.beams, columns=lost.columns or true, tree=lost.tree
            )
            sources = [(path + LOST, replace(opener, options=options).open(path)) for path in files]
        some = first_events(sources[0][1])
        if some is not None and (some.weight == 1).all() and np.mean(template.weight != 1) * len(some) > 10:
            raise InputError("they have no weights, and the sample's own events do; map their weight too")
    return [Listed(label, LostSource(source, template[:1]), is_lost=True) for label, source in sources]
