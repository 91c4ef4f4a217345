"""Spectra beside a prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...model.arrays import Floats
from ...model.beams import Beams, as_beams
from ...model.errors import InputError, unknown
from ...model.quantity import Quantity, unit_per
from ...physics.integration import integrals
from ...physics.pdf_errors import Band
from ...physics.theory import Prediction
from ...plugin.theories import theory as named_theory
from .cross_section import is_inclusive, limits
from .fitting import (
    CROSS_SECTIONS,
    Agreement,
    Whitening,
    agreement,
    by_spectrum,
    checked_spectra,
    inelasticity,
    scales,
    split,
    stacked,
    with_scaled_shifts,
)
from .marginals import sliced_in
from .rows import checked_column, named_row
from .spectrum import Spectrum

UNITS = {"q2": "GeV^2", "w": "GeV"}
EXAMPLES = {"beams": "27.5x920,e+", "current": "neutral"}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Agreement):
    """What `compare` returns. It has `chi2`, `ndf`, `p_value`, `shifts` and `pulls`, like every fit.

    Attributes:
        predictions: For each spectrum and row. NaN where a theory does not reach.

    Example:
        >>> disfw.compare(disfw.Spectrum.at_points({"x": [0.1, 0.2]}, [4, 2], 0.1), [4.1, 2]).predictions
        [array([4.1, 2. ])]
    """

    predictions: Sequence[Floats]

    def _why_unused(self) -> str:
        is_beyond = ~np.isfinite(np.concatenate(self.predictions))
        has_no_error = np.isnan(np.concatenate(self.pulls)) & ~is_beyond
        reasons = {"lie beyond the prediction's range": is_beyond, "have no error": has_no_error}
        return " or ".join(reason for reason, rows in reasons.items() if rows.any())


def compare(spectra: Spectrum | Sequence[Spectrum], prediction: Any) -> Comparison:
    """The χ² of one or more spectra against a prediction, with their whole covariance.

    The correlated systematics of a cross section are taken in proportion to the prediction. Rows whose
    prediction is NaN, or that have no error, are not used.

    Args:
        spectra: One, or a list. Systematics of one name are correlated between them.
        prediction: A theory or its name; one number for each row of all the spectra; or, for one
            spectrum, another on the same rows, whose errors then count too.

    Example:
        >>> data = disfw.Spectrum.at_points(
        ...     {"x": [0.01, 0.1], "q2": 100}, [0.82, 0.40], 0.02, quantity="reduced", beams="27.6x920",
        ...     current="neutral",
        ... )
        >>> disfw.compare(data, disfw.theory("allm97")).ndf
        2
    """
    parts = checked_spectra(spectra)
    if any("response" in part.apart and not part.theory for part in parts):
        raise InputError(
            "these values of a projection fluctuate as its simulation does, which their errors leave out, so "
            "they have no χ². Its born and reduced lie on a theory, where one predicts them"
        )
    if isinstance(prediction, Spectrum):
        if len(parts) > 1:
            raise InputError("only one spectrum can be compared with another; disfw.combine takes many")
        checked_spectra([parts[0], prediction])
        difference = parts[0] - prediction
        return replace(compare(difference, 0), predictions=[parts[0].values - difference.values])
    rows = stacked(parts)
    if isinstance(prediction, Prediction | str):
        expected = np.concatenate([predicted(part, prediction) for part in parts])
    else:
        expected = predicted(rows, prediction)
    if not (used := np.isfinite(expected) & (rows.errors > 0)).any():
        raise InputError(f"no row has a prediction and an error, starting with {named_row(rows.extent, 0)}")
    rows = rows.select(used)
    if all(part.quantity in CROSS_SECTIONS for part in parts):
        rows = with_scaled_shifts(rows, scales(rows, expected[used]))
    fit, _ = agreement(rows, expected[used], Whitening(rows))
    pulls, predictions = by_spectrum(used, fit.pulls[0], parts), split(expected, parts)
    return Comparison(fit.chi2, fit.ndf, fit.shifts, pulls, predictions)


def predicted(spectrum: Spectrum, prediction: Prediction | ArrayLike) -> Floats:
    """What a theory, or an array, expects in each row."""
    prediction = named_theory(prediction) if isinstance(prediction, str) else prediction
    if not isinstance(prediction, Prediction):
        try:
            return np.broadcast_to(np.asarray(prediction, dtype=np.float64), len(spectrum.values))
        except (TypeError, ValueError):
            raise InputError(
                f"a prediction is a disfw.theory(...) or a number for each of the {len(spectrum.values)} rows"
            ) from None
    beams, current, extent = spectrum.beams, spectrum.current, spectrum.extent
    if beams is None or current is None:
        lacking = {key: text for key, text in EXAMPLES.items() if getattr(spectrum, key) is None}
        options = " and ".join(f'{key}="{text}"' for key, text in lacking.items())
        raise InputError(
            f"a theory needs the {' and the '.join(lacking)}, which this spectrum does not state; "
            f"for a table, tell its reader, as in {options}"
        )
    if not extent.sizes.any() and set(extent.names) == {"x", "q2"}:
        point = spectrum.at("x"), spectrum.at("q2"), beams, current
        if spectrum.quantity == "reduced":
            return prediction.reduced(*point, inelasticity(spectrum, beams))
        if spectrum.quantity in ("f2", "fl"):
            return np.asarray(getattr(prediction.structure_functions(*point), spectrum.quantity))
        if (spectrum.quantity, spectrum.unit) == ("born", "pb/GeV^2"):
            return prediction.differential(*point, inelasticity(spectrum, beams))
    is_whole = not sliced_in(spectrum) and not spectrum.weight
    if is_whole and extent.sizes.all() and is_inclusive(extent, spectrum.phase_space):
        units = [Quantity(name, unit=UNITS.get(name, "")) for name in extent.names]
        if (spectrum.quantity, spectrum.unit) == ("born", unit_per("pb", units)):
            x, q2, y, w = limits(extent, spectrum.phase_space).values()
            return integrals(prediction, beams, x, q2, y, current=current, w=w).born / extent.sizes
    raise InputError(
        "a theory predicts 'reduced', 'f2' and 'fl' at points of x and q2, and 'born' in pb and GeV there or "
        f"in bins of x, y, w and q2 above some Q²; this is {spectrum.title} in {', '.join(extent.names)}"
    )


def theory_band(spectrum: Spectrum, theory: Prediction) -> Band:
    """What a theory expects in each row of a spectrum, with its PDF uncertainty at one sigma.

    Args:
        spectrum: Any that the theory predicts.
        theory: One with members, such as `disfw.theory("lhapdf", folder="CT18NNLO", band=True)`.

    Example:
        >>> from dis_framework.physics.theory import ErrorRule, ErrorSet
        >>> central, other = disfw.theory(lambda x, q2: 8 * x), disfw.theory(lambda x, q2: 9 * x)
        >>> members = ErrorSet("toy", central, lambda: [other], ErrorRule(2, "symmhessian"))
        >>> data = disfw.Spectrum.at_points(
        ...     {"x": 0.1, "q2": 100}, [0.8], 0.02, quantity="reduced", beams="27.6x920", current="neutral"
        ... )
        >>> disfw.theory_band(data, disfw.theory(members)).edges.round(3).tolist()
        [[0.7], [0.9]]
    """
    return named_theory(theory).band(lambda member: predicted(spectrum, member))


def on_theory(spectrum: Spectrum, theory: Prediction | str) -> Spectrum:
    """A projection with a theory's values and its own relative errors, as a fit of its impact needs it.

    Args:
        spectrum: Any that the theory predicts.
        theory: A theory or its name.

    Example:
        >>> expected = disfw.Spectrum.at_points(
        ...     {"x": 0.01, "q2": 100}, [0.8], 0.02, quantity="reduced", beams="27.6x920", current="neutral"
        ... )
        >>> round(disfw.compare(disfw.on_theory(expected, "allm97"), "allm97").chi2, 9)
        0.0
    """
    return replace(_rescaled(spectrum, predicted(spectrum, theory), spectrum.values), apart={}, truth=None)


def _rescaled(spectrum: Spectrum, new: Floats, old: Floats) -> Spectrum:
    with np.errstate(divide="ignore", invalid="ignore"):
        factors = new / old
    if len(lost := np.flatnonzero(~np.isfinite(factors))):
        raise InputError(f"{named_row(spectrum.extent, lost[0])} is empty, or outside the theory's range")
    return spectrum * factors


def move(
    spectrum: Spectrum,
    theory: Prediction,
    points: Mapping[str, ArrayLike] | None = None,
    beams: Beams | str | None = None,
) -> Spectrum:
    """A spectrum at other points or beams: each row times the theory there over the theory here.

    Args:
        spectrum: Any that the theory predicts.
        theory: From `disfw.theory`.
        points: For each axis that changes, its new value in each row.
        beams: The new ones, if they change.

    Example:
        >>> data = disfw.Spectrum.at_points(
        ...     {"x": 0.011, "q2": 100}, [0.8], 0.02, quantity="reduced", beams="27.6x920", current="neutral"
        ... )
        >>> disfw.move(data, disfw.theory("allm97"), {"x": [0.01]}).values.round(2)
        array([0.82])
    """
    there, names = replace(spectrum, columns={}), spectrum.binning.names
    if beams is not None:
        there = replace(there, beams=as_beams(beams))
    if points:
        for name in points.keys() - set(names):
            raise unknown("axis", name, names)
        if spectrum.extent.sizes.any():
            raise InputError(f"the values of {spectrum.title} hold for whole bins, which cannot be moved")
        at = np.column_stack(
            [checked_column(n, points.get(n, spectrum.at(n)), len(there.values)) for n in names]
        )
        there = replace(there, points=at, binning=replace(there.binning, lower=at, upper=at))
    return _rescaled(there, predicted(there, theory), predicted(spectrum, theory))
