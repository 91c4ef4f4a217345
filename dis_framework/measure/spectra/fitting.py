"""What comparing and combining share: spectra end to end, errors that follow an expectation, and χ².

Errors are scaled to the expectation against the bias of G. D'Agostini, Nucl. Instrum. Meth. A 346 (1994) 306.
The χ² with the whole covariance equals that with a nuisance parameter for each systematic (D. Stump et al.,
Phys. Rev. D 65 (2001) 014012).
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from ...model.arrays import Floats, quotient
from ...model.beams import Beams
from ...model.errors import InputError
from ...support.printing import aligned, html_rows, tagged
from .covariances import Covariances, diagonal, picking
from .derivation import linear
from .rows import TOLERANCE, in_order, named_row, same_y
from .shift_noise import ShiftNoise
from .spectrum import STATISTICAL, Spectrum

# Their errors grow with their values. Weighting by the errors as given would favour rows that came out low.
CROSS_SECTIONS = ("events", "differential", "born", "reduced", "sigma", "multiplicity")
# What a density is called once it has an axis of bins by whose width it is not divided.
PARTLY_DIFFERENTIAL = {"differential": "sigma", "born": "sigma", "normalised": "shape"}
MAX_ROWS = 6000
PRINTED_SHIFTS = 10


class Shift(NamedTuple):
    """A fitted nuisance parameter with its error, in units of the systematic's own size."""

    value: float
    error: float


@dataclass(frozen=True, eq=False, repr=False)
class Agreement:
    """How well measurements agree with a prediction or with each other.

    Attributes:
        chi2: With the total covariance.
        ndf: The independent rows, less the fitted values.
        shifts: By systematic, the `value` by which it has moved the measurements, and its `error`.
        pulls: For each spectrum and row, what then remains over the error without `shifts`. NaN if unused.

    Example:
        >>> fit = disfw.compare(disfw.Spectrum.at_points({"x": [0.1, 0.2]}, [4, 2], 0.1), [4.1, 2])
        >>> round(fit.chi2, 3), fit.ndf, fit.pulls[0].round(3)
        (1.0, 2, array([-1.,  0.]))
    """

    chi2: float
    ndf: int
    shifts: Mapping[str, Shift]
    pulls: Sequence[Floats]

    @property
    def p_value(self) -> float | None:
        """The chance of a χ² this large; None with no degree of freedom."""
        return float(special.chdtrc(self.ndf, self.chi2)) if self.ndf else None

    def _why_unused(self) -> str:
        return "no other beam energy shares"

    def _summary(self) -> tuple[str, list[list[str]]]:
        text = f"χ²/ndf = {self.chi2:.1f}/{self.ndf}" + (f", p = {self.p_value:.2g}" if self.ndf else "")
        if unused := sum(np.isnan(pulls).sum() for pulls in self.pulls):
            text += f"; rows not used: {unused}, which {self._why_unused()}"
        largest = sorted(self.shifts.items(), key=lambda item: -abs(item[1].value))[:PRINTED_SHIFTS]
        rows = [[name, f"{shift.value:+.2f}", f"{shift.error:.2f}"] for name, shift in largest]
        return text, [["most shifted", "σ", "±"], *rows]

    def __repr__(self) -> str:
        text, table = self._summary()
        return "\n".join([text, *aligned(table)]) if self.shifts else text

    def _repr_html_(self) -> str:
        text, (header, *rows) = self._summary()
        return tagged("div", [text]) + (f"<table>{html_rows(header, rows)}</table>" if rows else "")


def checked_spectra(spectra: Spectrum | Sequence[Spectrum]) -> list[Spectrum]:
    """Spectra that may enter one χ²."""
    parts = list(spectra) if isinstance(spectra, Iterable) else [spectra]
    if not parts or not all(isinstance(part, Spectrum) for part in parts):
        raise InputError("give a spectrum or a list of spectra, such as result['sigma_r', 'da'].spectrum")
    if (count := sum(len(part.values) for part in parts)) > MAX_ROWS:
        raise InputError(f"one fit takes up to {MAX_ROWS:,} rows, not {count:,}")
    seen: dict[str, Spectrum] = {}
    for part in parts:
        earlier = seen.setdefault(part.data_set, part) if part.data_set else part
        earlier.require_known_correlation(part)
    return parts


