"""What the readers of published tables share."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from io import BufferedIOBase
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np

from ...measure.spectra.fitting import at_x_and_q2
from ...measure.spectra.rows import named_row, same_y
from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats
from ...model.beams import Beams, as_beams
from ...model.binning import Binning
from ...model.cut import Cut
from ...model.errors import InputError, unknown
from ...model.quantity import STANDARD, Quantity
from ...model.species import CODES

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
UNKNOWN_UNIT = "unit not stated"
MAX_BYTES = 64 * 2**20
MAX_SOURCES = 3000
# By `axis_name`. A table that gives one of these a value says where it was measured.
KINEMATIC = (*STANDARD, "w", "w2", "nu", "z", "z_h", "pt", "p_t", "t", "beta", "xpom", "mx")
TELLING_Y = 0.05  # a smaller y may be rounded too much to tell beams apart

T = TypeVar("T")


class Coordinate(NamedTuple):
    """One axis of a table. At points, its three columns are equal."""

    lower: Floats
    upper: Floats
    points: Floats


@dataclass(frozen=True)
class Places:
    """Where a table's values apply: its axes, the limits that hold for all rows, and the labels of both."""

    axes: dict[str, Coordinate] = field(default_factory=dict)
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)
    quantities: dict[str, Quantity] = field(default_factory=dict)


def limited(stream: IO[bytes] | BufferedIOBase, most: int | None = None) -> bytes:
    most = most or MAX_BYTES
    if len(content := stream.read(most + 1)) > most:
        raise InputError(f"is larger than the {most // 2**20} MB that a table may have")
    return content


def decoded(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text; unpack it if it is compressed, or save it as UTF-8") from None


def number(text: str, what: str) -> float:
    """A finite number. Fortran's exponent D is allowed, and Python's "nan" and "1_0" are not."""
    plain = text.strip().lower().replace("−", "-").replace("d", "e")
    if not re.fullmatch(NUMBER, plain) or not math.isfinite(value := float(plain)):
        raise InputError(f"{what} is {text[:40]!a}, which is not a finite number")
    return value


def listed_values(text: str) -> Cut | None:
    """The cut that a text such as "-211 OR 211" or "K+" stands for."""
    if CODES.keys() >= set(names := text.split(" OR ")):
        return Cut.among([CODES[name] for name in names])
    parts = text.lower().split(" or ")
    is_list = len(parts) > 1 and all(re.fullmatch(NUMBER, part) for part in parts)
    return Cut.among([number(part, "a value") for part in parts]) if is_list else None


def axis_name(title: str) -> str:
    """Our name for a table's "Q**2", "$x_{\\rm Bj}$" or "$\\tau_1^b$"; otherwise the title itself."""
    for name, quantity in STANDARD.items():
        if title in (quantity.tex, quantity.label):
            return name
    bare = re.sub(r"\\(math)?rm|\\text|[\s$^*{}]", "", title).lower()
    if re.fullmatch(r"x_?(b|bj|bjorken)", bare):
        return "x"
    return bare if re.fullmatch(r"[a-z]\w*", bare) else title


def _renamed(named: Mapping[str, T], rename: Mapping[str, str | None]) -> dict[str, T]:
    kept = [(new, each) for name, each in named.items() if (new := rename.get(name, name)) is not None]
    if len(dict(kept)) < len(kept):
        raise InputError("two axes would have the same name")
    return dict(kept)


def tabulated(
    places: Places, rename: Mapping[str, str | None] | None, *columns: Any, **attributes: Any
) -> Spectrum:
    """`Spectrum.at_points`, with bins where the table has them. Beside x and Q², y is no axis of its own."""
    rename = rename or {}
    for name in rename.keys() - {*places.axes, *places.limits}:
        raise unknown("axis", name, [*places.axes, *places.limits])
    axes, limits = _renamed(places.axes, rename), _renamed(places.limits, rename)
    kept = dict(attributes.pop("columns", {}))
    if {"x", "q2", "y"} <= axes.keys() and (axes["y"].lower == axes["y"].upper).all():
        kept["y"] = axes.pop("y").points
    points = {name: axis.points for name, axis in axes.items()}
    spectrum = Spectrum.at_points(points, *columns, columns=kept, phase_space=limits, **attributes)
    ends = np.reshape([axis[:2] for axis in axes.values()], (len(axes), 2, len(spectrum.values)))
    lower, upper = ends.transpose(1, 2, 0)
    for row, axis in np.argwhere(lower > upper):
        edges = f"{lower[row, axis]:g} to {upper[row, axis]:g}"
        raise InputError(f"row {row + 1}: the bin of {list(axes)[axis]} runs from {edges}")
    declared = {
        name: each for name, each in _renamed(places.quantities, rename).items() if name not in STANDARD
    }
    spectrum = replace(spectrum, binning=Binning(tuple(axes), lower, upper, declared))
    if spectrum.beams and "y" in kept and at_x_and_q2(spectrum):
        return replace(spectrum, notes=(*spectrum.notes, *_check_y(spectrum, spectrum.beams)))
    return spectrum


def _check_y(spectrum: Spectrum, beams: Beams) -> list[str]:
    """Refuse beams that give no row its y. A note counts the rows that have another."""
    y = spectrum.columns["y"]
    with np.errstate(divide="ignore", invalid="ignore"):
        fits = same_y(y, spectrum.at("q2") / (spectrum.at("x") * beams.s))
    if fits.all():
        return []
    if not (fits & (y > TELLING_Y)).any():
        raise InputError(
            f"{named_row(spectrum.extent, int(fits.argmin()))} has y = {y[fits.argmin()]:g}, "
            f"which is not Q²/(x s) for the beams {beams}"
        )
    return [f"Rows with the y of other beams, which a theory then takes: {(~fits).sum()}."]


def stated_beams(beams: Beams | str | None, charge: float | None, energy: float | None) -> Beams | None:
    """The user's beams, if they agree with the lepton's charge and the √s that the table states."""
    beams = as_beams(beams)
    if beams and charge and beams.lepton_type.charge * charge < 0:
        raise InputError(
            f"its lepton is {'positive' if charge > 0 else 'negative'}, unlike that of the beams {beams}; "
            "write them as in '27.5x920,e+'"
        )
    if beams and energy:
        # Some tables leave out the masses, and some round to a tenth of a GeV.
        own = beams.centre_of_mass_energy
        if not np.isclose([own, np.sqrt(beams.s)], energy, rtol=0.01, atol=0.05).any():
            raise InputError(f"its √s is {energy:g} GeV, and that of the beams {beams} is {own:.4g}")
    return beams
