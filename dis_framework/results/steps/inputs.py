"""Step 1: from a method's sums to the data, the response and the backgrounds that are unfolded."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...measure.binned.layout import Layout, ResponseCells
from ...measure.binned.reweighting import reweighted
from ...measure.spectra.covariances import diagonal
from ...measure.spectra.entry_covariance import EntryProducts
from ...model.arrays import Floats, Integers, quotient, summed
from ...model.matrices import Matrix
from ...model.problem import Background
from ...model.response import Counts, Response
from ..sums.measurement import MethodSums, Simulation


@dataclass(frozen=True, eq=False)
class Setup:
    """A method's sums in the bins that the simulation can support.

    Attributes:
        sums: In the measurement's own bins.
        layout: Which of those are joined, and which are unknowns.
        simulated: The nominal signal in the bins of the response.
        scale: From the simulation to the data: 1 if it predicts about their number, and else by their sum.
    """

    sums: MethodSums
    layout: Layout
    simulated: ResponseCells
    scale: float

    @property
    def is_spread(self) -> bool:
        """Whether events are shared among nearby bins."""
        return self.sums.whole is not None

    @property
    def whole(self) -> ResponseCells:
        """The nominal signal with each event in its own bin, as purity and stability take it."""
        return self.simulated if self.sums.whole is None else self.layout.response_cells(self.sums.whole)


class Data(NamedTuple):
    """What is unfolded, in the rows of the response."""

    counts: Counts
    products: EntryProducts  # which give the correlations between its bins, and with other levels
    is_expected: bool = False  # whether it is the simulation's expectation, with no fluctuation
    products_scale: float = 1.0  # from the products to those of these counts


class Inputs(NamedTuple):
    """The arguments of one unfolding."""

    measured: Counts
    response: Response
    backgrounds: dict[str, Counts]
    cells: ResponseCells  # those of the response, after any reweighting
    feedback: tuple[Floats, Floats] | None = None  # as `Reweighted` has it

    @property
    def subtracted(self) -> dict[str, Background]:
        return {f"background {name}": Background(counts) for name, counts in self.backgrounds.items()}


def set_up(sums: MethodSums) -> Setup:
    """Choose the rows and the unknowns from the nominal simulation."""
    layout = Layout.of(*sums.bins, sums.whole or sums.simulation.signal)
    simulated = layout.response_cells(sums.simulation.signal)
    signal = layout.spectrum(sums.data).values.sum() - background_of(layout, sums.simulation).sum()
    ratio = max(signal, 1.0) / simulated.spectrum().values.sum()
    return Setup(sums, layout, simulated, 1.0 if sums.is_absolute and 0.5 < ratio < 2 else float(ratio))


def background_of(layout: Layout, simulation: Simulation) -> Floats:
    """The sum of all backgrounds in each row."""
    rows = [layout.spectrum(cells).values for cells in simulation.backgrounds.values()]
    return np.asarray(sum(rows, np.zeros(layout.row_map.shape[0])))


def _in_rows(layout: Layout, products: Matrix) -> tuple[Integers, Integers, Floats]:
    """The two rows of the response that each product of entries lies in, and its value."""
    products = products.tocsr()
    first = layout.row_places[np.repeat(np.arange(products.shape[0]), np.diff(products.indptr))]
    second = layout.row_places[products.indices]
    is_used = (first >= 0) & (second >= 0)
    return first[is_used], second[is_used], products.data[is_used]


def squares_in_rows(layout: Layout, products: Matrix) -> Floats:
    """The products of the entries of each row of the response with themselves."""
    first, second, values = _in_rows(layout, products)
    return summed(first, values * (first == second), layout.row_map.shape[0])


def _dispersion(setup: Setup) -> Floats:
    """The simulation's variance over its content, for events of weight one. It is 1 for plain counts."""
    total = setup.simulated.spectrum().values + background_of(setup.layout, setup.sums.simulation)
    return abs(quotient(squares_in_rows(setup.layout, setup.sums.expected_products), total))


