"""The options that commands share, and their progress bar. Nothing here imports a heavy library."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..model.errors import InputError

AnalysisFile = Annotated[Path, Argument(metavar="ANALYSIS.toml", help="The analysis file.")]
ExecutorOption = Annotated[str | None, Option(metavar="iterative|futures|dask", help="Where chunks run.")]
WorkersOption = Annotated[int | None, Option(metavar="N", help="Local processes; by default one per core.")]
SchedulerOption = Annotated[str | None, Option(metavar="ADDRESS", help="A running dask scheduler.")]
ChunkSizeOption = Annotated[int, Option(metavar="N", help="Events per chunk.")]
KeepOption = Annotated[
    float | None, Option(metavar="GB", help="Disk for generated events, 5 by default; 0 keeps nothing.")
]
Files = Annotated[list[str], Argument(metavar="FILE...", help="Event files, globs or URLs.")]
BeamsOption = Annotated[
    str | None,
    Option(
        "--beams",
        metavar="BEAMS",
        help="As 27.6x920, 18x110,e+,Au197,-25mrad or 10.6xfixed, if the files lack them.",
    ),
]
ColumnOption = Annotated[
    list[str] | None,
    Option("--column", metavar="NAME=BRANCH", help="Map a table's column, as lepton_energy=E[2]/1000."),
]
TreeOption = Annotated[str | None, Option("--tree", metavar="NAME", help="The tree, if a file has several.")]
FrameOption = Annotated[
    str | None,
    Option("--frame", metavar="lab|head-on", help="The frame of a flat table whose beams cross at an angle."),
]
DetectorOption = Annotated[
    str | None,
    Option(
        "--detector", metavar="NAME|FILE.toml", help="The detector to simulate on generator-level events."
    ),
]
LeptonFinderOption = Annotated[
    str | None, Option("--lepton-finder", metavar="NAME", help="How to find the lepton among particles.")
]
WeightOption = Annotated[
    str | None,
    Option("--weight", metavar="NAME", help="Which of a file's weights counts, if not the nominal."),
]
GeneratorCutOption = Annotated[
    str | None,
    Option("--generator-cut", metavar="hadronic|lepton", help="The Q² that the file's generator cut on."),
]
TruthDefinitionOption = Annotated[
    str | None,
    Option("--truth-definition", metavar="hadronic|lepton|isigma", help="How true x, y and Q² are defined."),
]
SeedOption = Annotated[int, Option("--seed", min=0, metavar="N", help="The seed of the random numbers.")]
SettingOption = Annotated[
    list[str] | None, Option("--option", metavar="KEY=VALUE", help="An option of the plugin; repeatable.")
]
MethodSettingOption = Annotated[
    list[str] | None,
    Option("--option", metavar="METHOD.KEY=VALUE", help="A method's option, as kf.estimator=mode."),
]


def beside(analysis: Path, name: str) -> Path:
    """The default output folder. Analysis files in one folder get one each."""
    return analysis.with_name(name if analysis.stem == "analysis" else f"{analysis.stem}-{name}")


def pairs(flag: str, entries: Iterable[str] | None) -> dict[str, str]:
    """Repeated KEY=VALUE options. The registry turns the values into the types that a plugin declares."""
    given: dict[str, str] = {}
    for entry in entries or ():
        key, _, value = (part.strip() for part in entry.partition("="))
        if not key or not value:
            raise InputError(f"{flag} {entry}: write it as KEY=VALUE")
        if key in given:
            raise InputError(f"{flag} {key} is given twice")
        given[key] = value
    return given


def method_settings(entries: Iterable[str] | None) -> dict[str, dict[str, Any]]:
    """Repeated METHOD.KEY=VALUE options, by method."""
    settings: dict[str, dict[str, Any]] = {}
    for name, value in pairs("--option", entries).items():
        method, _, key = name.rpartition(".")
        if not method or not key:
            raise InputError(f"--option {name}={value}: name the method too, as in kf.estimator=mode")
        settings.setdefault(method, {})[key] = value
    return settings


def read_options(
    beams: str | None,
    column: list[str] | None,
    tree: str | None,
    frame: str | None,
    lepton_finder: str | None = None,
    **further: str | None,
) -> dict[str, Any]:
    """Keywords for `read` and `iterate`. Further ones are weight, generator_cut and truth_definition."""
    stated = {"beams": beams, "columns": pairs("--column", column), "tree": tree, "frame": frame}
    return stated | {"lepton_finder": lepton_finder} | further


@contextmanager
def loading() -> Iterator[None]:
    """What libraries load stays to the end, yet searching it for garbage takes a third of a small job."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yield a function of the steps done and the steps in all, if known. Only a terminal shows the bar."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
