"""Naming, reading and writing files with care."""

import os
import re
import tomllib
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..model.errors import InputError

PathLike = str | os.PathLike[str]
PARTIAL = ".partial-"  # starts the name of whatever is still being written


def local(path: PathLike) -> str:
    """A path as it is, and the path behind a `file://` URL."""
    return re.sub(r"^(.*::)?(file|local)://", "", os.fspath(path))


def with_home(path: PathLike) -> str:
    """A path with the home folder in place of a leading `~`, unless that is part of a file's own name."""
    text = str(Path(path))
    if text.startswith("~") and os.path.lexists(text):
        return str(Path(text).absolute())  # so that no library expands it either
    return os.path.expanduser(text)  # noqa: PTH111, as `Path.expanduser` fails on an unknown user


def is_toml(name: object) -> bool:
    """Whether this is the path of a TOML file, and not a plugin or its name."""
    return isinstance(name, os.PathLike) or (isinstance(name, str) and name.lower().endswith(".toml"))


def safe_name(text: str) -> str:
    """A user's name as part of a file name. Different names stay different, on any file system."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", text):
        return text
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', text)[:40].strip('_')}_{zlib.crc32(text.encode()):08x}"


def read_toml(file: Path, max_bytes: int, too_large: str) -> dict[str, Any]:
    try:
        if file.stat().st_size > max_bytes:
            raise InputError(too_large)
        return tomllib.loads(text := file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(error.strerror or str(error)) from error
    except UnicodeDecodeError as error:
        raise InputError("is not UTF-8 text; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        # Escapes make a pasted no-break space or curly quote visible.
        lines = [text.split("\n")[int(number) - 1] for number in re.findall(r"at line (\d+)", str(error))]
        quoted = "".join(f": {line!a:.100}" for line in lines)
        raise InputError(f"is not valid TOML: {error}{quoted}") from error


def refuse_overwriting(outputs: Iterable[PathLike], inputs: Iterable[PathLike | None]) -> None:
    """Raise InputError if an output is one of the inputs, under any name or link."""
    existing = {_identity(path): path for path in outputs if Path(path).exists()}
    for path in map(local, filter(None, inputs if existing else ())):
        if os.path.exists(path) and (output := existing.get(_identity(path))):  # noqa: PTH110
            raise InputError(f"{output}: is also an input; choose another name for the output")


def _identity(path: PathLike) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino


@contextmanager
def writing(target: PathLike) -> Iterator[None]:
    """Name the target in the error of a full disk or a locked folder."""
    try:
        yield
    except OSError as error:
        if error.errno is None or isinstance(error, FileNotFoundError):
            raise
        raise InputError(f"{target}: cannot be written: {os.strerror(error.errno)}") from error


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target}: is a directory; give a file name")
    partial = target.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}{target.suffix}")
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
