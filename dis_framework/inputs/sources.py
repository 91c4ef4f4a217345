"""Opening files and generators as sources of events."""

import glob
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import fsspec
import numpy as np

from ..model.beams import Beams, as_beams
from ..model.columns import STANDARD
from ..model.entries import Entries
from ..model.errors import InputError, about
from ..model.event_file import EventFile, ReadOptions, is_url, require_protocol
from ..model.events import Events
from ..model.origin import Origin, generated_share
from ..plugin.detectors import create_detector, detector_label
from ..plugin.protocols import Bounded, Capped, CatchAll, Detector, Generator, Ideal, Reader, Source
from ..plugin.registry import create, installed, name_of
from ..support.files import PathLike, local, with_home

Paths = PathLike | Sequence[PathLike]
BATCH_SIZE = 250_000
MAX_EVENTS = 10**10


def expand(paths: Paths) -> list[str]:
    """The files behind paths, globs and URLs, each once."""
    files: list[str] = []
    for entry in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = os.fspath(entry) if is_url(os.fspath(entry)) else with_home(entry)
        if not (path.startswith("root://") and "*" in path) and (
            is_url(path) or Path(path).exists() or not glob.has_magic(path)
        ):
            files.append(path)
        elif matches := _matches(path):
            files += matches
        else:
            raise InputError(f"{path}: no file matches this pattern")
    if not files:
        raise InputError("no files were given")
    if chained := [file for file in files if "::" in file and not is_url(file)]:
        raise InputError(f"{chained[0]}: '::' joins URLs and cannot stand in a path; rename it")
    refuse_duplicates(files)
    return files


def _matches(pattern: str) -> list[str]:
    if not is_url(pattern):
        return sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
    with _reading(pattern):
        require_protocol(pattern)
        filesystem, inner = fsspec.url_to_fs(pattern)
        return sorted(pattern.removesuffix(inner) + name for name in filesystem.glob(inner))


def refuse_duplicates(files: Sequence[str]) -> None:
    for path, count in Counter(f if is_url(f) else os.path.realpath(f) for f in map(local, files)).items():
        if count > 1:
            raise InputError(f"{path}: is listed {count} times, so its events would count more than once")


@contextmanager
def _reading(path: str) -> Iterator[None]:
    """Name the file in whatever goes wrong; the libraries raise many kinds of error on a damaged one."""
    try:
        with about(path):
            yield
    except (InputError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"{path}: cannot be read ({type(error).__name__}: {reason})") from error


def installed_readers() -> dict[str, Reader]:
    """Every reader, with those last that take almost any file."""
    readers = {name: create("reader", name) for name in sorted(installed().plugins["reader"])}
    return dict(sorted(readers.items(), key=lambda r: isinstance(r[1], CatchAll) and r[1].catch_all))


@dataclass(frozen=True)
class FileSource:
    """A reader's source whose errors name the file."""

    path: str
    format: str
    source: Source

    @property
    def beams(self) -> Beams:
        return self.source.beams

    @property
    def origin(self) -> Origin:
        return self.source.origin

    def split(self, size: int) -> list[tuple[int, int]]:
        return self.source.split(size)

    def generated_in(self, start: int, stop: int) -> int | None:
        """A range's share of the generated events, if the file records their number."""
        if self.origin.generated is None:
            return None
        return generated_share(self.origin.generated, self.split(MAX_EVENTS)[-1][1], start, stop)

    def read(self, start: int, stop: int) -> Iterator[Events]:
        with _reading(self.path):
            batches = self.source.read(start, stop)
            generated = self.generated_in(start, stop)
            yield from batches if generated is None else _counted(batches, generated)


def _counted(batches: Iterator[Events], generated: int) -> Iterator[Events]:
    """The batches of so many generated events. Those that are missing go to the last one's account."""
    for events, following in pairwise(chain(batches, [None])):
        assert events is not None
        own = generated if following is None else min(len(events), generated)
        generated -= own
        yield events.with_origin(generated=own)


