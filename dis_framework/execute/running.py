"""One pass of an analysis over its events, in work items of our own and with checkpoints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..config.analysis import Analysis
from ..config.corrections import modes_of
from ..fill.output import Output, packed
from ..model.errors import InputError
from ..results.calibration_summary import Calibrated
from ..results.checks.verdict import with_unbinned_judged
from ..results.provenance import Provenance
from ..results.result import Result
from .calibration import calibrate
from .checkpoints import Checkpoints, Span
from .chunks import SMALL_FILE, check_items, noted, tasks_of
from .executors import Dispatch, Execution
from .fingerprint import fingerprint
from .kept import Kept
from .preparation import Plugins
from .processor import DISProcessor, opened
from .provenance import started, with_inputs
from .samples import Item

MAX_CHUNKS = 1_000_000
CHECKSUMS = "checksums.json"


@dataclass(frozen=True)
class Work:
    """What a worker runs for each task. It carries the method objects, so workers discover no plugins."""

    processor: DISProcessor
    checkpoints: Checkpoints | None = None

    def __call__(self, items: Sequence[Item]) -> Output:
        output = Output()
        for item in items:
            output = packed(output, self.processor.process_item(item))
        read = [item for item in items if item.name not in output.get("skipped", {})]
        if self.checkpoints and read:
            self.checkpoints.add(read[0].slice, map(Span.of, read), output.get("sums", {}))
        return output


def process(
    analysis: Analysis,
    execution: Execution,
    chunk_size: int,
    kept: Kept | None = None,
    start: Provenance | None = None,
) -> Result:
    """Check all that can be checked, calibrate, train, fill the sums, and fit the unbinned measurements.

    Each step is spared if its outcome is `kept`. `start` is the provenance, as yet without the inputs.
    """
    kept, start = kept or Kept(), start or started()
    _require_positive(chunk_size)
    if execution.kind != "iterative":
        Plugins(analysis)  # a mistake should not wait for a cluster to start
    with execution.started() as dispatch:
        processor = DISProcessor(analysis, dispatch=dispatch, chunk_size=chunk_size, kept=kept)
        items = _items(processor, chunk_size)
        provenance = with_inputs(
            start, analysis, processor.catalogue, kept.folder and kept.folder / CHECKSUMS
        )
        small = {file.path for file in provenance.files if file.size < SMALL_FILE}
        if kept.folder is None:
            key, resumed = "", 0
            output = dispatch("Events", "chunks", Work(processor), tasks_of(items, small), Output())
        else:
            key = fingerprint(processor.fillings)
            work = Work(processor, Checkpoints.of(key, kept.folder / "sums"))
            output, resumed = _resume(work, items, small, dispatch)
    check_items(output["chunks"], items)
    if resumed:
        kept.reused.append("sums" if resumed == len(items) else f"sums of {resumed} of {len(items)} chunks")
    result = processor.finished(output, provenance, resumed, kept.reused)
    return _with_fits(result, execution, kept, [key, *processor.catalogue.stamps(processor.fillings)])


def _items(processor: DISProcessor, chunk_size: int) -> list[Item]:
    for name, sources in processor.catalogue.sources.items():
        if not sources:
            raise InputError(f"samples.{name}: give either files or simulate (or, in Python, events)")
    items = [item for name in processor.fillings for item in processor.catalogue.items(name, chunk_size)]
    if len(items) > MAX_CHUNKS:
        raise InputError(
            f"the samples make {len(items):,} chunks, {MAX_CHUNKS:,} at most; raise the chunk size"
        )
    return items


def _with_fits(result: Result, execution: Execution, kept: Kept, keys_of_sums: list[str]) -> Result:
    """With its unbinned measurements fitted. The executor starts again only if they need a bootstrap."""
    analysis = result.analysis
    if result.open_findings or not analysis.unbinned:
        return result

    def spread(function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        with execution.started() as dispatch:
            return dispatch.map("Replicas", function, tasks)

    def key() -> str:
        unfoldings = [each.unfolding for each in analysis.unbinned.values()]
        samples = [sample.without_events() for sample in analysis.samples.values()]
        return fingerprint(keys_of_sums, dict(result.skipped), unfoldings, samples, result.variations)

    fits = kept.or_made("unbinned weights", key, lambda: result.fits(spread))
    if "unbinned weights" in kept.reused:
        result = replace(result, stored_fits=fits)
    return with_unbinned_judged(result)


def calibrate_alone(analysis: Analysis, execution: Execution, chunk_size: int, kept: Kept) -> Calibrated:
    """The curves that a run would fit. The analysis need not ask for them."""
    if modes_of(analysis.corrections):
        raise InputError("corrections: they hold a calibration already; delete its curves to fit them anew")
    _require_positive(chunk_size)
    analysis = analysis.replace(calibrate=analysis.calibrate or True)
    Plugins(analysis)  # the calibrated analysis must be ready to run
    with execution.started() as dispatch:
        fitted = calibrate(analysis, opened(analysis, dispatch, kept), dispatch, chunk_size, kept)
    return Calibrated(fitted.analysis, fitted.record)


def _require_positive(chunk_size: int) -> None:
    if chunk_size < 1:
        raise InputError(f"the chunk size must be positive, not {chunk_size}")


def _resume(work: Work, items: Sequence[Item], small: set[str], dispatch: Dispatch) -> tuple[Output, int]:
    """The output of all items, and how many of them came from checkpoints."""
    assert work.checkpoints is not None
    done, sums = work.checkpoints.restore(map(Span.of, items))
    notes = (noted(item.slice, item.name, item.start, item.stop) for item in items if Span.of(item) in done)
    output = {"sums": sums, "chunks": packed(*notes)}
    if left := [item for item in items if Span.of(item) not in done]:
        output = dispatch("Events", "chunks", work, tasks_of(left, small), output)
    # A chunk that could not be read must be tried again, so its slice is not complete.
    incomplete = {item.slice for item in items if item.name in output.get("skipped", {})}
    for name in {item.slice for item in left} - incomplete:
        spans = (Span.of(item) for item in items if item.slice == name)
        work.checkpoints.complete(name, spans, {name: output["sums"].get(name, {})})
    return output, len(done)
