"""`disfw scan`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from ..execute import CHUNK_SIZE
from . import options


def scan(
    analysis: options.AnalysisFile,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="By default scan/, beside the analysis file."),
    ] = None,
    executor: options.ExecutorOption = None,
    workers: options.WorkersOption = None,
    scheduler: options.SchedulerOption = None,
    chunk_size: options.ChunkSizeOption = CHUNK_SIZE,
    keep_gigabytes: options.KeepOption = None,
) -> None:
    """Pass the same events through each of the [designs]; compare their errors."""
    with options.loading():
        from ..config.analysis import Analysis

        Analysis.from_file(analysis)  # a mistake shows before the slow imports
        from .. import workflow
        from ..output.scan_files import FIGURE

    folder = output or options.beside(analysis, "scan")
    where = {"executor": executor, "workers": workers, "scheduler": scheduler, "chunk_size": chunk_size}
    print(
        workflow.scan(
            analysis, None, folder, **where, keep_gigabytes=keep_gigabytes, progress=sys.stdout.isatty()
        )
    )
    print(f"\nFigure: {folder / FIGURE}\nEach design's report is in a folder beside it.")
