"""Step 3: the unfolded counts as a spectrum with all its errors.

Each statistical error is one use of the rule in `measure.spectra.entry_covariance`, and each systematic one a
use of `measure.spectra.variations`. A further source of error is one more function in `error_sources`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from ...config.corrections import CALIBRATION
from ...fill.slices import MODES, TRUTH
from ...measure.binned.unfolded import Unfolded
from ...measure.spectra.covariances import Covariances, ErrorSource, diagonal, picking
from ...measure.spectra.entry_covariance import EntrySource, Term
from ...measure.spectra.spectrum import Spectrum
from ...measure.spectra.variations import shifts_and_sides
from ...model.arrays import Floats, Integers, quotient
from ...model.matrices import Matrix, dense
from ...plugin.systematic import Variation
from .inputs import Data, Setup, squares_in_rows
from .shifts import varied_counts
from .unfolding import Estimate

OF_SIMULATION = ("response", "background")  # the sources that a projection shows apart from its total


def error_sources(setup: Setup, data: Data, estimate: Estimate) -> list[ErrorSource]:
    """What makes the unknowns fluctuate. Sources of one name are reported as one."""
    by_modes = _slopes_by_modes(setup, estimate)
    return [
        *_of_data(setup, data, estimate, by_modes),
        _of_response(setup, estimate),
        *_of_backgrounds(setup, estimate),
        *_of_regularisation(setup, estimate),
        *_of_calibration(setup, data, by_modes),
    ]


def _of_data(setup: Setup, data: Data, estimate: Estimate, by_modes: Floats | None) -> list[EntrySource]:
    """J V Jᵀ, where V has the correlations of the data's entries and the variances that the unfolder expects.

    Expected variances keep a bin that fluctuates low from getting a small error too. If the run has fitted a
    calibration, each event also moves the result through that.
    """
    level, rows = setup.sums.level, estimate.unfolded.problem.rows
    counted = squares_in_rows(setup.layout, data.products.block(level, level))[rows]
    expected = estimate.unfolded.propagation.data_covariance.variances
    scaling = diagonal(np.sqrt(quotient(expected, counted.clip(0))))
    terms = [Term(level, scaling @ setup.layout.row_map[rows], estimate.jacobian)]
    if by_modes is not None and data.products.has(MODES, MODES):
        terms.append(Term(MODES, diagonal(np.full(by_modes.shape[1], data.products_scale**0.5)), by_modes))
    sources = [EntrySource("data", data.products, terms)]
    if len(empty := np.flatnonzero((counted <= 0) & (expected > 0))):  # no event ties these to anything
        errors = diagonal(np.sqrt(expected[empty])) @ picking(rows[empty], len(setup.layout.reco) + 2)
        changes = picking(empty, len(rows)).T @ errors
        sources.append(
            EntrySource.of_nuisances("data", (data.products.key, level), changes, estimate.jacobian)
        )
    return sources


def _of_response(setup: Setup, estimate: Estimate) -> EntrySource:
    """A simulated entry moves the result by r (t − J n): its truth, less what its measurement unfolds to.

    r is the ratio of the data to the simulation in its cell of the response.
    """
    level, layout, problem = setup.sums.level, setup.layout, estimate.unfolded.problem
    true_level, cells, raw = (level[0], TRUTH), setup.simulated, setup.sums.simulation.signal
    ratios, is_seen = _ratios_to_simulation(setup, estimate), cells.row >= 0

    # The products are recorded by row and by column, so each of those takes the r.m.s. of its cells' ratios.
    by_row = _rms(ratios, cells.sums[1] * is_seen, cells.row * is_seen, len(cells.reco) + 2)
    by_column = _rms(ratios, cells.sums[1] * ~cells.fake, cells.column, len(cells.truth) + 2)
    # An entry that is both true and measured then still lacks the difference to its own cell's ratio.
    assumed = by_row[cells.row] * by_column[cells.column]
    both = raw.inside & is_seen & ~cells.fake & (assumed > 0)
    lacking = cells.sums[1, both] * (ratios[both] ** 2 / assumed[both] - 1)
    shape = layout.row_map.shape[1], layout.column_map.shape[1]
    excess = {true_level: csr_array((lacking, (raw.row[both], raw.column[both])), shape)}

    rows = (diagonal(by_row) @ layout.row_map)[problem.rows]
    columns = (diagonal(by_column) @ layout.column_map)[problem.columns]
    measured = Term(level, -rows, estimate.jacobian, excess)
    true = Term(true_level, columns, _kept_of_truth(estimate))
    return EntrySource("response", setup.sums.products.simulation, [measured, true])


def _ratios_to_simulation(setup: Setup, estimate: Estimate) -> Floats:
    """For each cell of the response: the pilot over the simulation in its column, times any reweighting."""
    problem, cells = estimate.unfolded.problem, setup.simulated
    ratios = problem.pilot / problem.generated
    least = np.median(ratios[problem.regular]) / 2  # one that fluctuates low is no better known
    by_column = np.zeros(len(problem.truth) + 2)
    by_column[problem.columns] = np.maximum(ratios, least)
    reweighting = np.sqrt(quotient(estimate.inputs.cells.sums[1], cells.sums[1]))
    return np.asarray(by_column[cells.column] * reweighting)


def _rms(values: Floats, weights: Floats, groups: Integers, count: int) -> Floats:
    """The weighted root mean square in each group, and zero in an empty one."""
    totals = np.bincount(groups, weights, count)
    return np.sqrt(quotient(np.bincount(groups, weights * values**2, count), totals.clip(0)))


def _kept_of_truth(estimate: Estimate) -> Floats | None:
    """A fit with a fixed penalty would not give back t itself, but its influence matrix times t."""
    propagation = estimate.unfolded.propagation
    solution = propagation.solution
    leans_on_simulation = solution.pulled_towards is not None or solution.by_generated is not None
    is_biased = solution.stationary is not None and bool(solution.tau) and not leans_on_simulation
    return propagation.influence if is_biased else None


def _of_backgrounds(setup: Setup, estimate: Estimate) -> list[EntrySource]:
    """A simulated background event moves the result by −J n."""
    if not setup.sums.simulation.backgrounds:
        return []
    term = Term(setup.sums.level, -setup.layout.row_map[estimate.unfolded.problem.rows], estimate.jacobian)
    return [EntrySource("background", setup.sums.products.backgrounds, [term])]


def _of_regularisation(setup: Setup, estimate: Estimate) -> list[EntrySource]:
    """The bias if the truth is off by the prior's width in each bin. All methods face the same truth."""
    propagation, layout = estimate.unfolded.propagation, setup.layout
    if "regularisation" not in propagation.sources:
        return []
    count = len(layout.truth) + 3  # the flat indices, and one for the bias that is known
    kept = np.flatnonzero(layout.kept_columns)
    places = np.append(kept[propagation.problem.columns], count - 1)
    key = setup.sums.products.simulation.key, setup.sums.level[0]  # the run and the measurement
    biases = propagation.possible_biases()
    return [EntrySource.of_nuisances("regularisation", key, picking(places, count), biases)]


