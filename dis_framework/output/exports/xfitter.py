"""A spectrum as a data file of xFitter and HAverager."""

import re
import zlib
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...inputs.published.remarks import beams_suffix, beams_text, remarks_on
from ...inputs.published.tables import MAX_SOURCES
from ...inputs.published.xfitter import MODE, PLOTS
from ...measure.spectra.covariances import Covariances, deviations
from ...measure.spectra.fitting import quoted_y
from ...measure.spectra.rows import named_row
from ...measure.spectra.spectrum import STATISTICAL, STATISTICAL_CONSTANT, Spectrum
from ...measure.spectra.variations import shift_of
from ...model.arrays import Floats, Mask
from ...model.cut import Cut
from ...model.errors import InputError
from ...support.files import PathLike, atomic
from .error_sources import correlating_sources, is_same_change
from .xfitter_bins import is_integrated, regions
from .xfitter_terms import LABELS, entries, quoted, theory_term

Column = tuple[str, Floats]
RESERVED = ("stat", STATISTICAL_CONSTANT, "total", "ignore")
SINGULAR = 1e-6  # a smaller uncorrelated share of an error is rounding


def export_xfitter(spectrum: Spectrum, path: PathLike, *, theory: bool = True) -> None:
    """Write a data file for xFitter or HAverager, with the whole covariance in it.

    The format has no matrices. So errors that unfolding has correlated are written, with no loss, as an
    uncorrelated part and one correlated source for each further eigenvector.

    Args:
        spectrum: σ_r, d²σ/dx dQ², F₂ or F_L of the proton at points, or its Born-level cross section in bins
            of x, y and Q². Another is refused, since xFitter would stop on it.
        path: The file.
        theory: False writes any spectrum, with no theory term: for HAverager, or for a term of your own.

    Example:
        >>> facts = {"quantity": "reduced", "beams": "27.6x920", "current": "neutral"}
        >>> mine = disfw.Spectrum.at_points({"x": [0.1], "q2": 10}, [0.4], 0.01, **facts)
        >>> disfw.export_xfitter(mine, "mine.dat")
    """
    term, factors = theory_term(spectrum) if theory else (entries(spectrum.header, *LABELS), {})
    edges = _edges(spectrum, theory)
    table = spectrum.converted("born", "pb", spectrum.binning.sizes) if is_integrated(spectrum) else spectrum
    used = table.values != 0  # xFitter divides each error by its value
    if not used.any():
        raise InputError("every value is 0, and xFitter takes no such row")
    errors = list(_errors(table))
    if theory:
        _require_uncorrelated_errors(table, errors, used)
    percent = bool(used.all())
    columns = {
        "Flag": [] if percent else [("flag", 1.0 * used)],
        "Bin": [*_bins(edges), *_y(spectrum), *factors.items()] or [("BN", np.ones(1))],  # it needs one
        "Sigma": [("Sigma", table.values)],
        "Error": [(name, 100 * error / table.values if percent else error) for name, error in errors],
        "Dummy": [(name, column) for name, column in spectrum.columns.items() if name != "y"],
    }
    names, numbers = zip(*(column for group in columns.values() for column in group), strict=True)
    data = {
        "Name": quoted(spectrum.name or spectrum.quantity),
        **term,
        "NData": str(len(used)),
        "NColumn": str(len(names)),
        "ColumnType": ", ".join(f"{len(group)}*'{kind}'" for kind, group in columns.items() if group),
        "ColumnName": ",\n    ".join(map(quoted, names)),
        "Percent": f"{len(errors)}*{str(percent).lower()}",
    }
    plots = [spectrum.header[PLOTS]] if PLOTS in spectrum.header else []
    comments = _comments(spectrum, edges)
    lines = [*comments, "&Data", *(f"  {key} = {value}" for key, value in data.items()), "&End", *plots]
    with atomic(path) as unfinished:
        np.savetxt(
            unfinished, np.transpose(numbers), "%.10g", header="\n".join(lines), comments="", encoding="utf-8"
        )


def _require_uncorrelated_errors(spectrum: Spectrum, errors: list[Column], used: Mask) -> None:
    """Refuse a row that shares all its error with others: xFitter weighs each by the rest."""
    own = [error**2 for name, error in errors if name in ("stat", STATISTICAL_CONSTANT) or "uncor" in name]
    for row in np.flatnonzero(used & (np.sqrt(sum(own)) <= SINGULAR * spectrum.errors)).tolist():
        raise InputError(
            f"{named_row(spectrum.extent, row)} has no uncorrelated error, which xFitter needs: it has none "
            "at all, or some rows follow from the others. Select fewer rows"
        )


