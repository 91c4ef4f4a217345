"""Parsing HepMC text. One compiled pass turns lines into numbers, and NumPy does the rest.

HepMC's own reader builds an object for each particle and stops quietly at a damaged event.
"""

from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from dis_framework import Floats, InputError, Integers, Mask
from dis_framework.model.entries import offsets_of

from ..particles import Record
from .text import NEWLINE, NO_ALLOCATION, POWERS, SPACE, Bytes, number
from .vertices import mothers, vertex_key
from .weights import weight_table

COMMA, AT, OPEN, CLOSE, E, P, V, W = b",@[]EPVW"


@dataclass(frozen=True)
class Lines:
    """The lines of one tag within events."""

    tag: str
    numbers: Floats  # of all lines
    position: Integers  # in the text
    first: Integers  # in `numbers`
    count: Integers
    event: Integers
    labels: Integers  # the number of each event, for messages

    def require(self, good: Mask) -> None:
        if not good.all():
            event = self.labels[self.event[np.argmin(good)]]
            raise InputError(f"event {event} has a damaged or cut-off {self.tag} line")

    def floats(self, column: Any) -> Floats:
        self.require((column >= 0) & (column < self.count))
        values = self.numbers[self.first + column]
        self.require(np.isfinite(values))
        return np.asarray(values)

    def integers(self, column: Any) -> Integers:
        values = self.floats(column)
        self.require((np.abs(values) < 2**53) & (values == np.rint(values)))
        return values.astype(np.int64)

    def per_event(self, amounts: Any = None) -> Integers:
        return np.bincount(self.event, amounts, len(self.labels)).astype(np.int64)


