"""How a spectrum's sources of error can be written in a published table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...inputs.published.hepdata_errors import CORRELATED, PARTLY, UNCORRELATED, is_correlated
from ...inputs.published.tables import MAX_SOURCES
from ...measure.spectra.covariances import Covariances, is_diagonal
from ...measure.spectra.spectrum import STATISTICAL, Spectrum
from ...measure.spectra.variations import shift_of
from ...model.arrays import Floats

ROUNDING = 1e-13


def is_same_change(one: Floats, other: Floats, spectrum: Spectrum) -> bool:
    """Whether two changes of a spectrum's values agree but for rounding."""
    return bool((abs(one - other) <= 1e-9 * (abs(other) + abs(spectrum.values))).all())


def correlating_sources(spectrum: Spectrum) -> list[str]:
    """The `covariances` that are not diagonal. No matrix is built that is too large for any format."""
    covariances, is_large = Covariances.of(spectrum.covariances), len(spectrum.values) > MAX_SOURCES
    uncertain = [name for name in covariances if not covariances.only(name).plainly_diagonal()]
    return [name for name in uncertain if is_large or not is_diagonal(covariances[name])]


def labelled_errors(spectrum: Spectrum) -> Iterator[tuple[Any, ...]]:
    """Each label, which says how the source is correlated, with its size or with its changes up and down."""
    correlating = correlating_sources(spectrum) if spectrum.covariances.keys() - {STATISTICAL} else []
    for name, errors in Covariances.of(spectrum.covariances).errors.items():
        prefix = PARTLY if name in correlating else UNCORRELATED
        yield "stat" if name == STATISTICAL else prefix + name, errors
    for name, shift in spectrum.shifts.items():
        label = f"sys,{name}" if is_correlated(f"sys,{name}") else CORRELATED + name
        up, down = spectrum.sides.get(name, (shift, -shift))
        if (np.hypot(up, down) < ROUNDING * abs(spectrum.values)).all():  # it cancels, as in a ratio
            continue
        is_symmetric = np.allclose(up, -down, rtol=1e-9, atol=0)
        # In some rows alone, a source may look one-sided that is not, and so larger than it is.
        sides_tell = is_same_change(shift_of([up, down], spectrum.values), shift, spectrum)
        yield (label, up, down) if sides_tell and not is_symmetric else (label, shift)
