"""Text files, plain or compressed."""

import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self
from zipfile import BadZipFile, ZipFile

import fsspec
from isal.igzip import BadGzipFile
from isal.isal_zlib import IsalError

from dis_framework import EventFile, InputError

# Like every format they are known by their first bytes. The names are fsspec's.
COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "xz", b"PK\x03\x04": "zip"}
DAMAGE: tuple[Any, ...] = (EOFError, BadGzipFile, IsalError, lzma.LZMAError, BadZipFile, zlib.error)


@dataclass(frozen=True)
class TextFile:
    path: str
    compression: str | None

    @classmethod
    def of(cls, file: EventFile) -> Self:
        names = (name for mark, name in COMPRESSIONS.items() if file.head.startswith(mark))
        return cls(file.path, next(names, None))

    @contextmanager
    def open(self) -> Iterator[Any]:
        """A stream of the unpacked bytes."""
        try:
            with fsspec.open(self.path, "rb", compression=self.compression, expand=False) as stream:
                yield stream
        except DAMAGE as error:
            raise InputError(
                f"the {self.compression} file is cut off or damaged; copy or generate it again"
            ) from error

    def require_single(self) -> None:
        """Of a zip archive only the first file is read, so the events of any other would be lost."""
        if self.compression != "zip":
            return
        with fsspec.open(self.path, "rb", expand=False) as stream:
            names = [name for name in ZipFile(stream).namelist() if not name.startswith("__MACOSX/")]
        if len(names) > 1:
            raise InputError(f"the zip archive holds {len(names)} files; unpack it, and list them instead")
