"""How a spectrum's sources of error can be written in a published table."""

from ...inputs.published.tables import MAX_SOURCES
from ...measure.spectra.covariances import Covariances, is_diagonal
from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats


def is_same_change(one: Floats, other: Floats, spectrum: Spectrum) -> bool:
    """Whether two changes of a spectrum's values agree but for rounding."""
    return bool((abs(one - other) <= 1e-9 * (abs(other) + abs(spectrum.values))).all())


def correlating_sources(spectrum: Spectrum) -> list[str]:
    """The `covariances` that are not diagonal. No matrix is built that is too large for any format."""
    covariances, is_large = Covariances.of(spectrum.covariances), len(spectrum.values) > MAX_SOURCES
    uncertain = [name for name in covariances if not covariances.only(name).plainly_diagonal()]
    return [name for name in uncertain if is_large or not is_diagonal(covariances[name])]
