"""Measurements and predictions as the estimates of a YODA 2 text file, which Rivet's tools read."""

import gzip
import json
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...config.modulations import file_name
from ...inputs.published.hepdata_errors import PARTLY, UNCORRELATED
from ...inputs.published.hepdata_places import interval
from ...inputs.published.yoda import ACCEPTED, AXES, LABELS, OWN_IN_EACH_BIN, QUANTITY, SIMULATED, UNIT
from ...inputs.published.yoda_objects import ABSENT, OF_SUMS
from ...measure.spectra.rows import named_row
from ...measure.spectra.spectrum import Spectrum, by_name
from ...model.arrays import Floats, Integers
from ...model.errors import InputError, about
from ...results.beside import comparable
from ...results.published import convention_of
from ...results.result import Result
from ...support.files import PathLike, atomic, safe_name
from .error_sources import labelled_errors
from .hepdata_terms import limits

FOLDER = "/DISFW/"  # of a name that is no path itself
MAX_CELLS = 1_000_000


class WrittenAxis(NamedTuple):
    kind: str  # "d" for bins that share their edges, "i" for whole numbers and "s" for strings
    edges: list[float] | list[int] | list[str]
    places: Integers  # of each row, after the underflow

    @property
    def size(self) -> int:
        """The number of bins, with the flow."""
        return len(self.edges) + 1


def export_yoda(result: Result | Mapping[str, Spectrum], path: PathLike, method: str | None = None) -> None:
    """Write an estimate for each measurement, with its errors by name. The format has no covariances.

    Args:
        result: That of a run, or spectra by their paths, such as "/H1_2006_I699835/d08-x01-y01". A name
            that does not start with a slash goes under /DISFW/. A measurement that names a YODA table gets
            that one's path without /REF, its bins and its units.
        path: The file. It is compressed if it ends in .gz.
        method: Whose measurements to write, as for `export_hepdata`.

    Example:
        >>> disfw.export_yoda({"mine": disfw.Spectrum.at_points({"x": [0.1]}, [0.4], 0.01)}, "mine.yoda")
        >>> disfw.read_yoda("mine.yoda").name
        '/DISFW/mine'
    """
    objects: dict[str, str] = {}
    for name, spectrum in _of_result(result, method) if isinstance(result, Result) else by_name(result):
        own = name if re.fullmatch(r"/[!-~]+", name) else FOLDER + _bare(name)
        with about(name):
            if own in objects:
                raise InputError(f"another spectrum is written to {own} too; rename it")
            objects[own] = _estimate(own, spectrum)
    if not objects:
        raise InputError("the result has no measurement with a bin to report")
    content = "\n".join(objects.values()).encode()
    with atomic(path) as partial:
        partial.write_bytes(
            gzip.compress(content, mtime=0) if Path(path).suffix.lower() == ".gz" else content
        )


def _bare(name: str) -> str:
    return name if re.fullmatch(r"[\w.+-]+", name, re.ASCII) else safe_name(name)


def _of_result(result: Result, method: str | None) -> Iterator[tuple[str, Spectrum]]:
    result.require_passed()
    for name, label in result.chosen(method):
        for key, each in result[name, label].spin_spectra.items():
            yield f"{name}-{file_name(key)}", each
        convention = convention_of(result.analysis, name, result.quantities)
        if convention is None or not convention.table.is_yoda:
            yield name, result[name, label].spectrum
            continue
        # Under the table's path and in its units, Rivet's tools draw the two together.
        with about(name):
            own, table = convention.like_table(comparable(result, name, label)), convention.table.spectrum
        in_its_units = own.converted(table.quantity, table.unit, 1 / convention.factors(own.binning))
        yield table.name.removeprefix("/REF"), in_its_units
    for name in result.chosen_unbinned(method):
        yield from ((f"{name}-{label}", each) for label, each in result.unbinned[name].spectra.items())


def _axis(spectrum: Spectrum, place: int) -> WrittenAxis:
    binning, name = spectrum.binning, spectrum.binning.names[place]
    lower, upper, edges = binning.lower[:, place], binning.upper[:, place], binning.edges[place]
    if name in binning.categories:
        values = binning.centres[:, place].astype(np.int64)
        if labels := _labels(spectrum, name):
            return WrittenAxis("s", labels, values)
        return _discrete("i", values.tolist())
    places = np.searchsorted(edges, upper)
    is_grid = np.isfinite(edges).all() and (places == np.searchsorted(edges, lower) + 1).all()
    if is_grid and not _labels(spectrum, name):
        return WrittenAxis("d", edges.tolist(), places)
    # Points, open bins and ragged ones have no edges in common, so they are spelled out.
    spelled = {ends[:2]: text for text in _labels(spectrum, name) if (ends := interval(text))}
    return _discrete("s", [spelled.get(ends) or limits(*ends) for ends in zip(lower, upper, strict=True)])


