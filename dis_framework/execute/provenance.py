"""Recording a run's provenance: the date, the analysis file's commit, and a checksum of each input."""

import hashlib
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from ..config.analysis import Analysis
from ..model.errors import InputError
from ..model.event_file import is_url
from ..results.provenance import InputFile, Provenance
from ..support.files import PathLike, atomic, with_home
from .fingerprint import file_stamp
from .samples import Catalogue

# A run may read a few branches of a huge file. So only this much is summed whole, in about 20 ms.
WHOLE_BYTES = 16 * 2**20
PIECES, PIECE_BYTES = 16, 2**16  # of a larger file
THREADS = 16  # they wait for the disk or the server


def started(analysis_file: PathLike | None = None, *, is_changed: bool = False) -> Provenance:
    """The provenance of a run that starts now. `is_changed`: a script changed the file's settings."""
    date = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    if analysis_file is None:
        return Provenance(date)
    file = Path(analysis_file).resolve()
    commit = _git(file.parent, "rev-parse", "--verify", "HEAD")
    if commit is None:
        return Provenance(date, analysis_file=str(analysis_file))
    committed = _git(file.parent, "rev-parse", f"HEAD:./{file.name}")
    is_edited = committed is None or committed != _git(file.parent, "hash-object", "--", file.name)
    return Provenance(date, (), str(analysis_file), commit, is_edited or is_changed)


def _git(folder: Path, *arguments: str) -> str | None:
    """What git prints, or None if it fails or is not installed."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode().strip()


def with_inputs(
    provenance: Provenance, analysis: Analysis, catalogue: Catalogue, memo: Path | None = None
) -> Provenance:
    """With the checksum of every input. The file `memo` spares the next run those that have not changed."""
    named = [Path(with_home(path)) for path in analysis.further_paths()]
    further = [str(file) for path in named for file in (path, *sorted(path.glob("[!.]*"))) if file.is_file()]
    paths, known = list(dict.fromkeys([*catalogue.paths, *further])), _remembered(memo)

    def described(path: str) -> tuple[str, InputFile]:
        try:
            stamp = file_stamp(path)
            return stamp, InputFile(path, *(known.get(stamp) or _checksum(path, stamp)))
        except OSError as error:
            raise InputError(f"{path}: cannot be read for its checksum ({error})") from error

    with ThreadPoolExecutor(THREADS) as pool:
        files = list(pool.map(described, paths))
    if memo is not None and files:
        with atomic(memo) as partial:
            partial.write_text(json.dumps({stamp: file[1:] for stamp, file in files}))
    return replace(provenance, files=tuple(file for _, file in files))


def _remembered(memo: Path | None) -> dict[str, Any]:
    try:
        return dict(json.loads(memo.read_text())) if memo else {}
    except (OSError, ValueError):  # there is none yet, or it is damaged
        return {}


@lru_cache(maxsize=100_000)
def _checksum(path: str, stamp: str) -> tuple[int, str, bool]:
    """A file's size, its SHA-256, and whether that is of pieces. The stamp is only the cache's key."""
    filesystem, name = fsspec.url_to_fs(path) if is_url(path) else (LocalFileSystem(), path)
    size = filesystem.size(name)
    if size is None or size <= WHOLE_BYTES:  # a server that gives no size gives no pieces either
        content = filesystem.cat_file(name)
        return len(content), hashlib.sha256(content).hexdigest(), False
    checksum = hashlib.sha256(b"%d" % size)
    for piece in range(PIECES):
        start = piece * (size - PIECE_BYTES) // (PIECES - 1)
        checksum.update(filesystem.cat_file(name, start=start, end=start + PIECE_BYTES))
    return size, checksum.hexdigest(), True
