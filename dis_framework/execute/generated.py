"""Keeping generated events on disk, so that a generator runs once for many passes and runs."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..inputs.sources import DetectedSource, GeneratedSource
from ..model.beams import Beams
from ..model.entries import Entries
from ..model.events import Events
from ..model.origin import Origin
from ..model.readonly import read_only
from ..model.side import Side
from ..plugin.protocols import Source
from .fingerprint import fingerprint
from .kept import Kept, load, store
from .samples import Catalogue

OF_EVENTS = (Beams, Entries, Events, Origin, Side, read_only)  # what their pickles call
OVERSHOOT = 0.01  # the share of the limit that a worker writes before it looks at the folder's size again


@dataclass(frozen=True)
class BlockFolder:
    """A folder with a file for each block of generated events. A file's time says when it was last needed."""

    path: Path
    limit: float  # in bytes
    now: int  # the start of this run by the client's clock, in ns

    def mark_needed(self, file: Path) -> bool:
        """Whether the file is there."""
        try:
            os.utime(file, ns=(self.now, self.now))
        except OSError:
            return False
        return True

    def trim(self, share: float = 1.0) -> bool:
        """Remove files until the rest fit. False says that there is no room for all that this run needs.

        Those that were needed longest ago go first. Of this run's own the latest go, so that a rerun never
        loses a block that it has yet to read. At most a `share` of the bytes stays.
        """
        files = []
        for file in self.path.glob("[!.]*"):
            with suppress(FileNotFoundError):  # another worker has removed it
                status = file.stat()
                files.append((status.st_mtime_ns, -status.st_ctime_ns, status.st_size, file))
        total = sum(size for *_, size, _ in files)
        excess, has_room = total - min(self.limit, share * total), True
        for needed_at, _, size, file in sorted(files):
            if excess <= 0:
                break
            file.unlink(missing_ok=True)
            excess, has_room = excess - size, needed_at < self.now
        return has_room


@dataclass(frozen=True)
class KeptSource(GeneratedSource):
    """A generator's events, with each block in a file from the first time that it is read.

    A worker that does not see the folder generates the block again, and its seed gives the same events.
    """

    blocks: BlockFolder
    key: str

    def file(self, start: int, stop: int) -> Path:
        return self.blocks.path / f"{self.key}.{start}-{stop}"

    def read(self, start: int, stop: int) -> Iterator[Events]:
        may_write, unchecked = os.access(self.blocks.path, os.W_OK), 0
        for first in range(start, stop, self.generator.block_size):
            last = min(first + self.generator.block_size, stop)
            file = self.file(first, last)
            events: Events | None = load(file, OF_EVENTS)
            if events is None:
                events = self.block(first, last)
                if may_write and (size := store(file, events)):
                    self.blocks.mark_needed(file)
                    unchecked += size
                elif may_write:  # the disk is full, and the result needs room more than these do
                    self.blocks.trim(share=0.5)
                    may_write, unchecked = False, 0
            if unchecked > (0 if last == stop else OVERSHOOT * self.blocks.limit):
                may_write, unchecked = self.blocks.trim(), 0
            yield events


def keep_generated(catalogue: Catalogue, kept: Kept) -> None:
    """Let the generators keep their events as they are before any detector, which is quick."""
    if kept.events is None:
        return
    blocks = BlockFolder(kept.events, 1e9 * kept.gigabytes, time.time_ns())

    def keeping(source: Source, name: str) -> Source:
        if isinstance(source, DetectedSource):
            return replace(source, source=keeping(source.source, name))
        if not isinstance(source, GeneratedSource) or not blocks.limit:
            return source
        key = fingerprint(source.generator, source.beams, source.seed)  # a larger sample starts the same
        own = KeptSource(source.generator, source.beams, source.count, source.seed, blocks, key)
        are_there = [blocks.mark_needed(own.file(*block)) for block in own.split(1)]
        if any(are_there):
            kept.reused.append(f"events of {name}")
        return own

    for name, sources in catalogue.sources.items():
        sources[:] = [listed._replace(source=keeping(listed.source, name)) for listed in sources]
    blocks.trim()
