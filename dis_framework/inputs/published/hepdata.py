"""A table from HEPData as a spectrum."""

import html
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...measure.spectra.fitting import PARTLY_DIFFERENTIAL
from ...measure.spectra.spectrum import MAX_POINTS, Spectrum
from ...model.arrays import Floats, Mask
from ...model.beams import NUCLEONS, Beams
from ...model.errors import InputError, about, unknown
from ...support.files import PathLike
from .hepdata_errors import sources, unescaped
from .hepdata_files import Qualifier, Record, Table, Variable
from .hepdata_matrices import MATRICES, Matrix, matrix, with_matrices
from .hepdata_places import is_place, keyword, name_of, places, unit
from .hepdata_record import Matrices, joined_tables
from .remarks import REMARKS, with_remarks
from .tables import NUMBER, Places, axis_name, number, stated_beams, tabulated

MISSING = ("-", "")
HEADING, QUALIFIER = "heading", "qualifier "  # in a spectrum's header: the column's name, and numbered JSON
MEAN = "Mean true "  # begins the name of a column of `means`
NOT_INCLUSIVE = {"born": "differential", "reduced": "sigma", "f2": "F2", "fl": "FL"}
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
REACTION_SYMBOLS = {
    r"\\pm|\\mp|±": "+-",
    r"\\to|\\(long)?rightarrow|→|-?->": " --> ",
    r"\\[,; ]|~": " ",
    r"\\(math)?rm|\\text|\\bar|\\overline|\\prime|[$\\{}^_']": "",
    r"(?i)muon": "MU",
}
# One lepton comes in, and it or its neutrino goes out first.
REACTION = re.compile(r"(E|MU)([+-]*) *(\S+) +--> +(NU(?:E|MU)?(?:BAR)?|\1(?:[+-]+|\b))?(.*)")


def read_hepdata(
    path: PathLike,
    table: str | Sequence[str] | None = None,
    beams: Beams | str | None = None,
    *,
    column: int | str | None = None,
    quantity: str | None = None,
    current: Literal["neutral", "charged"] | None = None,
    axes: Mapping[str, str | None] | None = None,
    uncorrelated: Collection[str] = (),
    covariance: str | None = None,
    statistical: str | None = None,
) -> Spectrum:
    """A table in HEPData's YAML as a spectrum.

    An error with a name of its own is a correlated systematic. Those labelled as statistical, as
    uncorrelated, only as "sys" or not at all are uncorrelated. Rows with a dash for their value are left out.
    Qualifiers with a value or a range, as those of x, Q² and z, become axes or limits of the phase space.

    Args:
        path: A record's archive, folder or submission.yaml, or one table's file.
        table: Its name, if there are several. A list of names, or of patterns such as "Table [1-8]", joins
            those tables, with the record's matrix that correlates them.
        beams: Such as "27.5x920,e+", if the table does not give both energies.
        column: The dependent variable, by its name or its number from 1, if several have errors. Columns that
            differ only in a qualifier such as Q² are read together, with that as a further axis.
        quantity: Such as "reduced" or "born", if the column's name does not tell.
        current: If the reaction does not tell.
        axes: New names for some axes or limits, or None to leave one out.
        uncorrelated: Further labels of errors that are uncorrelated between rows.
        covariance: The table or file with the total covariance or correlation. Our own exports' is found.
        statistical: Likewise, of the statistical errors.

    Example:
        >>> mine = disfw.Spectrum.at_points({"x": [0.1], "q2": 10}, [0.4], 0.01, quantity="f2")
        >>> disfw.export_hepdata({"f2": mine}, "submission.tar.gz")
        >>> disfw.read_hepdata("submission.tar.gz").errors
        array([0.01])
    """

    def read(name: str, named: Matrices) -> Spectrum:
        content = record.table(name)
        columns = _columns(content, column)
        cells = [(row, cell) for each in columns for row, cell in enumerate(each.values)]
        measured = np.array([cell.value not in MISSING for _, cell in cells], dtype=bool)
        if not 0 < measured.sum() <= MAX_POINTS:
            raise InputError(
                f"a table needs 1 to {MAX_POINTS:,} values, not {measured.sum():,}. If it is a matrix, read "
                "the table of values and give this one as statistical= or covariance="
            )
        cells = [cell for cell, kept in zip(cells, measured, strict=True) if kept]
        values = np.array([number(cell.value or "", f"row {row + 1}: the value") for row, cell in cells])
        errors, attributes = sources(cells, values, uncorrelated)
        renames = {old: new for old, new in (axes or {}).items() if new is not None}
        where = places(content, columns, measured, [old for old in axes or {} if old not in renames])
        attributes |= _described(columns[0], where, beams) | {"name": name, "header": _header(columns, where)}
        if quantity:
            del attributes["header"][HEADING]
        attributes |= {key: given for key, given in (("quantity", quantity), ("current", current)) if given}
        means = _means(content, measured) if len(columns) == 1 else {}
        attributes["means"] = {renames.get(axis, axis): each for axis, each in means.items()}
        spectrum = tabulated(where, renames, values, *errors, **attributes)

        attached = record.attached_covariance(name, len(measured))
        matrices = [None if attached is None else Matrix(attached, np.flatnonzero(measured)), None]
        for index, (given, ending) in enumerate(zip(named, MATRICES, strict=True)):
            if given or name + ending in record.documents:
                with about(given or name + ending):
                    matrices[index] = matrix(record.table(given or name + ending), content, where, measured)
        remarks = [(q.name, unescaped(q.value)) for q in columns[0].qualifiers if q.name in REMARKS]
        return with_remarks(with_matrices(spectrum, *matrices), remarks, renames)

    with about(path):
        record = Record.open(Path(path))
        if not isinstance(table, str | None):
            return joined_tables(record, table, (covariance, statistical), read)
        names = [name for name in record.documents if not name.endswith(MATRICES)] or list(record.documents)
        if table is None and len(names) > 1:
            raise InputError(f"name one of its tables: {', '.join(names[:40])}{', ...' * (len(names) > 40)}")
        return read(table or names[0], (covariance, statistical))