def _slopes_by_modes(setup: Setup, estimate: Estimate) -> Floats | None:
    """Each mode of a calibration changes the response by some ΔA, and moves the result by −J ΔA x."""
    if (slopes := setup.sums.slopes) is None or slopes.modes is None:
        return None
    problem, cells = estimate.unfolded.problem, setup.layout.response_cells(slopes.cells)
    ratios = np.zeros(len(problem.truth) + 2)
    ratios[problem.columns] = problem.pilot / setup.simulated.normalisation[problem.columns]
    is_seen, shape = cells.row >= 0, (len(cells.reco) + 2, len(slopes.modes))
    folded = (cells.sums[0] * ratios[cells.column])[is_seen]
    changes = csr_array((folded, (cells.row[is_seen], slopes.parameter[is_seen])), shape)[problem.rows]
    return dense(estimate.jacobian @ -(changes @ slopes.modes))


def _of_calibration(setup: Setup, data: Data, by_modes: Floats | None) -> list[EntrySource]:
    """The modes have unit variance. The share of it that this run's data cause is in their own source."""
    if by_modes is None:
        return []
    left = np.eye(by_modes.shape[1])
    if data.products.has(MODES, MODES):
        variances, axes = np.linalg.eigh(
            left - data.products_scale * dense(data.products.block(MODES, MODES))
        )
        left = (axes * np.sqrt(variances.clip(0))) @ axes.T
    return [EntrySource.of_nuisances(CALIBRATION, setup.sums.products.simulation.key, left, by_modes)]


def included_and_apart(errors: Covariances, rows: Matrix, is_projection: bool) -> list[Covariances]:
    """The errors of some rows, as those that the total includes and those that a projection sets apart."""
    apart = {s: j for s, j in errors.jacobians.items() if is_projection and s.name in OF_SIMULATION}
    included = {s: j for s, j in errors.jacobians.items() if s not in apart}
    return [Covariances.mapped([(Covariances(part), rows)]) for part in (included, apart)]


def counts_with_errors(
    setup: Setup,
    estimate: Estimate,
    sources: Sequence[ErrorSource],
    systematics: Mapping[str, Sequence[Variation]],
    *,
    is_projection: bool = False,
    smooth_shifts: bool = True,
) -> Spectrum:
    """The counts in every regular unknown. All systematics are still `shifts`, the uncorrelated ones too."""
    unfolded, problem = estimate.unfolded, estimate.unfolded.problem
    values, regular = unfolded.values, picking(problem.regular, len(problem.columns))
    included, apart = included_and_apart(Covariances.of_sources(sources), regular, is_projection)
    (of_response,) = (s for s in sources if s.name == "response" and isinstance(s, EntrySource))
    varied = varied_counts(setup, estimate, of_response, systematics, smooth_shifts)
    shifts, sides = shifts_and_sides(values, varied.values)
    return Spectrum(
        quantity="events",
        unit="",
        binning=unfolded.binning,
        points=unfolded.binning.centres,
        values=values,
        covariances=included,
        shifts=shifts,
        simulation=_predicted(setup, values),
        truth=_truth(setup),
        sides=sides,
        shift_noise=varied.noise,
        apart=apart,
    )


def _predicted(setup: Setup, values: Floats) -> Floats:
    """The simulation's counts, scaled to the result if they have no scale of their own."""
    generated = setup.simulated.normalisation[1:-1]
    return generated if setup.sums.is_absolute else generated * values.sum() / generated.sum()


def _truth(setup: Setup) -> Floats | None:
    if setup.sums.true_data is None:
        return None
    truth = setup.layout.generated(setup.sums.true_data).values
    return truth if truth.any() else None


def with_errors_of(unfolded: Unfolded, sources: Sequence[ErrorSource]) -> Unfolded:
    """An unfolder's own result with these errors. Its own take every entry for an event of its own."""
    propagation = replace(unfolded.propagation, known=Covariances.of_sources(sources))
    return replace(unfolded, propagation=propagation)
