"""A run's sums Σ w² n nᵀ for each set of events, from which every statistical covariance follows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...config.measurement import Bins
from ...fill.output import leaves, lookup
from ...fill.slices import MODES, NOMINAL, TRUTH, Level
from ...fill.sparse import SparseHist
from ...measure.spectra.entry_covariance import EntryProducts
from ...model.matrices import Matrix
from .conditions import data_set
from .modulated_products import modulated_blocks
from .signs import flat_indices
from .weighting import Weighting

WEIGHTS, SQUARED_WEIGHTS = 0, 1  # the rows of a histogram's sums

Pair = tuple[Level, Level]
Reader = Callable[..., SparseHist | None]  # from a filler's name and a key to one set of events' histogram


class Products(NamedTuple):
    """The products of entries of all levels, by set of events."""

    data: EntryProducts
    expected: EntryProducts  # Σ w n nᵀ of simulation and backgrounds, which their data would have
    simulation: EntryProducts
    backgrounds: EntryProducts


def products_of(weighting: Weighting, bins: Mapping[str, Bins]) -> Products:
    """`bins` are the `unfolded_bins` of each measurement."""
    analysis, key = weighting.analysis, (weighting.run.identity, data_set(weighting.run))
    simulation, *backgrounds = (partial(weighting.summed, samples) for samples in weighting.processes)

    def blocks(readers: Sequence[Reader], power: int, with_truth: bool = False) -> dict[Pair, Matrix]:
        parts = [dict(_blocks(weighting, bins, read, power, with_truth)) for read in readers]
        pairs = [pair for pair in (parts[0] if parts else ()) if all(pair in part for part in parts)]
        return {pair: reduce(add, (part[pair] for part in parts)) for pair in pairs}

    expected = EntryProducts((*key, "expected"), blocks([simulation, *backgrounds], WEIGHTS))
    if analysis.projection is None:
        data = EntryProducts((*key, "data"), blocks([weighting.observed], SQUARED_WEIGHTS))
    else:
        data = expected
    return Products(
        data,
        expected,
        EntryProducts((*key, "simulation"), blocks([simulation], SQUARED_WEIGHTS, with_truth=True)),
        EntryProducts((*key, "backgrounds"), blocks(backgrounds, SQUARED_WEIGHTS)),
    )


def _blocks(
    weighting: Weighting, bins: Mapping[str, Bins], read: Reader, power: int, with_truth: bool
) -> Iterator[tuple[Pair, Matrix]]:
    def block(pair: Pair, sums: SparseHist, axes: tuple[str, str], inside_only: bool = False) -> Matrix:
        binnings = [bins[name].truth if label == TRUTH else bins[name].reco for name, label in pair]
        indices = [
            flat_indices(binning, sums.index(axis)).astype(np.int32)
            for binning, axis in zip(binnings, axes, strict=True)
        ]
        values = sums.sums[power] * (sums.index("outside") == 0) if inside_only else sums.sums[power]
        return csr_array((values, tuple(indices)), tuple(len(binning) + 3 for binning in binnings))

    # An event's migration says the products within and between its two levels. If events are spread, those
    # within the measured level were recorded, and replace these.
    for name, settings in weighting.analysis.measurements.items():
        for method in weighting.analysis.methods_of(name) if settings.counts_events else ():
            measured, true = (name, method), (name, TRUTH)
            sums = read("migrations", name, method, "counts")
            assert sums is not None
            yield (measured, measured), block((measured, measured), sums, ("reco", "reco"))
            if with_truth:
                yield (measured, true), block((measured, true), sums, ("reco", "truth"), inside_only=True)
                yield (true, true), block((true, true), sums, ("truth", "truth"), inside_only=True)

    recorded = lookup(weighting.run.with_role("simulation")[0].sums, "overlaps", NOMINAL) or {}
    for key, _ in leaves(recorded):
        pair = (key[0], key[1]), (key[2], key[3])
        if TRUTH in key[1::2] and not with_truth:
            continue
        is_modulated = any(weighting.analysis.measurements[name].asymmetries for name, _ in pair)
        if is_modulated and read == weighting.observed:
            parts = weighting.observed_by_state("overlaps", *key)
            yield from modulated_blocks(weighting, bins, pair, parts, power, is_observed=True)
        elif (sums := read("overlaps", *key)) is None:
            continue
        elif is_modulated:
            yield from modulated_blocks(weighting, bins, pair, [sums], power, is_observed=False)
        else:
            yield pair, block(pair, sums, ("first", "second"))

    # A calibration that the run has fitted is one more level.
    if (sums := read("influence", *MODES)) is not None:
        cells = sums.index("row"), sums.index("mode")
        yield (MODES, MODES), csr_array((sums.sums[power], cells), sums.shape)
        for level in ((n, m) for n in bins for m in weighting.analysis.methods_of(n)):
            sums, reco = read("influence", *level), bins[level[0]].reco
            assert sums is not None
            cells = flat_indices(reco, sums.index("row")), sums.index("mode")
            yield (level, MODES), csr_array((sums.sums[power], cells), (len(reco) + 3, sums.shape[0]))
