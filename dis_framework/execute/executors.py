"""coffea's executors, and running tasks on them."""

import io
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import cloudpickle
from coffea import processor as coffea
from coffea.processor.executor import ExecutorBase
from coffea.util import coffea_console

from ..model.errors import InputError, unknown
from ..support.workers import end_with
from .fingerprint import users_modules_by_value

EXECUTORS = ("iterative", "futures", "dask")
MAX_WORKERS = 1024
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# dask's defaults hand every freed array back to the system, and sample each worker's stack all the time.
QUICK_WORKERS = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}

Sum = TypeVar("Sum")


@dataclass(frozen=True)
class _Shipped:
    """A function and its tasks as bytes, with the user's own modules as they are in the client's memory."""

    function: bytes

    def __call__(self, task: bytes) -> Any:
        return pickle.loads(self.function)(pickle.loads(task))


def _numbered(function: Callable[[Any], Any], task: tuple[int, Any]) -> dict[int, Any]:
    return {task[0]: function(task[1])}


@dataclass(frozen=True)
class Dispatch:
    """Runs a function on tasks with a started executor, and adds up what it returns."""

    executor: Any

    @property
    def shows_progress(self) -> bool:
        return bool(self.executor.status)

    def __call__(
        self, what: str, unit: str, function: Callable[[Any], Sum], tasks: Sequence[Any], empty: Sum
    ) -> Sum:
        # coffea draws its bar for every task, even if it shows none.
        if type(self.executor) is coffea.IterativeExecutor and not self.shows_progress:
            return coffea.accumulate(map(function, tasks), empty)  # type: ignore[no-any-return]
        if not isinstance(self.executor, coffea.IterativeExecutor):
            with users_modules_by_value(function, tasks[:1]):
                function, tasks = _Shipped(cloudpickle.dumps(function)), list(map(cloudpickle.dumps, tasks))
        # The futures executor prints the traceback of an error that it goes on to raise.
        noisy = isinstance(self.executor, coffea.FuturesExecutor)
        try:
            with redirect_stderr(io.StringIO()) if noisy else nullcontext():
                total, failure = self.executor.copy(desc=what, unit=unit)(tasks, function, empty)
            if isinstance(failure, BaseException):  # a "recoverable" executor returns it
                raise failure
        except Exception as error:
            if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":
                raise
            raise InputError(
                "a worker died, most often for lack of memory. Use fewer workers or a smaller chunk size; "
                "with an output folder, the same command goes on where this one stopped"
            ) from error
        return total  # type: ignore[no-any-return]

    def map(self, what: str, function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        """What the function returns for each task, in order."""
        done: dict[int, Any] = self(what, "tasks", partial(_numbered, function), list(enumerate(tasks)), {})
        return [done[number] for number in range(len(tasks))]


@dataclass(frozen=True)
class Execution:
    """Where the work runs."""

    executor: Any = None  # a name, or one of coffea's objects
    workers: int | None = None
    scheduler: str | None = None
    client: Any = None
    progress: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.executor, ExecutorBase):
            if self.remote or self.workers:
                raise InputError("an executor object brings its own workers or client")
            return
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
    def kind(self) -> Any:
        return self.executor or (
            "dask" if self.remote else "futures" if (self.workers or 1) > 1 else "iterative"
        )

    @contextmanager
    def started(self) -> Iterator[Dispatch]:
        with ExitStack() as stack:
            yield Dispatch(self._executor(stack))

    @staticmethod
    def here() -> Dispatch:
        """In this process, and quietly."""
        return Dispatch(coffea.IterativeExecutor(status=False, retries=0))

    def _executor(self, stack: ExitStack) -> Any:
        if isinstance(self.executor, ExecutorBase):
            return self.executor
        common = {"status": self.progress, "retries": 0}  # a retry would only repeat a bug
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        workers = self.workers or cores
        stack.callback(setattr, coffea_console, "quiet", coffea_console.quiet)
        coffea_console.quiet = not self.progress  # two of the executors ignore `status`
        if self.kind == "iterative":
            return coffea.IterativeExecutor(**common)
        if self.kind == "dask":
            return coffea.DaskExecutor(client=self.client or self._dask_client(stack, workers), **common)
        import loky

        pool = loky.ProcessPoolExecutor(
            workers, env=ONE_THREAD, initializer=end_with, initargs=(os.getpid(),)
        )
        stack.callback(pool.shutdown, kill_workers=True)
        # With compression, the client would unpack and pack the total for every chunk.
        return coffea.FuturesExecutor(pool=pool, workers=workers, compression=None, **common)

    def _dask_client(self, stack: ExitStack, workers: int | None) -> Any:
        try:
            import dask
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
            stack.enter_context(dask.config.set(QUICK_WORKERS))
            return stack.enter_context(Client(host="127.0.0.1", **local))
        try:
            return stack.enter_context(Client(self.scheduler))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach the scheduler {self.scheduler}: {error}") from error
