"""The objects of a YODA text file as columns: those of YODA 2 (V3), and the older ones of YODA 1."""

import gzip
import json
import math
import re
import zlib
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...measure.spectra.rows import middles
from ...model.arrays import Floats
from ...model.errors import InputError
from .hepdata_files import yaml_documents
from .hepdata_places import interval
from .tables import MAX_SOURCES, Coordinate, decoded, limited, number

MAX_FILE_BYTES = 512 * 2**20  # unpacked; Rivet writes every histogram once for each weight
MAX_OBJECT_BYTES = 64 * 2**20
MAX_AXES = 8
ABSENT = "---"  # in place of an error, and as the line below the annotations
OF_SUMS = "stats"  # YODA's label for the error of a sum of weights
BEGIN = re.compile(r"^[ \t#]*BEGIN[ \t]+(\S+)[ \t]*(.*)", re.MULTILINE)
END = re.compile(r"^[ \t#]*END[ \t]", re.MULTILINE)
KIND = re.compile(
    r"(?:YODA_)?(?:BINNED)?(ESTIMATE|HISTO|PROFILE|SCATTER|COUNTER)(?:([0-3])D|<([DIS](?:,[DIS])*)>)?(?:_V([1-3]))?"
)


class RowPlaces(NamedTuple):
    """Where each row lies along one axis."""

    coordinate: Coordinate
    is_category: bool = False
    labels: tuple[str, ...] = ()  # of an axis of strings


class Columns(NamedTuple):
    """An object's rows. The value is NaN in those that are no measured bin."""

    axes: list[RowPlaces]
    values: Floats
    changes: Mapping[str, Floats]  # by an error's label: up and down, of shape (2, rows)
    annotations: str = ""


