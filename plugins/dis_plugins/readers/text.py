"""What the readers of text share: a compiled parser of numbers and of lines of them."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from dis_framework import Floats, InputError, Integers

Bytes = NDArray[np.uint8]
BLOCK = 6 * 2**20  # bytes
LARGEST_EVENT = 64 * 2**20
NEWLINE, SPACE, PLUS, MINUS, POINT, ZERO, NINE, D, E, SMALL_E = b"\n +-.09DEe"
RETURN, TAB = b"\r\t"
SMALL = np.frombuffer(b"0.00", np.uint8)
SKIP = -1  # the row of a word that is not needed
# The scanning kernels allocate nothing, and counting references to their arrays makes reading up to 15%
# slower. numba's switch for that is private, so it is used only where numba has it.
NO_ALLOCATION: dict[str, Any] = {"_nrt": False} if hasattr(numba.core.cpu.CPUTargetOptions, "_nrt") else {}
POWERS = np.array([float(f"1e{n}") for n in range(309)])


def require_small(unfinished: int) -> None:
    if unfinished > LARGEST_EVENT:
        raise InputError(f"an event is larger than {LARGEST_EVENT >> 20} MB, so the file is damaged")


@numba.njit(cache=True, inline="always", error_model="numpy")  # type: ignore[untyped-decorator]
def number(text: Bytes, at: int, powers: Floats) -> tuple[float, int]:
    """The number that starts at a place, or NaN, and where it ends. The text must end in a blank."""
    sign = -1.0 if text[at] == MINUS else 1.0
    at += text[at] == MINUS or text[at] == PLUS
    mantissa = digits = exponent = fraction = 0
    while True:
        digit = np.int64(text[np.uint64(at)]) - ZERO  # an unsigned index saves a check on every byte
        if 0 <= digit <= 9 and mantissa < 10**17:
            mantissa, exponent, digits = 10 * mantissa + int(digit), exponent - fraction, 1
        elif 0 <= digit <= 9:
            exponent += 1 - fraction
        elif digit == POINT - ZERO and not fraction:
            fraction = 1
        else:
            break
        at += 1
    if digits and (text[at] == SMALL_E or text[at] == E or text[at] == D):
        direction = -1 if text[at + 1] == MINUS else 1
        at += 1 + (text[at + 1] == MINUS or text[at + 1] == PLUS)
        power = digits = 0
        while ZERO <= text[at] <= NINE:
            power, digits, at = min(10 * power + (int(text[at]) - ZERO), 9999), 1, at + 1
        exponent += direction * power
    if not digits or exponent >= len(powers):
        return np.nan, at
    if exponent < 0:
        return sign * mantissa / powers[min(-exponent, len(powers) - 1)], at
    return sign * mantissa * powers[exponent], at


@numba.njit(cache=True, inline="always")  # type: ignore[untyped-decorator]
def read_words(
    text: Bytes, at: int, rows: Integers, powers: Floats, table: Floats, entry: int, tight: bool
) -> int:
    """Read a line with one word for each of `rows`. Returns where it ends, or −1 if it is damaged.

    In a `tight` line, where fixed columns are full, the next word may follow at once: "0-0.5", "1.250.001".
    """
    sound = True
    for row in rows:
        sound &= text[np.uint64(at)] > SPACE
        if row == SKIP:
            while text[np.uint64(at)] > SPACE:
                at += 1
                if tight and text[np.uint64(at)] == MINUS and text[np.uint64(at - 1)] <= NINE:
                    break
        else:
            value, at = number(text, at, powers)
            table[entry, row] = value
            sound &= abs(value) < 1e15
            if text[np.uint64(at)] > SPACE and text[at] != MINUS:
                sound &= tight and starts_with(text, at - 1, SMALL)
        while text[np.uint64(at)] == SPACE or text[np.uint64(at)] == TAB:
            at += 1
    return at if sound and (text[at] == NEWLINE or text[at] == RETURN) else -1


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def starts_with(text: Bytes, at: int, letters: Bytes) -> bool:
    place = 0
    while place < len(letters) and text[at + place] == letters[place]:
        place += 1
    return place == len(letters)
