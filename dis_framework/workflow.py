"""The whole line, from an analysis to its output folder."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .config.analysis import Analysis, Fileset
from .execute import CHUNK_SIZE
from .execute.designs import analyses_of
from .execute.executors import Execution
from .execute.provenance import started
from .execute.running import calibrate_alone, process
from .model.errors import InputError
from .results.calibration_summary import Calibrated
from .results.designs import DesignScan
from .results.provenance import Provenance
from .results.result import Result
from .support.files import PARTIAL, PathLike, refuse_overwriting, safe_name
from .support.lock import locked

CHECKPOINTS = ".disfw-checkpoints"


def _described(analysis: Analysis | PathLike, fileset: Fileset | None) -> Analysis:
    """The analysis, read from its file if need be, with the fileset's files."""
    settings = analysis if isinstance(analysis, Analysis) else Analysis.from_file(analysis)
    return settings.with_fileset(fileset)


def _own_file(analysis: Analysis | PathLike) -> list[PathLike]:
    """The analysis's file, if it has one. No output may overwrite it."""
    return [] if isinstance(analysis, Analysis) else [analysis]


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
    start = started(*_own_file(analysis), is_changed=bool(fileset))
    if output is None:
        return _run(described, None, execution, chunk_size, start)
    from .output.folder import spare_inputs

    spare_inputs(described, Path(output), _own_file(analysis))
    return _run(described, Path(output), execution, chunk_size, start)


def _run(
    analysis: Analysis,
    folder: Path | None,
    execution: Execution,
    chunk_size: int,
    start: Provenance,
    generated: Path | None = None,
) -> Result:
    if folder is None:
        return _unfolded(process(analysis, execution, chunk_size, None, None, generated, start), execution)
    from .output.folder import replace_outputs

    with locked(folder):
        result = process(
            analysis, execution, chunk_size, folder / "models", folder / CHECKPOINTS, generated, start
        )
        if result.open_findings and not result.is_refused:
            replace_outputs(result, folder)  # the checkpoints stay too, so the next run reads no events
        replace_outputs(_unfolded(result, execution), folder)
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    return result


def scan(
    analysis: Analysis | PathLike,
    designs: Mapping[str, Any] | None = None,
    output: PathLike | None = None,
    *,
    fileset: Fileset | None = None,
    executor: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    chunk_size: int = CHUNK_SIZE,
    progress: bool = False,
) -> DesignScan:
    """Run an analysis with each of several detectors, on events that are generated once.

    Args:
        analysis: An `Analysis`, or the path of its file. Its samples must be at the generator's level.
        designs: Detectors by name, each to take the place of the samples' own; by default the analysis's.
        output: A folder for designs.pdf, designs.txt, and a folder of each design as `run` writes it.
        fileset: As for `run`.
        executor: As for `run`.
        workers: As for `run`.
        scheduler: As for `run`.
        client: As for `run`.
        chunk_size: As for `run`.
        progress: As for `run`.

    Example:
        >>> samples = {"mc": {"simulate": {"events": 5000, "q2_min": 200}}}
        >>> bins = {"x": {"truth": {"x": [0.005, 0.03, 0.3]}}}
        >>> analysis = disfw.Analysis(beams="27.6x920", methods=["el"], samples=samples, measurements=bins)
        >>> designs = {"zeus": "zeus-gaussian", "coarse": {"base": "zeus-gaussian", "energy_constant": 0.05}}
        >>> list(disfw.scan(analysis, designs).results)
        ['zeus', 'coarse']
    """
    described = _described(analysis, fileset)
    described = described if designs is None else described.replace(designs=designs)
    execution = Execution(executor, workers, scheduler, client, progress)
    analyses = analyses_of(described)
    start = started(*_own_file(analysis), is_changed=bool(fileset or designs))
    if output is None:
        return _scan(analyses, None, execution, chunk_size, start)
    from .output.folder import input_files, remove_leftovers, spare_inputs
    from .output.scan_files import FIGURE, TABLE, write_scan

    folder = Path(output)
    own_file = _own_file(analysis)
    refuse_overwriting([folder / TABLE, folder / FIGURE], chain(input_files(described), own_file))
    for design in analyses:
        spare_inputs(described, folder / safe_name(design), own_file)
    with locked(folder):
        remove_leftovers(folder)
        scanned = _scan(analyses, folder, execution, chunk_size, start)
        write_scan(scanned, folder)
    return scanned


def _scan(
    analyses: Mapping[str, Analysis],
    folder: Path | None,
    execution: Execution,
    chunk_size: int,
    start: Provenance,
) -> DesignScan:
    """One run for each design, with the same workers and the same files of generated events."""
    results = {}
    with TemporaryDirectory(prefix=PARTIAL, dir=folder) as generated, execution.started() as dispatch:
        running = Execution(dispatch.executor)
        for design, analysis in analyses.items():
            own = folder and folder / safe_name(design)
            try:
                results[design] = _run(analysis, own, running, chunk_size, start, Path(generated).absolute())
            except InputError as error:  # `about` would drop the result that a failed check carries
                error.args = (f"design {design}: {error}",)
                raise
    return DesignScan(results)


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
    own_file = _own_file(analysis)
    refuse_overwriting([folder / TABLE, folder / PLOTS], chain(input_files(described), own_file))
    with locked(folder):
        calibrated = calibrate_alone(described, execution, chunk_size)
        write_calibration(calibrated, folder)
    return calibrated.required_to_fit()
