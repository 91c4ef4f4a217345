"""What a run keeps in its output folder for the next one.

Each thing is named by the `fingerprint` of all that it depends on, and is only ever written whole. One that
is missing or damaged is made again, so removing any of it costs only time.
"""

import io
import pickle
import shutil
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ..model.errors import InputError
from ..support.files import PARTIAL, atomic, writing

FOLDER = ".disfw-kept"
FINISHED = "finished"  # this file says that the last run ended well
OF_ARRAYS = ("_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar")  # what NumPy's pickles call

T = TypeVar("T")


@dataclass(frozen=True)
class Kept:
    """The places in which one run keeps things. Without a `folder` it keeps nothing.

    Attributes:
        folder: For the sums, the calibration, the checksums and the unbinned weights.
        models: For trained models.
        events: For generated events. The designs of a scan share it.
        gigabytes: The most that the generated events may take.
        reused: What this run has taken from an earlier one so far.
    """

    folder: Path | None = None
    models: Path | None = None
    events: Path | None = None
    gigabytes: float = 0.0
    reused: list[str] = field(default_factory=list)

    def or_made(self, name: str, key: Callable[[], str], make: Callable[[], T], *classes: type) -> T:
        """What was kept under this name and key. Otherwise it is made, and takes the earlier one's place.

        It may consist of arrays, plain data and these classes.
        """
        if self.folder is None:
            return make()
        file = self.folder / f"{name}.{key()}"
        thing: T | None = load(file, classes)
        if thing is not None:
            self.reused.append(name)
            return thing
        thing = make()
        for earlier in self.folder.glob(f"{name}.*"):
            earlier.unlink(missing_ok=True)
        store(file, thing)
        return thing


@contextmanager
def keeping(output: Path, gigabytes: float) -> Iterator[Kept]:
    """The places in an output folder, which the caller has locked.

    With no gigabytes, all that is kept is what lets an interrupted run go on.
    """
    folder = output.resolve() / FOLDER
    if not gigabytes and (folder / FINISHED).exists():
        shutil.rmtree(folder, ignore_errors=True)
    with writing(folder):
        (folder / "events").mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
        for leftover in [folder / FINISHED, *folder.rglob(f"{PARTIAL}*")]:
            leftover.unlink(missing_ok=True)
    yield Kept(folder, output / "models", folder / "events", gigabytes)
    if gigabytes:
        (folder / FINISHED).touch()
    else:
        shutil.rmtree(folder, ignore_errors=True)


def store(file: Path, thing: Any) -> int:
    """Write a pickle followed by its CRC, and return its size. That is 0 if it cannot be written."""
    content = pickle.dumps(thing, protocol=5)
    try:
        with atomic(file) as partial, partial.open("wb") as stream:
            stream.writelines([content, zlib.crc32(content).to_bytes(4)])
    except (InputError, OSError):  # which only costs the next run time
        return 0
    return len(content)


def load(file: Path, classes: Collection[Any]) -> Any:
    """What `store` wrote, or None if it is missing or damaged."""
    try:
        content = file.read_bytes()
        if zlib.crc32(memoryview(content)[:-4]).to_bytes(4) != content[-4:]:
            return None
        return _DataUnpickler(content, classes).load()
    except (OSError, EOFError, pickle.UnpicklingError):
        return None


class _DataUnpickler(pickle.Unpickler):
    """Builds only arrays and the given classes, since a folder from someone else must not run their code."""

    def __init__(self, content: bytes, classes: Collection[Any]) -> None:
        super().__init__(io.BytesIO(content))
        self._allowed = {(each.__module__, each.__qualname__) for each in classes}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in self._allowed or (module.partition(".")[0] == "numpy" and name in OF_ARRAYS):
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"{module}.{name} is not data")