def shared_limits(spectra: Sequence[Spectrum]) -> dict[str, tuple[float, float]]:
    """The limits that all their phase spaces have. A table that states none is taken to agree."""
    first, *others = [each.phase_space for each in spectra if each.phase_space] or [{}]
    return {
        name: limits
        for name, limits in first.items()
        if all(name in other and np.allclose(limits, other[name], rtol=TOLERANCE) for other in others)
    }


def differing_limits(spectra: Sequence[Spectrum]) -> list[str]:
    """The names of the limits in which they differ, where any value depends on them."""
    shared = shared_limits(spectra)
    names = [
        name for each in spectra for name in each.phase_space if name not in shared and _cuts(each, name)
    ]
    return list(dict.fromkeys(names))


def _cuts(spectrum: Spectrum, name: str) -> bool:
    """Whether a limit of the phase space can take anything from a row."""
    extent, (low, high) = spectrum.extent, spectrum.phase_space[name]
    if name not in extent.names:
        return not (name in ("y", "w") and at_x_and_q2(spectrum))
    lower, upper = extent.lower[:, extent.names.index(name)], extent.upper[:, extent.names.index(name)]
    return bool(((lower < upper) & ((lower < low) | (upper > high))).any())


def require_one_phase_space(spectra: Sequence[Spectrum]) -> None:
    for name in differing_limits(spectra):
        stated = dict.fromkeys(
            str(each.phase_space.get(name, "none")) for each in spectra if each.phase_space
        )
        raise InputError(
            f"the phase spaces differ: the limits of {name} are {' and '.join(stated)}. Spectra with "
            "different limits can only be put side by side, with disfw.join"
        )


def at_x_and_q2(spectrum: Spectrum) -> bool:
    """Whether its values apply at points of x and Q², whatever further axes it has."""
    extent = spectrum.extent
    at_points = (extent.lower == extent.upper).all(axis=0)
    return {"x", "q2"} <= set(np.array(extent.names)[at_points])


def inelasticity(spectrum: Spectrum, beams: Beams) -> Floats:
    """Each row's y: that of the beams, but the table's own in rows that were measured with others."""
    nominal = spectrum.at("q2") / (spectrum.at("x") * beams.s)
    stated = spectrum.columns.get("y", nominal)
    return np.where(same_y(stated, nominal), nominal, stated)


def quoted_y(spectrum: Spectrum) -> Floats | None:
    """The y that goes with points in x and Q²: a table's own, or that of the beams."""
    if "y" in spectrum.columns:
        return spectrum.columns["y"]
    if spectrum.beams and at_x_and_q2(spectrum) and "y" not in spectrum.binning.names:
        return inelasticity(spectrum, spectrum.beams)
    return None


def stacked(spectra: Sequence[Spectrum]) -> Spectrum:
    """The rows of all, one spectrum after the other."""
    names, count = spectra[0].binning.names, sum(len(each.values) for each in spectra)
    lower, upper, points = np.hstack(
        [
            [in_order(names, s.binning, part) for part in (s.binning.lower, s.binning.upper, s.points)]
            for s in spectra
        ]
    )
    terms = [
        (s, picking(rows, count).T.tocsr())
        for s, rows in zip(spectra, split(np.arange(count), spectra), strict=True)
    ]
    return linear(terms, binning=replace(spectra[0].binning, lower=lower, upper=upper), points=points)


def split(rows: np.ndarray, spectra: Sequence[Spectrum]) -> list[np.ndarray]:
    """The reverse of `stacked`, for an array."""
    return np.split(rows, np.cumsum([len(each.values) for each in spectra[:-1]], dtype=int))


def own_errors(spectrum: Spectrum) -> Floats:
    """The errors without the correlated systematics."""
    return np.sqrt(Covariances.of(spectrum.covariances).summed_variances(len(spectrum.values)))


