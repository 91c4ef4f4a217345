"""`disfw run`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from ..execute import CHUNK_SIZE
from .options import (
    AnalysisFile,
    ChunkSizeOption,
    ExecutorOption,
    SchedulerOption,
    WorkersOption,
    beside,
    loading,
)
from .stored import pointing_to_report


def run(
    analysis: AnalysisFile,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="By default results/, beside the analysis file."),
    ] = None,
    executor: ExecutorOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    chunk_size: ChunkSizeOption = CHUNK_SIZE,
) -> None:
    """Run an analysis: reconstruct, unfold, and write the report and tables."""
    with loading():
        from ..config.analysis import Analysis

        Analysis.from_file(analysis)  # a mistake shows before the slow imports
        from ..workflow import run as run_analysis

    folder = output or beside(analysis, "results")
    where = {"executor": executor, "workers": workers, "scheduler": scheduler, "chunk_size": chunk_size}
    with pointing_to_report(folder):
        result = run_analysis(analysis, folder, **where, progress=sys.stdout.isatty())  # type: ignore[arg-type]
    print(result)
    if result.resumed:
        print(f"\nChunks taken from an interrupted run: {result.resumed}")
    print(f"\nReport: {folder / 'report.html'}")
