"""Step 2: the unfolded values, their Jacobian, and the values under each variation."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...config.plugged import Unfolding
from ...measure.binned.layout import Cells, ResponseCells
from ...measure.binned.problems import SummedCovariance
from ...measure.binned.unfolded import Unfolded
from ...measure.binned.unfolding import unfold
from ...measure.spectra.covariances import Jacobian, SparsePlusThin
from ...model.arrays import Floats, effective_events
from ...model.errors import InputError, about
from ..sums.further import FurtherSums
from ..sums.measurement import Simulation
from .inputs import Data, Inputs, Setup, background_of, data_covariance, inputs_of

THIN = 100  # effective selected events, below which a smaller sample may by chance have none in a bin


class Options(NamedTuple):
    """How a measurement is unfolded."""

    unfolding: Unfolding
    reweight: bool = True
    refit_variations: bool = True  # else their effect is taken to first order
    is_projection: bool = False
    smooth_shifts: bool = True


class Estimate(NamedTuple):
    """The result of one unfolding.

    Attributes:
        inputs: What went in.
        unfolded: What the unfolder made of it.
        jacobian: ∂ unknown / ∂ measured row, directly and through the slopes that the simulation is given.
        varied: The regular unknowns under each variation that changes the simulation, by label.
    """

    inputs: Inputs
    unfolded: Unfolded
    jacobian: Jacobian
    varied: Mapping[str, Floats]


def estimate_of(setup: Setup, data: Data, options: Options) -> Estimate:
    """Unfold the data with the nominal simulation, and then with each varied one."""
    # A projection's data are the nominal simulation, whose statistics are to have no say in its errors.
    reweight, exact = options.reweight and not options.is_projection, options.is_projection
    # Expected errors must not follow the data, so they leave out the reweighting in further quantities.
    further = setup.sums.further if reweight and not data.is_expected else None
    factors = None if further is None else further.factors
    inputs = inputs_of(
        setup.layout, data, setup.sums.simulation, reweight=reweight, exact_backgrounds=exact, factors=factors
    )
    covariance = data_covariance(setup, data, inputs.measured.variances)
    unfolded = unfold(
        inputs.measured,
        inputs.response,
        options.unfolding.method,
        backgrounds=inputs.subtracted,
        covariance=None if covariance is None else SummedCovariance(covariance),
        **options.unfolding.options,
    )
    jacobian = _with_feedback(unfolded, inputs)
    if options.refit_variations:
        varied = _refitted(setup, data, options, unfolded, further)
    else:
        varied = _to_first_order(setup, unfolded, jacobian)
        if further is not None:
            plain = inputs_of(setup.layout, data, setup.sums.simulation, reweight=True)
            varied[further.label] = _with_other_cells(unfolded, inputs.cells, plain.cells)
    return Estimate(inputs, unfolded, jacobian, varied)


def _with_feedback(unfolded: Unfolded, inputs: Inputs) -> Jacobian:
    """The unfolder's Jacobian, less what the slopes that were fitted to the same data take back."""
    direct, rows = unfolded.propagation.jacobian, unfolded.problem.rows
    if inputs.feedback is None:
        return direct
    folded_by_term, term_by_data = inputs.feedback
    return SparsePlusThin(direct, -(direct @ folded_by_term[rows]), term_by_data[:, rows])


def _systematic(label: str) -> str:
    return f"systematic {label.rpartition(':')[0]}"


def _require_filled(setup: Setup, is_empty: Floats) -> None:
    if len(lost := np.flatnonzero(is_empty)):
        raise InputError(f"its simulation has no events in {setup.simulated.truth.listing(lost + 1)}")


def _completed(setup: Setup, simulation: Simulation) -> Simulation:
    """A varied simulation, with the nominal cells for the thin true bins in which it selects no event."""
    nominal, cells = setup.sums.simulation, setup.layout.response_cells(simulation.signal)
    is_lacking = cells.selected[0] == 0
    is_lacking &= effective_events(setup.simulated.selected) < THIN
    is_lacking[[0, -1]] = False
    if not is_lacking.any():
        return simulation
    own, borrowed = ~is_lacking[cells.column], is_lacking[setup.simulated.column]

    def joined(varied: Any, plain: Any) -> Any:
        return np.concatenate([varied[..., own], plain[..., borrowed]], axis=-1)

    scale = cells.normalisation.sum() / setup.simulated.normalisation.sum()
    plain = nominal.signal._replace(sums=nominal.signal.sums * [[scale], [scale**2]])
    signal = Cells(*map(joined, simulation.signal, plain))
    return simulation._replace(
        signal=signal, positions=list(map(joined, simulation.positions, nominal.positions))
    )


def _refitted(
    setup: Setup, data: Data, options: Options, unfolded: Unfolded, further: FurtherSums | None
) -> dict[str, Floats]:
    """The unfolding repeated with each variation's inputs, with its regularisation held fixed."""

    def repeated(simulation: Simulation) -> Floats:
        inputs = inputs_of(
            setup.layout, data, simulation, reweight=options.reweight, exact_backgrounds=options.is_projection
        )
        values = unfolded.repeat(inputs.measured, inputs.response, inputs.subtracted)
        _require_filled(setup, np.isnan(values))
        return values

    varied, reweighting = {}, np.zeros(len(unfolded.values))
    if further is not None:  # only the nominal cells know their features, so all others take their change
        varied[further.label] = repeated(setup.sums.simulation)
        reweighting = unfolded.values - varied[further.label]
    for label, simulation in setup.sums.varied.items():
        with about(_systematic(label)):
            varied[label] = repeated(_completed(setup, simulation)) + reweighting
    return varied


def _to_first_order(setup: Setup, unfolded: Unfolded, jacobian: Jacobian) -> dict[str, Floats]:
    """x − J (A′x + b′ − A x − b), as in S. Schmitt, JINST 7 (2012) T10003, without the fit's residuals."""
    problem, truth = unfolded.problem, _true_spectrum(unfolded)

    def folded(simulation: Simulation) -> Floats:
        signal = setup.layout.response_cells(simulation.signal)
        _require_filled(setup, signal.normalisation[1:-1] == 0)
        return np.asarray(signal.fold(truth) + background_of(setup.layout, simulation))[problem.rows]

    if not setup.sums.varied:
        return {}
    nominal, changes = folded(setup.sums.simulation), {}
    for label, simulation in setup.sums.varied.items():
        with about(_systematic(label)):
            changes[label] = folded(_completed(setup, simulation)) - nominal
    shifts = (jacobian @ np.transpose(list(changes.values())))[problem.regular].T
    return dict(zip(changes, unfolded.values - shifts, strict=True))


def _with_other_cells(unfolded: Unfolded, nominal: ResponseCells, other: ResponseCells) -> Floats:
    """The result with another response, to first order. Both responses have the data's slopes already."""
    problem, truth = unfolded.problem, _true_spectrum(unfolded)
    change = (other.fold(truth) - nominal.fold(truth))[problem.rows]
    return np.asarray(unfolded.values - (unfolded.propagation.jacobian @ change)[problem.regular])


def _true_spectrum(unfolded: Unfolded) -> Floats:
    """The solution over the flat index, flow included."""
    truth = np.zeros(len(unfolded.problem.truth) + 2)
    truth[unfolded.problem.columns] = unfolded.propagation.solution.values
    return truth
