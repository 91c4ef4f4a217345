"""The text files of the EIC's Fortran generators: Pythia 6, DJANGOH, RAPGAP, BeAGLE and their kin."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import IO

import fsspec

from dis_framework import EventFile, Events, InputError

from .assembly import AssembledSource, Assembler
from .claims import set_aside, stated_origin
from .fortran_record import NANOBARN, nucleus_code, with_undecayed_meson, without_hadronless
from .fortran_text import CHANNEL, END, Columns, count_hadronless, parse
from .packing import TextFile
from .text import BLOCK, require_small

FIRST_EVENT = re.compile(rb"[\r\n][ \t]*(0[ \t][^\r\n]*)[\s=]*?[\r\n][ \t]*(1[ \t][^\r\n]*)")
EVENT_NAMES = re.compile(rb"[\r\n][ \t]*(I[ \t]*,[^\r\n]*)")
GLUED = re.compile(rb"(?<=\d)-|(?<=\d\d\d)0\.(?=00)")
HEADER = 2**16  # bytes that hold the title and the first event's first lines
CROSS_SECTIONS = ("sigtot", "c.s.")  # of DJANGOH and RAPGAP, in nb


@dataclass(frozen=True, eq=False)
class FortranSource(AssembledSource):
    """Its ranges count bytes. Each holds the events after the first that ends in it, up to the next such."""

    file: TextFile
    generator: str
    assembler: Assembler
    columns: Columns
    size: int
    event_size: float

    def split(self, size: int) -> list[tuple[int, int]]:
        # A compressed file can only be unpacked from its start.
        step = self.size if self.file.compression else max(int(size * self.event_size), 1)
        return list(pairwise([*range(0, self.size, step), self.size]))

    def read(self, start: int, stop: int) -> Iterator[Events]:
        with self.file.open() as stream:
            for text in _blocks(stream, start, None if stop == self.size else stop):
                record, weight, numbers = parse(text, self.columns)
                if self.generator.lower() == "sartre":
                    record = with_undecayed_meson(record)
                if len(record):
                    yield self.assembler.events(record, None, weight, numbers)


def open_text(file: EventFile, generator: str) -> FortranSource:
    """Every event repeats what the file says about them all. Only DJANGOH's needs a pass, to count them."""
    stored = TextFile.of(file)
    stored.require_single()
    with stored.open() as stream:
        text = bytes(next(_blocks(stream, 0, None)))
    if not (first := FIRST_EVENT.search(text, 0, HEADER)):
        raise InputError("the file holds no events: none starts with a line 0 and a particle 1")
    heading = EVENT_NAMES.search(text, 0, first.start())
    names = heading[1].decode(errors="replace").lower().replace(",", " ").split() if heading else []
    values, columns = Columns.of(names, first[1].split(), len(GLUED.sub(b" -", first[2]).split()))
    stated = [NANOBARN * values[name] for name in CROSS_SECTIONS if name in values]
    origin = stated_origin(f"{generator} generator events as text", stated, generator_level=True)
    if not stated and any(name in names for name in CROSS_SECTIONS):
        origin = set_aside(origin, "the heading names more or fewer columns than the events have")
    if CHANNEL in columns.event:
        with stored.open() as stream:
            counts = [count_hadronless(block, columns) for block in _blocks(stream, 0, None)]
        origin = without_hadronless(origin, *map(sum, zip(*counts, strict=True)))
    nucleus = nucleus_code(values.get("atarg", 0), values.get("ztarg", 0))
    assembler = Assembler.survey(file, lambda count: parse(text, columns, count)[0], origin, (), nucleus)
    filesystem, name = fsspec.url_to_fs(file.path)
    sample = text[: 2**20]
    event_size = len(sample) / max(sample.count(END), 1)
    return FortranSource(stored, generator, assembler, columns, filesystem.size(name), event_size)


def _blocks(stream: IO[bytes], start: int, stop: int | None) -> Iterator[memoryview]:
    """Whole events, from the first END at or after `start` to the first at or after `stop`.

    Each block is valid until the next one is asked for. The file's last one holds whatever is left.
    """
    if start:
        stream.seek(start)
    buffer, filled, position, skipping = bytearray(BLOCK), 0, start, start > 0
    while count := stream.readinto(memoryview(buffer)[filled:]):  # type: ignore[attr-defined]
        filled += count
        last = -1 if stop is None else buffer.find(END, max(stop - position, 0), filled)
        cut = buffer.rfind(END, 0, filled) if last < 0 else last
        if cut >= 0:
            cut += len(END)
            yield memoryview(buffer)[buffer.find(END) + len(END) if skipping else 0 : cut]
            if last >= 0:
                return
            buffer[: filled - cut] = buffer[cut:filled]
            filled, position, skipping = filled - cut, position + cut, False
        elif filled == len(buffer):
            require_small(filled)
            buffer = buffer + bytearray(len(buffer))
    if not skipping:
        yield memoryview(buffer)[:filled]
