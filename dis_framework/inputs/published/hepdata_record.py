"""Several tables of a HEPData record as one spectrum, with the correlations between them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from ...measure.spectra.combination import join
from ...measure.spectra.spectrum import Spectrum
from ...model.errors import InputError, about, unknown
from .hepdata_files import Record
from .hepdata_matrices import MATRICES, is_in_words

SPEAKS_OF_MATRIX = re.compile("correlation|covariance", re.IGNORECASE)

Matrices = tuple[str | None, str | None]  # the names of the total one and the statistical one
Reader = Callable[[str, Matrices], Spectrum]


def joined_tables(record: Record, patterns: Sequence[str], matrices: Matrices, read: Reader) -> Spectrum:
    """The tables that have these names or match these patterns. `read` gives one with some matrices."""
    in_words = [name for name in record.documents if _is_matrix_in_words(record, name)]
    others = {*in_words, *matrices}
    of_values = [name for name in record.documents if name not in others and not name.endswith(MATRICES)]
    names = list(dict.fromkeys(_matching(patterns, of_values)))
    if not names:
        raise InputError("name at least one table")
    if matrices == (None, None):
        matrices = _matrices_for(record, in_words, names[0], read)
    parts = []
    for name in names:
        with about(name):
            parts.append(read(name, matrices))
    try:
        return join(parts) if len(parts) > 1 else parts[0]
    except InputError as error:
        raise InputError(
            f"{error}. Name the tables of one measurement among {', '.join(names[:40])}"
        ) from None


def _matching(patterns: Sequence[str], names: Sequence[str]) -> Iterator[str]:
    for pattern in patterns:
        if not (own := [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]):
            raise unknown("table of values", pattern, names)
        yield from own


def _description(record: Record, name: str) -> str:
    return f"{name} {record.documents[name].get('description', '')}"


def _is_matrix_in_words(record: Record, name: str) -> bool:
    """Whether a table is a matrix that spells out its bins, and so says which tables it belongs to."""
    is_likely = SPEAKS_OF_MATRIX.search(_description(record, name)) and not name.endswith(MATRICES)
    return bool(is_likely) and is_in_words(record.table(name))


def _matrices_for(record: Record, candidates: Sequence[str], table: str, read: Reader) -> Matrices:
    """The matrix that has a table's bins. Without it a χ² would be wrong, so a doubt is an error."""
    fitting = []
    for name in candidates:
        for matrices in ((None, name), (name, None)):
            with suppress(InputError):
                read(table, matrices)
                fitting.append(name)
                break
    if not fitting:
        return None, None
    said = _description(record, fitting[0]).lower()
    if len(fitting) == 1 and "statistical" in said and not re.search("total|systematic", said):
        return None, fitting[0]
    raise InputError(
        f"the bins of {table} have correlations in {' and '.join(fitting)}. Name the matrix that applies as "
        'statistical or as covariance, or give statistical = "" to do without'
    )
