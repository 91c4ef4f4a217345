"""Measurements as a HEPData submission."""

import io
import tarfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import yaml
from isal import igzip

from ...inputs.published.hepdata import HEADING, MEAN
from ...measure.spectra.covariances import Covariances
from ...measure.spectra.marginals import continuous_means
from ...measure.spectra.spectrum import STATISTICAL, Spectrum
from ...model.arrays import Floats
from ...model.errors import InputError, about
from ...model.species import value_text
from ...results.result import Result
from ...support.files import PathLike, atomic, safe_name
from . import hepdata_terms as terms
from .entries import Entry, accepted_remark, entries_of, preface
from .error_sources import correlating_sources, labelled_errors

MAX_FILE_BYTES = 10 * 2**20  # HEPData's limit for a table
MAX_ARCHIVE_BYTES = 52_000_000  # and for an upload
MAX_MATRIX_TABLE = 400  # rows, whose matrix then just fits
MAX_MATRIX_FILE = 2800
NUMBER = "%.9e"  # YAML 1.1 takes a number with an exponent and no point for text


def export_hepdata(
    result: Result | Mapping[str, Spectrum], path: PathLike, method: str | None = None
) -> None:
    """Write the archive to upload: a table for each measurement, with its total and statistical covariance.

    Above 400 rows, which is all that HEPData's tables hold, the total covariance is an attached NumPy file.

    Args:
        result: That of a run, or spectra by the names for their tables.
        path: Ending in .tar.gz.
        method: Whose measurements to publish. By default "best", or the only one. "truth" or the
            name of a prediction gives that generator's.

    Example:
        >>> spectrum = disfw.Spectrum.at_points({"x": [0.1], "q2": 10}, [0.4], 0.01, quantity="f2")
        >>> disfw.export_hepdata({"f2": spectrum}, "submission.tar.gz")
    """
    entries = entries_of(result, method)
    comment = preface(result, method)
    documents: list[dict[str, Any]] = [{"comment": terms.text(comment)}]
    files: dict[str, bytes] = {}
    for entry in entries:
        with about(entry.name):
            documents += _tables(entry, files)
    files["submission.yaml"] = yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False).encode()
    with atomic(path) as partial:
        _pack(files, partial)
        if (size := partial.stat().st_size) > MAX_ARCHIVE_BYTES:
            raise InputError(
                f"the submission would have {size / 1e6:.0f} MB, and HEPData takes "
                f"{MAX_ARCHIVE_BYTES / 1e6:.0f} MB; select fewer tables or rows"
            )


def _pack(files: Mapping[str, bytes], path: PathLike) -> None:
    with (
        igzip.open(path, "wb") as packed,  # type: ignore[no-untyped-call]
        tarfile.open(None, "w|", packed) as archive,
    ):
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def _tables(entry: Entry, files: dict[str, bytes]) -> Iterator[dict[str, Any]]:
    """Each table's part of submission.yaml. Its data go into `files`."""
    spectrum, name, count = entry.spectrum, safe_name(entry.name), len(entry.spectrum.values)
    name = name if len(name) <= 40 else name[:31] + safe_name(f" {name}")[-9:]  # of 64 characters in all

    def table(title: str, description: str, content: str) -> dict[str, Any]:
        file = f"{title.lower().replace(' ', '_')}.yaml"
        if file in files or file == "submission.yaml":
            raise InputError(f"its table would be written to {file}, as another is; rename it")
        if len(files.setdefault(file, content.encode())) > MAX_FILE_BYTES:
            raise InputError(
                f"its table is larger than HEPData's {MAX_FILE_BYTES // 2**20} MB; select fewer rows"
            )
        keywords = terms.keywords(spectrum, entry.counted)
        return {
            "name": title,
            "description": terms.text(description),
            "keywords": keywords,
            "data_file": file,
        }

    unstated = [axis.label for axis in spectrum.binning.quantities if axis.unit is None]
    remark = f" The unit of {' and '.join(unstated)} is not stated." * bool(unstated)
    remark += accepted_remark(spectrum)
    main = table(name, entry.description + remark, _values(spectrum, entry.counted))
    if count > MAX_MATRIX_TABLE:
        if correlating_sources(spectrum):
            main["additional_resources"] = [_attached(spectrum, f"{name.lower()}_covariance.npy", files)]
        yield main
        return
    yield main
    unit = f"({spectrum.unit})^2" if spectrum.unit else ""
    matrices = {"covariance": spectrum.covariance}
    if STATISTICAL in spectrum.covariances:
        matrices["statistical covariance"] = spectrum.covariances[STATISTICAL]
    for kind, matrix in matrices.items():
        description = (
            f"The {'total ' * (kind == 'covariance')}{kind} of the table {name}, with rows numbered from 1."
        )
        yield table(f"{name} {kind}", description, _matrix(terms.header(kind, unit), matrix))