def parse(block: bytes, version: int, weights: int = 1) -> tuple[Record, Floats, Integers]:
    """The record in GeV, so many `weights` and the number of each event in a block of whole events."""
    text = np.frombuffer(block + b"\n\n\n", dtype=np.uint8)
    numbers, table = (
        np.empty(len(text) // 2 + 1),
        np.empty((2, np.count_nonzero(text == NEWLINE) + 1), np.int64),
    )
    count = _scan(text, POWERS, numbers, table)
    position, first, lengths = table[0, :count], table[1, :count], np.diff(table[1, : count + 1])
    tags = np.where((text[position + 1] <= SPACE), text[position], 0)
    event = np.cumsum(tags == E) - 1
    labels = np.nan_to_num(np.clip(numbers[first[tags == E]], -1e18, 1e18)).astype(np.int64)

    def lines(tag: str) -> Lines:
        rows = np.flatnonzero((tags == ord(tag)) & (event >= 0))
        return Lines(tag, numbers, position[rows], first[rows], lengths[rows], event[rows], labels)

    heads, vertices, particles, units = map(lines, "EVPU")
    offsets = offsets_of(particles.per_event())
    if version == 2:
        pdg, status, column = particles.integers(1), particles.integers(7), 2
        weight, ancestry = _weights2(heads, weights), _mothers2(heads, vertices, particles, offsets, pdg)
    else:
        pdg, status, column = particles.integers(2), particles.integers(8), 3
        ancestry = _mothers3(heads, vertices, particles, offsets, pdg)
        weight = _weights3(lines("W"), particles, offsets, weights)
    momentum = np.array([particles.floats(column + c) for c in range(4)])
    names = np.array([block[at + 1 : at + 12].upper().split()[:1] or [b""] for at in units.position]).ravel()
    units.require(np.isin(names, [b"GEV", b"MEV"]))
    momentum[:, np.isin(particles.event, units.event[names == b"MEV"])] /= 1000
    return Record(offsets, momentum, pdg, status, *ancestry), weight, heads.integers(0)


def _require_whole(heads: Lines, found: Integers, promised: Integers, what: str) -> None:
    if (wrong := found != promised).any():
        at = np.argmax(wrong)
        raise InputError(
            f"event {heads.labels[at]} has {found[at]} of its {promised[at]} {what}: "
            "the file is cut off or damaged; copy or generate it again"
        )


def _weights2(heads: Lines, width: int) -> Floats:
    counter = 11 + heads.integers(10)  # after the random states
    counts = heads.integers(counter)
    heads.require((counts >= 0) & (counter + counts < heads.count))
    return weight_table(heads.numbers, heads.first + counter + 1, counts, width)


def _weights3(weights: Lines, particles: Lines, offsets: Integers, width: int) -> Floats:
    # Where files are joined, the W line that names the weights follows the particles of the last event.
    own = weights.position < np.append(particles.position, np.iinfo(np.int64).max)[offsets[weights.event]]
    first, counts = np.zeros((2, len(offsets) - 1), np.int64)
    first[weights.event[own]], counts[weights.event[own]] = weights.first[own], weights.count[own]
    return weight_table(weights.numbers, first, counts, width)


def _mothers2(
    heads: Lines, vertices: Lines, particles: Lines, offsets: Integers, pdg: Integers
) -> tuple[Integers, Integers]:
    """Each vertex is followed by its incoming particles that no vertex made, then by its outgoing ones."""
    orphans, listed = vertices.integers(6), vertices.integers(6) + vertices.integers(7)
    _require_whole(heads, vertices.per_event(), heads.integers(7), "vertices")
    _require_whole(heads, particles.per_event(), vertices.per_event(listed), "particles")
    vertices.require((orphans >= 0) & (orphans <= listed))
    rows, vertex = np.arange(len(pdg)), np.repeat(np.arange(len(listed)), listed)
    made = rows - offsets_of(listed)[vertex] >= orphans[vertex]
    made_at = vertex_key(particles.event, vertices.integers(0)[vertex] * made)
    ends_at = vertex_key(particles.event, particles.integers(10))
    return mothers(made_at, ends_at, rows - offsets[particles.event], pdg)


def _mothers3(
    heads: Lines, vertices: Lines, particles: Lines, offsets: Integers, pdg: Integers
) -> tuple[Integers, Integers]:
    """A particle names its only mother, or a vertex that lists its mothers. Both count from 1."""
    _require_whole(heads, particles.per_event(), heads.integers(2), "particles")
    particles.require(particles.integers(0) == np.arange(len(pdg)) - offsets[particles.event] + 1)
    parent, listed = particles.integers(1), np.maximum(vertices.count - 2, 0)
    vertex = np.repeat(np.arange(len(listed)), listed)
    event = vertices.event[vertex]
    incoming = vertices.numbers[
        (vertices.first + 2 - offsets_of(listed)[:-1])[vertex] + np.arange(len(vertex))
    ]
    known = (incoming >= 1) & (incoming <= np.diff(offsets)[event])
    vertices.require(np.bincount(vertex, ~known, len(listed)) == 0)
    rows = incoming.astype(np.int64) - 1
    ends_at = vertex_key(event, vertices.integers(0)[vertex])
    first, second = mothers(vertex_key(particles.event, parent), ends_at, rows, pdg[offsets[event] + rows])
    return np.where(parent > 0, parent - 1, first), second


@numba.njit(cache=True, **NO_ALLOCATION)  # type: ignore[untyped-decorator]
def _scan(text: Bytes, powers: Floats, numbers: Floats, table: Integers) -> int:
    """Note where each line and its numbers start. A word that is no number gives NaN; @ ends a line."""
    at = lines = found = 0
    while at < len(text) - 1:
        table[0, lines], table[1, lines] = at, found
        lines += 1
        if (text[at] == P or text[at] == V or text[at] == E or text[at] == W) and text[at + 1] <= SPACE:
            at += 1
            while text[at] != NEWLINE and text[at] != AT:
                if _separates(text[at]):
                    at += 1
                else:
                    numbers[found], at = number(text, at, powers)
                    while not _separates(text[at]):
                        numbers[found], at = np.nan, at + 1
                    found += 1
        while text[at] != NEWLINE:
            at += 1
        at += 1
    table[1, lines] = found
    return lines


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _separates(c: int) -> bool:
    return bool((c <= SPACE) | (c == COMMA) | (c == OPEN) | (c == CLOSE))