def objects_in(path: Path) -> dict[str, list[tuple[str, str]]]:
    """By its path, the type and the text of each object that has it."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
            text = decoded(limited(stream, MAX_FILE_BYTES))
    except FileNotFoundError as error:
        raise InputError("there is no such file") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot be read, or is damaged: {error}") from error
    text, objects = re.sub(r"\r\n?", "\n", text), dict[str, list[tuple[str, str]]]()
    for begin, following in pairwise([*BEGIN.finditer(text), None]):
        assert begin is not None
        body = text[begin.end() : following and following.start()]
        objects.setdefault(begin[2].strip(), []).append((begin[1], body))
    if not objects:
        raise InputError("has no object in YODA's text format, which starts with a line BEGIN YODA_...")
    return objects


def annotation(annotations: str, key: str) -> Any:
    """One annotation, or None. The others are not read, as YODA writes titles that are no valid YAML."""
    lines = re.search(rf"^{key}:.*(?:\n[ \t-].*)*", annotations, re.MULTILINE)
    return next(iter(yaml_documents(lines[0].encode())), {}).get(key) if lines else None


def columns_of(kind: str, body: str) -> Columns:
    """An object's rows, from the text after an object's first line."""
    if not (parts := KIND.fullmatch(kind)) or (parts[1] == "COUNTER") == bool(parts[2] or parts[3]):
        raise InputError(
            f"its type {kind[:60]} is no estimate, scatter, histogram, profile or counter up to V3"
        )
    if not (end := END.search(body)):
        raise InputError("it has no line END, so the file is cut short")
    if len(body) > MAX_OBJECT_BYTES:
        raise InputError(f"is larger than the {MAX_OBJECT_BYTES // 2**20} MB that a table may have")
    family, version = parts[1], int(parts[4] or 1)
    types = parts[3].split(",") if parts[3] else ["D"] * int(parts[2] or 0)
    if len(types) > MAX_AXES:
        raise InputError(f"it has more than {MAX_AXES} axes")
    *above, below = re.split(r"(?m)^[ \t]*---[ \t]*$", body[: end.start()], maxsplit=1)
    annotations, lines = "".join(above), [line.strip() for line in below.split("\n")]
    lines = [line for line in lines if line and line[0] != "#" and (above or "=" not in line)]
    lists = dict(line.split(":", 1) for line in lines if ":" in line)
    rows = [line.split() for line in lines if ":" not in line]
    with np.errstate(all="ignore"):
        if family == "SCATTER":
            columns = _scatter(rows, len(types), annotation(annotations, "ErrorBreakdown"))
        elif version < 3 and family != "COUNTER":
            columns = _with_edges_in_rows(family, rows, len(types))
        else:
            columns = _binned(family, rows, types, lists)
    return columns._replace(annotations=annotations)


def _cell(text: str, row: int) -> float:
    is_absent = text == ABSENT or re.fullmatch(r"(?i)[-+]?(nan|inf)", text)
    return math.nan if is_absent else number(text, f"row {row}: a cell")


def _numbers(rows: Sequence[Sequence[str]], width: int) -> Floats:
    """The columns of rows that all have this width."""
    for row, cells in enumerate(rows, 1):
        if len(cells) != width:
            raise InputError(f"row {row} has {len(cells)} columns, and should have {width}")
    numbers = [[_cell(text, row) for text in cells] for row, cells in enumerate(rows, 1)]
    return np.array(numbers, dtype=np.float64).reshape(-1, width).T


def _listed(lists: Mapping[str, str], key: str, kind: type) -> list[Any]:
    """A line such as `ErrorLabels: ["stat", "sys"]`; empty if there is none."""
    text = lists.get(key, "[]").strip()
    if kind is float and text.startswith("[") and text.endswith("]"):
        return [number(part, f"{key}: an edge") for part in text[1:-1].split(",") if text[1:-1].strip()]
    try:
        items = json.loads(text)
    except (ValueError, RecursionError):
        items = None
    if not isinstance(items, list) or any(type(item) is not kind for item in items):
        wanted = "texts in double quotes" if kind is str else "numbers"
        raise InputError(f"{key} must be a list of {wanted}, and is {text[:60]!a}")
    if kind is int and any(abs(item) >= 2**52 for item in items):
        raise InputError(f"{key} has a number that is too large")
    return items


def _axis(lists: Mapping[str, str], key: str, kind: str) -> RowPlaces:
    """An axis, with NaN for its flow bins: at both ends if it is continuous, and else at the start."""
    edges = _listed(lists, key, {"D": float, "I": int, "S": str}[kind])
    if len(edges) < 1 + (kind == "D"):
        raise InputError(f"{key} is missing, or has no bin")
    if len(set(edges)) < len(edges) or (kind == "D" and edges != sorted(edges)):
        raise InputError(f"{key} repeats a value, or does not rise")
    if kind == "D":
        lower, upper = np.r_[np.nan, edges[:-1], np.nan], np.r_[np.nan, edges[1:], np.nan]
        return RowPlaces(Coordinate(lower, upper, (lower + upper) / 2))
    labels = tuple(edges) if kind == "S" else ()
    if labels and all(ranges := [interval(label) for label in labels]):
        lower, upper, points = np.array([(np.nan,) * 3, *ranges], dtype=np.float64).T
        points = np.where(np.isnan(points), middles(lower, upper), points)
        return RowPlaces(Coordinate(lower, upper, points), labels=labels)
    values = np.r_[np.nan, np.arange(len(labels)) + 1 if labels else edges]  # words are numbered
    return RowPlaces(Coordinate(values - 0.5, values + 0.5, values), True, labels)


def _binned(family: str, rows: list[list[str]], types: list[str], lists: Mapping[str, str]) -> Columns:
    """A row for each cell of a grid, flow included, with the first axis running fastest."""
    axes = [_axis(lists, f"Edges(A{place})", kind) for place, kind in enumerate(types, 1)]
    shape = [len(axis.coordinate.points) for axis in axes]
    if len(rows) != math.prod(shape):
        raise InputError(f"it has {len(rows)} rows, and its edges need {math.prod(shape)} with the flow bins")
    places = np.unravel_index(np.arange(len(rows)), shape, order="F") if axes else ()
    axes = [
        axis._replace(coordinate=Coordinate(*(column[place] for column in axis.coordinate)))
        for axis, place in zip(axes, places, strict=True)
    ]
    if family == "ESTIMATE":
        labels = _listed(lists, "ErrorLabels", str)
        if len(set(labels)) < len(labels) or len(labels) > MAX_SOURCES:
            raise InputError(f"ErrorLabels repeats a label, or has more than {MAX_SOURCES:,}")
        values, *errors = _numbers(rows, 1 + 2 * len(labels))
        changes = {label: np.array([errors[2 * n + 1], errors[2 * n]]) for n, label in enumerate(labels)}
    else:
        filled = len(types) + (family == "PROFILE")  # each has two moments, and each pair a product
        sums = _numbers(rows, 3 + 2 * filled + math.comb(filled, 2))
        divided = [axis.coordinate for axis, kind in zip(axes, types, strict=True) if kind == "D"]
        values, changes = _of_sums(family, sums, len(types), divided)
    masked = _listed(lists, "MaskedBins", int)
    if not all(0 <= row < len(rows) for row in masked):
        raise InputError(f"MaskedBins has a number outside 0 to {len(rows) - 1}")
    values[masked] = np.nan
    for axis in axes:
        values[np.isnan(axis.coordinate.lower)] = np.nan
    return Columns(axes, values, changes)


def _of_sums(
    family: str, sums: Floats, dimensions: int, divided: Sequence[Coordinate]
) -> tuple[Floats, dict[str, Floats]]:
    """What YODA's `mkEstimate` gives: Σw over the bin's size, or a profile's mean with its standard error."""
    weights, squares = sums[:2]
    if family == "PROFILE":
        first, second = sums[2 + 2 * dimensions : 4 + 2 * dimensions]
        variances = abs((second * weights - first**2) / (weights**2 - squares))
        values, errors = first / weights, np.sqrt(variances * squares) / abs(weights)
        errors[np.isclose(weights**2, squares, rtol=1e-5, atol=0)] = np.nan  # one entry has no spread
    else:
        sizes = np.prod([axis.upper - axis.lower for axis in divided], axis=0)
        values, errors = weights / sizes, np.sqrt(squares) / sizes
    return values, {OF_SUMS: np.array([errors, -errors])}


