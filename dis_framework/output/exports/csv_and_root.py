"""Measurements as CSV tables and as a ROOT file."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import NamedTuple

import hist
import numpy as np

from ...config.modulations import file_name
from ...config.predictions import TRUTH_LABEL
from ...measure.binned.purity import BinQuality
from ...measure.spectra.covariances import Covariances
from ...measure.spectra.marginals import continuous_means
from ...measure.spectra.spectrum import Spectrum, by_name
from ...model.arrays import Floats
from ...model.species import SPECIES, value_text
from ...results.outcome import BEST, Best, Reported
from ...results.result import Result
from ...support.files import PathLike, atomic, safe_name
from ...support.tables import new_root_file, write_csv

EXPORT_FORMAT = 1
MAX_MATRIX_ROWS = 2500  # whose covariance is 130 MB of text
PLAIN_COLUMNS = ("simulation", "truth", *BinQuality._fields)  # a category of such a name must give way
NO_MATRIX = (
    f"The covariance is written for up to {MAX_MATRIX_ROWS:,} bins. The table has the errors by source and "
    "the correlated shifts. In Python, spectrum.covariance gives the matrix; where, integrate and select "
    "give smaller spectra, which are exported with theirs."
)


class Export(NamedTuple):
    path: list[str]  # the measurement and the method, fit for file names
    spectra: list[Spectrum]  # the last is the most fully corrected
    columns: dict[str, Floats]


def _exports(result: Result | Mapping[str, Spectrum]) -> Iterator[Export]:
    if not isinstance(result, Result):
        yield from (Export([safe_name(name)], [each], _columns([each])) for name, each in by_name(result))
        return
    result.require_passed()
    for name, outcomes in result.measurements.items():
        for label in dict.fromkeys([*outcomes, *[BEST] * (result.leading(name) == BEST)]):
            outcome = result[name, label]
            columns = _columns(outcome.spectra) | _quality(outcome)
            yield Export([safe_name(name), safe_name(label)], outcome.spectra, columns)
            for key, each in outcome.spin_spectra.items():
                yield Export([safe_name(name), safe_name(label), file_name(key)], [each], _columns([each]))
    analysis = result.analysis
    labels = [
        *[TRUTH_LABEL] * (not analysis.methods),
        *(n for n in analysis.beside if n in analysis.generated),
    ]
    for name, label in product(analysis.measurements, labels):
        spectra = result[name, label].spectra
        yield Export([safe_name(name), safe_name(label)], spectra, _columns(spectra))
    for name, unbinned in result.unbinned.items():
        for label, spectrum in unbinned.spectra.items():
            yield Export([safe_name(name), safe_name(label)], [spectrum], _columns([spectrum]))


def _columns(spectra: list[Spectrum]) -> dict[str, Floats]:
    """A row per reported bin. The errors by source belong to the last quantity, like the covariance."""
    spectrum, table = spectra[-1], {}
    binning, taken = spectrum.binning, {each.quantity for each in spectra} | set(PLAIN_COLUMNS)
    for axis, name in enumerate(binning.names):
        if name in binning.categories:
            table[f"bin_{name}" if name in taken else name] = binning.centres[:, axis]
            continue
        table[f"{name}_low"], table[f"{name}_high"] = binning.lower[:, axis], binning.upper[:, axis]
        table[f"{name}_centre"] = spectrum.points[:, axis]
    for each in spectra:
        table[each.quantity], table[f"{each.quantity}_error"] = each.values, each.errors
    table |= {f"error_{name}": errors for name, errors in Covariances.of(spectrum.covariances).errors.items()}
    table |= {f"shift_{name}": shift for name, shift in spectrum.shifts.items()}
    for name, (up, down) in spectrum.sides.items():
        table[f"up_{name}"], table[f"down_{name}"] = up, down
    table |= {f"apart_{name}": errors for name, errors in Covariances.of(spectrum.apart).errors.items()}
    if not np.isnan(spectrum.simulation).all():
        table["simulation"] = spectrum.simulation
    if spectrum.truth is not None:
        table["truth"] = spectrum.truth
    table |= {f"mean_{name}": means for name, means in continuous_means(spectrum).items()}
    table |= {f"accepted_{name}": np.ones(len(binning)) for name in sorted(spectrum.accepted)}
    # A spreadsheet would run a heading that starts with =, +, - or @.
    return {name if name[:1].isalnum() else f"bin_{name}": column for name, column in table.items()}


def _quality(outcome: Reported) -> dict[str, Floats]:
    table = {name: shares[outcome.reported] for name, shares in outcome.quality._asdict().items()}
    if isinstance(outcome, Best):
        methods = np.array(outcome.methods)
        table |= {f"by_{method}": 1.0 * (methods == method) for method in dict.fromkeys(outcome.methods)}
    return table


def export_csv(result: Result | Mapping[str, Spectrum], folder: PathLike) -> None:
    """Write MEASUREMENT.METHOD.csv and MEASUREMENT.METHOD.covariance.csv, for each method and for "best".

    A generator's prediction has its label in the place of a method. An asymmetry's name follows the method.
    Above 2,500 bins, a note in MEASUREMENT.METHOD.covariance.txt stands in for the matrix.

    Args:
        result: That of a run, or spectra by the names for their files.
        folder: It is made if need be.

    Example:
        >>> disfw.export_csv({"mine": disfw.Spectrum.at_points({"x": [0.1]}, [0.4], 0.01)}, "tables")
        >>> np.loadtxt("tables/mine.csv", delimiter=",", skiprows=1)
        array([0.1 , 0.1 , 0.1 , 0.4 , 0.01, 0.01])
    """
    for path, spectra, table in _exports(result):
        stem = ".".join(path)
        columns = {name: column.astype(float).tolist() for name, column in table.items()}
        if SPECIES in spectra[-1].binning.categories:
            columns[SPECIES] = [value_text(SPECIES, code) for code in columns[SPECIES]]
        write_csv(Path(folder, f"{stem}.csv"), [list(columns), *zip(*columns.values(), strict=True)])
        if len(spectra[-1].values) <= MAX_MATRIX_ROWS:
            _write_matrix(Path(folder, f"{stem}.covariance.csv"), spectra[-1].covariance)
        else:
            with atomic(Path(folder, f"{stem}.covariance.txt")) as partial:
                partial.write_text(f"{NO_MATRIX}\n", encoding="utf-8")


def _write_matrix(path: Path, matrix: Floats) -> None:
    """Write a matrix as CSV. Arrow turns numbers into text several times as fast as Python does."""
    import pyarrow as pa
    from pyarrow import csv

    # From the bare buffers, because `pa.array` imports pandas.
    buffers = [pa.py_buffer(column) for column in np.ascontiguousarray(matrix.T)]
    columns = [pa.Array.from_buffers(pa.float64(), len(matrix), [None, buffer]) for buffer in buffers]
    with atomic(path) as partial, partial.open("wb") as stream:
        table = pa.Table.from_arrays(columns, [""] * len(columns))
        csv.write_csv(table, stream, csv.WriteOptions(include_header=False, batch_size=256))


def export_root(result: Result | Mapping[str, Spectrum], path: PathLike) -> None:
    """Write a directory MEASUREMENT/METHOD for each, with histograms and the CSV's columns as a tree.

    Args:
        result: That of a run, or spectra by the names for their directories.
        path: The file.

    Example:
        >>> disfw.export_root({"mine": disfw.Spectrum.at_points({"x": [0.1]}, [0.4], 0.01)}, "mine.root")
    """
    with atomic(path) as partial, partial.open("w+b") as stream, new_root_file(stream) as file:
        file["disfw_export"] = f'{{"format": {EXPORT_FORMAT}}}'
        for parts, spectra, columns in _exports(result):
            folder, table = "/".join(parts), {safe_name(name): values for name, values in columns.items()}
            file.mktree(f"{folder}/table", dict.fromkeys(table, np.float64)).extend(table)
            if (count := len(spectra[-1].values)) <= MAX_MATRIX_ROWS:
                covariance = hist.Hist.new.Reg(count, 0, count).Reg(count, 0, count).Double()
                covariance[...] = spectra[-1].covariance
                file[f"{folder}/covariance"] = covariance
            else:
                file[f"{folder}/no_covariance"] = NO_MATRIX
            for each in spectra:
                if (histogram := each.hist).ndim <= 3:  # the most that ROOT holds
                    file[f"{folder}/{safe_name(each.quantity)}"] = histogram
