"""A first look at event files: what they are, and which belong together."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..inputs.plausibility import check_truth
from ..inputs.sources import FileSource, Paths, expand, installed_readers, open_file, with_detector
from ..model.beams import as_beams
from ..model.errors import InputError, about
from ..model.event_file import ReadOptions
from ..model.events import Events
from ..plugin.protocols import Reader, Source
from ..results.sums.run import CROSS_SECTION_SPREAD

PREVIEW_EVENTS = 100_000
FIRST_EVENTS = 1000
OTHER_SLICE = 1.8  # a factor between the Q² at which two files start
FEWEST_EVENTS = 20  # that show at which Q² a file starts


@dataclass
class Group:
    """Events of one format, cross section and range in Q², which make one sample."""

    format: str
    preview: Events  # the first events
    complete: bool = False  # whether the preview is all of the first file
    paths: list[str] = field(default_factory=list)
    keys: dict[str, Any] = field(default_factory=dict)  # of its sample, beyond those of all files

    def describe(self) -> str:
        origin, more = self.preview.origin, len(self.paths) - 1
        count = f"{'' if self.complete else 'over '}{len(self.preview):,} events"
        facts = [
            f"{self.paths[0]}{f' and {more} like it' if more else ''}",
            f"{self.format} format ({origin.description}), {count}{' in the first' if more else ''}",
            f"beams {self.preview.beams}",
            "no truth, so data" if self.preview.truth is None else "with truth, so simulation",
            "no cross section"
            if origin.cross_section is None
            else f"cross section {origin.cross_section:.4g} pb",
            *(["generated with a cut on the scattered lepton's Q²"] if self.cut_on_lepton else []),
            f"columns: {', '.join(self.preview.columns())}",
            *(f"Note: {note}" for note in origin.notes),
        ]
        return "\n  ".join(facts)

    @property
    def cut_on_lepton(self) -> bool:
        return self.keys.get("generator_cut") == "lepton"

    def takes(self, file_format: str, events: Events) -> bool:
        """Whether a file with these first events belongs to this sample."""
        mine, theirs = self.preview.origin, events.origin
        if (file_format, theirs.q2_range) != (self.format, mine.q2_range):
            return False
        if events.truth is None or self.preview.truth is None:
            return events.truth is self.preview.truth
        # Slices in Q² differ in their cross section, but many files state none.
        shift = generated_q2(events, 0.2) / generated_q2(self.preview, 0.2)
        if min(len(events), len(self.preview)) >= FEWEST_EVENTS and max(shift, 1 / shift) > OTHER_SLICE:
            return False
        return abs(math.log((mine.cross_section or 1) / (theirs.cross_section or 1))) < CROSS_SECTION_SPREAD


def generated_q2(events: Events, quantile: float) -> float:
    """A quantile of the Q² that the generator cut on."""
    assert events.truth is not None
    q2 = events.truth.get("q2_generated", events.truth["q2"])
    if not (q2 > 0).any():
        raise InputError(
            "no event has a true Q²; a simulation needs the scattered lepton, or its truth columns"
        )
    return float(np.quantile(q2[q2 > 0], quantile))


def survey(paths: Paths, beams: str | None, detector: str | None = None, **options: Any) -> list[Group]:
    """The files, grouped into samples. The detector acts on those at the generator level."""
    readers, groups = installed_readers(), list[Group]()
    described = ReadOptions(as_beams(beams), detector_follows=detector is not None, **options)
    for path, file, keys in _opened(expand(paths), described, readers):
        with about(path):
            acting = detector if file.origin.generator_level else None
            source = with_detector(file, acting, 0, described.lepton_finder)
            events, complete = _first(source, FIRST_EVENTS)
            check_truth(events)
            if groups and not events.beams.agrees_with(groups[0].preview.beams):
                raise InputError(f"its beams ({events.beams}) differ from those of {groups[0].paths[0]}")
            if (group := next((one for one in groups if one.takes(file.format, events)), None)) is None:
                preview = (events, complete) if complete else _first(source, PREVIEW_EVENTS)
                groups.append(group := Group(file.format, *preview))
        group.paths.append(path)
        group.keys |= keys
        group.keys |= {"detector": acting} if acting else {}
        # A small file may not show its cut, and all files of a sample must agree.
        group.keys |= {"generator_cut": "lepton"} if file.origin.generator_cut == "lepton" else {}
    return groups


def _opened(
    paths: Sequence[str], options: ReadOptions, readers: Mapping[str, Reader]
) -> Iterator[tuple[str, FileSource, dict[str, Any]]]:
    """Each file with its sample's own keys. One that has none of the mapped truth columns is data."""
    truth = [theirs for ours, theirs in options.columns.items() if ours.startswith("true_")]
    measured = {ours: theirs for ours, theirs in options.columns.items() if not ours.startswith("true_")}

    def has(path: str, column: str) -> bool:
        with suppress(InputError):
            open_file(path, replace(options, columns=measured | {"some_truth": column}), readers)
            return True
        return False

    lacking = []
    for path in paths:
        try:
            file, keys = open_file(path, options, readers), {}
        except InputError as error:
            if not truth or any(has(path, column) for column in truth):
                raise
            lacking.append(error)
            if len(lacking) == len(paths):  # so the names are wrong
                raise lacking[0] from None
            file, keys = open_file(path, replace(options, columns=measured), readers), {"columns": measured}
        yield path, file, keys


def _first(source: Source, count: int) -> tuple[Events, bool]:
    """At least so many events, or all; and whether they are all."""
    batches = (batch for span in source.split(count) for batch in source.read(*span) if len(batch))
    parts: list[Events] = []
    while sum(map(len, parts)) < count and (batch := next(batches, None)) is not None:
        parts.append(batch)
    if not parts:
        raise InputError("the file holds no events")
    events = Events.concatenate(parts)
    origin = replace(parts[0].origin, generated=events.origin.generated)
    return replace(events, origin=origin), next(batches, None) is None
