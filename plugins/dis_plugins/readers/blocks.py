"""Ranges of rows that suit how a file is stored: in baskets, clusters or row groups."""

from collections.abc import Sequence
from itertools import pairwise

MAX_PIECES = 8  # each piece of a block unpacks the block again


def spans(edges: Sequence[int], size: int) -> list[tuple[int, int]]:
    """Ranges of at most `size` rows that start and stop on edges, or of one block where that is larger."""
    stops = list(edges[:1])
    for before, edge in pairwise(edges):
        if edge - stops[-1] > size and before > stops[-1]:
            stops.append(before)
    return [(start, stop) for start, stop in pairwise([*stops, edges[-1]]) if stop > start]


def chunks(edges: Sequence[int], size: int) -> list[tuple[int, int]]:
    """As `spans`, with a block of twice the size or more in pieces, so that workers can share it."""
    found: list[tuple[int, int]] = []
    for start, stop in spans(edges, size):
        pieces = min(max((stop - start) // size, 1), MAX_PIECES)
        found += pairwise(start + (stop - start) * piece // pieces for piece in range(pieces + 1))
    return found
