"""Writing events in the native format: a ROOT TTree, and a JSON header with the beams and the origin."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..model.entries import Entries
from ..model.errors import InputError, about
from ..model.events import Events
from ..model.origin import Origin
from ..support.files import PathLike, atomic
from ..support.tables import new_root_file

FORMAT = 2
HEADER = "disfw"
TREE = "events"
BASKET_EVENTS = 100_000
BASKET_EVENTS_WITH_PARTICLES = 10_000


def write(path: PathLike, events: Events | Iterable[Events]) -> None:
    """Write events, or one sample's batches as they come, to a ROOT file that `read` gives back exactly.

    Args:
        path: A name that ends in .root.
        events: `Events`, or any iterable of them with the same beams and columns.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "events.root")
        ...     disfw.write(path, disfw.simulate(100, "27.6x920", q2_min=200))
        ...     len(disfw.read(path))
        100
    """
    with about(path):
        if Path(path).suffix.lower() != ".root":
            raise InputError("events are written as a ROOT file; give a name that ends in .root")
        with atomic(path) as partial, partial.open("w+b") as stream, new_root_file(stream) as file:
            header: dict[str, Any] = {}
            origins: list[tuple[Origin, int]] = []
            for batch in [events] if isinstance(events, Events) else events:
                columns = batch.flat_columns()
                if not origins:
                    beams, header = batch.beams, _layout(columns)
                    tree = file.mktree(TREE, {name: _branch_type(column) for name, column in columns.items()})
                beams.require_joinable(batch.beams)
                if odd := _branches(_layout(columns)) ^ _branches(header):
                    raise InputError(f"only some of the events have {', '.join(sorted(odd))}")
                for basket in _baskets(columns, len(batch)):
                    tree.extend(basket)
                origins.append((batch.origin, len(batch)))
            if not origins:
                raise InputError("there are no events to write")
            described = {"format": FORMAT, "beams": asdict(beams), "origin": Origin.joined(origins).to_dict()}
            file[HEADER] = json.dumps(described | header)


def _layout(columns: dict[str, Any]) -> dict[str, Any]:
    """The names of the flat columns, and the fields of each list of particles."""
    lists = {name: list(column) for name, column in columns.items() if isinstance(column, Entries)}
    return {"columns": [name for name in columns if name not in lists], "lists": lists}


def _branches(layout: dict[str, Any]) -> set[str]:
    return {*layout["columns"], *(f"{name}_{f}" for name, fields in layout["lists"].items() for f in fields)}


def _branch_type(column: Any) -> Any:
    return column.to_awkward().type.content if isinstance(column, Entries) else column.dtype


def _baskets(columns: dict[str, Any], count: int) -> Iterator[dict[str, Any]]:
    """A reader needs a whole basket in memory, so none is large."""
    size = BASKET_EVENTS_WITH_PARTICLES if _layout(columns)["lists"] else BASKET_EVENTS
    for start in range(0, count, size):
        rows = slice(start, start + size)
        yield {
            name: column.of_events(rows).to_awkward() if isinstance(column, Entries) else column[rows]
            for name, column in columns.items()
        }
