"""The output folder of a run. Nothing in it changes until everything new is ready."""

import glob
import json
import shutil
import tempfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from ..config.analysis import Analysis
from ..results.result import RESULT_FILE, Result
from ..support.files import PARTIAL, PathLike, local, refuse_overwriting, safe_name, with_home, writing
from ..support.lock import locked
from .exports.csv_and_root import export_csv, export_root
from .report.page import write_report

MANIFEST = ".disfw-files.json"
TABLES = ("tables/*.*.csv", "tables/*.covariance.txt")
OUTPUTS = ("report.html", "results.root", RESULT_FILE, *TABLES, "figures/*.pdf", "events/*.parquet")


def _existing(folder: Path) -> list[Path]:
    return [path for pattern in OUTPUTS for path in folder.glob(pattern)]


def input_files(analysis: Analysis) -> Iterable[str]:
    """The files that an analysis reads. Its globs are searched only once they are needed."""
    paths = [with_home(local(path)) for path in analysis.paths()]
    matches = (match for path in paths if glob.has_magic(path) for match in glob.iglob(path, recursive=True))  # noqa: PTH207
    return chain(paths, matches)


def spare_inputs(analysis: Analysis, folder: Path, further: Iterable[PathLike] = ()) -> None:
    """Refuse a folder in which an output would take the place of a file that the analysis reads."""
    refuse_overwriting(_existing(folder), chain(input_files(analysis), further))


def write_outputs(result: Result, folder: PathLike, *, store: bool = True) -> None:
    """Write report.html, figures/, tables/, events/, results.root and the stored result.

    Args:
        result: What `run` or `load_result` gave.
        folder: Nothing in it changes until all is ready. Then an earlier run's tables and figures go.
        store: Whether to write result.npz too.

    Example:
        >>> samples = {"mc": {"events": disfw.simulate(2000, "27.6x920", q2_min=200)}}
        >>> disfw.write_outputs(disfw.run(disfw.Analysis(methods=["da"], samples=samples)), "results")
        >>> disfw.load_result("results").analysis.labels[0]
        'da'
    """
    with locked(Path(folder)):
        replace_outputs(result, Path(folder), store=store)
    result.require_passed()


def replace_outputs(result: Result, target: Path, *, store: bool = True) -> None:
    """`write_outputs`, for a caller that has locked the folder. A stopped run gets no tables."""
    if result.is_refused:
        result.require_passed()
    spare_inputs(result.analysis, target)
    with writing(target):
        remove_leftovers(target)
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=target) as name:
            staging = Path(name)
            if store:
                result.save(staging / RESULT_FILE)
            write_report(result, staging)  # first, so that the exports do not add to its peak of memory
            unbinned = {} if result.open_findings else result.unbinned
            predicted = not result.analysis.methods and result.analysis.measurements
            if not result.open_findings and (result.measurements or unbinned or predicted):
                export_csv(result, staging / "tables")
                export_root(result, staging / "results.root")
            for measurement, outcome in unbinned.items():
                from .exports.events import export_events

                file = staging / "events" / f"{safe_name(measurement)}.parquet"
                export_events(outcome, file, result.analysis.unbinned[measurement].replicas)
            _swap_in(staging, target)


def remove_leftovers(folder: Path) -> None:
    """Remove the unfinished files of runs that were killed."""
    for path in [*folder.glob(f"{PARTIAL}*"), *folder.glob(f"models/{PARTIAL}*")]:
        shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)


def _earlier_files(folder: Path) -> set[str]:
    try:
        return set(json.loads((folder / MANIFEST).read_text())["files"])
    except (OSError, ValueError, KeyError, TypeError):  # then nothing is known to be ours, and all stays
        return set()


def _swap_in(staging: Path, target: Path) -> None:
    files = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
    (staging / MANIFEST).write_text(json.dumps({"format": 1, "files": files}))
    # An earlier run's tables would pass for this run's. Files that no run wrote are left alone.
    gone = _earlier_files(target) - {*files, RESULT_FILE}
    outdated = [path for path in _existing(target) if path.relative_to(target).as_posix() in gone]
    for file in files:
        (target / file).parent.mkdir(exist_ok=True)
    for file in [*files, MANIFEST]:
        (staging / file).replace(target / file)
    for path in outdated:
        path.unlink()
