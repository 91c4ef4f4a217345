"""A table from HEPData as a spectrum."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...measure.spectrum import MAX_POINTS, Spectrum
from ...model.beams import Beams
from ...model.errors import InputError, about, unknown
from ...model.quantity import STANDARD, Quantity
from ...support.files import PathLike
from .hepdata_errors import matrix, sources, with_matrices
from .hepdata_files import Cell, Record, Table, Variable
from .tables import NUMBER, UNKNOWN_UNIT, Coordinate, axis_name, number, stated_beams, tabulated

RANGE = re.compile(rf"({NUMBER}) ?(?:-|TO|to) ?({NUMBER})")
MISSING = ("-", "")
NOT_INCLUSIVE = {"born": "differential", "reduced": "sigma", "f2": "F2", "fl": "FL"}
MATRICES = (" covariance", " statistical covariance")
QUANTITIES = {
    r"^\(?1/sig(ma)?\)?": "normalised",
    r"^sig(ma)?(\((c=)?reduced\)|_?r(ed)?\b|_r,)|^(tilde|widetilde)sigma$": "reduced",
    r"^d[0-9]?\(?sig": "differential",
    r"^n$": "events",
    r"^mult$": "multiplicity",
    r"^f_?2$": "f2",
    r"^f_?l$": "fl",
    r"^asym$": "asymmetry",
    r"^ratio$": "ratio",
    r"^sig/sig$": "nuclear ratio",
}


def read_hepdata(
    path: PathLike,
    table: str | None = None,
    beams: Beams | str | None = None,
    *,
    column: int | str | None = None,
    quantity: str | None = None,
    current: Literal["neutral", "charged"] | None = None,
    axes: Mapping[str, str] | None = None,
    uncorrelated: Collection[str] = (),
    covariance: str | None = None,
    statistical: str | None = None,
) -> Spectrum:
    """A table in HEPData's YAML as a spectrum.

    An error with a name of its own is a correlated systematic. Those labelled as statistical, as
    uncorrelated, only as "sys" or not at all are uncorrelated. Rows with a dash for their value are left out.

    Args:
        path: A record's archive, folder or submission.yaml, or one table's file.
        table: Its name, if there are several.
        beams: Such as "27.5x920,e+", if the table does not give both energies.
        column: The dependent variable, by its name or its number from 1, if several have errors. Columns that
            differ only in a qualifier such as Q² are read together, with that as a further axis.
        quantity: Such as "reduced" or "born", if the column's name does not tell.
        current: If the reaction does not tell.
        axes: New names for some axes.
        uncorrelated: Further labels of errors that are uncorrelated between rows.
        covariance: The table or file with the total covariance or correlation. Our own exports' is found.
        statistical: Likewise, of the statistical errors.

    Example:
        >>> mine = disfw.Spectrum.at_points({"x": [0.1], "q2": 10}, [0.4], 0.01, quantity="f2")
        >>> disfw.export_hepdata({"f2": mine}, "submission.tar.gz")
        >>> disfw.read_hepdata("submission.tar.gz").errors
        array([0.01])
    """
    with about(path):
        record = Record.open(Path(path))
        names = [name for name in record.documents if not name.endswith(MATRICES)] or list(record.documents)
        if table is None and len(names) > 1:
            raise InputError(f"name one of its tables: {', '.join(names[:40])}{', ...' * (len(names) > 40)}")
        name = table or names[0]
        content = record.table(name)
        columns = _columns(content, column)
        cells = [(row, cell) for each in columns for row, cell in enumerate(each.values)]
        measured = np.array([cell.value not in MISSING for _, cell in cells], dtype=bool)
        if not 0 < measured.sum() <= MAX_POINTS:
            raise InputError(f"a table needs 1 to {MAX_POINTS:,} values, not {measured.sum():,}")
        cells = [cell for cell, kept in zip(cells, measured, strict=True) if kept]
        values = np.array([number(cell.value or "", f"row {row + 1}: the value") for row, cell in cells])
        errors, attributes = sources(cells, values, uncorrelated)
        coordinates, phase_space = _places(content, columns, measured)
        attributes |= _described(columns[0], beams) | {"name": name, "phase_space": phase_space}
        attributes |= {key: given for key, given in (("quantity", quantity), ("current", current)) if given}
        spectrum = tabulated(coordinates, axes, values, *errors, **attributes)

        matrices = [record.attached_covariance(name, len(measured)), None]
        for index, (given, ending) in enumerate(zip((covariance, statistical), MATRICES, strict=True)):
            if given or name + ending in record.documents:
                with about(given or name + ending):
                    if len(columns) > 1:
                        raise InputError("a matrix goes with one column of values; choose it with column=")
                    matrices[index] = matrix(record.table(given or name + ending), content)
        return with_matrices(spectrum, *(m if m is None else m[np.ix_(measured, measured)] for m in matrices))


def _kinematic(variable: Variable) -> dict[str, str]:
    """The qualifiers that give a value or limits of a quantity that we know."""
    named = {axis_name(each.name): each.value.strip() for each in variable.qualifiers}
    return {name: value for name, value in named.items() if name in STANDARD or name == "w"}


def _columns(table: Table, choice: int | str | None) -> list[Variable]:
    every = table.dependent_variables
    if isinstance(choice, int):
        if not 1 <= choice <= len(every):
            raise InputError(f"the table has the columns 1 to {len(every)}, and no column {choice}")
        return [every[choice - 1]]
    if choice is None:
        chosen = [each for each in every if any(cell.errors for cell in each.values)] or every
    elif not (chosen := [each for each in every if each.header.name == choice]):
        raise unknown("column", choice, {each.header.name for each in every})

    def kind(variable: Variable) -> str:
        others = [each for each in variable.qualifiers if axis_name(each.name) not in _kinematic(variable)]
        return repr((variable.header, others, list(_kinematic(variable))))

    if len(set(map(kind, chosen))) > 1 or len({repr(_kinematic(each)) for each in chosen}) < len(chosen):
        listing = ", ".join(f"{i} for {each.header.name}" for i, each in enumerate(every[:40], 1))
        raise InputError(f"choose one of its columns with column=: {listing}")
    return chosen


def _ends(cell: Cell, what: str) -> tuple[float, float, float]:
    """Low, high and point. Older records write a bin as one text."""
    if cell.low is not None or cell.high is not None:
        low, high = number(cell.low or "", f"{what}'s low"), number(cell.high or "", f"{what}'s high")
        return low, high, (low + high) / 2 if cell.value is None else number(cell.value, what)
    if ends := RANGE.fullmatch(cell.value or ""):
        return _ends(Cell(low=ends[1], high=ends[2]), what)
    return (value := number(cell.value or "", what)), value, value


def _places(
    table: Table, columns: Sequence[Variable], measured: Any
) -> tuple[dict[str, Coordinate], dict[str, tuple[float, float]]]:
    """The axes, and the limits that hold for all rows."""
    count, coordinates, phase_space = len(columns[0].values), {}, {}
    column_of, row_of = np.divmod(np.flatnonzero(measured), count)
    for variable in table.independent_variables:
        title, unit = variable.header.name, _unit(variable.header.units)
        ends = [_ends(variable.values[row], f"row {row + 1}: {title}") for row in row_of]
        if (name := axis_name(title)) in coordinates:
            raise InputError(f"two independent variables are {name}")
        if name in STANDARD and unit and unit.lower() != str(STANDARD[name].unit).lower():
            raise InputError(f"{title} is in {unit}, and not in {STANDARD[name].unit or 'pure numbers'}")
        lower, upper, points = np.transpose(ends)
        coordinates[name] = Coordinate(lower, upper, points, Quantity(title.strip("$"), unit=unit))
    for name, first in _kinematic(columns[0]).items():
        stated = [_kinematic(each)[name] for each in columns]
        if name not in coordinates and (len(set(stated)) > 1 or re.fullmatch(NUMBER, first)):
            ends = [_ends(Cell(value=value), f"the qualifier {name}") for value in stated]
            coordinates[name] = Coordinate(*np.transpose(ends)[:, column_of])
        elif limits := RANGE.fullmatch(first):
            phase_space[name] = (float(limits[1]), float(limits[2]))
        elif limit := re.fullmatch(rf"([<>])=? ?({NUMBER})", first):
            phase_space[name] = (float(limit[2]), np.inf) if limit[1] == ">" else (-np.inf, float(limit[2]))
    return coordinates, phase_space


def _unit(text: str) -> str | None:
    """Ours for "PB/GEV**2", "pb/GeV$^2$" and "PB*GEV**-2"."""
    if text == UNKNOWN_UNIT:
        return None
    unit = re.sub(r"\\(math)?rm|\\text|\\,|[${}]", "", text).replace("**", "^").strip()
    unit = re.sub(r"(?i)\bgev\b", "GeV", re.sub(r"\b[NPF]B\b", lambda found: found[0].lower(), unit))
    return re.sub(r"[ *]+GeV\^-([0-9])", r"/GeV^\1", unit).replace("GeV^1", "GeV")


def _described(variable: Variable, beams: Beams | str | None) -> dict[str, Any]:
    said = {re.sub(r"[\s$\\{}()]", "", each.name).upper(): each.value.strip() for each in variable.qualifiers}
    bare = re.sub(r"\\(math)?rm|[\s$\\{}^*]", "", variable.header.name).lower()
    quantity = next(
        (kind for form, kind in QUANTITIES.items() if re.search(form, bare)), variable.header.name
    )
    if quantity == "differential" and "born" in f"{bare} {said.get('QED', '')}".lower():
        quantity = "born"
    # One lepton comes in, and it or its neutrino goes out first.
    reaction = re.fullmatch(r"((?:E|MU)([+-]*)) (\S+) --> (\S+)(.*)", said.get("RE", "").upper())
    lepton, sign, target, scattered, rest = reaction.groups() if reaction else [""] * 5
    current = (
        "charged" if scattered.startswith("NU") else "neutral" if lepton and scattered == lepton else None
    )
    polarised = any(key.startswith("POL") and value.strip("0.%") for key, value in said.items())
    if polarised or rest.strip() not in ("", "X"):  # which no theory of ours predicts
        quantity = NOT_INCLUSIVE.get(quantity, quantity)
    energies = [
        float(said[key]) if re.fullmatch(NUMBER, said.get(key, "")) else None
        for key in ("EP=1", "EP=2", "SQRTS")
    ]
    if beams is None and energies[0] and energies[1] and target == "P" and sign in ("+", "-"):
        beams = Beams(energies[0], energies[1], lepton_species=lepton.lower())
    beams = stated_beams(beams, {"+": 1, "-": -1}.get(sign), energies[2])
    return {
        "quantity": quantity,
        "unit": _unit(variable.header.units) or "",
        "current": current,
        "beams": beams,
    }
