"""Handing freed memory back to the system."""

import ctypes
import platform

MANY_CELLS = 1_000_000


def release_memory(cells: int) -> None:
    """Work on sparse sums of so many cells leaves holes in glibc's heap, which would add up."""
    if cells > MANY_CELLS and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
