"""Averages of spectra, and F₂ and F_L from several beam energies: one linear fit serves both.

The average is that of H1, Eur. Phys. J. C 63 (2009) 625, with a nuisance parameter for each systematic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from ...model.arrays import Floats, Integers
from ...model.binning import Binning
from ...model.errors import InputError, about
from ...physics.structure import mass_terms, reduction
from ...physics.theory import Prediction
from .covariances import Covariances, Jacobian, SparsePlusThin, deviations, diagonal, picking
from .derivation import linear
from .fitting import (
    CROSS_SECTIONS,
    PARTLY_DIFFERENTIAL,
    Agreement,
    Shift,
    Whitening,
    agreement,
    at_x_and_q2,
    by_spectrum,
    checked_spectra,
    differing_limits,
    inelasticity,
    own_errors,
    require_one_phase_space,
    scales,
    shared_limits,
    split,
    stacked,
    with_scaled_errors,
)
from .rows import first_overlap, labelled, middles, named_row, row_text, same_y
from .spectrum import Spectrum

MAX_ROUNDS = 30
SETTLED = 1e-4  # the change in the errors' scale at which the rounds stop
LEVER = 0.02  # beams whose s differs by less are one energy
PHOTON_ONLY = 1000.0  # GeV²; above it xF₃ would pass for F_L


@dataclass(frozen=True, eq=False, repr=False)
class Combination(Agreement):
    """What `combine` returns. It has `chi2`, `ndf`, `p_value`, `shifts` and `pulls`, like every fit.

    Attributes:
        spectrum: The average, with every source of error under its old name.

    Example:
        >>> disfw.combine([disfw.Spectrum.at_points({"x": [0.1]}, [v], 1.0) for v in (3, 5)]).spectrum.values
        array([4.])
    """

    spectrum: Spectrum


@dataclass(frozen=True, eq=False, repr=False)
class Separation(Agreement):
    """What `structure_functions` returns. It has `chi2`, `ndf`, `p_value`, `shifts` and `pulls` too.

    Attributes:
        f2: F₂ at the points that several beam energies share.
        fl: F_L there. Arithmetic knows how the two are correlated, so `fl / (f2 - fl)` is R.

    Example:
        >>> point = {"x": 2e-4, "q2": 8}
        >>> runs = [
        ...     disfw.Spectrum.at_points(point, [1.0], 0.01, quantity="reduced", beams=beams)
        ...     for beams in ("27.6x460", "27.6x920")
        ... ]
        >>> disfw.structure_functions(runs).f2.values.round(3)
        array([1.])
    """

    f2: Spectrum
    fl: Spectrum


def combine(spectra: Sequence[Spectrum], scale_errors: bool | None = None) -> Combination:
    """The average of measurements of one quantity, with systematics of one name correlated.

    It has every row that any of them has. The fit is HAverager's, and moves each systematic within its error.

    Args:
        spectra: With the same quantity, unit, beams and phase space.
        scale_errors: Whether errors follow the average: systematics in proportion, and the statistical error
            as the square root. By default they do for events and cross sections, which would come out low.

    Example:
        >>> disfw.combine([disfw.Spectrum.at_points({"x": [0.1]}, [value], 1.0) for value in (3, 5)])
        χ²/ndf = 2.0/1, p = 0.16
    """
    parts = checked_spectra(spectra)
    rows = _joined(parts)
    labels = np.concatenate(labelled([part.extent for part in parts]))
    firsts = np.unique(labels, return_index=True)[1]
    places = rows.select(firsts)
    _require_one_grid(parts, labels, places.extent)
    _require_one_y(rows, firsts[labels])
    scale_errors = rows.quantity in CROSS_SECTIONS if scale_errors is None else scale_errors
    fit, scaled, weights = _settled(rows, lambda scaled: _average(scaled, labels), scale_errors)
    y = {name: column for name, column in places.columns.items() if name == "y"}
    average = linear([(scaled, weights)], binning=places.binning, points=places.points, columns=y)
    return Combination(fit.chi2, fit.ndf, fit.shifts, split(fit.pulls[0], parts), average)


def join(spectra: Sequence[Spectrum]) -> Spectrum:
    """The rows of several spectra as one, with nothing averaged. A record often has a table for each Q².

    Args:
        spectra: With the same quantity, unit and beams. A limit of the phase space in which they differ
            becomes an axis. The values are not divided by its width, so dσ/dx is then called "sigma".

    Example:
        >>> disfw.join([disfw.Spectrum.at_points({"x": [x]}, [1.0], 0.1) for x in (0.1, 0.2)]).at("x")
        array([0.1, 0.2])
    """
    parts = checked_spectra(spectra)
    for name in dict.fromkeys([*differing_limits(parts), *(n for part in parts for n in part.binning.names)]):
        if all(name in (*part.binning.names, *part.phase_space) for part in parts):
            parts = [
                part if name in part.binning.names else _with_limit_as_axis(part, name) for part in parts
            ]
    return _joined(parts)


def structure_functions(spectra: Sequence[Spectrum], theory: Prediction | None = None) -> Separation:
    """F₂ and F_L from σ_r = F₂ − F_L y²/Y₊, in one fit of all points that several beam energies share.

    Args:
        spectra: Neutral-current reduced cross sections on one target, each with its beams.
        theory: Its xF₃ is subtracted first. Points above Q² = 1,000 GeV² need one.

    Example:
        >>> point = {"x": 2e-4, "q2": 8}
        >>> runs = [
        ...     disfw.Spectrum.at_points(point, [value], 0.01, quantity="reduced", beams=beams)
        ...     for value, beams in ((0.88, "27.6x460"), (1.0, "27.6x920"))
        ... ]
        >>> disfw.structure_functions(runs).fl.values.round(2)
        array([0.25])
    """
    parts = checked_spectra(spectra)
    kinematics = []
    for number, part in enumerate(parts, 1):
        with about(part.name or f"spectrum {number}"):
            kinematics.append(_kinematics(part, parts[0], theory))
    y, longitudinal, z_exchange = np.hstack(kinematics)
    labels = np.concatenate(labelled([part.extent for part in parts]))
    highest, lowest = np.zeros(labels.max() + 1), np.ones(labels.max() + 1)
    np.maximum.at(highest, labels, y)
    np.minimum.at(lowest, labels, y)
    if not (used := (highest > lowest * (1 + LEVER))[labels]).any():
        raise InputError(
            f"no other beam energy has {named_row(parts[0].extent, 0)} of the first spectrum, nor is any "
            "point shared. Choose the same points in each analysis, or move them with disfw.move"
        )
    rows = stacked(parts).select(used)
    if theory is None and len(high := np.flatnonzero(rows.at("q2") > PHOTON_ONLY)):
        raise InputError(f"xF₃ matters at Q² = {rows.at('q2')[high[0]]:g} GeV²; give theory= to subtract it")
    rows = rows - z_exchange[used]
    shared, firsts = np.unique(labels[used], return_index=True)
    at_point, places = np.equal.outer(labels[used], shared), rows.select(firsts).extent
    design = np.hstack([at_point, -at_point.astype(np.float64) * longitudinal[used, None]])
    fit, scaled, weights = _settled(rows, lambda scaled: _least_squares(scaled, design), scale_errors=True)
    # Structure functions depend on the species alone, so any of the beams describes them.
    facts = {"binning": places, "points": places.lower, "beams": parts[0].beams, "current": "neutral"}
    f2, fl = (
        linear([(scaled, half)], quantity=name, **facts)
        for name, half in zip(("f2", "fl"), np.split(weights, 2), strict=True)
    )
    return Separation(fit.chi2, fit.ndf, fit.shifts, by_spectrum(used, fit.pulls[0], parts), f2, fl)


def _kinematics(spectrum: Spectrum, first: Spectrum, theory: Prediction | None) -> Floats:
    """Each row's y, the factor of its F_L, and what xF₃ adds to it."""
    if spectrum.quantity != "reduced" or spectrum.current == "charged":
        raise InputError("F₂ and F_L come from neutral-current reduced cross sections, which this is not")
    if (beams := spectrum.beams) is None or first.beams is None:
        raise InputError("its beams are not known; give beams= to its reader")
    if beams.hadron_species != first.beams.hadron_species:
        raise InputError(
            f"its target is {beams.hadron_species}, and the first's is {first.beams.hadron_species}"
        )
    x, q2 = spectrum.at("x"), spectrum.at("q2")
    y = inelasticity(spectrum, beams)
    xf3 = np.zeros(len(y)) if theory is None else theory.structure_functions(x, q2, beams).xf3
    for problem, bad in (("has y above one", y > 1), ("is outside the theory's range", np.isnan(xf3))):
        if bad.any():
            raise InputError(f"{named_row(spectrum.extent, int(bad.argmax()))} {problem} with {beams}")
    of_f2, of_fl = mass_terms(x, q2, beams)
    terms = np.array([of_fl * y * y, -beams.lepton_type.charge * xf3 * y * (2 - y)])
    return np.array([y, *terms / reduction(y, "neutral", of_f2)])