def _means(table: Table, measured: Mask) -> dict[str, Floats]:
    means = {}
    for column in table.dependent_variables:
        if (title := html.unescape(column.header.name)).startswith(MEAN):
            texts = [cell.value or "" for cell in compress(column.values, measured)]
            numbers = [np.nan if text in MISSING else number(text, title) for text in texts]
            means[axis_name(title.removeprefix(MEAN))] = np.array(numbers)
    return means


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

    def kind(column: Variable) -> str:
        return repr(
            [column.header, *(name_of(each) if is_place(each) else each for each in column.qualifiers)]
        )

    if len(set(map(kind, chosen))) > 1 or len({repr(each.qualifiers) for each in chosen}) < len(chosen):
        listing = ", ".join(f"{i} for {_told_apart(each, every)}" for i, each in enumerate(every[:40], 1))
        raise InputError(f"choose one of its columns with column=: {listing}")
    return chosen


def _told_apart(column: Variable, every: Sequence[Variable]) -> str:
    """A column's name, with the qualifiers that another of that name lacks."""
    namesakes = [each for each in every if each.header.name == column.header.name]
    own = [each for each in column.qualifiers if not _in_all(each, namesakes)]
    said = ", ".join(f"{each.name} {each.value[:40]}" for each in own if each.name.strip())
    return f"{column.header.name} ({said})" if said else column.header.name


def _in_all(qualifier: Qualifier, columns: Sequence[Variable]) -> bool:
    return all(qualifier in column.qualifiers for column in columns)


def _header(columns: Sequence[Variable], where: Places) -> dict[str, str]:
    """The column's name and the qualifiers that are no axes, as they were written."""
    return {HEADING: columns[0].header.name} | {
        f"{QUALIFIER}{number}": qualifier.model_dump_json(exclude_defaults=True)
        for number, qualifier in enumerate(columns[0].qualifiers, 1)
        if _in_all(qualifier, columns)
        and name_of(qualifier) not in where.axes
        and qualifier.name not in REMARKS
    }


def _quantity(heading: str, level: str, where: Places) -> str:
    """Our name for the quantity in a column's heading, or else that heading."""
    bare = re.sub(r"\\(math)?rm|[\s$\\{}^*]", "", heading).lower()
    quantity = next((kind for form, kind in QUANTITIES.items() if re.search(form, bare)), heading)
    if quantity == "differential" and "born" in f"{bare} {level}".lower():
        quantity = "born"
    derivatives = bare.count("d") - 1  # as in d2sig/dx/dq2
    in_bins = sum((axis.lower < axis.upper).any() for axis in where.axes.values())
    return PARTLY_DIFFERENTIAL.get(quantity, quantity) if in_bins > derivatives else quantity


def _described(column: Variable, where: Places, beams: Beams | str | None) -> dict[str, Any]:
    said = {keyword(each.name): each.value.strip() for each in column.qualifiers}
    quantity = _quantity(html.unescape(column.header.name), said.get("QED", ""), where)
    process = html.unescape(said.get("RE", ""))
    for symbol, meaning in REACTION_SYMBOLS.items():
        process = re.sub(symbol, meaning, process)
    reaction = REACTION.fullmatch(process.strip().upper())
    lepton, sign, target, scattered, rest = reaction.groups("") if reaction else [""] * 5
    current = "charged" if scattered.startswith("NU") else "neutral" if scattered else None
    polarised = any(key.startswith("POL") and value.strip("0.%") for key, value in said.items())
    neutrino_beam = process.strip().upper().startswith("NU")
    if polarised or neutrino_beam or rest.strip() not in ("", "X"):  # which no theory of ours predicts
        quantity = NOT_INCLUSIVE.get(quantity, quantity)
    energies = [
        float(said[key]) if re.fullmatch(NUMBER, said.get(key, "")) else None
        for key in ("EP=1", "EP=2", "SQRTS")
    ]
    if beams is None and energies[0] and energies[1] and target == "P" and sign in ("+", "-"):
        at_rest = abs(energies[1] - NUCLEONS["p"].mass) < 0.005
        beams = Beams(energies[0], 0 if at_rest else energies[1], lepton_species=lepton.lower() + sign)
    beams = stated_beams(beams, {"+": 1, "-": -1}.get(sign), energies[2])
    return {"quantity": quantity, "unit": unit(column.header.units) or "", "current": current, "beams": beams}
