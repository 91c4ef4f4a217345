"""A spectrum as a data file of xFitter and HAverager."""

import re
import zlib
from collections.abc import Iterator

import numpy as np

from ..inputs.published.tables import MAX_SOURCES
from ..inputs.published.xfitter import MODE, PLOTS
from ..measure.covariances import deviations, is_diagonal
from ..measure.spectrum import STATISTICAL, STATISTICAL_CONSTANT, Spectrum
from ..model.arrays import Floats
from ..model.beams import Beams
from ..model.errors import InputError
from ..support.files import PathLike, atomic

Column = tuple[str, Floats]
TERM_TYPES = {"reduced": "sigred", "born": "signonred", "f2": "F2", "fl": "FL"}
RESERVED = ("stat", STATISTICAL_CONSTANT, "total", "ignore")


def export_xfitter(spectrum: Spectrum, path: PathLike) -> None:
    """Write a data file for xFitter or HAverager, with the whole covariance in it.

    The format has no matrices. So errors that unfolding has correlated are written, with no loss, as an
    uncorrelated part and one correlated source for each further eigenvector.

    Args:
        spectrum: For σ_r, d²σ/dx dQ², F₂ or F_L of the proton at points, the theory term is written too.
        path: The file.

    Example:
        >>> disfw.export_xfitter(disfw.Spectrum.at_points({"x": [0.1], "q2": 10}, [0.4], 0.01), "mine.dat")
    """
    bins, errors = list(_bins(spectrum)), list(_errors(spectrum))
    others = [(name, column) for name, column in spectrum.columns.items() if name != "y"]
    percent = bool(spectrum.values.all())
    errors = [(name, 100 * error / spectrum.values if percent else error) for name, error in errors]
    names, columns = zip(*bins, ("Sigma", spectrum.values), *errors, *others, strict=True)
    counts = {"Bin": len(bins), "Sigma": 1, "Error": len(errors), "Dummy": len(others)}
    entries = {
        "Name": _quoted(spectrum.name or spectrum.quantity),
        **(spectrum.header or _theory_term(spectrum)),
    }
    plots = [entries.pop(PLOTS)] if PLOTS in entries else []
    entries |= {
        "NData": str(len(spectrum.values)),
        "NColumn": str(len(names)),
        "ColumnType": ", ".join(f"{count}*'{kind}'" for kind, count in counts.items() if count),
        "ColumnName": ",\n    ".join(map(_quoted, names)),
        "Percent": f"{len(errors)}*{str(percent).lower()}",
    }
    lines = [
        *([f"* beams: {_beams_text(spectrum.beams)}"] if spectrum.beams else []),
        "&Data",
        *(f"  {key} = {value}" for key, value in entries.items()),
        "&End",
        *plots,
    ]
    with atomic(path) as partial:
        np.savetxt(
            partial, np.transpose(columns), "%.10g", header="\n".join(lines), comments="", encoding="utf-8"
        )


def _quoted(text: str) -> str:
    return "'" + " ".join(text.split()).replace("'", "''") + "'"


def _beams_text(beams: Beams) -> str:
    energies = (
        f"{beams.lepton:.6f}".rstrip("0").rstrip(".") + "x" + f"{beams.hadron:.6f}".rstrip("0").rstrip(".")
    )
    angle = f",{1000 * beams.crossing_angle:.4f}mrad" if beams.crossing_angle else ""
    return f"{energies},{beams.lepton_species},{beams.hadron_species}{angle}"


def _at_x_and_q2(spectrum: Spectrum) -> bool:
    return set(spectrum.binning.names) == {"x", "q2"} and not spectrum.extent.sizes.any()


def _bins(spectrum: Spectrum) -> Iterator[Column]:
    extent = spectrum.extent
    for name in sorted(extent.names, key=lambda name: name != "q2"):
        lower, upper = (corner[:, extent.names.index(name)] for corner in (extent.lower, extent.upper))
        title = "Q2" if name == "q2" else name
        yield from (
            [(title, lower)] if (lower == upper).all() else [(f"{title}min", lower), (f"{title}max", upper)]
        )
    if "y" in spectrum.columns:
        yield "y", spectrum.columns["y"]
    elif spectrum.beams and _at_x_and_q2(spectrum):
        yield "y", spectrum.at("q2") / (spectrum.at("x") * spectrum.beams.s)


