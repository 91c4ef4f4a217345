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
    KeepOption,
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
    keep_gigabytes: KeepOption = None,
) -> None:
    """Run an analysis: reconstruct, unfold, and write the report and tables."""
    with loading():
        from ..config.analysis import Analysis

        Analysis.from_file(analysis)  # a mistake shows before the slow imports
        from ..workflow import run as run_analysis

    folder = output or beside(analysis, "results")
    with pointing_to_report(folder):
        result = run_analysis(
            analysis,
            folder,
            executor=executor,
            workers=workers,
            scheduler=scheduler,
            chunk_size=chunk_size,
            keep_gigabytes=keep_gigabytes,
            progress=sys.stdout.isatty(),
        )
    print(result)
    if "sums" in result.reused:
        print("\nNo events were read: nothing that acts on them has changed since the last run.")
    elif result.reused:
        print(f"\nTaken from an earlier run: {', '.join(result.reused)}")
    print(f"\nReport: {folder / 'report.html'}")
