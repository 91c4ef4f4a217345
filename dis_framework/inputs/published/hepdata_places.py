"""Where the values of a HEPData table apply, by its independent variables and its qualifiers."""

import html
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...measure.spectra.rows import middles
from ...model.arrays import Mask
from ...model.errors import InputError, unknown
from ...model.quantity import STANDARD, Quantity
from ...model.species import CODES
from .hepdata_files import Cell, Header, Qualifier, Table, Variable
from .remarks import REMARKS
from .tables import KINEMATIC, NUMBER, UNKNOWN_UNIT, Coordinate, Places, axis_name, listed_values, number

# Qualifiers that describe the beams or the data set, by `keyword`.
CONDITIONS = re.compile(r"RE$|SQRT|EP=[12]$|[PE]_?(LAB|BEAM|CM)|POL|.*LUMI|L_?INT|SYS|YEAR|RUN|PERIOD|DATA|$")
SYMBOLS = {
    r"\\geq?|≥|>=": ">",
    r"\\leq?|≤|<=": "<",
    r"\\infty|∞|(?i:inf(inity)?)": "inf",
    r"[−–]": "-",
    r"(?i)\\(math)?rm|\\text|\\[,; ]|[\s${}]": "",
    r"(?i)\(?GeV(/c)?\)?(\^|\*\*)?2?": "",
}
END = rf"({NUMBER}|[-+]?inf)"
RANGE = rf"{END}(?:-|TO|to){END}"
NAME = r"[A-Za-z\\][^<>]*"


class Interval(NamedTuple):
    """A bin with the point that stands for it. A bare value has no width."""

    low: float
    high: float
    point: float | None = None


def interval(text: str) -> Interval | None:
    """The interval in "10", "5.5-8", "5.5 TO 8", "5.5 < Q^2 < 8", "> 5000" or "6.7 (BIN=5.5 TO 8)"."""
    plain = html.unescape(text)
    for symbol, meaning in SYMBOLS.items():
        plain = re.sub(symbol, meaning, plain)
    if re.fullmatch(NUMBER, plain):
        return Interval(*[number(plain, "a value")] * 3)
    if ends := re.fullmatch(RANGE, plain) or re.fullmatch(rf"{END}<{NAME}<{END}", plain):
        low, high = float(ends[1]), float(ends[2])
        return Interval(low, -high if "--" in plain and high < low else high)  # TeX's dash
    if ends := re.fullmatch(rf"({NUMBER})\((?:BIN=)?{RANGE}\)", plain):
        return Interval(float(ends[2]), float(ends[3]), float(ends[1]))
    if end := re.fullmatch(rf"(?:{NAME})?([<>])({NUMBER})", plain):
        return Interval(float(end[2]), math.inf) if end[1] == ">" else Interval(-math.inf, float(end[2]))
    return None


def cell_interval(cell: Cell, what: str) -> Interval:
    """A cell's bin or point. Older records write a bin as one text."""
    if cell.value and cell.value in CODES:  # a species by its name
        return Interval(*[float(CODES[cell.value])] * 3)
    if cell.low is None and cell.high is None:
        return interval(cell.value or "") or Interval(*[number(cell.value or "", what)] * 3)
    low, high = (
        _edge(text or "", f"{what}'s {end}") for end, text in (("low", cell.low), ("high", cell.high))
    )
    return Interval(low, high, None if cell.value is None else number(cell.value, what))


def _edge(text: str, what: str) -> float:
    if infinite := re.fullmatch(r"(?i)([-+]?)\.?inf(inity)?", text):
        return float(f"{infinite[1]}inf")
    return number(text, what)


def keyword(name: str) -> str:
    """A qualifier's name without its markup, as SQRTS for SQRT(S)."""
    return re.sub(r"[\s$\\{}()]", "", name).upper()


def unit(text: str) -> str | None:
    """Our spelling of units such as "PB/GEV**2", "pb/GeV$^2$", "PB*GEV**-2" and "(GeV/c)^2"."""
    if text == UNKNOWN_UNIT:
        return None
    plain = re.sub(r"\\(math)?rm|\\text|\\,|[${}]", "", text).replace("**", "^").replace("²", "^2").strip()
    plain = re.sub(r"(?i)\(gev/c\)|\bgev(/c(\^2)?)?\b", "GeV", plain)
    plain = re.sub(r"\b[NPF]B\b", lambda barn: barn[0].lower(), re.sub(r"/[cC]\^2$", "", plain))
    return re.sub(r"[ *]+GeV\^-([0-9])", r"/GeV^\1", plain).replace("GeV^1", "GeV")


