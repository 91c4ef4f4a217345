"""Keeping generated events on disk, so that a generator runs once for several passes over them."""

import os
import pickle
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..inputs.sources import DetectedSource, GeneratedSource
from ..model.events import Events
from ..plugin.protocols import Source
from ..support.files import atomic, safe_name
from .samples import Catalogue


@dataclass(frozen=True)
class KeptSource(GeneratedSource):
    """A generator's events, with each block in a file from the first time that it is read.

    A worker that does not see the folder generates the block again, and its seed gives the same events.
    """

    label: str
    folder: Path = field(metadata={"is_derived": True})  # it has no say in the key of a checkpoint

    def block(self, start: int, stop: int) -> Events:
        file = self.folder / f"{self.label}.{start}-{stop}.pickle"
        if not os.access(self.folder, os.W_OK):
            return super().block(start, stop)
        if file.exists():
            events: Events = pickle.loads(file.read_bytes())
            return events
        events = super().block(start, stop)
        with atomic(file) as partial:
            partial.write_bytes(pickle.dumps(events))
        return events


def keep_generated(catalogue: Catalogue, folder: Path) -> None:
    """Let the generators keep their events in a private folder, which serves one set of samples only."""

    def kept(source: Source, label: str) -> Source:
        if isinstance(source, DetectedSource):
            return replace(source, source=kept(source.source, label))
        if isinstance(source, GeneratedSource):
            return KeptSource(source.generator, source.beams, source.count, source.seed, label, folder)
        return source

    for name, sources in catalogue.sources.items():
        sources[:] = [listed._replace(source=kept(listed.source, safe_name(name))) for listed in sources]