def _discrete(kind: str, of_rows: list[Any]) -> WrittenAxis:
    places = {edge: place for place, edge in enumerate(dict.fromkeys(of_rows), 1)}
    return WrittenAxis(kind, list(places), np.array([places[edge] for edge in of_rows]))


def _labels(spectrum: Spectrum, axis: str) -> list[str]:
    """The strings that an axis had in the file that it was read from."""
    return list(json.loads(spectrum.header.get(LABELS + axis, "[]")))


def _errors(spectrum: Spectrum) -> dict[str, list[Floats]]:
    """The changes down and up, by the labels that say to YODA which are uncorrelated."""
    errors = {}
    for label, up, *down in labelled_errors(spectrum):
        own = re.sub(f"^({UNCORRELATED}|{PARTLY})", OWN_IN_EACH_BIN, label)
        errors[OF_SUMS if label == "stat" else own] = [*(down or [-up]), up]
    return errors


def _estimate(path: str, spectrum: Spectrum) -> str:
    axes, errors = [_axis(spectrum, place) for place in range(spectrum.binning.ndim)], _errors(spectrum)
    if (count := math.prod(shape := [axis.size for axis in axes])) > MAX_CELLS:
        raise InputError(f"its axes make a grid of over {MAX_CELLS:,} cells; export slices, from where()")
    cells = (
        np.ravel_multi_index([axis.places for axis in axes], shape, order="F") if axes else np.zeros(1, int)
    )
    for row in np.setdiff1d(np.arange(len(spectrum.values)), np.unique(cells, return_index=True)[1]):
        raise InputError(f"{named_row(spectrum.binning, row)} repeats an earlier one; use disfw.combine")

    rows = ["\t".join(["nan", *[ABSENT] * (2 * len(errors))])] * count
    numbers = np.transpose([spectrum.values, *(side for sides in errors.values() for side in sides)])
    for cell, row in zip(cells, numbers.tolist(), strict=True):
        if math.isfinite(row[0]):
            rows[cell] = "\t".join(repr(each + 0.0) if math.isfinite(each) else ABSENT for each in row)
    is_gap = np.zeros(shape, dtype=bool)
    is_gap[tuple(slice(1, -1 if axis.kind == "d" else None) for axis in axes)] = True
    gaps = np.setdiff1d(np.flatnonzero(is_gap.ravel(order="F")), cells).tolist()

    kinds = [axis.kind for axis in axes]
    is_plain = set(kinds) <= {"d"} and len(kinds) <= 3
    kind = f"Estimate{len(kinds)}D" if is_plain else f"BinnedEstimate<{','.join(kinds)}>"
    described: dict[str, object] = {
        AXES: spectrum.binning.names,
        QUANTITY: spectrum.quantity,
        UNIT: spectrum.unit,
    }
    for key, names in ((ACCEPTED, spectrum.accepted), (SIMULATED, spectrum.simulated)):
        if names:
            described[key] = sorted(names)
    lists: dict[str, object] = {f"Edges(A{place})": axis.edges for place, axis in enumerate(axes, 1)}
    lists |= {key: own for key, own in (("MaskedBins", gaps), ("ErrorLabels", list(errors))) if own}
    heading = ["# value", *(f"err{side}({n + 1})" for n in range(len(errors)) for side in ("Dn", "Up"))]
    lines = [
        f"BEGIN YODA_{kind.upper()}_V3 {path}",
        f"Path: {path}",
        f"Type: {kind}",
        *_lines(described),
        ABSENT,
        *_lines(lists),
        "\t".join(heading),
        *rows,
        f"END YODA_{kind.upper()}_V3",
    ]
    return "".join(f"{line}\n" for line in lines)


def _lines(values: Mapping[str, object]) -> list[str]:
    """Annotations as lines of JSON, which is YAML too, without the characters that YAML refuses."""
    lines = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())
    return ["".join(filter(str.isprintable, line)) for line in lines]