class Fit(NamedTuple):
    """A linear fit with the errors as they are."""

    agreement: Agreement
    expected: Floats  # in each row, with the systematics where the fit puts them
    weights: Callable[[], Jacobian]  # ∂ fitted values / ∂ rows, which only the last round needs


def _settled(
    rows: Spectrum, solve: Callable[[Spectrum], Fit], scale_errors: bool
) -> tuple[Agreement, Spectrum, Jacobian]:
    """The agreement once the errors follow the fit, the rows with those errors, and their weights."""
    scaled, scale = rows, np.ones(len(rows.values))
    for _ in range(MAX_ROUNDS):
        fit = solve(scaled)
        earlier, scale = scale, scales(rows, fit.expected)
        if not scale_errors or abs(scale / earlier - 1).max() < SETTLED:
            return fit.agreement, scaled, fit.weights()
        scaled = with_scaled_errors(rows, scale)
    raise InputError(
        f"the spectra disagree so much (χ²/ndf = {fit.agreement.chi2:.0f}/{fit.agreement.ndf}) that their "
        "errors do not settle. Check their units and normalisations"
    )


def _least_squares(rows: Spectrum, design: Floats) -> Fit:
    """Generalised least squares with the whole covariance."""
    whitening = Whitening(rows)
    if whitening.rank < len(design):
        raise InputError(
            "some rows follow from the others, as when a spectrum is given twice or is normalised. "
            "Give each measurement once, and normalise afterwards"
        )
    directions, triangle = linalg.qr(whitening(design), mode="economic")
    fitted = linalg.solve_triangular(triangle, whitening(rows.values) @ directions)
    return Fit(
        *agreement(rows, design @ fitted, whitening, directions),
        lambda: linalg.solve_triangular(triangle, whitening.transposed(directions).T),
    )


