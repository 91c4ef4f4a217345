"""A spectrum's numbers as tables for a reader. The report shows them as HTML, and `export_latex` as LaTeX."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..measure.spectra.covariances import Covariances
from ..measure.spectra.fitting import quoted_y
from ..measure.spectra.spectrum import STATISTICAL, Spectrum
from ..model.arrays import Floats
from ..model.binning import Binning
from ..model.quantity import STANDARD, Quantity
from ..results.beside import Beside
from .digits import Digits, coordinates, significant
from .plots.bins import value_texts
from .plots.spectra import SOURCES, values_in
from .plots.spectrum import value_label
from .style import axis_label

NAMES = {"reduced": "σᵣ", "differential": "cross section", "born": "Born cross section", "g1": "g₁"}
EITHER_SIGN = ("asymmetry", "g1", "difference")  # an error in per cent of these says nothing
UNEQUAL = 0.2  # of the total error: two sides that differ by more in some bin are listed too


class Sides(NamedTuple):
    """A cell with two changes."""

    up: str
    down: str


class Column(NamedTuple):
    heading: str
    cells: Sequence[str | Sides]
    tex: str | None = None  # the heading, with formulas between dollar signs


@dataclass(frozen=True)
class NumberTable:
    """Numbers that are rounded, and ready to print.

    Attributes:
        caption: What the columns mean.
        places: The bin or the point of each row. A table that is too wide repeats them in each of its parts.
        columns: The numbers.
    """

    caption: str
    places: Sequence[Column]
    columns: Sequence[Column]


def rounded(heading: str, numbers: Floats, digits: Sequence[Digits], *, signed: bool = False) -> Column:
    return Column(heading, [own.text(n, signed=signed) for own, n in zip(digits, numbers, strict=True)])


def row_digits(spectrum: Spectrum) -> list[Digits]:
    return Digits.of_column(spectrum.values, spectrum.errors)


def axis_columns(binning: Binning) -> Iterator[Column]:
    """The bins or points, with the axis that runs slowest first."""
    for axis, name in reversed(list(enumerate(binning.names))):
        if name in binning.categories:
            places = np.searchsorted(binning.category_values(axis), binning.centres[:, axis])
            cells = np.take(value_texts(binning, axis), places).tolist()
        else:
            ends = coordinates(np.c_[binning.lower[:, axis], binning.upper[:, axis]].ravel().tolist())
            cells = [a if a == b else f"{a} – {b}" for a, b in zip(ends[::2], ends[1::2], strict=True)]
        yield _axis_column(binning.quantity(name), cells)


def _axis_column(quantity: Quantity, cells: list[str]) -> Column:
    return Column(quantity.titled, cells, axis_label(quantity) if quantity.tex else None)


def _places(spectrum: Spectrum) -> list[Column]:
    places = list(axis_columns(spectrum.extent))
    if (y := quoted_y(spectrum)) is not None:
        places.append(_axis_column(STANDARD["y"], [significant(each, 3) for each in y]))
    return places


def plain_title(spectrum: Spectrum) -> str:
    """The quantity in words, with its unit."""
    title = replace(spectrum, quantity=NAMES.get(spectrum.quantity, spectrum.quantity)).title
    return title.replace("^2", "²").replace("^3", "³")


def _unequal(spectrum: Spectrum) -> list[str]:
    """The systematics whose changes up and down differ in size."""
    errors = spectrum.errors
    return [name for name, (up, down) in spectrum.sides.items() if (abs(up + down) > UNEQUAL * errors).any()]


def _both_sides(heading: str, up: Floats, down: Floats, digits: Sequence[Digits]) -> Column:
    rows = zip(digits, up, down, strict=True)
    return Column(heading, [Sides(own.text(a, signed=True), own.text(b, signed=True)) for own, a, b in rows])


def _systematic_sides(spectrum: Spectrum, systematic: Floats) -> tuple[Floats, Floats]:
    """All of the systematic error, with the two changes of each unequal source in place of its shift."""
    names = _unequal(spectrum)
    others = np.maximum(systematic**2 - sum(spectrum.shifts[name] ** 2 for name in names), 0)
    sides = np.array([spectrum.sides[name] for name in names])
    raising, lowering = (np.maximum(sign * sides, 0).max(axis=1) for sign in (1, -1))
    return np.sqrt(others + (raising**2).sum(axis=0)), -np.sqrt(others + (lowering**2).sum(axis=0))


def _has_systematics(spectrum: Spectrum) -> bool:
    return bool(spectrum.shifts or spectrum.covariances.keys() - {STATISTICAL})


def values_table(spectrum: Spectrum) -> NumberTable:
    """The values with their statistical, systematic and total errors."""
    digits, statistical, total = row_digits(spectrum), spectrum.statistical_errors, spectrum.errors

    def part(heading: str, errors: Floats) -> Column:
        return rounded(heading, errors, list(map(Digits.showing, digits, errors)))

    values = rounded(plain_title(spectrum), spectrum.values, digits)._replace(tex=value_label(spectrum))
    columns, caption = [values, part("stat.", statistical)], "The errors are statistical."
    if _has_systematics(spectrum):
        systematic = np.sqrt(np.maximum(total**2 - statistical**2, 0))
        columns += [part("syst.", systematic), rounded("total", total, digits)]
        caption = "The statistical and systematic errors add in quadrature to the total."
        if _unequal(spectrum):
            columns.append(_both_sides("syst. up, down", *_systematic_sides(spectrum, systematic), digits))
            caption += " Up and down is the same systematic error, with unequal sides kept apart."
    for name, apart in Covariances.of(spectrum.apart).errors.items():
        columns.append(
            rounded(f"{SOURCES.get(name, name)}, apart", apart, list(map(Digits.beside, digits, apart)))
        )
    if spectrum.apart:
        caption += " What is listed apart is left out of the other errors."
    return NumberTable(caption, _places(spectrum), columns)


def sources_table(spectrum: Spectrum) -> NumberTable | None:
    """The error by source, with one digit more than the total has. None if it is only statistical."""
    if not _has_systematics(spectrum):
        return None
    is_relative = spectrum.quantity not in EITHER_SIGN and not (spectrum.values <= 0).any()
    scale = 100 / spectrum.values if is_relative else np.ones(len(spectrum.values))
    total = scale * spectrum.errors
    digits = [own.finer() for own in Digits.of_column(total, total)]
    columns = [rounded("total", total, digits)]
    for name, errors in Covariances.of(spectrum.covariances).errors.items():
        columns.append(rounded(SOURCES.get(name, name), scale * errors, digits))
    unequal = _unequal(spectrum)
    for name, shift in spectrum.shifts.items():
        columns.append(rounded(name, scale * shift, digits, signed=True))
        if name in unequal:
            up, down = scale * spectrum.sides[name]
            columns.append(_both_sides(f"{name} up, down", up, down, digits))
    unit = "in per cent of the value" if is_relative else "in the units of the value"
    caption = f"The errors by source, {unit}. They add in quadrature to the total."
    if spectrum.shifts:
        caption += " Those with a sign are fully correlated between the bins."
    if unequal:
        caption += " Up and down are the two changes behind such a shift, where they differ in size."
    return NumberTable(caption, _places(spectrum), columns)


def predictions_table(beside: Beside) -> NumberTable:
    """Each of the spectra with its total error. One with no error gets the digits of the first."""
    reference, columns = beside.spectra[beside.reference], []
    for label, spectrum in beside.spectra.items():
        values, errors = values_in(reference, spectrum)
        digits = Digits.of_column(values, np.where(errors > 0, errors, reference.errors))
        column = rounded(label, values, digits)
        if spectrum.errors.any():
            pairs = zip(column.cells, rounded(label, errors, digits).cells, np.isfinite(values), strict=True)
            column = Column(label, [f"{v} ± {e}" if is_known else v for v, e, is_known in pairs])
        columns.append(column)
    return NumberTable(
        f"The predictions. Each column has the {plain_title(reference)} with its total error.",
        _places(reference),
        columns,
    )
