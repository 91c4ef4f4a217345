"""Each input of the methods, and the bins of the measurements that its events lie in."""

import math

import numpy as np

from ...measure.agreement.cells import PLANE
from ...model.arrays import Integers
from ...model.randomness import uniform
from ..axes import place_count
from ..batch import Batch
from ..binned_entries import entries_at
from ..comparing import (
    INPUT_AXES,
    Table,
    compares,
    input_axis,
    input_places,
    place_among_selected,
    selected_rows,
    thinned,
    true_moments,
)
from ..slices import TRUTH
from ..sums import BuiltInFiller, Sums

STREAM = 9023
OF_THE_LEPTON = frozenset({"lepton_energy", "lepton_theta", "lepton_phi"})


class Inputs(BuiltInFiller):
    """Fills each input's "counts". The simulation's have its true node in the plane as a second axis.

    For the simulation it also fills each input against a measurement's measured and true places.
    """

    def fill(self, batch: Batch, sums: Sums) -> None:
        if not compares(batch) or batch.plan.slice.role == "alternative":
            return
        is_signal, rows = batch.plan.slice.role == "simulation", selected_rows(batch)
        table = Table.of(batch, sums, rows)
        nodes = (_true_node(batch, rows), math.prod(PLANE)) if is_signal else ()
        for name, place in input_places(batch).items():
            table.add((name, "counts"), place, input_axis(name).size, *nodes)
        for measurement in batch.plan.analysis.measurements if is_signal else ():
            for method in batch.plan.analysis.methods_of(measurement):
                further = sorted(batch.inputs(method) - INPUT_AXES.keys())
                _fill_against(thinned(batch), sums, (measurement, method), method, [*INPUT_AXES, *further])
                _fill_against(thinned(batch), sums, (measurement, method), TRUTH, further)


def _true_node(batch: Batch, rows: Integers) -> Integers:
    """One of the nearest nodes, by chance. On average that interpolates between them."""
    moments, chance = true_moments(batch.events, rows), uniform(batch.events.key[rows], STREAM)
    u = (moments["u"] + chance).astype(np.int64)
    v = (moments["v"] + chance * 1024 % 1).astype(np.int64)
    return u * PLANE[1] + v


def _unread_inputs(batch: Batch, level: tuple[str, str]) -> tuple[str, ...]:
    """The hadrons' inputs in which an excess of data says nothing on a measurement of the lepton alone.

    Further events would show in the lepton's inputs or in the balances, unless no detector smears those.
    """
    name, method = level
    if not batch.plan.analysis.measurements[name].is_of_events or batch.inputs(method) - OF_THE_LEPTON:
        return ()
    return ("hfs_sigma", "hfs_pt", *(("pt_balance", "delta") if batch.events.origin.generator_level else ()))


def _fill_against(batch: Batch, sums: Sums, level: tuple[str, str], side: str, inputs: list[str]) -> None:
    """The entries of a method's selected events, as it measures them or at the level TRUTH."""
    if not inputs:
        return
    name, method = level
    entries, binning = entries_at(batch, name, side), batch.plan.binning(name, side)
    own = np.flatnonzero(entries.counted & batch.selected(method, name)[entries.event])
    event, place = entries.event[own], entries.places(binning)[own]
    table = Table.of(batch, sums, event, 1.0 if entries.weight is None else abs(entries.weight[own]))
    rows = place_among_selected(batch)[event]
    size = batch.plan.analysis.measurements[name].signs * place_count(binning)
    unread = _unread_inputs(batch, level)
    for each, values in input_places(batch).items():
        if each in inputs:
            key = each, "true" if side == TRUTH else "unread" if each in unread else "measured", name, method
            table.add(key, values[rows], input_axis(each).size, place, size)


FILLER = Inputs()