def _average(rows: Spectrum, labels: Integers) -> Fit:
    """Least squares for rows of one label that measure one value.

    If only the `shifts` correlate rows, each value is a weighted mean of shifted rows. That leaves a system
    for the nuisance parameters alone, and the time grows in proportion to the rows.
    """
    design, errors = picking(labels, labels.max() + 1), own_errors(rows)
    if not (errors.all() and Covariances.of(rows.covariances).plainly_diagonal()):
        return _least_squares(rows, design.toarray())
    precisions = errors**-2.0
    mean = sparse.csr_array(design.T @ diagonal(precisions / np.bincount(labels, precisions)[labels]))
    shifts = rows.shift_matrix.T
    mean_shifts = mean @ shifts
    contrasts = (shifts - mean_shifts[labels]) / errors[:, None]  # what tells a shift from a change of value
    nuisance_covariance = np.linalg.inv(np.eye(len(rows.shifts)) + contrasts.T @ contrasts)
    nuisances = nuisance_covariance @ (rows.values / errors @ contrasts)
    expected = (mean @ rows.values - mean_shifts @ nuisances)[labels] + shifts @ nuisances
    pulls = (rows.values - expected) / errors
    moves = map(Shift, (-nuisances).tolist(), deviations(nuisance_covariance).tolist())
    return Fit(
        Agreement(
            chi2=float(pulls @ pulls + nuisances @ nuisances),
            ndf=len(labels) - design.shape[1],
            shifts=dict(zip(rows.shifts, moves, strict=True)),
            pulls=[pulls],
        ),
        expected,
        lambda: SparsePlusThin(mean, -mean_shifts @ nuisance_covariance, contrasts.T / errors),
    )


