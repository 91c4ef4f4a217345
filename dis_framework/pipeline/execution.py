"""Running work items on coffea's executors, with checkpoints. Every executor is built here."""

import io
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from coffea import processor as coffea
from coffea.util import coffea_console
from threadpoolctl import threadpool_limits

from ..model.errors import InputError, about, unknown
from ..model.events import Events
from ..model.files import atomic
from .accounting import check_truth, signature
from .fingerprint import code_stamp, digest, file_stamp
from .processor import RESPONDING, DISProcessor
from .samples import Item
from .tally import Tally

EXECUTORS = ("iterative", "futures", "dask")
MAX_WORKERS = 1024
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Execution:
    """Where the work runs."""

    executor: str | None = None
    workers: int | None = None
    scheduler: str | None = None
    client: Any = None
    progress: bool = False

    def __post_init__(self) -> None:
        if self.kind not in EXECUTORS:
            raise unknown("executor", self.executor, EXECUTORS)
        if self.remote and (self.kind != "dask" or self.workers):
            raise InputError("a scheduler or client goes with the dask executor, and brings its own workers")
        if self.workers is not None and not 0 < self.workers <= (
            1 if self.kind == "iterative" else MAX_WORKERS
        ):
            raise InputError(f"the {self.kind} executor cannot have {self.workers} workers")

    @property
    def remote(self) -> bool:
        return self.scheduler is not None or self.client is not None

    @property
    def kind(self) -> str:
        return self.executor or (
            "dask" if self.remote else "futures" if (self.workers or 1) > 1 else "iterative"
        )

    def start(self, stack: ExitStack) -> Any:
        """A coffea executor with no retries, which would only repeat a bug. The stack stops its workers."""
        common = {"status": self.progress, "unit": "chunks", "desc": "Events", "retries": 0}
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        workers = self.workers or cores
        stack.callback(setattr, coffea_console, "quiet", coffea_console.quiet)
        coffea_console.quiet = not self.progress  # two of the executors ignore `status`
        if self.kind == "iterative":
            return coffea.IterativeExecutor(**common)
        if self.kind == "dask":
            return coffea.DaskExecutor(client=self.client or self._dask_client(stack, workers), **common)
        import loky

        pool = loky.ProcessPoolExecutor(workers, env=ONE_THREAD)
        stack.callback(pool.shutdown, kill_workers=True)
        # This executor prints the traceback of an error that it goes on to raise.
        stack.enter_context(redirect_stderr(io.StringIO()))
        return coffea.FuturesExecutor(pool=pool, workers=workers, **common)

    def _dask_client(self, stack: ExitStack, workers: int | None) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("the dask executor needs an extra: pip install 'dis-framework[dask]'") from None
        if self.scheduler is None:
            local = {
                "n_workers": workers,
                "threads_per_worker": 1,
                "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                "silence_logs": 50,
            }
            return stack.enter_context(Client(host="127.0.0.1", **local))
        try:
            return stack.enter_context(Client(self.scheduler))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach the scheduler {self.scheduler}: {error}") from error


class _Skipped(Exception):
    """Carries a reading error past the processor, whose own errors are never skipped."""


@dataclass(frozen=True)
class Work:
    """What a worker runs for each item. It carries the method objects, so workers discover no plugins."""

    processors: Mapping[str, DISProcessor]
    skippable: frozenset[str]  # samples

    def __call__(self, task: tuple[int, Item, Path | None]) -> Tally:
        number, item, checkpoint = task
        try:
            with about(f"sample {item.sample}"), threadpool_limits(1):
                tally = self._process(item)
        except _Skipped as error:
            tally = Tally(facts={("skipped", item.sample, item.path, str(error))})
        else:
            # A worker that does not see the output folder cannot leave a checkpoint.
            if checkpoint is not None and checkpoint.parent.is_dir():
                with atomic(checkpoint) as partial:
                    np.savez(partial, allow_pickle=False, **tally.to_arrays())
        tally.facts.add(("done", str(number)))
        tally.count(("items",), 1)
        return tally

    def _process(self, item: Item) -> Tally:
        processor, tally, training = self.processors[item.sample], Tally(), item.trained_on
        for number, events in enumerate(self._read(item)):
            if not item.start and not number:
                if processor.role in RESPONDING:
                    with about(item.path or f"sample {item.sample}"):
                        check_truth(events)
                if processor.role != "alternative" and (first := signature(events)):
                    tally.facts.add(("first event", first, item.sample, item.path))
            trained_on = processor.shares.training_events(events, training)
            training -= len(trained_on)
            tally += processor.process(events, trained_on)
            if events.weight.any():
                tally.facts.add(("weighted", item.sample, item.path))
        return tally

    def _read(self, item: Item) -> Iterator[Events]:
        try:
            yield from item.source.read(item.start, item.stop)
        except InputError as error:
            if item.path and item.sample in self.skippable:
                raise _Skipped(error) from error
            raise


def execute(work: Work, items: Sequence[Item], execution: Execution, folder: Path | None) -> Tally:
    """The tally of all items. Those with a checkpoint in `folder` are not run again."""
    tally, tasks = Tally(), []
    for number, (item, checkpoint) in enumerate(zip(items, _checkpoints(work, items, folder), strict=True)):
        if checkpoint is not None and checkpoint.exists():
            with np.load(checkpoint) as arrays:
                tally += Tally.from_arrays(arrays)
            tally.count(("resumed",), 1)
        else:
            tasks.append((number, item, checkpoint))
    if tasks:
        with ExitStack() as stack:
            fresh, _ = execution.start(stack)(tasks, work, Tally())
        done = {("done", str(number)) for number, _, _ in tasks}
        if not done <= fresh.facts or fresh.totals.pop(("items",))[0] != len(tasks):
            raise RuntimeError(f"the executor did not return each of the {len(tasks)} chunks exactly once")
        fresh.facts -= done
        tally += fresh
    return tally


def _checkpoints(work: Work, items: Sequence[Item], folder: Path | None) -> list[Path | None]:
    """A file per item, named after the code, the settings, the models and the item's own file."""
    if folder is None:
        return [None] * len(items)
    current = folder.resolve() / digest(code_stamp(), work)
    for outdated in set(folder.resolve().glob("*")) - {current}:
        shutil.rmtree(outdated, ignore_errors=True)
    current.mkdir(parents=True, exist_ok=True)
    sources = {id(item.source): item for item in items}
    stamps = {key: digest(item.source, item.path and file_stamp(item.path)) for key, item in sources.items()}
    return [
        current
        / f"{digest(stamps[id(item.source)], item.sample, item.start, item.stop, item.trained_on)}.npz"
        for item in items
    ]
