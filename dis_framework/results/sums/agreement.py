"""The sums by which data and simulation are compared, as plain records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...config.corrections import modes_of
from ...config.measurement import Bins
from ...fill.output import Output, lookup
from ...fill.slices import NOMINAL, Level
from ...fill.sparse import SparseHist
from ...measure.agreement.cells import CURVE_PLACES, PLANE, SimulatedTally, Tally
from ...measure.agreement.comparison import ObservedTables, SimulatedTables
from ...measure.agreement.curves import at_places
from ...measure.agreement.freedoms import FREEDOMS, freedom_of
from ...measure.binned.layout import Cells
from ...model.arrays import Floats, Integers, quotient
from ...model.matrices import Matrix
from ...plugin.systematic import Variation
from .run import RunRecord
from .signs import cells_at
from .weighting import Weighting

MOMENTS = ("u", "v", "radiative")  # as `true_moments` names them
NOTHING = Tally(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))


def tally_of(sums: SparseHist | None) -> Tally:
    return NOTHING if sums is None else Tally(sums.cells, sums.sums[0], sums.sums[1])


def matrix_of(sums: SparseHist) -> Matrix:
    """The sums of weights of a table with two axes."""
    return csr_array((sums.sums[0], (sums.index("inner"), sums.index("outer"))), sums.shape)


def of_signal(weighting: Weighting, *key: str, variation: str = NOMINAL) -> SparseHist | None:
    return weighting.summed(weighting.analysis.named("simulation"), *key, variation=variation)


def of_backgrounds(
    weighting: Weighting, *key: str, label: str = NOMINAL, side: Variation | None = None
) -> Tally:
    """A table summed over all backgrounds, nominal or under a variation."""
    names = weighting.analysis.named("background")
    parts = [tally_of(weighting.summed([name], *key, variation=label)) for name in names]
    scales = [weighting.background_scale(name, label, side or Variation()) for name in names]
    return Tally.joined([NOTHING, *parts], [1.0, *scales])


def observed_tables(weighting: Weighting) -> tuple[ObservedTables, ObservedTables]:
    """The tables of the data, and those of all backgrounds together."""
    keys = [("balances", table, "counts") for table in ObservedTables._fields]
    data = ObservedTables(*(tally_of(weighting.observed(*key)) for key in keys))
    return data, ObservedTables(*(of_backgrounds(weighting, *key) for key in keys))


def simulated_tables(weighting: Weighting, samples: Sequence[str]) -> SimulatedTables:
    def counts_and_means(table: str) -> tuple[Tally, Floats]:
        counts = tally_of(weighting.summed(samples, "balances", table, "counts"))
        moments = (weighting.summed(samples, "balances", table, name) for name in MOMENTS)
        sums = [np.zeros(len(counts.cell)) if each is None else each.at(counts.cell) for each in moments]
        return counts, quotient(np.array(sums), counts.weights)

    return simulated_of(counts_and_means("plane"), counts_and_means("balances"))


def simulated_of(plane: tuple[Tally, Floats], balances: tuple[Tally, Floats]) -> SimulatedTables:
    """From each table's counts and its cells' mean `true_moments`, which negative weights can throw far."""
    last = np.array(PLANE)[:, None] - 1
    placed = (SimulatedTally(counts, means[:2].clip(0, last)) for counts, means in (plane, balances))
    return SimulatedTables(next(placed), next(placed), balances[1][2].clip(0, 1))


def compared_inputs(weighting: Weighting) -> list[str]:
    """The inputs that every slice of the data and of the simulation has."""
    records = [*weighting.run.with_role("simulation"), *weighting.run.with_role("data")]
    filled = [lookup(record.sums, "inputs", NOMINAL) or {} for record in records]
    return [name for name in filled[0] if all(name in own for own in filled)]


def calibration_modes(weighting: Weighting) -> Floats | None:
    """What each mode of the calibration adds to the parameters of the probes; None if there is none."""
    corrections = weighting.analysis.corrections
    if not (curves := modes_of(corrections)):
        return None
    modes = np.zeros((len(FREEDOMS), CURVE_PLACES, len(next(iter(curves.values())).modes)))
    for name, curve in curves.items():
        changes = [at_places(curve.along, np.array(curve.at), np.array(mode)) for mode in curve.modes]
        freedom = list(FREEDOMS).index(str(freedom_of(corrections[name].kind, curve.along)))
        modes[freedom] += np.transpose(changes)
    return modes.reshape(-1, modes.shape[-1])


def without_tables_of_verdict(run: RunRecord) -> Output:
    """The sums that a result stores. Only a calibration's error needs the slopes of the measurements."""
    is_calibrated, kept = bool(modes_of(run.analysis.corrections)), Output()
    for name, by_filler in run.sums.items():
        kept[name] = {n: own for n, own in by_filler.items() if n not in ("balances", "inputs", "slopes")}
        if is_calibrated and (slopes := lookup(by_filler, "slopes", NOMINAL, "measurements")):
            kept[name]["slopes"] = {NOMINAL: {"measurements": slopes}}
    return kept


class Slopes(NamedTuple):
    """How the cells of a response follow the parameters of the probes."""

    cells: Cells  # with the slopes as their sums. A cell comes once for each parameter.
    parameter: Integers
    modes: Floats | None  # as `calibration_modes` gives them


def response_slopes(weighting: Weighting, level: Level, bins: Bins) -> Slopes | None:
    """One level's slopes; None if the events have no balances, or if the run had no use for slopes."""
    if (sums := of_signal(weighting, "slopes", "measurements", *level)) is None:
        return None
    settings = weighting.analysis.measurements[level[0]]
    sizes = (settings.signs * (len(binning) + 3) for binning in (settings.true_bins, settings.detector_bins))
    outside, column, row = np.unravel_index(sums.index("inner"), (2, *sizes))
    cells = cells_at(bins, row, column, outside == 0, sums.sums)
    return Slopes(cells, sums.index("outer"), calibration_modes(weighting))
