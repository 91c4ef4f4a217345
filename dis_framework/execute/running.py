"""One pass of an analysis over its events, in work items of our own and with checkpoints."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..config.analysis import Analysis
from ..config.corrections import modes_of
from ..fill.output import Output, packed
from ..model.errors import InputError
from ..results.calibration_summary import Calibrated
from ..results.provenance import Provenance
from ..results.result import Result
from .calibration import calibrate
from .checkpoints import Checkpoints, Span, spans_of
from .chunks import check_items, noted
from .executors import Dispatch, Execution
from .preparation import Plugins
from .processor import DISProcessor
from .provenance import started, with_inputs
from .samples import Item, open_samples

MAX_CHUNKS = 1_000_000


@dataclass(frozen=True)
class Work:
    """What a worker runs for each item. It carries the method objects, so workers discover no plugins."""

    processor: DISProcessor
    checkpoints: Checkpoints

    def __call__(self, task: tuple[Item, Span]) -> Output:
        item, span = task
        output = self.processor.process_item(item)
        if "sums" in output:
            self.checkpoints.add(item.slice, span, output["sums"])
        return output


def process(
    analysis: Analysis,
    execution: Execution,
    chunk_size: int,
    models: Path | None,
    checkpoints: Path | None,
    generated: Path | None = None,
    start: Provenance | None = None,
) -> Result:
    """Check everything that can be checked, train what needs it, and fill the histograms.

    The folders keep the trained `models`, the sums so far, and the `generated` events for a further pass.
    """
    _require_positive(chunk_size)
    start = start or started()
    if execution.kind != "iterative":
        Plugins(analysis)  # a mistake should not wait for a cluster to start
    with execution.started() as dispatch:
        processor = DISProcessor(
            analysis, models=models, dispatch=dispatch, chunk_size=chunk_size, generated=generated
        )
        for name, sources in processor.catalogue.sources.items():
            if not sources:
                raise InputError(f"samples.{name}: give either files or simulate (or, in Python, events)")
        items = [item for name in processor.fillings for item in processor.catalogue.items(name, chunk_size)]
        if len(items) > MAX_CHUNKS:
            raise InputError(
                f"the samples make {len(items):,} chunks, {MAX_CHUNKS:,} at most; raise the chunk size"
            )
        memo = checkpoints and checkpoints.with_name(".disfw-checksums.json")
        provenance = with_inputs(start, analysis, processor.catalogue, memo)
        if checkpoints is None:
            output, resumed = dispatch("Events", "chunks", processor.process_item, items, Output()), 0
        else:
            output, resumed = _resume(processor, items, dispatch, Checkpoints.of(processor, checkpoints))
    check_items(output["chunks"], items)
    return processor.finished(output, provenance, resumed)


def calibrate_alone(analysis: Analysis, execution: Execution, chunk_size: int) -> Calibrated:
    """The curves that a run would fit. The analysis need not ask for them."""
    if modes_of(analysis.corrections):
        raise InputError("corrections: they hold a calibration already; delete its curves to fit them anew")
    _require_positive(chunk_size)
    plugins = Plugins(analysis.replace(calibrate=analysis.calibrate or True))
    with execution.started() as dispatch:
        fitted = calibrate(plugins, open_samples(plugins.analysis, dispatch), dispatch, chunk_size)
    return Calibrated(fitted.analysis, fitted.record)


def _require_positive(chunk_size: int) -> None:
    if chunk_size < 1:
        raise InputError(f"the chunk size must be positive, not {chunk_size}")


def _resume(
    processor: DISProcessor, items: Sequence[Item], dispatch: Dispatch, checkpoints: Checkpoints
) -> tuple[Output, int]:
    """The output of all items, and how many of them came from checkpoints."""
    spans = spans_of(processor.catalogue, items)
    done, sums = checkpoints.restore(spans)
    notes = (
        noted(item.slice, item.name, item.start, item.stop)
        for item, span in zip(items, spans, strict=True)
        if span in done
    )
    output = {"sums": sums, "chunks": packed(*notes)}
    if tasks := [(item, span) for item, span in zip(items, spans, strict=True) if span not in done]:
        output = dispatch("Events", "chunks", Work(processor, checkpoints), tasks, output)
    for name in processor.fillings:
        checkpoints.merge(name)
    return output, len(done)