def _attached(spectrum: Spectrum, file: str, files: dict[str, bytes]) -> dict[str, str]:
    if (count := len(spectrum.values)) > MAX_MATRIX_FILE:
        raise InputError(
            f"a covariance is written for up to {MAX_MATRIX_FILE:,} rows, not {count:,}. Export parts of it, "
            "from spectrum.where or spectrum.select, or limit its bins with the setting report"
        )
    np.save(stream := io.BytesIO(), np.tril(spectrum.covariance))
    files[file] = stream.getvalue()
    return {
        "location": file,
        "description": "The total covariance for numpy.load, with zeros above the diagonal.",
    }


def _flow(value: Any) -> str:
    """One line of YAML. Rows are formatted by hand, since the library takes seconds over a matrix."""
    return yaml.dump([value], Dumper=yaml.CSafeDumper, default_flow_style=True, width=2**30).strip()[1:-1]


def _file(independent: list[str], dependent: list[str]) -> str:
    start = "independent_variables:\n" if independent else "independent_variables: []\n"
    return "".join([start, *independent, "dependent_variables:\n", *dependent])


def _variable(header: dict[str, str], rows: str, qualifiers: list[dict[str, Any]] | None = None) -> str:
    stated = f"  qualifiers: {_flow(qualifiers)}\n" if qualifiers else ""
    return f"- header: {_flow(header)}\n{stated}  values:\n{rows}"


def _rows(template: str, *columns: Any) -> str:
    return (f"  - {template}\n" * len(columns[0])) % tuple(np.column_stack(columns).ravel().tolist())


def _matrix(header: dict[str, str], matrix: Floats) -> str:
    indices = zip("ij", np.indices(matrix.shape) + 1, strict=True)
    axes = [_variable({"name": f"row {axis}"}, _rows("value: %d", index.ravel())) for axis, index in indices]
    return _file(axes, [_variable(header, _rows(f"value: {NUMBER}", matrix.ravel()))])


def _place(point: float, low: float, high: float) -> str:
    if low == high:
        return f"value: {NUMBER}" % point
    if np.isinf(high - low):
        return f"value: '{terms.limits(low, high)}'"
    return f"{{value: {NUMBER}, low: {NUMBER}, high: {NUMBER}}}" % (point, low, high)


def _values(spectrum: Spectrum, counted: str) -> str:
    binning, axes = spectrum.binning, []
    for axis, quantity in enumerate(binning.quantities):
        if axis in binning.continuous:
            places = np.c_[spectrum.points[:, axis], binning.lower[:, axis], binning.upper[:, axis]]
            rows = "".join(f"  - {_place(*place)}\n" for place in places)
        else:
            rows = "".join(
                f"  - value: {value_text(binning.names[axis], v)}\n" for v in binning.centres[:, axis]
            )
        axes.append(_variable(terms.axis_header(quantity), rows))
    template, columns = f"  - value: {NUMBER}\n    errors:\n", [spectrum.values]
    for label, *sizes in labelled_errors(spectrum):
        size = f"symerror: {NUMBER}" if len(sizes) == 1 else f"asymerror: {{plus: {NUMBER}, minus: {NUMBER}}}"
        template += f"    - {{label: {_flow(terms.tex(label)).replace('%', '%%')}, {size}}}\n"
        columns += sizes
    # HEPData takes no row whose errors are all zero, and has a dash for one that is not measured.
    rows = "".join(
        template % tuple(row) if np.isfinite(row).all() and any(row[1:]) else "  - value: '-'\n"
        for row in np.transpose(columns).tolist()
    )
    name = spectrum.header.get(HEADING) or terms.observable(spectrum)[0]
    values = [_variable(terms.header(name, spectrum.unit), rows, terms.qualifiers(spectrum, counted))]
    for name, means in continuous_means(spectrum).items():
        header = terms.axis_header(binning.quantity(name))
        rows = _rows(f"value: {NUMBER}", means).replace("nan", "'-'")
        values.append(_variable(header | {"name": MEAN + header["name"]}, rows))
    for source, errors in Covariances.of(spectrum.apart).errors.items():
        header = terms.header(terms.text(f"Uncertainty left out of the total: {source}"), spectrum.unit)
        values.append(_variable(header, _rows(f"value: {NUMBER}", errors)))
    return _file(axes, values)