def _comments(spectrum: Spectrum, edges: dict[str, Floats]) -> Iterator[str]:
    """What our reader needs beyond the format, such as the beams and which columns of limits are no axes."""
    if spectrum.beams:
        yield f"* beams: {beams_text(spectrum.beams)}"
    for name in sorted({*edges, *spectrum.phase_space} - set(spectrum.binning.names)):
        cut = Cut.of(spectrum.phase_space.get(name, (-np.inf, np.inf)))
        if len(cut.values) > 1:
            yield f"* values of {name}: {' or '.join(f'{value:.10g}' for value in cut.values)}"
        else:
            yield f"* limits of {name}: {cut[0]:.10g} to {cut[1]:.10g}"
    for key, value in remarks_on(spectrum, str, partial(_source_name, spectrum)):
        yield f"* {key}: {' '.join(value.split())}"


def _edges(spectrum: Spectrum, theory: bool) -> dict[str, Floats]:
    """Each row's lower and upper edge, by axis. An integral needs those of Q² and y in any case."""
    if theory and spectrum.beams and is_integrated(spectrum):
        x, q2, y = regions(spectrum, spectrum.beams)
        has_x = "x" in (*spectrum.binning.names, *spectrum.phase_space)
        return {"q2": q2, "y": y} | ({"x": x} if has_x else {})
    extent = spectrum.extent
    edges = dict(zip(extent.names, np.stack([extent.lower.T, extent.upper.T], axis=2), strict=True))
    return edges | {name: np.c_[spectrum.at(name), spectrum.at(name)] for name in extent.categories}


def _bins(edges: dict[str, Floats]) -> Iterator[Column]:
    for name in sorted(edges, key=lambda name: name != "q2"):
        title, (lower, upper) = "Q2" if name == "q2" else name, edges[name].T
        if np.isinf(edges[name]).any():
            raise InputError(f"a bin of {name} is open, which the format cannot hold; select the other rows")
        yield from (
            [(title, lower)] if (lower == upper).all() else [(f"{title}min", lower), (f"{title}max", upper)]
        )


def _y(spectrum: Spectrum) -> list[Column]:
    return [] if (y := quoted_y(spectrum)) is None else [("y", y)]


def _errors(spectrum: Spectrum) -> Iterator[Column]:
    count, correlating = len(spectrum.values), correlating_sources(spectrum)
    errors = Covariances.of(spectrum.covariances).errors
    diagonal = [name for name in errors if name not in correlating]
    groups: dict[str, list[str]] = {}
    for name in sorted(correlating, key=lambda name: name != STATISTICAL):
        groups.setdefault("stat" if name == STATISTICAL else "other", []).append(name)
    if (needed := count * len(groups) + 2 * len(spectrum.shifts) + len(diagonal)) > MAX_SOURCES:
        raise InputError(
            f"the errors of these {count:,} rows would take up to {needed:,} columns, and the limit is "
            f"{MAX_SOURCES:,}; select fewer rows"
        )
    for name in diagonal:
        yield _uncorrelated_name(name, name in spectrum.additive), errors[name]
    for kind, names in groups.items():
        yield from _modes(kind, np.asarray(sum(spectrum.covariances[name] for name in names)))
    for name, shift in spectrum.shifts.items():
        title = _source_name(spectrum, name) + ":A" * (name in spectrum.additive)
        if _has_two_sides(spectrum, name):
            yield from zip((f"{title}+", f"{title}-"), spectrum.sides[name], strict=True)
        else:
            yield title, shift
    for name, error in Covariances.of(spectrum.apart).errors.items():
        yield "total" if name == "total" else "ignore", error


def _has_two_sides(spectrum: Spectrum, name: str) -> bool:
    """Whether two columns give a systematic its size. xFitter takes half their span, also if one is zero."""
    if name not in spectrum.sides:
        return False
    up, down = spectrum.sides[name]
    readings = (up - down) / 2, shift_of([up, down], spectrum.values)
    return all(is_same_change(reading, spectrum.shifts[name], spectrum) for reading in readings)


def _source_name(spectrum: Spectrum, name: str) -> str:
    """A systematic's name in the file. xFitter correlates by name, so a luminosity's has its beams."""
    if (beams := spectrum.luminosities.get(name)) is not None:
        name = name.removesuffix(f" ({beams})") + beams_suffix(beams)
    return _correlated_name(name)


def _modes(kind: str, covariance: Floats) -> Iterator[Column]:
    """A covariance as columns: the least eigenvalue as uncorrelated, and each other's excess as a source."""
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
    """The name itself, or a safe one if xFitter would cut it short or read a meaning into it."""
    harmless = re.fullmatch(r"(?a)\w([\w ,.()/+-]{0,48}[\w)])?", name) and "uncor" not in name.lower()
    if harmless and name.lower() not in RESERVED and not MODE.fullmatch(name):
        return name
    readable = re.sub(r"(?ia)\W+|(?<=un)cor", "_", name)[:40]
    return f"{readable}_{zlib.crc32(name.encode()):08x}"
