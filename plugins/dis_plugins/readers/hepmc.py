"""HepMC text files, in blocks of whole events."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import IO

import numpy as np

from dis_framework import EventFile, Events, InputError, Integers
from dis_framework.model.entries import offsets_of

from ..particles import Record
from .assembly import AssembledSource, Assembler, are_labels
from .claims import stated_origin
from .hepmc_text import parse
from .packing import TextFile
from .text import BLOCK, require_small

LISTING = b"START_EVENT_LISTING"
EVENT_NUMBER = re.compile(rb"\nE[ \t]+(-?\d{1,15})\s")
# The header does not tell the version: HepMC 3.0 wrote HepMC2's. An E line has three numbers in HepMC3.
FOURTH_NUMBER = re.compile(rb"\nE(?:[ \t]+[^\s@]+){4}")
CROSS_SECTION = {2: b"\nC ", 3: b"\nA 0 GenCrossSection "}
NAMES = {2: re.compile(rb"\nN ([^\n]*)"), 3: re.compile(rb"\n[WN] ([^\n]*)")}
TOOL = re.compile(rb"\nT ([^\\\r\n]{1,40})\\\|([^\\\r\n]{0,20})")


@dataclass(frozen=True, eq=False)
class TextSource(AssembledSource):
    """Its ranges count blocks."""

    file: TextFile
    version: int
    assembler: Assembler
    positions: Integers  # where each block starts, in bytes after unpacking
    entries: Integers  # and how many events come before it
    own_numbers: bool

    def split(self, size: int) -> list[tuple[int, int]]:
        if self.file.compression:  # it can only be unpacked from its start
            return [(0, len(self.entries) - 1)]
        starts = np.unique(self.entries[:-1] // size, return_index=True)[1].tolist()
        return list(pairwise([*starts, len(self.entries) - 1]))

    def read(self, start: int, stop: int) -> Iterator[Events]:
        with self.file.open() as stream:
            stream.seek(int(self.positions[start]))
            for block in range(start, stop):
                text = stream.read(int(self.positions[block + 1] - self.positions[block]))
                record, weight, numbers = parse(text, self.version, len(self.assembler.weights.names))
                entries = np.arange(self.entries[block], self.entries[block + 1])
                if len(record) != len(entries):
                    raise InputError("the file has changed since it was opened, or an E line is damaged")
                yield self.assembler.events(record, None, weight, numbers if self.own_numbers else entries)


def open_text(file: EventFile) -> TextSource:
    """One quick pass finds the blocks and the last cross section, which is the one that counts."""
    sizes, numbers, stated, first, text = [], [], None, b"", b""
    names: set[tuple[str, ...]] = set()
    stored = TextFile.of(file)
    stored.require_single()
    with stored.open() as stream:
        for text in _blocks(stream):
            first = first or text
            version = 2 if FOURTH_NUMBER.match(first, first.find(b"\nE ")) else 3
            names.update(_weight_names(text, version))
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
    origin = stated_origin(f"HepMC{version} generator events{maker}", stated, generator_level=True)
    if len(names) > 1 and max(map(len, names)) > 1:
        raise InputError("it was joined from files whose weights have other names; list those files instead")

    def first_events(count: int) -> Record:
        beyond = next(islice(EVENT_NUMBER.finditer(first), count, None), None)
        return parse(first[: beyond.start()] if beyond else first, version)[0]

    assembler = Assembler.survey(file, first_events, origin, min(names, default=()))
    positions, entries = offsets_of(sizes), offsets_of([len(block) for block in numbers])
    own_numbers = are_labels(np.concatenate(numbers))
    return TextSource(stored, version, assembler, positions, entries, own_numbers)


def _weight_names(text: bytes, version: int) -> Iterator[tuple[str, ...]]:
    """Those of each listing that starts in the text. HepMC2 has them in its first event."""
    start = text.find(LISTING)
    while start >= 0:
        following = text.find(LISTING, start + 1)
        stop = following if following >= 0 else len(text)
        if (event := text.find(b"\nE ", start, stop)) >= 0:
            if version == 2:
                line = NAMES[2].search(text, event, max(text.find(b"\nP ", event, stop), 0))
                names = re.findall(rb'"([^"]*)"', line[1]) if line else []
            else:
                line = NAMES[3].search(text, start, event + 1)
                words = line[1].strip() if line else b""
                names = words.split(b"\\|") if b"\\|" in words else words.split()
            yield tuple(name.decode(errors="replace") for name in names)
        start = following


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
        else:
            require_small(len(rest))
    yield rest
