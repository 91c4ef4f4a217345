"""Moments of the quantities that are not unfolded, by which the simulation is reweighted to the data."""

import numpy as np
from numba import njit

from ...model.arrays import Floats, Integers
from ..axes import counting_axis
from ..batch import Batch
from ..features import feature_names, measured_features, true_features
from ..kernels import Singles
from ..plan import Plan
from ..sums import BuiltInFiller, Declared, Sums

BLOCK = 256  # events


class FurtherQuantities(BuiltInFiller):
    """Fills Σ w v vᵀ of the selected events under "products", and their weights under "events".

    v holds 1, the measured features and, for the simulation, the true ones. The filler `migrations` adds the
    true features of each cell of the response.
    """

    def declare(self, plan: Plan) -> Declared:
        declared = {}
        for name in plan.bins:
            count = len(feature_names(plan, name))
            size = 1 + count * (2 if plan.slice.role == "simulation" else 1)
            for method in plan.analysis.methods_of(name) if count else ():
                declared[name, method, "products"] = [counting_axis(size**2, "pair")]
                declared[name, method, "events"] = [counting_axis(1, "selected")]
        return declared

    def fill(self, batch: Batch, sums: Sums) -> None:
        known: dict[object, Floats] = {}  # measurements with no cuts of their own have the same events
        for name, settings in batch.plan.analysis.measurements.items():
            names = feature_names(batch.plan, name)
            for method in batch.plan.analysis.methods_of(name) if names else ():
                if (key := (method, names, name if settings.selection else None)) not in known:
                    known[key] = _products(batch, name, method)
                sums.count((name, method, "products"), known[key].ravel())  # segment by segment
                sums.add((name, method, "events"), batch.selected(method, name) - 1, batch.truth.group)


def _products(batch: Batch, name: str, method: str) -> Floats:
    """Σ w v vᵀ, as one row for each segment."""
    plan, names = batch.plan, feature_names(batch.plan, name)
    measured = measured_features(batch, method, names)
    true = true_features(batch.truth, names) if plan.slice.role == "simulation" else measured[:0]
    products = []
    for segment in range(plan.segments):
        events = np.flatnonzero(batch.selected(method, name) & (batch.truth.group == segment))
        products.append(_summed_products(measured, true, batch.events.weight, events).ravel())
    return np.array(products)


@njit(cache=True, fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def _summed_products(measured: Singles, true: Singles, weight: Floats, events: Integers) -> Floats:
    """Σ w v vᵀ over some events, in blocks that stay in the cache."""
    size = 1 + len(measured) + len(true)
    products, v, weighted = np.zeros((size, size)), np.ones((size, BLOCK)), np.empty(BLOCK)
    for start in range(0, len(events), BLOCK):
        block = events[start : start + BLOCK].astype(np.uint64)
        for a in range(size):
            if a > 0:
                feature = measured[a - 1] if a <= len(measured) else true[a - 1 - len(measured)]
                for i in range(len(block)):
                    v[a, i] = feature[block[i]]
            for i in range(len(block)):
                weighted[i] = weight[block[i]] * v[a, i]
            for b in range(a + 1):
                total = 0.0
                for i in range(len(block)):
                    total += weighted[i] * v[b, i]
                products[a, b] = products[b, a] = products[a, b] + total
    return products


FILLER = FurtherQuantities()
