"""LUND text as a table, parsed in one compiled pass.

An event is a header, whose first number counts its particles, and a line for each of them.
"""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numba
import numpy as np

from dis_framework import Floats, InputError, Integers
from dis_framework.model.entries import offsets_of

from .packing import TextFile
from .tables import BATCH_ROWS, Batch, as_lists
from .text import BLOCK, NO_ALLOCATION, POWERS, SKIP, SPACE, Bytes, read_words, require_small

PARTICLE = ("index", "lifetime", "type", "pid", "parent", "daughter", "px", "py", "pz", "energy", "mass")
VERTEX = ("vx", "vy", "vz")
MOST_WORDS = 100  # in a line, as in GEMC
FAULTS = (
    "",
    "has a header that is damaged, or of another length than the first event's",
    "has a particle's line that is damaged, cut off, or of another length than the first",
    "does not number its particles from 1 to the count in its header",
)
SOUND, BAD_HEADER, BAD_PARTICLE, MISCOUNTED = range(4)


@dataclass(frozen=True)
class LundTable:
    """Nothing marks where an event starts, so the file is one range, read in blocks."""

    file: TextFile
    header: tuple[str, ...]  # the names of a header's words
    particle: tuple[str, ...]
    columns: tuple[str, ...] = ()

    @classmethod
    def of(cls, file: TextFile) -> Self:
        """The first header and the first particle tell how long the lines are."""
        file.require_single()
        with file.open() as stream:
            start = stream.read(2**16).removeprefix(codecs.BOM_UTF8)
        lines = filter(None, map(bytes.split, start.splitlines()))
        header = next((words for words in lines if words[0].strip(b"0.")), [])
        width, least = len(next(lines, [])), len(PARTICLE + VERTEX)
        if not least <= width <= MOST_WORDS or not 10 <= len(header) <= MOST_WORDS:
            raise InputError(
                f"its first event has {len(header)} columns in its header and {width} for a particle; "
                f"LUND has at least 10 and {least}, and at most {MOST_WORDS}"
            )
        further = (f"particle_{place}" for place in range(least + 1, width + 1))
        names = tuple(f"header_{place}" for place in range(1, len(header) + 1))
        return cls(file, names, (*PARTICLE, *VERTEX, *further))

    def split(self, size: int) -> list[tuple[int, int]]:
        return [(0, 1)]

    def read(self, start: int, stop: int, size: int = BATCH_ROWS) -> Iterator[Batch]:
        text, done = np.empty(0, np.uint8), 0  # what is left of the blocks so far, and the events before it
        for lines in self._blocks():
            text = np.concatenate([text, lines]) if len(text) else lines
            while True:
                batch, count, used = self._parse(text, size, done)
                text, done = text[used:], done + count
                if not count:
                    break
                yield batch
            require_small(len(text))
        if (text > SPACE).any():
            raise InputError(f"event {done} is not finished: the file is cut off; copy or generate it again")

    def _blocks(self) -> Iterator[Bytes]:
        """Whole lines."""
        with self.file.open() as stream:
            rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
            while block := stream.read(BLOCK):
                block = rest + block
                end = max(block.rfind(b"\n"), block.rfind(b"\r", -(2**16))) + 1
                yield np.frombuffer(block, np.uint8, end)
                rest = block[end:]
                require_small(len(rest))
        yield np.frombuffer(rest + b"\n", np.uint8)

    def _parse(self, text: Bytes, most: int, done: int) -> tuple[Batch, int, int]:
        """The whole events at the start of a text, their number, and the bytes that they take."""
        header_rows, header_names = _rows(self.header, self.columns)
        particle_rows, particle_names = _rows(self.particle, self.columns)
        # Room for the shortest lines possible. What is not filled takes no memory.
        headers = np.empty((len(text) // (2 * len(self.header)) + 1, len(header_names)), order="F")
        particles = np.empty((len(text) // (2 * len(self.particle)) + 1, len(particle_names)), order="F")
        text.flags.writeable = False  # so that the kernel compiles once
        count, at, fault = _scan(text, header_rows, particle_rows, POWERS, most, headers, particles)
        if fault:
            line = b" ".join(bytes(text[at : at + 400]).splitlines()[0].split()).decode(errors="replace")
            raise InputError(f"event {done + count} {FAULTS[fault]}: {line[:100]!r}")
        offsets = offsets_of(headers[:count, 0].astype(np.int64))
        batch = dict(zip(header_names, headers[:count].T, strict=True))
        for name, values in zip(particle_names, particles[: offsets[-1]].T, strict=True):
            batch[name] = as_lists(offsets, values)
        return batch, count, at


def _rows(words: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[Integers, list[str]]:
    """The row that each word goes to, and the rows' names. The first word is always needed."""
    names = [name for name in words if name in (words[0], *wanted)]
    return np.array([names.index(name) if name in names else SKIP for name in words]), names


@numba.njit(cache=True, **NO_ALLOCATION)  # type: ignore[untyped-decorator]
def _scan(
    text: Bytes,
    header_rows: Integers,
    particle_rows: Integers,
    powers: Floats,
    most: int,
    headers: Floats,
    particles: Floats,
) -> tuple[int, int, int]:
    """Fill the last two arrays.

    Returns how many events are whole, where they end or else where the faulty line starts, and the fault.
    """
    at = end = count = found = lines = 0
    inside = False
    while at < len(text) and count < most:
        if text[np.uint64(at)] <= SPACE:
            at += 1
            continue
        line = at
        if inside:
            at = read_words(text, at, particle_rows, powers, particles, found, True)
            if at < 0:
                return count, line, BAD_PARTICLE
            found, lines = found + 1, lines + 1
            if particles[found - 1, 0] != lines:
                return count, line, MISCOUNTED
        else:
            at = read_words(text, at, header_rows, powers, headers, count, False)
            if at < 0 or headers[count, 0] < 0 or headers[count, 0] % 1:
                return count, line, BAD_HEADER
            lines = 0
        inside = lines < headers[count, 0]
        if not inside:
            count, end = count + 1, at
    return count, end if inside else at, SOUND
