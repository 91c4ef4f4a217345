"""HepMC text files, in blocks of whole events."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import IO, Any

import fsspec
import numpy as np
from isal.igzip import IGzipFile  # much faster than gzip, and the file is unpacked twice

from dis_framework import Beams, EventFile, Events, InputError, Integers, Origin

from ..particles.lists import offsets_of
from .collider import SURVEY, Collider, are_labels, cross_section
from .hepmc_text import parse

BLOCK = 6 * 2**20  # bytes
LARGEST_EVENT = 64 * 2**20
EVENT_NUMBER = re.compile(rb"\nE[ \t]+(-?\d{1,15})\s")
CROSS_SECTION = {2: b"\nC ", 3: b"\nA 0 GenCrossSection "}
TOOL = re.compile(rb"\nT ([^\\\r\n]{1,40})\\\|([^\\\r\n]{0,20})")


@dataclass(frozen=True, eq=False)
class TextSource:
    """Its ranges count blocks."""

    path: str
    version: int
    gzipped: bool
    collider: Collider
    positions: Integers  # where each block starts, in bytes after unpacking
    entries: Integers  # and how many events come before it
    own_numbers: bool

    @property
    def beams(self) -> Beams:
        return self.collider.beams

    @property
    def origin(self) -> Origin:
        return self.collider.origin

    def split(self, size: int) -> list[tuple[int, int]]:
        # A gzip stream can only be unpacked from its start.
        starts = [0] if self.gzipped else np.unique(self.entries[:-1] // size, return_index=True)[1].tolist()
        return list(pairwise([*starts, len(self.entries) - 1]))

    def read(self, start: int, stop: int) -> Iterator[Events]:
        with _unpacked(self.path, self.gzipped) as stream:
            stream.seek(int(self.positions[start]))
            for block in range(start, stop):
                text = stream.read(int(self.positions[block + 1] - self.positions[block]))
                record, weight, numbers = parse(text, self.version)
                entries = np.arange(self.entries[block], self.entries[block + 1])
                if len(record) != len(entries):
                    raise InputError("the file has changed since it was opened, or an E line is damaged")
                yield self.collider.events(record, None, weight, numbers if self.own_numbers else entries)


def open_text(file: EventFile, version: int, gzipped: bool) -> TextSource:
    """One quick pass finds the blocks and the last cross section, which is the one that counts."""
    sizes, numbers, stated, first, text = [], [], None, b"", b""
    with _unpacked(file.path, gzipped) as stream:
        for text in _blocks(stream):
            first = first or text
            sizes.append(len(text))
            numbers.append(np.array(EVENT_NUMBER.findall(b"\n" + text), dtype=np.int64))
            if (at := text.rfind(CROSS_SECTION[version])) >= 0:
                stated = text[at + len(CROSS_SECTION[version]) : text.find(b"\n", at + 1)]
    last_line = text[text.rfind(b"\n") + 1 :].strip()
    if last_line and not last_line.endswith(b"END_EVENT_LISTING"):
        raise InputError("the file is cut off in the middle of a line; copy or generate it again")
    if not sum(map(len, numbers)):
        raise InputError("the file holds no events: no line starts with E (lines must end in LF or CRLF)")
    parse(text[text.rfind(b"\nE ") + 1 :], version)  # fails now if the last event is not whole
    tool = TOOL.search(first, 0, 4096)
    maker = f" from {b' '.join(tool.groups()).decode(errors='replace').strip()}" if tool else ""
    origin = Origin(f"HepMC{version} generator events{maker}", cross_section(stated), generator_level=True)
    beyond = next(islice(EVENT_NUMBER.finditer(first), SURVEY, None), None)
    collider = Collider.survey(file, parse(first[: beyond.start()] if beyond else first, version)[0], origin)
    positions, entries = offsets_of(sizes), offsets_of([len(block) for block in numbers])
    own_numbers = are_labels(np.concatenate(numbers))
    return TextSource(file.path, version, gzipped, collider, positions, entries, own_numbers)


@contextmanager
def _unpacked(path: str, gzipped: bool) -> Iterator[Any]:
    try:
        with fsspec.open(path, "rb", expand=False) as stream:
            yield IGzipFile(fileobj=stream) if gzipped else stream  # type: ignore[no-untyped-call]
    except EOFError as error:
        raise InputError("the gzipped file is cut off; copy or generate it again") from error


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """The stream in pieces, all but the first of which start with an event."""
    rest = b""
    while piece := stream.read(BLOCK):
        rest += piece
        cut = rest.rfind(b"\nE ") + 1
        has_event = rest.startswith(b"E ", 0, cut) or rest.find(b"\nE ", 0, cut) >= 0
        if has_event and len(piece) == BLOCK:
            yield rest[:cut]
            rest = rest[cut:]
        elif len(rest) > LARGEST_EVENT:
            raise InputError(f"an event is larger than {LARGEST_EVENT >> 20} MB, so the file is damaged")
    yield rest
