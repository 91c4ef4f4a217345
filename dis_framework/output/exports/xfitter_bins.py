"""Bins as xFitter integrates them (its IntegrateDIS.cc), and the factor that makes its sum exact."""

import numpy as np

from ...measure.spectra.cross_section import limits
from ...measure.spectra.marginals import sliced_in
from ...measure.spectra.rows import named_row
from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats, quotient
from ...model.beams import Beams
from ...model.errors import InputError
from ...model.quantity import unit_per
from ...physics.integration import integrals
from ...physics.structure import Current
from ...physics.theory import Prediction
from ...plugin.theories import theory

STEPS = 25  # in ln x and in ln Q²
TIE = 2e-6
SHAPES = {
    "neutral": ("herapdf2.0", "allm97"),
    "charged": ("herapdf2.0",),
}  # the first that covers a bin serves


def is_integrated(spectrum: Spectrum) -> bool:
    """Whether it is a Born-level density in bins, which xFitter wants as σ in pb."""
    binning = spectrum.binning
    in_pb = (spectrum.quantity, spectrum.unit) == ("born", unit_per("pb", binning.quantities))
    is_whole = not sliced_in(spectrum) and not spectrum.weight
    return bool(in_pb and is_whole and binning.sizes.all() and np.isfinite(binning.sizes).all())


def regions(spectrum: Spectrum, beams: Beams) -> tuple[Floats, Floats, Floats]:
    """Each row's limits in x, Q² and y, closed where xFitter would divide by 0 or take the logarithm of ∞."""
    ends = limits(spectrum.binning, spectrum.phase_space)
    x, q2, y = ends["x"], ends["q2"], ends["y"]
    if "q2" not in spectrum.binning.names:  # its grid is finest if it spans no more than it must
        q2[:, 0] = np.maximum(q2[:, 0], beams.s * x[:, 0] * y[:, 0])
        q2[:, 1] = np.minimum(q2[:, 1], 1.01 * beams.s * x[:, 1] * y[:, 1])  # past the edge, to avoid a tie
    y[:, 0] = np.where(y[:, 0] > 0, y[:, 0], q2[:, 0] / (beams.s * x[:, 1]))
    # Rounding would decide about cells whose middles lie on a limit in y, so such a grid is moved a little.
    xs, q2s, _ = _grid(beams, x, q2, y)
    tied = np.isclose((q2s / (beams.s * xs))[..., None], y, rtol=TIE, atol=0).any(axis=(0, 1, 3))
    q2[tied, 1] *= 1 + 5 * TIE
    y[tied, 0] *= 1 - 5 * TIE
    return x, q2, y


def grid_factors(spectrum: Spectrum, beams: Beams, current: Current) -> Floats:
    """Each bin's cross section over xFitter's sum for it, which takes or drops whole cells at a limit in y.

    That can cost it 25% in a bin of y. The ratio is mostly geometry, so a theory need give only the shape.
    """
    region, factors = regions(spectrum, beams), np.full(len(spectrum.values), np.nan)
    for name in SHAPES[current]:
        rows = np.isnan(factors)
        x, q2, y = (ends[rows] for ends in region)
        if rows.any():
            exact = integrals(shape := theory(name), beams, x, q2, y, current=current).born
            summed = _grid_sums(shape, beams, current, x, q2, y)
            factors[rows] = quotient(exact, summed.clip(0), np.nan)
    for row in np.flatnonzero(np.isnan(factors) & (spectrum.values != 0)).tolist():
        raise InputError(
            f"xFitter's grid misses {named_row(spectrum.binning, row)}, or no theory of ours covers it to "
            "tell; select the other rows"
        )
    return np.where(np.isnan(factors), 1.0, factors)


def _grid(beams: Beams, x: Floats, q2: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """The cells' x, Q² and area, which broadcast to the shape (steps, steps, rows)."""
    reach = q2 / (beams.s * y[:, ::-1])
    x_edges = np.geomspace(np.maximum(x[:, 0], reach[:, 0]), np.minimum(x[:, 1], reach[:, 1]), STEPS + 1)
    q2_edges = np.geomspace(q2[:, 0], q2[:, 1], STEPS + 1)[:, None]
    xs, q2s = (np.sqrt(edges[1:] * edges[:-1]) for edges in (x_edges, q2_edges))
    return xs, q2s, np.diff(x_edges, axis=0) * np.diff(q2_edges, axis=0)


def _grid_sums(shape: Prediction, beams: Beams, current: Current, x: Floats, q2: Floats, y: Floats) -> Floats:
    xs, q2s, areas = _grid(beams, x, q2, y)
    inside = (q2s >= beams.s * xs * y[:, 0]) & (q2s <= beams.s * xs * y[:, 1])
    cells = np.where(inside, shape.differential(xs, q2s, beams, current) * areas, 0)
    return np.asarray(cells.sum(axis=(0, 1)))
