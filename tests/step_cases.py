"""A measurement's sums written out from small arrays, for the steps of `evaluate`."""

import numpy as np
from scipy.sparse import csr_array

import dis_framework as disfw
from dis_framework.config.measurement import Bins
from dis_framework.config.plugged import Unfolding
from dis_framework.fill.slices import TRUTH
from dis_framework.measure.binned.layout import Cells
from dis_framework.measure.spectra.entry_covariance import EntryProducts
from dis_framework.results.steps.unfolding import Options
from dis_framework.results.sums.measurement import MethodSums, Simulation
from dis_framework.results.sums.products import Products

BINS = disfw.Binning.grid(u=[0, 1, 2])
LEVEL, TRUE = ("m", "el"), ("m", TRUTH)
# Simulated events by measured (row) and true bin (column), and those that were not selected.
MIGRATIONS, MISSES = np.array([[6000.0, 1000.0], [2000.0, 4000.0]]), np.array([2000.0, 5000.0])
GENERATED = MIGRATIONS.sum(axis=0) + MISSES
RESPONSE = MIGRATIONS / GENERATED
INVERSION = Options(Unfolding(method="tikhonov", tau=0), reweight=False)


def signal(migrations=MIGRATIONS, misses=MISSES):
    """Events of weight one."""
    table = np.vstack([migrations, np.zeros(len(misses)), misses])  # with the overflow between
    row, column = np.nonzero(table)
    return Cells(row + 1, column + 1, row >= 0, np.array([table[row, column]] * 2))


def measured(counts, weight=1.0):
    """Entries with no truth, each of this weight."""
    rows, counts = np.arange(len(counts)) + 1, np.asarray(counts, dtype=float)
    return Cells(rows, np.full(len(rows), len(rows) + 2), rows < 0, np.array([counts, weight * counts]))


def simulation(migrations=MIGRATIONS, misses=MISSES, background=None):
    backgrounds = {} if background is None else {"b": measured(background)}
    return Simulation(signal(migrations, misses), [], backgrounds)


def flat(matrix):
    """With empty flow bins, and a place for the entries that are in no bin."""
    return csr_array(np.pad(matrix, (1, 2)).astype(float))


def sums_of(data, simulated=None, *, covariance=None, bins=BINS, **changes):
    """`covariance` is Σ w² n nᵀ of the data, by default that of plain counts."""
    simulated, count = simulated or simulation(), len(bins)
    cells = simulated.signal
    table = np.zeros((count + 3, count + 3))
    np.add.at(table, (cells.row, cells.column), cells.sums[0])
    migrations, generated = table[1:-2, 1:-2], table[:, 1:-2].sum(axis=0)
    background = sum((each.sums[0] for each in simulated.backgrounds.values()), np.zeros(count))
    of_data = flat(np.diag(data) if covariance is None else covariance)
    expected = flat(np.diag(migrations.sum(axis=1) + background))
    of_simulation = {
        (LEVEL, LEVEL): flat(np.diag(migrations.sum(axis=1))),
        (LEVEL, TRUE): flat(migrations),
        (TRUE, TRUE): flat(np.diag(generated)),
    }
    products = Products(
        EntryProducts("data", {(LEVEL, LEVEL): of_data}),
        EntryProducts("expected", {(LEVEL, LEVEL): expected}),
        EntryProducts("simulation", of_simulation),
        EntryProducts("backgrounds", {(LEVEL, LEVEL): flat(np.diag(background))}),
    )
    fields = {"data_products": of_data, "expected_products": expected, "varied": {}} | changes
    return MethodSums(LEVEL, Bins(bins, bins), measured(data), simulated, products, **fields)


def counts(binning, values, covariance=None, **attributes):
    """Unfolded counts, by default with Poisson errors."""
    values = np.asarray(values, dtype=float)
    fields = {"covariances": {"data": np.diag(values) if covariance is None else covariance}, "shifts": {}}
    fields |= {"quantity": "events", "unit": "", "simulation": values, "truth": None} | attributes
    return disfw.Spectrum(binning=binning, points=binning.centres, values=values, **fields)