def _with_limit_as_axis(spectrum: Spectrum, name: str) -> Spectrum:
    binning, others = spectrum.binning, dict(spectrum.phase_space)
    low, high = (np.full(len(binning), end) for end in others.pop(name))
    lower, upper = np.c_[binning.lower, low], np.c_[binning.upper, high]
    densities = PARTLY_DIFFERENTIAL if low[0] < high[0] else {}
    return replace(
        spectrum,
        quantity=densities.get(spectrum.quantity, spectrum.quantity),
        binning=replace(binning, names=(*binning.names, name), lower=lower, upper=upper),
        points=np.c_[spectrum.points, middles(low, high)],
        phase_space=others,
    )


def _joined(parts: Sequence[Spectrum]) -> Spectrum:
    """The rows of all, with what some of them say and the others do not contradict."""
    _require_alike(parts)
    beams = next((part.beams for part in parts if part.beams), None)
    columns = [dict(part.columns) for part in parts]
    if beams and any("y" in each for each in columns) and all(map(at_x_and_q2, parts)):
        columns = [{"y": inelasticity(part, beams), **part.columns} for part in parts]
    shared = [name for name in columns[0] if all(name in each for each in columns)]
    return replace(
        stacked(parts),
        beams=beams,
        current=next((part.current for part in parts if part.current), None),
        phase_space=shared_limits(parts),
        columns={name: np.concatenate([each[name] for each in columns]) for name in shared},
        header={k: v for k, v in parts[0].header.items() if all(part.header.get(k) == v for part in parts)},
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _require_alike(parts: Sequence[Spectrum]) -> None:
    for fact in ("title", "current"):
        if len(kinds := {getattr(part, fact) for part in parts} - {None}) > 1:
            raise InputError(f"{' and '.join(sorted(kinds))} cannot be one spectrum")
    beams = [part.beams for part in parts if part.beams]
    for other in beams:
        if not other.agrees_with(beams[0]):
            raise InputError(f"the beams differ: {beams[0]} and {other}. Correct for that with disfw.move")
    require_one_phase_space(parts)


def _require_one_grid(parts: Sequence[Spectrum], labels: Integers, places: Binning) -> None:
    """Bins that overlap without being equal are on another grid, and so is a table that shares nothing."""
    overlap, by_part = first_overlap(places), split(labels, parts)
    measurements = np.bincount(np.concatenate([np.unique(own) for own in by_part]))
    for number, (part, own) in enumerate(zip(parts, by_part, strict=True), 1):
        with about(part.name or f"spectrum {number}"):
            if overlap and overlap[0] in own:
                raise InputError(
                    f"{named_row(part.extent, int((own == overlap[0]).argmax()))} overlaps "
                    f"[{row_text(places, overlap[1])}]; averaging needs the same bins"
                )
            if len(parts) > 1 and measurements[own].max() == 1:
                raise InputError(
                    f"no other spectrum has {named_row(part.extent, 0)} or any of its rows. "
                    "Move its points to the others' with disfw.move, or keep all rows with disfw.join"
                )


def _require_one_y(rows: Spectrum, partners: Integers) -> None:
    """A cross section at one x and Q² still depends on the beams' energy, and a table may mix several."""
    if "y" in rows.columns and at_x_and_q2(rows) and rows.quantity in CROSS_SECTIONS:
        y = rows.columns["y"]
        for row in np.flatnonzero(~same_y(y, y[partners])).tolist():
            raise InputError(
                f"[{row_text(rows.extent, row)}] was measured at y = {y[partners[row]]:g} and at "
                f"y = {y[row]:g}. Move each table to one beam energy with disfw.move"
            )
