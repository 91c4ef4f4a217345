"""`disfw calibrate`"""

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


def calibrate(
    analysis: AnalysisFile,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="By default calibration/, beside the analysis file."),
    ] = None,
    executor: ExecutorOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    chunk_size: ChunkSizeOption = CHUNK_SIZE,
    keep_gigabytes: KeepOption = None,
) -> None:
    """Fit scales and resolutions to the data; write them as [corrections]."""
    with loading():
        from ..config.analysis import Analysis

        Analysis.from_file(analysis)  # a mistake shows before the slow imports
        from .. import workflow
        from ..output.calibration_files import PLOTS, TABLE

    folder = output or beside(analysis, "calibration")
    calibrated = workflow.calibrate(
        analysis,
        folder,
        executor=executor,
        workers=workers,
        scheduler=scheduler,
        chunk_size=chunk_size,
        keep_gigabytes=keep_gigabytes,
        progress=sys.stdout.isatty(),
    )
    print(calibrated)
    print(f"\nCorrections, and how to use them: {folder / TABLE}\nPlots: {folder / PLOTS}")
