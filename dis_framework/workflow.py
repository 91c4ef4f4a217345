"""The whole line, from an analysis to its output folder."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from .config.analysis import Analysis, Fileset
from .execute import CHUNK_SIZE
from .execute.designs import analyses_of
from .execute.executors import Execution
from .execute.kept import Kept, keeping
from .execute.provenance import started
from .execute.running import calibrate_alone, process
from .model.errors import InputError
from .results.calibration_summary import Calibrated
from .results.designs import DesignScan
from .results.provenance import Provenance
from .results.result import Result
from .support.files import PARTIAL, PathLike, refuse_overwriting, safe_name
from .support.lock import locked


@dataclass(frozen=True)
class _Job:
    """What `run`, `scan` and `calibrate` make of the arguments that they share."""

    analysis: Analysis
    file: list[PathLike]  # the analysis's own, if it has one. No output may overwrite it.
    start: Provenance
    execution: Execution
    chunk_size: int

    @classmethod
    def of(
        cls,
        analysis: Analysis | PathLike,
        designs: Mapping[str, Any] | None = None,
        /,
        *,
        fileset: Fileset | None = None,
        chunk_size: int = CHUNK_SIZE,
        keep_gigabytes: float | None = None,
        **where: Any,
    ) -> Self:
        file = [] if isinstance(analysis, Analysis) else [analysis]
        described = analysis if isinstance(analysis, Analysis) else Analysis.from_file(analysis)
        if designs is not None:
            described = described.replace(designs=designs)
        if keep_gigabytes is not None:
            described = described.replace(keep_gigabytes=keep_gigabytes)
        start = started(*file, is_changed=bool(fileset or designs))
        return cls(described.with_fileset(fileset), file, start, Execution(**where), chunk_size)

    def spare_inputs(self, *outputs: Path) -> None:
        from .output.folder import input_files

        refuse_overwriting(outputs, chain(input_files(self.analysis), self.file))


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
    keep_gigabytes: float | None = None,
    progress: bool = False,
) -> Result:
    """Run an analysis.

    Args:
        analysis: An `Analysis`, or the path of its file.
        output: A folder for the report and tables. It keeps generated events, models and sums for the next
            run, or for one that was interrupted. It takes one run at a time. Without it nothing is written.
        fileset: A coffea fileset, whose datasets give the files of the samples of the same names.
        executor: "iterative", "futures" or "dask", or one of coffea's executor objects.
        workers: How many local processes; by default one per core.
        scheduler: The address of a running dask scheduler.
        client: A dask client.
        chunk_size: Events per chunk. The result does not depend on it.
        keep_gigabytes: The most that generated events may take in `output`; by default the analysis's.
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
    where = {"executor": executor, "workers": workers, "scheduler": scheduler, "client": client}
    job = _Job.of(
        analysis,
        fileset=fileset,
        chunk_size=chunk_size,
        keep_gigabytes=keep_gigabytes,
        progress=progress,
        **where,
    )
    if output is None:
        return _run(job, None)
    from .output.folder import spare_inputs

    spare_inputs(job.analysis, Path(output), job.file)
    return _run(job, Path(output))


def _run(job: _Job, folder: Path | None, events: Path | None = None) -> Result:
    """`events` is a folder for the generated events, if they are not to lie in the run's own."""
    gigabytes = job.analysis.keep_gigabytes
    if folder is None:
        kept = Kept(events=events, gigabytes=gigabytes)
        result = process(job.analysis, job.execution, job.chunk_size, kept, job.start)
        result.require_passed()
        return result
    from .output.folder import replace_outputs

    with locked(folder), keeping(folder, gigabytes) as kept:
        kept = replace(kept, events=events or kept.events)
        result = process(job.analysis, job.execution, job.chunk_size, kept, job.start)
        replace_outputs(result, folder)  # a run that a check stops gets its report too
        result.require_passed()
    return result


def scan(
    analysis: Analysis | PathLike,
    designs: Mapping[str, Any] | None = None,
    output: PathLike | None = None,
    **options: Any,
) -> DesignScan:
    """Run an analysis with each of several detectors, on events that are generated once.

    Args:
        analysis: An `Analysis`, or the path of its file. Its samples must be at the generator's level.
        designs: Detectors by name, each to take the place of the samples' own; by default the analysis's.
        output: A folder for designs.pdf, designs.txt, and a folder of each design as `run` writes it.
        **options: Those of `run`, such as `workers`.

    Example:
        >>> samples = {"mc": {"simulate": {"events": 5000, "q2_min": 200}}}
        >>> bins = {"x": {"truth": {"x": [0.005, 0.03, 0.3]}}}
        >>> analysis = disfw.Analysis(beams="27.6x920", methods=["el"], samples=samples, measurements=bins)
        >>> designs = {"zeus": "zeus-gaussian", "coarse": {"base": "zeus-gaussian", "energy_constant": 0.05}}
        >>> list(disfw.scan(analysis, designs).results)
        ['zeus', 'coarse']
    """
    job = _Job.of(analysis, designs, **options)
    analyses = analyses_of(job.analysis)
    if output is None:
        with TemporaryDirectory(prefix=PARTIAL) as events:
            return _scan(job, analyses, None, Path(events))
    from .output.folder import remove_leftovers, spare_inputs
    from .output.scan_files import FIGURE, TABLE, write_scan

    folder = Path(output)
    job.spare_inputs(folder / TABLE, folder / FIGURE)
    for design in analyses:
        spare_inputs(job.analysis, folder / safe_name(design), job.file)
    with locked(folder), keeping(folder, job.analysis.keep_gigabytes) as kept:
        remove_leftovers(folder)
        scanned = _scan(job, analyses, folder, kept.events)
        write_scan(scanned, folder)
    return scanned


def _scan(
    job: _Job, analyses: Mapping[str, Analysis], folder: Path | None, events: Path | None
) -> DesignScan:
    """One run for each design, with the same workers and the same folder of generated events."""
    results = {}
    with job.execution.started() as dispatch:
        for design, analysis in analyses.items():
            own = replace(job, analysis=analysis, execution=Execution(dispatch.executor))
            try:
                results[design] = _run(own, folder and folder / safe_name(design), events)
            except InputError as error:  # `about` would drop the result that a failed check carries
                error.args = (f"design {design}: {error}",)
                raise
    return DesignScan(results)


def calibrate(analysis: Analysis | PathLike, output: PathLike | None = None, **options: Any) -> Calibrated:
    """Fit the curves that a run with `calibrate = true` would, but train and unfold nothing.

    Args:
        analysis: An `Analysis`, or the path of its file. Its `calibrate` may give the floors.
        output: A folder for calibration.toml, to paste into the analysis file, and calibration.pdf.
        **options: Those of `run`, such as `workers`.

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
    job = _Job.of(analysis, **options)
    if output is None:
        return calibrate_alone(job.analysis, job.execution, job.chunk_size, Kept()).required_to_fit()
    from .output.calibration_files import PLOTS, TABLE, write_calibration

    folder = Path(output)
    job.spare_inputs(folder / TABLE, folder / PLOTS)
    with locked(folder), keeping(folder, job.analysis.keep_gigabytes) as kept:
        calibrated = calibrate_alone(job.analysis, job.execution, job.chunk_size, kept)
        write_calibration(calibrated, folder)
    return calibrated.required_to_fit()
