"""The whole line, from an analysis to its output folder."""

import shutil
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from .config.analysis import Analysis, Fileset
from .execute import CHUNK_SIZE
from .execute.executors import Execution
from .execute.running import calibrate_alone, process
from .results.calibration_summary import Calibrated
from .results.result import Result
from .support.files import PathLike, refuse_overwriting
from .support.lock import locked

CHECKPOINTS = ".disfw-checkpoints"


def _described(analysis: Analysis | PathLike, fileset: Fileset | None) -> Analysis:
    """The analysis, read from its file if need be, with the fileset's files."""
    settings = analysis if isinstance(analysis, Analysis) else Analysis.from_file(analysis)
    return settings.with_fileset(fileset)


def _unfolded(result: Result, execution: Execution) -> Result:
    """With its unbinned measurements fitted. The executor starts again only if they need a bootstrap."""
    result.require_passed()

    def spread(function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        with execution.started() as dispatch:
            return dispatch.map("Replicas", function, tasks)

    result.fits(spread)
    return result


def run(
    analysis: Analysis | PathLike,
    output: PathLike | None = None,
    *,
    fileset: Fileset | None = None,
    executor: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    chunk_size: int = CHUNK_SIZE,
    progress: bool = False,
) -> Result:
    """Run an analysis.

    Args:
        analysis: An `Analysis`, or the path of its file.
        output: A folder for the report and tables. It keeps trained models for the next run, and lets one
            that was interrupted go on. It takes one run at a time. Without it nothing is written.
        fileset: A coffea fileset, whose datasets give the files of the samples of the same names.
        executor: "iterative", "futures" or "dask", or one of coffea's executor objects.
        workers: How many local processes; by default one per core.
        scheduler: The address of a running dask scheduler.
        client: A dask client.
        chunk_size: Events per chunk. The result does not depend on it.
        progress: Whether to show progress bars.

    Raises:
        InputError: Also for a check that fails after the events were read. It then has the sums as `result`.

    Example:
        >>> samples = {"mc": {"simulate": {"events": 5000, "q2_min": 200}}}
        >>> bins = {"x": {"truth": {"x": [0.005, 0.03, 0.3]}}}
        >>> analysis = disfw.Analysis(beams="27.6x920", methods=["da"], samples=samples, measurements=bins)
        >>> disfw.run(analysis)["x", "da"].spectrum.values.shape
        (2,)
    """
    described = _described(analysis, fileset)
    execution = Execution(executor, workers, scheduler, client, progress)
    if output is None:
        return _unfolded(process(described, execution, chunk_size, None, None), execution)
    from .output.folder import replace_outputs, spare_inputs

    folder = Path(output)
    spare_inputs(described, folder, [] if isinstance(analysis, Analysis) else [analysis])
    with locked(folder):
        result = process(described, execution, chunk_size, folder / "models", folder / CHECKPOINTS)
        if result.open_findings and not result.is_refused:
            replace_outputs(result, folder)  # the checkpoints stay too, so the next run reads no events
        replace_outputs(_unfolded(result, execution), folder)
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    return result


def calibrate(
    analysis: Analysis | PathLike,
    output: PathLike | None = None,
    *,
    fileset: Fileset | None = None,
    executor: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    chunk_size: int = CHUNK_SIZE,
    progress: bool = False,
) -> Calibrated:
    """Fit the curves that a run with `calibrate = true` would, but train and unfold nothing.

    Args:
        analysis: An `Analysis`, or the path of its file. Its `calibrate` may give the floors.
        output: A folder for calibration.toml, to paste into the analysis file, and calibration.pdf.
        fileset: As for `run`.
        executor: As for `run`.
        workers: As for `run`.
        scheduler: As for `run`.
        client: As for `run`.
        chunk_size: As for `run`.
        progress: As for `run`.

    Returns:
        The calibrated `analysis`, which is ready to run, the fitted `corrections`, and the record
        `calibration` with the χ² before and after.

    Raises:
        InputError: Also if the curves do not describe the data. The files are written all the same.

    Example:
        >>> mc = {"simulate": {"events": 20_000, "q2_min": 200}, "detector": "zeus-gaussian"}
        >>> data = {"role": "data", "events": disfw.simulate(9000, "27.6x920", q2_min=200, seed=7,
        ...                                                  detector="zeus-gaussian")}
        >>> analysis = disfw.Analysis(beams="27.6x920", methods=["da"], samples={"mc": mc, "data": data})
        >>> disfw.calibrate(analysis).corrections["calibration of lepton_energy"].value.along
        'lepton_eta'
    """
    described = _described(analysis, fileset)
    execution = Execution(executor, workers, scheduler, client, progress)
    if output is None:
        return calibrate_alone(described, execution, chunk_size).required_to_fit()
    from .output.calibration_files import PLOTS, TABLE, write_calibration
    from .output.folder import input_files

    folder = Path(output)
    own_file = [] if isinstance(analysis, Analysis) else [analysis]
    refuse_overwriting([folder / TABLE, folder / PLOTS], chain(input_files(described), own_file))
    with locked(folder):
        calibrated = calibrate_alone(described, execution, chunk_size)
        write_calibration(calibrated, folder)
    return calibrated.required_to_fit()