def name_of(header: Header) -> str:
    return axis_name(html.unescape(header.name))


def _quantity(header: Header) -> Quantity:
    name, title, units = name_of(header), html.unescape(header.name), unit(header.units)
    if name in STANDARD and units and units.lower() != str(STANDARD[name].unit).lower():
        raise InputError(f"{title} is in {units}, and not in {STANDARD[name].unit or 'pure numbers'}")
    return Quantity(title.strip("$"), title if re.search(r"(?<!\\)\$", title) else None, units)


def is_place(qualifier: Qualifier) -> bool:
    """Whether it gives a value or limits of a quantity, unlike the reaction, the beams or a remark."""
    if (
        CONDITIONS.match(keyword(qualifier.name))
        or qualifier.name in REMARKS
        or listed_values(qualifier.value)
    ):
        return False
    return name_of(qualifier) in KINEMATIC or interval(qualifier.value) is not None


def stated(column: Variable, name: str) -> Interval:
    """What a column's qualifiers of one name leave of that quantity."""
    intervals = []
    for qualifier in filter(is_place, column.qualifiers):
        if name_of(qualifier) == name:
            if (given := interval(qualifier.value)) is None:
                raise InputError(
                    f"the qualifier {qualifier.name} is {qualifier.value[:40]!r}, which is neither a value "
                    f"nor a range. To read the table without it, give axes={{{name!r}: None}}"
                )
            intervals.append(given)
    lows, highs, points = zip(*intervals, strict=True)
    if max(lows) > min(highs):
        raise InputError(
            f"the qualifiers of {name} leave nothing; to ignore them, give axes={{{name!r}: None}}"
        )
    return Interval(max(lows), min(highs), next((point for point in points if point is not None), None))


def _coordinate(intervals: Sequence[Interval]) -> Coordinate:
    lower, upper, points = np.array(intervals, dtype=np.float64).T
    return Coordinate(lower, upper, np.where(np.isnan(points), middles(lower, upper), points))


def places(table: Table, columns: Sequence[Variable], measured: Mask, ignored: Sequence[str]) -> Places:
    """The places of the measured rows of these columns, one column after the other.

    A qualifier is an axis if the columns differ in it or if it gives a kinematic value, and else a limit.
    """
    column_of, row_of = np.divmod(np.flatnonzero(measured), len(columns[0].values))
    variables = {name_of(variable.header): variable for variable in table.independent_variables}
    if len(variables) < len(table.independent_variables):
        raise InputError(f"two independent variables have one name: {', '.join(variables)}")
    qualifiers = {name_of(each): each for each in columns[0].qualifiers if is_place(each)}
    lists = {
        name_of(each): cut
        for each in columns[0].qualifiers
        if (cut := listed_values(each.value)) and not CONDITIONS.match(keyword(each.name))
    }
    for name in set(ignored) - {*variables, *qualifiers, *lists}:
        raise unknown("axis", name, {*variables, *qualifiers, *lists})
    result = Places(limits={name: cut for name, cut in lists.items() if name not in ignored})
    for name, variable in variables.items():
        if name not in ignored:
            title = variable.header.name
            result.quantities[name] = _quantity(variable.header)
            result.axes[name] = _coordinate(
                [cell_interval(variable.values[row], f"row {row + 1}: {title}") for row in row_of]
            )
    for name, qualifier in qualifiers.items():
        if name in ignored:
            continue
        result.quantities.setdefault(name, _quantity(qualifier))
        first, *others = intervals = [stated(column, name) for column in columns]
        if name in result.axes:
            if set(others) - {first}:
                raise InputError(
                    f"its columns differ in {name}, which is an axis too; choose one with column="
                )
            result.limits.update({name: first[:2]} if first.point is None else {})
        elif set(others) - {first} or (first.point is not None and name in KINEMATIC):
            result.axes[name] = _coordinate([intervals[column] for column in column_of])
        else:
            result.limits[name] = first[:2]
    return result
