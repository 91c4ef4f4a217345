"""What the readers of published tables share."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np

from ...measure.rows import named_row
from ...measure.spectrum import Spectrum
from ...model.arrays import Floats
from ...model.beams import Beams
from ...model.binning import Binning
from ...model.errors import InputError, unknown
from ...model.quantity import STANDARD, Quantity

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
UNKNOWN_UNIT = "unit not stated"
MAX_BYTES = 64 * 2**20
MAX_SOURCES = 3000
Y_TOLERANCE = 0.03  # tables round x and y to two or three digits


class Coordinate(NamedTuple):
    """One axis of a table. At points, its three columns are equal."""

    lower: Floats
    upper: Floats
    points: Floats
    quantity: Quantity | None = None


def limited(stream: IO[bytes]) -> bytes:
    if len(content := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise InputError(f"is larger than the {MAX_BYTES // 2**20} MB that a table may have")
    return content


def decoded(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text; unpack it if it is compressed, or save it as UTF-8") from None


def number(text: str, what: str) -> float:
    """Fortran's exponent D is allowed, and Python's "nan" and "1_0" are not."""
    plain = text.strip().lower().replace("−", "-").replace("d", "e")
    if not re.fullmatch(NUMBER, plain) or not math.isfinite(value := float(plain)):
        raise InputError(f"{what} is {text[:40]!a}, which is not a finite number")
    return value


def axis_name(title: str) -> str:
    """Ours for a table's "Q**2", "$x_{\\rm Bj}$" or "$\\tau_1^b$"; otherwise the title itself."""
    for name, quantity in STANDARD.items():
        if title in (quantity.tex, quantity.label):
            return name
    bare = re.sub(r"\\(math)?rm|\\text|[\s$^*{}]", "", title).lower()
    if re.fullmatch(r"x_?(b|bj|bjorken)", bare):
        return "x"
    return bare if re.fullmatch(r"[a-z]\w*", bare) else title


def tabulated(
    coordinates: Mapping[str, Coordinate], rename: Mapping[str, str] | None, *columns: Any, **attributes: Any
) -> Spectrum:
    """`Spectrum.at_points`, with bins where the table has them. Beside x and Q², y is no axis of its own."""
    rename = rename or {}
    for name in rename.keys() - coordinates.keys():
        raise unknown("axis", name, coordinates)
    axes = {rename.get(name, name): coordinate for name, coordinate in coordinates.items()}
    if len(axes) < len(coordinates):
        raise InputError("two axes would have the same name")
    kept = dict(attributes.pop("columns", {}))
    if {"x", "q2", "y"} <= axes.keys() and (axes["y"].lower == axes["y"].upper).all():
        kept["y"] = axes.pop("y").points
    points = {name: axis.points for name, axis in axes.items()}
    spectrum = Spectrum.at_points(points, *columns, columns=kept, **attributes)
    lower, upper = np.transpose([axis[:2] for axis in axes.values()], (1, 2, 0))
    if len(wrong := np.argwhere(~(np.isfinite(lower) & np.isfinite(upper) & (lower <= upper)))):
        row, axis = wrong[0]
        edges = f"{lower[row, axis]:g} to {upper[row, axis]:g}"
        raise InputError(f"row {row + 1}: the bin of {list(axes)[axis]} runs from {edges}")
    declared = {name: axis.quantity for name, axis in axes.items() if axis.quantity and name not in STANDARD}
    spectrum = replace(spectrum, binning=Binning(tuple(axes), lower, upper, declared))
    if spectrum.beams and "y" in kept:
        _check_y(spectrum, spectrum.beams)
    return spectrum


def _check_y(spectrum: Spectrum, beams: Beams) -> None:
    stated, expected = spectrum.columns["y"] * spectrum.at("x") * beams.s, spectrum.at("q2")
    # A y such as 0.002 may have a single digit.
    margin = Y_TOLERANCE * expected + 0.0005 * spectrum.at("x") * beams.s
    if len(off := np.flatnonzero(abs(stated - expected) > margin)):
        raise InputError(
            f"{named_row(spectrum.extent, off[0])} has y = {spectrum.columns['y'][off[0]]:g}, "
            f"which is not Q²/(x s) for the beams {beams}"
        )


def stated_beams(beams: Beams | str | None, charge: float | None, energy: float | None) -> Beams | None:
    """The user's, if they agree with the lepton's charge and the √s that the table states."""
    beams = Beams.parse(beams) if isinstance(beams, str) else beams
    if beams and charge and beams.lepton_type.charge * charge < 0:
        raise InputError(
            f"its lepton is {'positive' if charge > 0 else 'negative'}, unlike that of the beams {beams}; "
            "write them as in '27.5x920,e+'"
        )
    if beams and energy and not np.isclose(np.sqrt(beams.s), energy, rtol=0.01):
        raise InputError(f"its √s is {energy:g} GeV, and that of the beams {beams} is {np.sqrt(beams.s):.4g}")
    return beams