def scales(spectrum: Spectrum, expected: Floats) -> Floats:
    """Expected over measured, by which errors grow. A value that is lost in its error keeps that error."""
    usable = (spectrum.values > own_errors(spectrum) / 2) & (expected > 0)
    return np.divide(expected, spectrum.values, out=np.ones(len(expected)), where=usable)


def with_scaled_shifts(spectrum: Spectrum, scale: Floats) -> Spectrum:
    """The spectrum with the correlated systematics that values `scale` times as large would have."""
    factors = {name: 1.0 if name in spectrum.additive else scale for name in spectrum.shifts}
    return replace(
        spectrum,
        shifts={name: shift * factors[name] for name, shift in spectrum.shifts.items()},
        shift_noise={
            name: noise if name in spectrum.additive else ShiftNoise.mapped([(noise, diagonal(scale))])
            for name, noise in spectrum.shift_noise.items()
        },
        sides={
            name: (up * factors[name], down * factors[name]) for name, (up, down) in spectrum.sides.items()
        },
    )


def with_scaled_errors(spectrum: Spectrum, scale: Floats) -> Spectrum:
    """The spectrum with all the errors that such values would have. The statistical one grows as the root."""
    sources = Covariances.of(spectrum.covariances)
    powers = dict.fromkeys(sources, 1.0) | {STATISTICAL: 0.5} | dict.fromkeys(spectrum.additive, 0.0)
    covariances = Covariances.mapped(
        (sources.only(name), diagonal(scale ** powers[name])) for name in sources
    )
    return replace(with_scaled_shifts(spectrum, scale), covariances=covariances)


class Whitening:
    """Turns a spectrum's rows into independent ones of unit error.

    Rows that others determine, such as the last of a normalised shape, fall away.
    """

    def __init__(self, spectrum: Spectrum) -> None:
        errors = spectrum.errors
        if len(blind := np.flatnonzero(~(errors > 0))):
            raise InputError(f"{named_row(spectrum.extent, blind[0])} has no error; select the other rows")
        correlation = spectrum.covariance / errors / errors[:, None]
        factor, order, self.rank, _ = linalg.lapack.dpstrf(correlation, tol=1e-11, lower=True)
        self._rows, self._count = order[: self.rank] - 1, len(errors)
        self._factor = np.tril(factor[: self.rank, : self.rank]) * errors[self._rows, None]

    def __call__(self, rows: Floats) -> Floats:
        return np.asarray(linalg.solve_triangular(self._factor, rows[self._rows], lower=True))

    def transposed(self, white: Floats) -> Floats:
        """The transposed map, which after the whitening completes a product with the inverse covariance."""
        rows = np.zeros((self._count, *white.shape[1:]))
        rows[self._rows] = linalg.solve_triangular(self._factor, white, lower=True, trans="T")
        return rows


def agreement(
    spectrum: Spectrum, expected: Floats, whitening: Whitening, fitted: Floats | None = None
) -> tuple[Agreement, Floats]:
    """The χ² with its nuisance parameters, and the expected values once those have moved them.

    `fitted` has orthonormal columns: the directions among the whitened rows that a fit was free in.
    """
    residuals, sources = whitening(expected - spectrum.values), whitening(spectrum.shift_matrix.T)
    if fitted is not None:
        sources = sources - fitted @ (fitted.T @ sources)
    moves, errors = residuals @ sources, np.sqrt(np.maximum(1 - (sources**2).sum(axis=0), 0))
    shifted, own = expected - moves @ spectrum.shift_matrix, own_errors(spectrum)
    fit = Agreement(
        chi2=float(residuals @ residuals),
        ndf=int(whitening.rank) - (0 if fitted is None else fitted.shape[1]),
        shifts=dict(zip(spectrum.shifts, map(Shift, moves.tolist(), errors.tolist()), strict=True)),
        pulls=[quotient(spectrum.values - shifted, own)],
    )
    return fit, shifted


def by_spectrum(used: np.ndarray, values: Floats, spectra: Sequence[Spectrum]) -> list[Floats]:
    """Numbers for the used rows of a stack, by spectrum, with NaN in the other rows."""
    rows = np.full(len(used), np.nan)
    rows[used] = values
    return split(rows, spectra)
