"""Numbers as a table prints them, with digits that follow their errors.

The rule is that of the Particle Data Group, in the introduction to its Review of Particle Physics.
"""

import math
from collections.abc import Container, Iterable
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple, Self

ABSENT = "–"
WITHOUT_ERROR = 4  # significant digits
MOST_DIGITS = 15  # that a float has
IN_FULL = range(-4, 6)  # the powers of ten that are written out
COORDINATES_IN_FULL = range(-6, 7)
LEAST_PART = -5  # the power of ten down to which a small part of an error gets further digits
RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def _decimal(number: float) -> Decimal:
    return Decimal(repr(float(number)))


def _steps(number: float, last: int) -> Decimal:
    """The number in whole units of its last digit."""
    return _decimal(number).scaleb(-last).to_integral_value(ROUND_HALF_UP)


class Digits(NamedTuple):
    """How a value and its errors are written: their last digit and their common factor, as powers of ten."""

    last: int
    factor: int = 0

    @classmethod
    def of(cls, value: float, error: float, in_full: Container[int] = IN_FULL) -> Self:
        """An error keeps two digits if it starts with 100 to 354, and else one. The value ends with it.

        Example:
            >>> from dis_framework.output.digits import Digits
            >>> [Digits.of(0.827, error).text(0.827) for error in (0.0119, 0.0367)]
            ['0.827', '0.83']
        """
        value, error = (abs(each) if math.isfinite(each) else 0.0 for each in (value, error))
        if not (value or error):
            return cls(0)
        first = _decimal(max(value, error)).adjusted()
        last = first - WITHOUT_ERROR + 1
        if error:
            power = _decimal(error).adjusted()
            last = power - (_decimal(error).scaleb(2 - power) < 355)
        last = max(last, first - MOST_DIGITS + 1)
        first = _steps(max(value, error), last).adjusted() + last  # as 9.7 may become 10
        return cls(last, 0 if first in in_full else first)

    @classmethod
    def of_column(cls, values: Iterable[float], errors: Iterable[float]) -> list[Self]:
        """Those of each row, in one notation: if any row needs a power of ten, all have theirs."""
        rows = list(zip(values, errors, strict=True))
        digits = [cls.of(*row) for row in rows]
        return [cls.of(*row, in_full=()) for row in rows] if any(own.factor for own in digits) else digits

    def finer(self) -> Self:
        """With one more digit."""
        return self._replace(last=self.last - 1)

    def showing(self, part: float) -> Self:
        """With up to three more digits, if a part of the error would else read as zero."""
        first = _decimal(part).adjusted()
        is_lost = 0 < part < 0.5 * 10.0**self.last and first >= max(self.last - 3, self.factor + LEAST_PART)
        return self._replace(last=first) if is_lost else self

    def beside(self, error: float) -> Self:
        """Those of an error that is no part of the total, and so may be far larger or smaller."""
        own = self.of(error, error) if error else self
        return self._replace(last=max(self.showing(error).last, own.last))

    def text(self, number: float, *, signed: bool = False) -> str:
        if not math.isfinite(number):
            return ABSENT
        steps = _steps(number, self.last)
        sign = "−" if steps < 0 else "+" * (signed and steps > 0)
        digits = Decimal(abs(int(steps))).scaleb(self.last - self.factor)
        return f"{sign}{digits:f}" + f"×10{str(self.factor).translate(RAISED)}" * bool(self.factor and steps)


def _is_exact(number: float, count: int) -> bool:
    return math.isclose(float(f"{number:.{count}g}"), number, rel_tol=1e-12)


def significant(number: float, count: int, in_full: Container[int] = IN_FULL) -> str:
    """A number that has no error, to so many digits, or to fewer if those are all that it has."""
    if not math.isfinite(number):
        return ABSENT if math.isnan(number) else "−" * int(number < 0) + "∞"
    rounded = Decimal(f"{number:.{count - 1}e}")
    if _is_exact(number, count):
        rounded = rounded.normalize()
    factor = 0 if rounded.adjusted() in in_full else rounded.adjusted()
    return Digits(int(rounded.as_tuple().exponent), factor).text(float(rounded))


def coordinates(numbers: list[float]) -> list[str]:
    """Edges or points: as typed, up to six digits; else to four, or to enough to tell them apart."""
    different = len({f"{number:.9g}" for number in numbers})
    powers = {_decimal(number).adjusted() for number in numbers if number and math.isfinite(number)}
    in_full = COORDINATES_IN_FULL if powers <= set(COORDINATES_IN_FULL) else ()
    for count in range(WITHOUT_ERROR, 10):
        texts = {
            each: significant(each, 6 if _is_exact(each, 6) else count, in_full) for each in set(numbers)
        }
        if len(set(texts.values())) >= different:
            break
    return [texts[number] for number in numbers]
