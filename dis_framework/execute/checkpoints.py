"""Checkpoints: the sums of finished chunks on disk, merged as the run goes, and kept for the next run.

Each file says which ranges of which sources its sums hold, and is only ever written whole. So whenever a run
is killed, and whatever its workers still write, the next one can tell which files to trust.
"""

import shutil
import uuid
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ..fill.archive import from_arrays, to_arrays
from ..fill.output import Output, packed
from ..support.files import atomic
from .fingerprint import digest
from .samples import Item

# A slice's files are merged when together they are this much larger than the largest. Merging after every
# chunk would take a time that grows with the square of their number.
MERGE_AT = 1.25
FREE, CLAIMED = ".free.npz", ".claimed.npz"  # a worker claims the files that it merges by renaming them


class Span(NamedTuple):
    """A range of one source, as the source was when it was read."""

    source: str  # its stamp
    start: int
    stop: int

    @classmethod
    def of(cls, item: Item) -> Self:
        return cls(item.stamp, item.start, item.stop)


class Checkpoint(NamedTuple):
    """The content of one file."""

    spans: list[Span]
    sums: Output


@dataclass(frozen=True)
class Checkpoints:
    """The folder with the checkpoints of one analysis. Slices have files of their own."""

    folder: Path

    @classmethod
    def of(cls, key: str, parent: Path) -> Self:
        """The folder of a fingerprint of the code, the settings and the models. Any other is removed."""
        folder = parent.resolve() / key
        for outdated in set(parent.resolve().glob("*")) - {folder}:
            shutil.rmtree(outdated, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        return cls(folder)

    def restore(self, chunks: Iterable[Span]) -> tuple[set[Span], Output]:
        """The chunks that are done, and their sums. A file that holds anything else is removed."""
        by_start = {(chunk.source, chunk.start): chunk for chunk in chunks}
        done, sums = set[Span](), Output()
        for path in self._sizes("[!.]*.npz"):
            checkpoint = _read(path)
            held = None if checkpoint is None else _chunks_in(checkpoint.spans, by_start)
            if checkpoint is None or held is None or not done.isdisjoint(held):
                path.unlink(missing_ok=True)
                continue
            done.update(held)
            sums = packed(sums, checkpoint.sums)
            _renamed(path, FREE)  # a killed worker may have claimed it
        return done, sums

    def add(self, slice_name: str, chunks: Iterable[Span], sums: Output) -> None:
        """Keep the sums of some chunks, unless this worker does not see the folder."""
        if self.folder.is_dir():
            self._write(slice_name, Checkpoint(list(chunks), sums))
            self._merge(slice_name)

    def complete(self, slice_name: str, chunks: Iterable[Span], sums: Output) -> None:
        """Keep a whole slice's sums in the place of the workers' files, which may lack some or all chunks."""
        parts = self._sizes(f"{digest(slice_name)}.*")
        self._write(slice_name, Checkpoint(_joined(chunks), sums))
        for path in parts:
            path.unlink(missing_ok=True)

    def _merge(self, slice_name: str) -> None:
        """Make one file of a slice's free ones, once that is worth it."""
        sizes = self._sizes(f"{digest(slice_name)}.*{FREE}")
        if sum(sizes.values()) <= MERGE_AT * max(sizes.values(), default=0):
            return
        claimed = [own for path in sizes if (own := _renamed(path, CLAIMED))]
        spans, sums = list[Span](), Output()
        for checkpoint in filter(None, map(_read, claimed)):
            # dask repeats the chunks of a lost worker, also those that it had finished.
            if not _overlap([*spans, *checkpoint.spans]):
                spans, sums = _joined([*spans, *checkpoint.spans]), packed(sums, checkpoint.sums)
            del checkpoint  # before the next is read
        if spans:
            self._write(slice_name, Checkpoint(spans, sums))
        for path in claimed:
            path.unlink(missing_ok=True)

    def _sizes(self, pattern: str) -> dict[Path, int]:
        """The files' sizes, the largest first."""
        sizes = {}
        for path in self.folder.glob(pattern):
            with suppress(FileNotFoundError):  # another worker has claimed it
                sizes[path] = path.stat().st_size
        return dict(sorted(sizes.items(), key=lambda pair: -pair[1]))

    def _write(self, slice_name: str, checkpoint: Checkpoint) -> None:
        sources = np.array([span.source for span in checkpoint.spans], dtype=bytes)
        ranges = np.array([(span.start, span.stop) for span in checkpoint.spans])
        with atomic(self.folder / f"{digest(slice_name)}.{uuid.uuid4().hex}{FREE}") as partial:
            np.savez(
                partial, allow_pickle=False, sources=sources, ranges=ranges, **to_arrays(checkpoint.sums)
            )


def _read(path: Path) -> Checkpoint | None:
    """A file's content, or None if a crash or a full disk left it damaged."""
    try:
        with path.open("rb") as stream, np.load(stream) as arrays:
            sources, ranges = arrays["sources"].astype(str).tolist(), arrays["ranges"].tolist()
            spans = [Span(source, *ends) for source, ends in zip(sources, ranges, strict=True)]
            return Checkpoint(spans, from_arrays(arrays))
    except (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile):
        return None


def _renamed(path: Path, ending: str) -> Path | None:
    """The file under a new name, or None if another worker was quicker."""
    slice_hash = path.name.partition(".")[0]
    try:
        return path.rename(path.with_name(f"{slice_hash}.{uuid.uuid4().hex}{ending}"))
    except FileNotFoundError:
        return None


def _chunks_in(spans: Iterable[Span], by_start: Mapping[tuple[str, int], Span]) -> list[Span] | None:
    """The chunks that make up the spans exactly, or None if there are no such chunks."""
    chunks = []
    for source, start, stop in spans:
        while start < stop:
            chunk = by_start.get((source, start))
            if chunk is None or not start < chunk.stop <= stop:
                return None
            chunks.append(chunk)
            start = chunk.stop
    return chunks


def _overlap(spans: Iterable[Span]) -> bool:
    return any(a.source == b.source and b.start < a.stop for a, b in pairwise(sorted(spans)))


def _joined(spans: Iterable[Span]) -> list[Span]:
    """The spans, with those that follow each other made one."""
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and (joined[-1].source, joined[-1].stop) == (span.source, span.start):
            joined[-1] = joined[-1]._replace(stop=span.stop)
        else:
            joined.append(span)
    return joined
