"""The products of entries that have modulations, with the weights of the spin states."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from operator import add
from typing import Any

import numpy as np
from scipy.sparse import csc_array, triu

from ...config.measurement import Bins
from ...config.modulations import UNPOLARISED
from ...fill.slices import TRUTH, Level, modulated
from ...fill.sparse import SparseHist
from ...model.arrays import Floats
from ...model.matrices import Matrix
from ...support.memory import release_memory
from .signs import flat_indices
from .weighting import Weighting


def modulated_blocks(
    weighting: Weighting,
    bins: Mapping[str, Bins],
    pair: tuple[Level, Level],
    parts: Sequence[SparseHist],
    power: int,
    is_observed: bool,
) -> Iterator[tuple[Any, Matrix]]:
    """The blocks between two levels, and between their `modulated` ones.

    Observed sums have one of `parts` for each spin state. Simulated ones have one, which stands for all.
    """
    spin = weighting.spin
    modulations = [weighting.analysis.measurements[name].modulations for name, _ in pair]
    binnings = [bins[name].truth if label == TRUTH else bins[name].reco for name, label in pair]
    sizes = [len(binning) + 3 for binning in binnings]
    first, second = (np.column_stack([spin.weights[UNPOLARISED], spin.of(own)[0]]) for own in modulations)
    scales: Floats = first[:, :, None] * second[:, None, :]
    if not is_observed:
        plain = [[True, *(not each.is_polarised for each in own)] for own in modulations]
        are_plain = np.outer(plain[0], plain[1])
        scales = np.where(are_plain, 1, np.tensordot(spin.shares, scales, 1))[None]

    def weighted(sums: SparseHist, scale: Floats) -> Matrix:
        column, row = np.divmod(sums.cells, sums.shape[0])
        row, column = (
            flat_indices(*each).astype(np.int32) for each in zip(binnings, (row, column), strict=True)
        )
        values = sums.sums[power] * scale[row // sizes[0], column // sizes[1]]
        return csc_array((values, (row, column)), tuple(np.multiply(scale.shape, sizes)))

    whole = reduce(add, map(weighted, parts, scales)).tocsr()
    if pair[0] == pair[1]:
        whole += triu(whole, 1, format="csr").T
    release_memory(whole.nnz)
    forms = [
        {level: slice(size), **({modulated(level): slice(None)} if own else {})}
        for level, size, own in zip(pair, sizes, modulations, strict=True)
    ]
    for (one, rows), (other, columns) in product(*(form.items() for form in forms)):
        yield (one, other), whole if rows == columns == slice(None) else whole[rows, columns]
