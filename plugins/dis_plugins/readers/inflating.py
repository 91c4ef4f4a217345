"""Unpacking ROOT's zlib baskets with ISA-L, which takes half the time."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quickly() -> Iterator[None]:
    """uproot offers ISA-L, but its public switch reaches only writing. Without the private one, zlib does."""
    from uproot import compression

    zlib = getattr(compression, "_decompress_ZLIB", None)
    if zlib is None or not hasattr(zlib, "library"):
        yield
        return
    before, zlib.library = zlib.library, "isal"
    try:
        yield
    finally:
        zlib.library = before
