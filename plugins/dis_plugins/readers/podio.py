"""Following podio's relations between collections."""

import struct
from dataclasses import dataclass
from typing import Self

import numpy as np

from dis_framework import InputError, Integers
from dis_framework.model.entries import events_of

from .trees import Window


def collection_id(name: str) -> int:
    """The 32-bit MurmurHash3 of the name, so that files without podio's table of names can be read too."""

    def turned(value: int, bits: int) -> int:
        value %= 2**32
        return (value << bits | value >> 32 - bits) % 2**32

    text, state = name.encode(), 0
    for place, (word,) in enumerate(struct.iter_unpack("<I", text + bytes(-len(text) % 4))):
        state ^= turned(word * 0xCC9E2D51, 15) * 0x1B873593 % 2**32
        if place < len(text) // 4:
            state = (turned(state, 13) * 5 + 0xE6546B64) % 2**32
    state ^= len(text)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> shift) * factor % 2**32
    return state


def link_rows(window: Window, collection: str, relation: str, offsets: Integers) -> tuple[Integers, Integers]:
    """For each member of a collection, where its links begin and end in the relation's flat list."""
    owners, (begin, end) = window.lists(f"{collection}.", f"{relation}_begin", f"{relation}_end")
    base, length = (np.repeat(each, np.diff(owners)) for each in (offsets[:-1], np.diff(offsets)))
    if ((begin > end) | (end > length)).any():
        raise InputError(f"{collection}.{relation}_end points past the end of _{collection}_{relation}.index")
    return base + begin, base + end


@dataclass(frozen=True)
class Links:
    """A one-to-many relation, with one row for each link."""

    name: str
    owner: Integers  # the row of the object that holds the link
    event: Integers
    index: Integers  # within the event
    collection: Integers

    @classmethod
    def read(cls, window: Window, collection: str, relation: str) -> Self:
        name = f"_{collection}_{relation}"
        offsets, (index, identifier) = window.lists(f"{name}.", "index", "collectionID")
        begin, end = link_rows(window, collection, relation, offsets)
        owner = np.repeat(np.arange(len(begin)), end - begin)
        rows = np.arange(len(owner)) + (end - np.cumsum(end - begin))[owner]
        return cls(name, owner, events_of(offsets)[rows], index[rows], identifier[rows].astype(np.uint32))

    def into(self, collection: str, offsets: Integers) -> tuple[Integers, Integers]:
        """The links that lead into a collection, and the rows there that they point to."""
        links = np.flatnonzero(self.collection == collection_id(collection))
        index, event = self.index[links], self.event[links]
        if ((index < 0) | (index >= np.diff(offsets)[event])).any():
            raise InputError(f"{self.name} points past the end of {collection}")
        return links, offsets[event] + index
