"""From a user's histograms to the checked `Problem` that an unfolder solves."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...model.arrays import Floats, quotient
from ...model.binning import Binning
from ...model.errors import InputError, about
from ...model.matrices import Matrix, compact, scaled, scaled_both_ways
from ...model.problem import Background, Problem
from ...model.response import Counts, Response, flat_counts
from ...support.covariance import correlation_of, positive_inverse
from .pilot import find_pilot
from .propagation import SOURCES

if TYPE_CHECKING:
    import hist


class SummedCovariance(NamedTuple):
    """A run's own covariance of the data. As a sum over events it is positive, and needs no check."""

    matrix: Matrix  # sparse, over the detector-level flat index


def as_response(given: Any) -> Response:
    """A Response as it is, or one made from a RooUnfoldResponse."""
    if isinstance(given, Response):
        return given
    from ...model.roounfold import is_response

    if not is_response(given):
        kind = type(given).__name__
        raise InputError(f"a response must be a Response, not {kind}; make one with Response.from_hist")
    return Response.from_roounfold(given)


def build_problem(
    measured: "Counts | hist.Hist[Any]",
    response: Response,
    backgrounds: Mapping[str, Background],
    shifts: Mapping[str, Response],
    covariance: ArrayLike | SummedCovariance | None = None,
) -> Problem:
    """The checked inputs of `unfold`, over the measured bins and the unknowns."""
    names = [*SOURCES, *(name for name in backgrounds if name != "background"), *shifts]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"two sources of uncertainty are called {twice[0]!r}; rename the background or shift"
        )
    matrix, rows, correlations = response.compact, response.rows, None
    with about("data"):
        values, variances = flat_counts(measured, response.reco, errors_known=covariance is not None)
        values, variances = values[rows], variances[rows]
        if isinstance(covariance, SummedCovariance):
            variances, correlations = _split_summed(covariance.matrix[rows][:, rows])
        elif covariance is not None:
            variances, correlations = _split_covariance(covariance, response)
        if not variances.any():
            raise InputError("every variance is zero" if values.any() else "every measured bin is empty")
    background, background_variances = np.zeros(len(rows)), np.zeros(len(rows))
    background_shifts = {}
    for name, source in backgrounds.items():
        with about(f"background {name!r}"):
            template, scale, scale_error = _checked_background(source, response.reco)
        background += scale * template.values[rows]
        background_variances += scale**2 * template.variances[rows]
        if scale_error:
            background_shifts["background scale" if name == "background" else name] = (
                scale_error * template.values[rows]
            )
    filled = response.filled[rows]
    if not filled.all() and (stray := (values != 0) & (background == 0) & ~filled).any():
        raise InputError(
            f"the data have events in {response.reco.listing(rows[stray])}, which the simulation "
            "never fills; merge these bins with their neighbours, or add the background that fills them"
        )
    return Problem(
        compact=matrix,
        measured=values,
        variances=variances,
        compact_correlations=correlations,
        generated=response.normalisation[response.columns],
        background=background,
        background_variances=background_variances,
        background_shifts=background_shifts,
        matrix_shifts={name: _matrix_shift(name, shifted, response) for name, shifted in shifts.items()},
        reco=response.reco,
        truth=response.truth,
        rows=rows,
        columns=response.columns,
        find_pilot=find_pilot,
    )


def _split_summed(covariance: Matrix) -> tuple[Floats, Matrix | None]:
    """The variances in a sparse covariance, and the correlations between different bins."""
    from scipy.sparse import diags_array

    variances = covariance.diagonal()
    inverse_errors = quotient(1, np.sqrt(variances.clip(0)))
    correlations = scaled_both_ways(covariance - diags_array(variances), inverse_errors)
    if not correlations.count_nonzero():
        return variances, None
    return variances, compact(correlations, np.arange(len(variances)))


def _split_covariance(given: ArrayLike, response: Response) -> tuple[Floats, Matrix | None]:
    """The variances of the measured bins and the correlations between them, from a user's covariance."""
    covariance, bins = np.asarray(given, dtype=np.float64), len(response.reco)
    if covariance.shape == (bins, bins) and len(response.rows) == bins:
        covariance = np.pad(covariance, 1)
    if covariance.shape != (bins + 2, bins + 2):
        raise InputError(
            f"the covariance needs the shape {bins + 2, bins + 2}, flow bins included, not {covariance.shape}"
        )
    covariance = covariance[np.ix_(response.rows, response.rows)]
    variances = covariance.diagonal().copy()
    if not np.isfinite(covariance).all() or variances.min() < 0:
        raise InputError("the covariance has NaN, infinity or a negative variance")
    correlations, rounding = correlation_of(covariance), 1e-6
    np.fill_diagonal(correlations, 1 + rounding)
    if abs(correlations - correlations.T).max() > rounding or positive_inverse(correlations, 0) is None:
        raise InputError(
            "the covariance is not symmetric and positive; it is the sum over events of "
            "weight² × entries in bin i × entries in bin j"
        )
    np.fill_diagonal(correlations, 0)
    return variances, compact(correlations, np.arange(len(variances))) if correlations.any() else None


def _checked_background(source: Background, binning: Binning) -> tuple[Counts, float, float]:
    if not isinstance(source, Background):
        raise InputError("wrap it as Background(histogram, scale, scale_error)")
    if not (0 <= source.scale < np.inf and 0 <= source.scale_error < np.inf):
        raise InputError("its scale and scale_error must be finite and not negative")
    return flat_counts(source.counts, binning), source.scale, source.scale_error


def _matrix_shift(name: str, shifted: Response, nominal: Response) -> Matrix:
    """A shifted response's probabilities less the nominal ones, in the columns that it fills."""
    with about(f"shift {name!r}"):
        require_same_bins(shifted, nominal)
        shifted.check()
        if len(lost := np.flatnonzero(nominal.measurable[1:-1] & (shifted.generated[1:-1] == 0)) + 1):
            raise InputError(f"it has no events in {nominal.truth.listing(lost)}, which the response fills")
    filled = shifted.normalisation[nominal.columns] != 0
    return scaled(shifted.probabilities_in(nominal) - nominal.compact, 1.0 * filled)


def require_same_bins(other: Response, nominal: Response) -> None:
    """Refuse a response whose bins differ from the nominal one's."""
    from ...model.histograms import require_same_edges

    for given, wanted in ((other.reco, nominal.reco), (other.truth, nominal.truth)):
        for name, *edges in zip(given.names, given.edges, wanted.edges, strict=False):
            require_same_edges(name, *edges)
        if given.lower.shape != wanted.lower.shape:
            raise InputError(f"it has {given!r} where the response has {wanted!r}")
