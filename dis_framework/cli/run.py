"""`disfw run`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..execute import CHUNK_SIZE
from .options import loading
from .stored import pointing_to_report


def run(
    analysis: Annotated[Path, Argument(metavar="ANALYSIS.toml", help="The analysis file.")],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="By default results/, beside the analysis file."),
    ] = None,
    executor: Annotated[
        str | None, Option(metavar="iterative|futures|dask", help="Where chunks run.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Local processes; by default one per core.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A running dask scheduler.")] = None,
    chunk_size: Annotated[int, Option(metavar="N", help="Events per chunk.")] = CHUNK_SIZE,
) -> None:
    """Run an analysis: reconstruct, unfold, and write the report and tables."""
    with loading():
        from ..config.analysis import Analysis

        described = Analysis.from_file(analysis)  # a mistake shows before the slow imports
        from ..workflow import run as run_analysis

    folder = output or analysis.with_name(
        "results" if analysis.stem == "analysis" else f"{analysis.stem}-results"
    )
    where = {"executor": executor, "workers": workers, "scheduler": scheduler, "chunk_size": chunk_size}
    with pointing_to_report(folder):
        result = run_analysis(described, folder, **where, progress=sys.stdout.isatty())  # type: ignore[arg-type]
    print(result)
    if result.resumed:
        print(f"\nChunks taken from an interrupted run: {result.resumed}")
    print(f"\nReport: {folder / 'report.html'}")
