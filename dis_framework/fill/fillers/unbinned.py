"""The events of each unbinned measurement, as a table with columns for every variation."""

from typing import Any

import numpy as np

from ...methods.corrections import mode_variations
from ...methods.quantities import Quantities
from ...model.arrays import Mask
from ...model.errors import InputError, about
from ...model.event_limits import MAX_EVENTS, TABLE_BYTES, TABLE_EVENTS
from ...model.randomness import mix
from ...plugin.systematic import Variation, side_labels
from ..batch import Batch, Truth, passing
from ..plan import Plan
from ..rows import Rows, in_subsample, sampling_fraction
from ..slices import MAIN, NOMINAL
from ..sums import BuiltInFiller, Sums

THINNING_STREAM = 9016
Columns = dict[str, Any]


def _values(quantities: Quantities, names: list[str], among: Mask, table: str) -> Any:
    """The observables in single precision, of shape (events, observables)."""
    for name in names:
        if not np.isfinite(quantities[name][among]).all():
            raise InputError(
                f"{name} is NaN or infinite in some events that pass the {table.replace('_', ' ')}. To leave "
                f"them out, cut on it, as by {table}.{name} = {{ min = 0 }}"
            )
    with np.errstate(over="ignore"):  # only in events that are cut
        return np.array([quantities[name] for name in names], dtype=np.float32).T


def _true_columns(truth: Truth, name: str) -> Columns:
    plan, true, count = truth.plan, truth.quantities, len(truth.events)
    columns = {
        "hash": mix(truth.events.key, THINNING_STREAM),
        "segment": (truth.group % plan.segments).astype("i2"),
    }
    if true is None:
        return columns | {"fiducial": np.zeros(count, dtype=bool)}
    with about(f"unbinned.{name}"), about("at particle level"):
        inside = passing(plan, true, plan.analysis.true_cuts(name), true.kinematics.valid)
        values = _values(true, plan.analysis.unbinned[name].truth, inside, "phase_space")
    values[~true.kinematics.valid] = np.nan
    return columns | {"fiducial": inside, "truth": values}


def _measured_columns(batch: Batch, name: str) -> Columns:
    analysis = batch.plan.analysis
    (method,), names = analysis.methods_of(name), analysis.unbinned[name].measured
    with about(f"unbinned.{name}"):
        selected = batch.selected(method, name)
        reco = _values(batch.measured(method), names, selected, "selection")
    columns = {"reco": reco, "selected": selected, "weight": batch.events.weight}
    return {f"{what} {batch.variation}": column for what, column in columns.items()}


def _variations(plan: Plan) -> dict[str, Variation]:
    """The plan's, and the modes of a calibration, which binned measurements take from their slopes."""
    modes = mode_variations({name: ready.settings for name, ready in plan.corrections.by_name.items()})
    return dict(plan.variations) | dict(side for mode in modes.items() for side in side_labels(*mode).items())


def _simulation_limit(plan: Plan, name: str) -> int:
    """How many simulated events a slice's table keeps. By default fewer if each has many varied values."""
    settings = plan.analysis.unbinned[name]
    if settings.max_events is not None:
        return settings.max_events
    bytes_per_variation = 4 * len(settings.measured) + 1 + 8  # the observables, the selection and the weight
    return min(TABLE_EVENTS, TABLE_BYTES // (bytes_per_variation * (1 + len(_variations(plan)))))


class _Table:
    """One batch's events for one measurement, while the variations are added."""

    def __init__(self, batch: Batch, name: str) -> None:
        plan = batch.plan
        self.name = name
        self.nominal = _true_columns(batch.truth, name) | _measured_columns(batch, name)
        self.needed = self.nominal["fiducial"] | self.nominal[f"selected {NOMINAL}"]
        self.is_main = batch.truth.group // plan.segments == MAIN
        self.limit = MAX_EVENTS if plan.slice.role == "data" else _simulation_limit(plan, name)
        # Variations only add to the needed events, so the final subsample will lie within this one.
        self.candidates = np.flatnonzero(self._subsample(self.is_main, self.limit))
        self.varied: Columns = {}

    def _subsample(self, part: Mask, limit: int) -> Mask:
        fraction = sampling_fraction(int(np.count_nonzero(self.needed & part)), limit)
        return part & in_subsample(self.nominal["hash"], fraction)

    def add_variation(self, batch: Batch) -> None:
        columns = _measured_columns(batch, self.name)
        self.needed |= columns[f"selected {batch.variation}"] & self.is_main
        self.varied |= {label: column[self.candidates] for label, column in columns.items()}

    def rows(self, part: int) -> Rows:
        """The table of one part. Pseudo-data are data, so they are all kept, and never varied."""
        in_part, limit = (self.is_main, self.limit) if part == MAIN else (~self.is_main, MAX_EVENTS)
        kept = self.needed & self._subsample(in_part, limit)
        columns = {label: column[kept] for label, column in self.nominal.items()}
        if part == MAIN:
            places = np.flatnonzero(kept[self.candidates])
            columns |= {label: column.take(places, axis=0) for label, column in self.varied.items()}
        return Rows(columns, int(np.count_nonzero(self.needed & in_part)), limit)


class Unbinned(BuiltInFiller):
    """Keeps the events that are in the phase space, or selected under any variation.

    A table that outgrows its limit keeps a random subsample of them, so its memory is bounded.
    """

    varied = False  # a row holds all variations, so it runs through them itself
    takes_lost = True

    def fill(self, batch: Batch, sums: Sums) -> None:
        plan = batch.plan
        if not plan.analysis.unbinned or plan.slice.role == "born":
            return
        tables = [_Table(batch, name) for name in plan.analysis.unbinned]
        for label, variation in _variations(plan).items():
            varied = batch.varied(label, variation)
            for table in tables:
                table.add_variation(varied)
        for table in tables:
            for part in range(plan.parts):
                sums.keep((table.name, str(part)), table.rows(part))


FILLER = Unbinned()
