"""The errors of a HEPData table. The format has no word for how they are correlated, so labels decide."""

import html
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ...measure.spectra.spectrum import STATISTICAL
from ...measure.spectra.variations import shift_of
from ...model.arrays import Floats
from ...model.errors import InputError, about, unknown
from .hepdata_files import Cell
from .tables import MAX_SOURCES, number

UNCORRELATED, PARTLY, CORRELATED = "sys,uncor,", "sys,partly correlated,", "sys,corr,"
STAT = re.compile(r"stat(s|istical|istics)?\.?( (error|unc)\w*\.?)?", re.IGNORECASE)
TOTAL = re.compile(r"\btot(al)?\b", re.IGNORECASE)
OWN = re.compile(
    r"uncor|\bunc\b|^stat|stat(s|istics?|istical)?\b|^(sys\w*\.?( (error|unc)\w*)?)?$", re.IGNORECASE
)
ROUNDING = 0.1  # by which a total or a matrix may differ from the rounded errors beside it


def is_correlated(label: str) -> bool:
    plain = not (OWN.search(label) or TOTAL.search(label) or label.startswith(PARTLY))
    return plain or label.startswith(CORRELATED)


def unescaped(text: str) -> str:
    return html.unescape(text).replace(r"\$", "$")


def _name(label: str) -> str:
    if STAT.fullmatch(label):
        return STATISTICAL
    prefixes = "|".join([UNCORRELATED, PARTLY, CORRELATED, "syst?, ?"])
    name = unescaped(re.sub(f"^({prefixes})", "", label))
    return "sys" if name in ("", STATISTICAL) and label else name or "error"


def _size(text: str, value: float) -> float:
    """An error as an absolute number. It may be in per cent, and one side may be empty."""
    size = number(text.removesuffix("%").strip() or "0", "an error")
    return size * value / 100 if text.endswith("%") else size


def _changes(cells: Sequence[tuple[int, Cell]], values: Floats) -> dict[tuple[str, int], Floats]:
    """Up and down in each row, by label and by how often the label came before in the row."""
    changes: dict[tuple[str, int], Floats] = {}
    for index, ((row, cell), value) in enumerate(zip(cells, values, strict=True)):
        seen: Counter[str] = Counter()
        with about(f"row {row + 1}"):
            for error in cell.errors:
                if (key := (error.label.strip(), seen[error.label.strip()])) not in changes:
                    if len(changes) == MAX_SOURCES:
                        raise InputError(f"the table has more than {MAX_SOURCES:,} sources of error")
                    changes[key] = np.zeros((2, len(cells)))
                seen[key[0]] += 1
                if error.asymerror and error.symerror is None:
                    changes[key][:, index] = (
                        _size(error.asymerror.plus, value),
                        _size(error.asymerror.minus, value),
                    )
                elif error.symerror and not error.asymerror:
                    changes[key][:, index] = (size := _size(error.symerror, value)), -size
                else:
                    raise InputError("an error needs either symerror or asymerror")
    return changes


def _symmetric(up: Floats, down: Floats) -> Floats:
    """One size for an uncorrelated error: half its span or, in a row where it is one-sided, the whole."""
    return np.where(up * down < 0, abs(up - down) / 2, np.maximum(abs(up), abs(down)))


def sources(
    cells: Sequence[tuple[int, Cell]], values: Floats, uncorrelated: Collection[str]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The three kinds of error that `Spectrum.at_points` takes, and its further attributes."""
    return sources_of(_changes(cells, values), values, uncorrelated)


def sources_of(
    changes: Mapping[tuple[str, int], Floats], values: Floats, uncorrelated: Collection[str]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The errors for `Spectrum.at_points`, from the changes up and down of each label."""
    for label in set(uncorrelated) - {label for label, _ in changes}:
        raise unknown("error label", label, {label for label, _ in changes})
    own: dict[str, Floats] = {}
    sides: dict[str, tuple[Floats, Floats]] = {}
    shifts, totals = {}, {}
    for (label, earlier), (up, down) in changes.items():
        name = _name(label)
        if is_correlated(label) and label not in uncorrelated:
            while name in shifts:
                name = f"{_name(label)} {(earlier := earlier + 1)}"
            shifts[name] = shift_of([up, down], values)
            sides |= {name: (up, down)} if (up != -down).any() else {}
        elif TOTAL.search(label) and not OWN.search(label) and not label.startswith(PARTLY):
            totals[label] = _symmetric(up, down)
        else:
            own[name] = np.hypot(own.get(name, 0.0), _symmetric(up, down))
    # A total adds only what its listed parts leave unexplained. That of the systematics comes first.
    for label in sorted(totals, key=lambda label: "sys" not in label.lower()):
        parts = [e for name, e in own.items() if name != STATISTICAL or "sys" not in label.lower()]
        listed = sum((part**2 for part in [*parts, *shifts.values()]), np.zeros(len(values)))
        if (beyond := totals[label] ** 2 > listed * (1 + ROUNDING)).any():
            own[f"rest of {label}"] = np.sqrt(np.where(beyond, totals[label] ** 2 - listed, 0))
    return (own.pop(STATISTICAL, 0.0), own, shifts), {"sides": sides}