def _with_edges_in_rows(family: str, rows: list[list[str]], dimensions: int) -> Columns:
    """A histogram or profile of YODA 1, whose rows start with their edges."""
    if family == "ESTIMATE" or (family, dimensions) not in {("HISTO", 1), ("HISTO", 2), ("PROFILE", 1)}:
        raise InputError("this type is not read in YODA 1's format; convert the file with yodacnv")
    rows = [cells for cells in rows if cells[0] not in ("Total", "Underflow", "Overflow")]
    columns = _numbers(rows, 12 if dimensions == 2 else 9 if family == "PROFILE" else 7)
    ends = columns[: 2 * dimensions].reshape(dimensions, 2, -1)
    bins = [Coordinate(lower, upper, (lower + upper) / 2) for lower, upper in ends]
    return Columns(list(map(RowPlaces, bins)), *_of_sums(family, columns[2 * dimensions :], dimensions, bins))


def _scatter(rows: list[list[str]], dimensions: int, breakdown: Any) -> Columns:
    """Each coordinate with its errors down and up. The last is the value, and the others' errors are bins."""
    if not dimensions:
        raise InputError("a scatter needs a dimension")
    *places, (values, down, up) = _numbers(rows, 3 * dimensions).reshape(dimensions, 3, -1)
    axes = [RowPlaces(Coordinate(*_joined(at - below, at + above), at)) for at, below, above in places]
    changes: dict[str, Floats] = {}
    try:
        for row, errors in (breakdown or {}).items():
            for label, sides in (errors or {}).items():
                if label not in changes and len(changes) == MAX_SOURCES:
                    raise InputError(f"the table has more than {MAX_SOURCES:,} sources of error")
                place, sizes = range(len(rows)).index(int(row)), [sides["up"], sides["dn"]]
                own = changes.setdefault(label, np.zeros((2, len(rows))))
                own[:, place] = [_cell(size, place + 1) for size in sizes]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError("its ErrorBreakdown should be like {0: {stat: {dn: -1, up: 1}}}") from None
    return Columns(axes, values, changes | {"total" if changes else "": np.array([up, -down])})


def _joined(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The edges, with one value for those that only the rounding of a scatter's numbers sets apart."""
    ends, slack = np.r_[lower, upper], 1e-4 * np.tile(upper - lower, 2)
    order = np.argsort(ends)
    is_new = np.r_[True, ~(np.diff(ends[order]) <= np.minimum(slack[order][1:], slack[order][:-1]))]
    ends[order] = ends[order][is_new[: len(ends)]][np.cumsum(is_new[: len(ends)]) - 1]
    return ends[: len(lower)], ends[len(lower) :]
