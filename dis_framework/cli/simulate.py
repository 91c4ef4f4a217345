"""`disfw simulate`"""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..model.errors import unknown
from ..support.files import refuse_overwriting
from ..support.workers import end_with
from . import options

if TYPE_CHECKING:
    from ..model.events import Events
    from ..plugin.protocols import Source


def simulate(
    count: Annotated[int, Option("--events", "-n", metavar="N", help="How many events to generate.")],
    beams: Annotated[
        str, Option("--beams", metavar="BEAMS", help="As 27.6x920, 18x275,e+,-25mrad or 10.6xfixed.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="A .root file.")],
    q2_min: Annotated[float | None, Option(metavar="GEV2", help="The lowest Q² to generate.")] = None,
    q2_max: Annotated[float | None, Option(metavar="GEV2", help="The highest Q² to generate.")] = None,
    generator: Annotated[str, Option(metavar="NAME", help="lo, pythia or another plugin.")] = "lo",
    detector: options.DetectorOption = "perfect",
    option: options.SettingOption = None,
    lepton_finder: options.LeptonFinderOption = None,
    seed: options.SeedOption = 0,
    workers: Annotated[int, Option(min=1, metavar="N", help="Processes; the events stay the same.")] = 1,
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave out a column, such as true_particles.")
    ] = None,
) -> None:
    """Generate events, pass them through a detector and write them to a ROOT file."""
    from ..inputs.native import write
    from ..inputs.simulation import simulated_source

    flags = {"q2_min": q2_min, "q2_max": q2_max, "lepton_finder": lepton_finder}
    settings: dict[str, Any] = options.pairs("--option", option)
    settings |= {name: value for name, value in flags.items() if value is not None}
    refuse_overwriting([output], [detector, *map(str, settings.values())])
    source = simulated_source(count, beams, generator, detector, seed, settings)
    cross_sections: list[float] = []

    def batches() -> Iterator["Events"]:
        done = 0
        for events in _in_order(source, workers, drop or []):
            done += len(events)
            cross_sections.append((events.origin.cross_section or 0) * len(events) / count)
            show(done, count)
            yield events

    with options.progress_bar("Simulating") as show:
        write(output, batches())
    sigma = f", σ = {sum(cross_sections):.6g} pb" if all(cross_sections) else ""
    print(f"Wrote {count:,} events at {source.beams}{sigma}, to {output}")


def _block(source: "Source", span: tuple[int, int], dropped: list[str]) -> list["Events"]:
    batches = list(source.read(*span))
    for name in set(dropped) - set(columns := batches[0].columns()):
        raise unknown("column to drop", name, columns)
    return [events.with_columns(**dict.fromkeys(dropped)) for events in batches]


def _in_order(source: "Source", workers: int, dropped: list[str]) -> Iterator["Events"]:
    """The source's blocks, with so few under way that memory stays bounded when writing is the slow part."""
    spans = source.split(1)
    if workers == 1 or len(spans) == 1:
        for span in spans:
            yield from _block(source, span, dropped)
        return
    from concurrent.futures import Future, ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(workers, get_context("spawn"), end_with, (os.getpid(),))
    pending: deque[Future[list[Events]]] = deque()
    try:
        for span in spans:
            pending.append(pool.submit(_block, source, span, dropped))
            if len(pending) > workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
