"""Histograms whose first axis names products of columns, such as the elements of Σ w v vᵀ."""

from collections.abc import Mapping, Sequence
from typing import Any

import hist
import numpy as np
from numba import njit

from ..model.arrays import Floats, Integers
from .slices import product_name
from .sparse import SparseHist

Product = tuple[str, ...]  # the names of up to three columns; with none, the weights alone are summed


def product_axis(products: Sequence[Product]) -> Any:
    names = dict.fromkeys(map(product_name, products))
    return hist.axis.StrCategory(list(names), name="product", overflow=False)


def product_sums(
    axes: tuple[Any, ...], outer: Integers, weight: Floats, columns: Mapping[str, Floats]
) -> SparseHist:
    """Σ w times each product. `outer` is each entry's flat index over the other axes. No w² is kept."""
    products: list[list[str]] = [name.split(" * ") if name else [] for name in axes[0]]
    names = list(dict.fromkeys(name for product in products for name in product))
    values = np.ones((len(weight), len(names) + 1))  # the last column fills up the shorter products
    for place, name in enumerate(names):
        values[:, place] = columns[name]
    factors = [[*map(names.index, product), *[len(names)] * (3 - len(product))] for product in products]
    cells, places = np.unique(outer, return_inverse=True)
    sums = np.zeros((len(cells), len(products)))
    _add_products(sums, places, weight, values, np.array(factors, dtype=np.uint32))
    flat = (cells[:, None] * len(products) + np.arange(len(products))).ravel()
    return SparseHist(axes, flat, np.broadcast_to(sums.ravel(), (2, sums.size)))


@njit(cache=True)  # type: ignore[untyped-decorator]
def _add_products(sums: Floats, places: Integers, weight: Floats, values: Floats, factors: Integers) -> None:
    for i in range(len(weight)):
        own, totals = values[i], sums[places[i]]
        for p in range(len(factors)):
            totals[p] += weight[i] * own[factors[p, 0]] * own[factors[p, 1]] * own[factors[p, 2]]