def _theory_term(spectrum: Spectrum) -> dict[str, str]:
    if spectrum.current is None:
        return {}
    current, beams = "NC" if spectrum.current == "neutral" else "CC", spectrum.beams
    term = {"Reaction": f"'{current} e+-p'"}
    if beams and beams.hadron_species == "p" and _at_x_and_q2(spectrum) and spectrum.quantity in TERM_TYPES:
        settings = (
            f"type={TERM_TYPES[spectrum.quantity]}:flav=incl:echarge={beams.lepton_type.charge}:epolarity=0"
        )
        term |= {
            "TermName": "'R'",
            "TermSource": f"'use:hf_scheme_DIS{current}'",
            "TermInfo": _quoted(settings),
            "TheorExpr": "'R'",
        }
    return term


def _errors(spectrum: Spectrum) -> Iterator[Column]:
    count = len(spectrum.values)
    diagonal = {name: c for name, c in spectrum.covariances.items() if is_diagonal(c)}
    dense = {name: c for name, c in spectrum.covariances.items() if name not in diagonal}
    groups = {"stat": dense.pop(STATISTICAL)} if STATISTICAL in dense else {}
    groups |= {"other": sum(dense.values(), np.zeros((count, count)))} if dense else {}
    if (needed := count * len(groups) + 2 * len(spectrum.shifts) + len(diagonal)) > MAX_SOURCES:
        raise InputError(
            f"the errors of these {count:,} rows would take up to {needed:,} columns, and the limit is "
            f"{MAX_SOURCES:,}; select fewer rows"
        )
    for name, covariance in diagonal.items():
        yield (
            _uncorrelated_name(name, name in spectrum.additive),
            deviations(covariance),
        )
    for kind, covariance in groups.items():
        yield from _modes(kind, covariance)
    for name, shift in spectrum.shifts.items():
        title = _correlated_name(name) + ":A" * (name in spectrum.additive)
        yield from (
            zip((f"{title}+", f"{title}-"), spectrum.sides[name], strict=True)
            if name in spectrum.sides
            else [(title, shift)]
        )
    for name, covariance in spectrum.apart.items():
        yield "total" if name == "total" else "ignore", deviations(covariance)


def _modes(kind: str, covariance: Floats) -> Iterator[Column]:
    """The correlations' least eigenvalue is uncorrelated. What each other has beyond it is a source."""
    errors = deviations(covariance)
    scale = np.where(errors > 0, errors, 1)
    sizes, vectors = np.linalg.eigh(covariance / scale / scale[:, None] + np.diag(errors == 0))
    least = max(sizes[0], 0)
    yield "stat" if kind == "stat" else "uncor other", np.sqrt(least) * errors
    # Sources of one name are correlated between files, so the names must be this measurement's alone.
    stem, scaling = f"{kind}_{zlib.crc32(covariance.tobytes()):08x}", ":P" if kind == "stat" else ""
    for number in np.flatnonzero(sizes > least + 1e-12):
        yield f"{stem}_{number}{scaling}", np.sqrt(sizes[number] - least) * vectors[:, number] * errors


def _uncorrelated_name(name: str, additive: bool) -> str:
    if name in (STATISTICAL, STATISTICAL_CONSTANT):
        return "stat" if name == STATISTICAL else name
    if "uncor" in name and re.fullmatch(r"[ -~]{1,64}", name):
        return name
    return f"uncor {'const ' * additive}{_correlated_name(name)}"


def _correlated_name(name: str) -> str:
    """Its own, unless xFitter would cut it short or read a meaning into it."""
    harmless = re.fullmatch(r"(?a)\w([\w ,.()/+-]{0,48}[\w)])?", name) and "uncor" not in name.lower()
    if harmless and name.lower() not in RESERVED and not MODE.fullmatch(name):
        return name
    readable = re.sub(r"(?ia)\W+|(?<=un)cor", "_", name)[:40]
    return f"{readable}_{zlib.crc32(name.encode()):08x}"
