"""One writer at a time in an output folder."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from ..model.errors import InputError
from .files import writing

LOCK_FILE = ".disfw-lock"
# The system grants a lock to a whole process, so those of its own threads are told apart here.
_holders: dict[Path, object] = {}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and refuse any other writer while the block lasts.

    The lock is the system's and ends with the process, so the file that a killed run leaves blocks nothing.
    """
    busy = InputError(f"{folder}: another run is writing here; wait for it, or choose another output folder")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    path, holder = folder.resolve() / LOCK_FILE, object()
    if _holders.setdefault(path, holder) is not holder:
        raise busy
    with ExitStack() as stack:
        stack.callback(_holders.pop, path)
        with writing(folder):
            file = stack.enter_context(path.open("ab"))
        if sys.platform != "win32":
            if not _acquire(file, path):
                raise busy
            stack.callback(path.unlink, missing_ok=True)
        yield


def _acquire(file: BinaryIO, path: Path) -> bool:
    """By `lockf`, since forked workers would inherit the lock of `flock` and keep it beyond the run."""
    import fcntl

    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # any other error is from a file system that has no locks
        return error.errno not in (errno.EACCES, errno.EAGAIN)
    # A writer that ended just now has removed the file that we opened.
    return path.exists() and os.path.samestat(os.fstat(file.fileno()), path.stat())
