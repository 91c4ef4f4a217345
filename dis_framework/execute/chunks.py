"""Handing out the ranges of the sources, and noticing one that is missing or processed twice."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import groupby

from ..fill.output import Output, leaves
from ..model.errors import InputError
from .samples import Item

SMALL_FILE = 4 * 2**20  # bytes; handing out such a file and keeping its sums costs as much as its events
MOST_IN_A_TASK = 20
FEWEST_TASKS = 32  # so that the workers end at about the same time


def tasks_of(items: Sequence[Item], small: Container[str]) -> list[list[Item]]:
    """The items as workers get them: each alone, but a few together if they are whole `small` files."""
    chunks = Counter((item.slice, item.name) for item in items)
    together = min(max(len(items) // FEWEST_TASKS, 1), MOST_IN_A_TASK)

    def kind(item: Item) -> tuple[str, bool]:
        return item.slice, item.name in small and chunks[item.slice, item.name] == 1

    tasks = []
    for (_, is_small), run in groupby(items, kind):
        alike, size = list(run), together if is_small else 1
        tasks += [alike[start : start + size] for start in range(0, len(alike), size)]
    return tasks


def noted(slice_name: str, source: str, start: int, stop: int, entries: int = -1) -> Output:
    """An output's part "chunks". `entries` is the size of a file that someone else cuts up."""
    return {slice_name: {source: {f"{start} {stop} {entries}": 1}}}


def check_items(chunks: Output, items: Iterable[Item]) -> None:
    expected = Counter(
        key for item in items for key, _ in leaves(noted(item.slice, item.name, item.start, item.stop))
    )
    if Counter(dict(leaves(chunks))) != expected:
        raise RuntimeError(f"the executor did not return each of the {expected.total()} chunks exactly once")


def check_files(chunks: Output, listed: Mapping[str, Iterable[str]]) -> None:
    """Every entry of every file must be there once, and every file that a slice lists."""
    for name, paths in listed.items():
        for path in set(paths) - chunks.get(name, {}).keys():
            raise InputError(
                f"{path}: sample {name} lists it, but it is missing from the output; was it skipped?"
            )
    for by_source in chunks.values():
        for path, counts in by_source.items():
            spans = sorted(
                tuple(map(int, key.split())) for key, count in counts.items() for _ in range(count)
            )
            reached, entries = 0, spans[0][2]
            for start, stop, _ in [*spans, (entries, entries, entries)]:
                if start < reached:
                    raise InputError(f"{path}: the entries from {start:,} were processed twice")
                if start > reached:
                    raise InputError(
                        f"{path}: the entries {reached:,} to {start:,} are missing from the output; "
                        "run without maxchunks and skipbadfiles"
                    )
                reached = stop