def open_file(
    path: str, options: ReadOptions, readers: Mapping[str, Reader], folder: Path | None = None
) -> FileSource:
    """A relative path starts from `folder`, since workers have working directories of their own."""
    absolute = path if is_url(path) else str((folder or Path.cwd()) / path)
    with _reading(path), closing(EventFile(absolute, options)) as file:
        if not file.head:
            raise InputError(f"{path}: the file is empty")
        for name, reader in readers.items():
            if (source := reader(file)) is not None:
                return FileSource(path, name, source)
        raise InputError(f"{path}: no reader knows this format (tried {', '.join(readers)})")


@dataclass(frozen=True)
class GeneratedSource:
    """A generator's events, seeded by block so that any split gives the same ones."""

    generator: Generator
    beams: Beams
    count: int
    seed: int

    def __post_init__(self) -> None:
        if not isinstance(self.count, int | np.integer) or not 0 < self.count <= MAX_EVENTS:
            raise InputError(
                f"the number of events must be a whole number from 1 to 10¹⁰, not {self.count!r}"
            )
        if self.seed < 0:
            raise InputError(f"the seed must not be negative, but is {self.seed}")

    @property
    def origin(self) -> Origin:
        generator = self.generator
        low = generator.q2_min if isinstance(generator, Bounded) else 0.0
        high = generator.q2_max if isinstance(generator, Capped) else None
        return Origin(name_of(generator), q2_range=(low, high or np.inf), generator_level=True)

    def split(self, size: int) -> list[tuple[int, int]]:
        step = max(size // self.generator.block_size, 1) * self.generator.block_size
        return [(start, min(start + step, self.count)) for start in range(0, self.count, step)]

    def read(self, start: int, stop: int) -> Iterator[Events]:
        for first in range(start, stop, self.generator.block_size):
            yield self.block(first, min(first + self.generator.block_size, stop))

    def block(self, start: int, stop: int) -> Events:
        seed = int(np.random.SeedSequence([self.seed, start]).generate_state(1, np.uint64)[0] >> 1)
        events = self.generator(self.beams, stop - start, seed)
        return events.with_columns(event=np.arange(start, stop)).with_origin(generated=len(events))


@dataclass(frozen=True)
class MemorySource:
    """Events that a script holds already, of which the first has the place `offset` in their sample."""

    events: Events
    offset: int = 0

    @property
    def beams(self) -> Beams:
        return self.events.beams

    @property
    def origin(self) -> Origin:
        return self.events.origin

    def split(self, size: int) -> list[tuple[int, int]]:
        end = self.offset + len(self.events)
        return [(start, min(start + size, end)) for start in range(self.offset, end, size)]

    def read(self, start: int, stop: int) -> Iterator[Events]:
        yield self.events[start - self.offset : stop - self.offset]


@dataclass(frozen=True)
class LostSource:
    """Events that a skim removed, with the columns of the `template` and nothing measured."""

    source: Source
    template: Events

    @property
    def beams(self) -> Beams:
        return self.template.beams

    @property
    def origin(self) -> Origin:
        return replace(self.template.origin, generated=0)  # the kept events carry the count

    def split(self, size: int) -> list[tuple[int, int]]:
        return self.source.split(size)

    def read(self, start: int, stop: int) -> Iterator[Events]:
        for events in self.source.read(start, stop):
            like, count = self.template.measured, len(events)
            blank: dict[str, Any] = dict.fromkeys(events.measured.fields)
            for name in like:  # a column of the user's own may be another weight
                own = name in events.measured and name not in STANDARD
                blank[name] = events.measured[name] if own else np.full(count, np.nan)
            if like.hadrons is not None:
                empty = {name: column[:0] for name, column in like.hadrons.items()}
                blank["particles"] = Entries(np.zeros(count + 1), empty)
            yield replace(events.with_columns(**blank), origin=self.origin)


@dataclass(frozen=True)
class DetectedSource:
    """Generator-level events as a detector sees them."""

    source: Source
    detector: Detector
    label: str
    seed: int

    def __post_init__(self) -> None:
        if not self.source.origin.generator_level:
            raise InputError(f"these events have been through a detector already; leave out {self.label!r}")

    @property
    def beams(self) -> Beams:
        return self.source.beams

    @property
    def origin(self) -> Origin:
        return self._detected(self.source.origin)

    def _detected(self, origin: Origin) -> Origin:
        description = f"{origin.description}, detector {self.label}"
        ideal = isinstance(self.detector, Ideal) and self.detector.ideal
        return replace(origin, description=description, generator_level=ideal)

    def split(self, size: int) -> list[tuple[int, int]]:
        return self.source.split(size)

    def read(self, start: int, stop: int) -> Iterator[Events]:
        for events in self.source.read(start, stop):
            origin = replace(self._detected(events.origin), generated=events.generated)
            with about(f"detector {self.label}"):
                detected = self.detector(events, self.seed)
            yield replace(detected, origin=origin)


def with_detector(source: Source, detector: Any, seed: int, lepton_finder: Any = None) -> Source:
    """`detector` is a name, the path of a detector file, a table of keys, an object or None."""
    if detector is None:
        return source
    return DetectedSource(source, create_detector(detector, lepton_finder), detector_label(detector), seed)


def iterate(
    paths: Paths, *, beams: Beams | str | None = None, detector: Any = None, seed: int = 0, **options: Any
) -> Iterator[Events]:
    """The events of files in batches, for samples that do not fit in memory.

    Args:
        paths: Files, globs or URLs, in any supported format.
        beams: As `Beams` or as text, where the files lack them.
        detector: A name, a detector file, a mapping of keys or an object, for generator-level files.
        seed: Of the detector's random numbers.
        **options: `columns`, `tree` and `frame` for flat tables; `lepton_finder`, `truth_definition`,
            `weight` and `generator_cut` as in a sample.

    Example:
        >>> disfw.write("mc.root", disfw.simulate(100, "27.6x920", q2_min=200))
        >>> sum(len(events) for events in disfw.iterate("mc.root"))
        100
    """
    stated = {key: value for key, value in options.items() if value is not None}
    described = ReadOptions(as_beams(beams), detector_follows=detector is not None, **stated)
    readers = installed_readers()
    files = [open_file(path, described, readers) for path in expand(paths)]
    for file in files:
        if not file.beams.agrees_with(files[0].beams):
            raise InputError(f"{file.path}: its beams ({file.beams}) differ from those of {files[0].path}")
    for file in files:
        with about(file.path):
            source = with_detector(file, detector, seed, described.lepton_finder)
            weighted, count = False, 0
            for events in (batch for span in source.split(MAX_EVENTS) for batch in source.read(*span)):
                weighted, count = weighted or bool(events.weight.any()), count + len(events)
                yield events
            if not weighted:
                raise InputError("all weights are zero" if count else "the file holds no events")


def read(
    paths: Paths, *, beams: Beams | str | None = None, detector: Any = None, seed: int = 0, **options: Any
) -> Events:
    """All events of one or more files.

    Args:
        paths: Files, globs or URLs, in any supported format.
        beams: As `Beams` or as text, where the files lack them.
        detector: A name, a detector file, a mapping of keys or an object, for generator-level files.
        seed: Of the detector's random numbers.
        **options: `columns`, `tree` and `frame` for flat tables; `lepton_finder`, `truth_definition`,
            `weight` and `generator_cut` as in a sample.

    Example:
        >>> disfw.write("mc.root", disfw.simulate(100, "27.6x920", q2_min=200))
        >>> len(disfw.read("mc.root", detector="zeus-gaussian"))
        100
    """
    return Events.concatenate(list(iterate(paths, beams=beams, detector=detector, seed=seed, **options)))