def _counted(setup: Setup) -> Counts:
    """The data with the variances Σ w² n². The shares of spread events have their usual size in those."""
    values, of_whole_events = setup.layout.spectrum(setup.sums.data)
    if setup.is_spread:
        return Counts(values, _dispersion(setup) * of_whole_events)
    return Counts(values, squares_in_rows(setup.layout, setup.sums.data_products))


def observed_data(setup: Setup) -> Data:
    """The data as they were counted."""
    values, variances = _counted(setup)
    if setup.is_spread:  # a bin with only the tail of an event is no better known than one with a usual share
        root = np.sqrt(squares_in_rows(setup.layout, setup.sums.data_products))
        one_share = variances / np.maximum(values, np.where(root > 0, root, np.inf))
        variances = np.maximum(variances, one_share**2)
    return Data(Counts(values, variances), setup.sums.products.data)


def expected_data(setup: Setup) -> Data:
    """The data that the simulation expects, with the weight per event that the real ones have.

    This is the Asimov data set of G. Cowan et al., Eur. Phys. J. C 71 (2011) 1554.
    """
    layout, sums = setup.layout, setup.sums
    signal, background = setup.simulated.spectrum().values, background_of(layout, sums.simulation)
    values = setup.scale * signal + background
    dispersion, observed = _dispersion(setup), _counted(setup)
    unweighted = observed.values * dispersion
    event_weight = observed.variances.sum() / unweighted.sum() if unweighted.sum() > 0 else 1.0
    event_weights = np.full(len(values), event_weight)
    if sums.has_slices:
        np.divide(observed.variances, unweighted, out=event_weights, where=unweighted > 0)
    counts = Counts(values, event_weights * dispersion * abs(values))
    return Data(counts, sums.products.expected, True, setup.scale * event_weight)


def data_covariance(setup: Setup, data: Data, variances: Floats) -> Matrix | None:
    """The data's covariance for these variances, or None if no event has entries in two rows."""
    first, second, values = _in_rows(setup.layout, data.products.block(setup.sums.level, setup.sums.level))
    if not values[first != second].any():
        return None
    products = csr_array((values, (first, second)), (len(variances), len(variances)))
    own = products.diagonal()
    scaling = diagonal(np.sqrt(quotient(variances, own.clip(0))))
    return scaling @ products @ scaling + diagonal(variances * (own <= 0))


def inputs_of(
    layout: Layout,
    data: Data,
    simulation: Simulation,
    *,
    reweight: bool,
    exact_backgrounds: bool = False,
    factors: Floats | None = None,
) -> Inputs:
    """The inputs for one simulation, nominal or varied.

    Args:
        layout: That of the nominal simulation.
        data: Observed or expected.
        simulation: The signal and the backgrounds.
        reweight: Whether the signal gets the data's slopes inside each bin.
        exact_backgrounds: Whether their statistics have no say in the weights of the fit.
        factors: On the cells of the signal, before it gets the slopes.
    """
    plain, feedback = layout.response_cells(simulation.signal), None
    signal = plain if factors is None else plain.times(factors)
    # A variation may empty a sparse row, which can then no longer be compared with data.
    filled = signal.spectrum().values != 0
    measured = Counts(data.counts.values * filled, data.counts.variances * filled)
    backgrounds = {}
    for name, cells in simulation.backgrounds.items():
        values, variances = layout.spectrum(cells)
        backgrounds[name] = Counts(values * filled, variances * filled * (not exact_backgrounds))
    if reweight and simulation.positions:
        subtracted = measured.values - sum(background.values for background in backgrounds.values())
        signal, feedback = reweighted(signal, simulation.positions, Counts(subtracted, measured.variances))
    if factors is not None:  # only now, or the slopes would tilt once more what the factors have tilted
        signal = signal.with_spectrum_of(plain)
    return Inputs(measured, signal.response(), backgrounds, signal, feedback)
