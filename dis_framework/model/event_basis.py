"""Smooth functions of several observables, in which unbinned samples are compared and reweighted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, groupby, product
from math import prod
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from .arrays import Floats, Integers
from .event_kernels import harmonics, interpolated, multiply_rows

BLOCK = 2048  # events at a time, so that their functions stay in the processor's cache
KNOTS = 2**8 + 1
OUTERMOST = 10  # events at either end that share one place
TAIL_SHARE = 0.45  # of the unit interval, spread by normal score and not by quantile
MAX_FREQUENCY = 48
MAX_ROUGHNESS = 20  # of a product of cosines


@dataclass(frozen=True, eq=False, repr=False)
class EventBasis:
    """The constant, cosines of each observable's rank, and products of two or three such cosines.

    Ranks make the functions indifferent to units, logarithms and repeated values. They are stretched in the
    tails, so that the rare events of a falling spectrum can have weights of their own. The cosines of NaN
    are 0; if any events have NaN, the second function is 1 for them alone.

    Attributes:
        knots: Rising values of each observable, as (observables, knots).
        places: Where each knot lies between 0 and 1.
        frequencies: Of each product in each observable, as (products, observables); 0 leaves it out.
        means: Taken off each cosine, as (observables, frequencies).
        absences: Whether there is a function for events with NaN.

    Example:
        >>> from dis_framework.model.event_basis import EventBasis
        >>> values = np.random.default_rng(0).normal(size=(1000, 2))
        >>> basis = EventBasis.of(values, np.ones(1000), size=30)
        >>> round(float(basis.sums(values, np.ones(1000))[0]))
        1000
    """

    knots: Floats
    places: Floats
    frequencies: Integers
    means: Floats
    absences: bool

    @classmethod
    def of(cls, values: Floats, weights: Floats, size: int, finest: Integers | int = 0) -> Self:
        """At most about `size` functions, the smoothest first, for a sample of (events, observables).

        On top of these, each observable alone has cosines up to its frequency in `finest`.
        """
        weights, absent = abs(weights) / abs(weights).max(), np.isnan(values)
        scales = (_scale(column, weights * ~lacks) for column, lacks in zip(values.T, absent.T, strict=True))
        knots, places = map(np.array, zip(*scales, strict=True))
        highest = [len(np.unique(row)) - 1 for row in knots]
        frequencies = _with_finer(_smoothest(highest, size), np.minimum(finest, highest))
        uncentred = np.zeros((len(knots), frequencies.max(initial=0)))
        basis = cls(knots, places, frequencies, uncentred, bool(absent.any()))
        sums: Any = sum(
            basis._cosines(values[rows]) @ weights[rows].astype(np.float32) for rows in _blocks(len(values))
        )
        return replace(
            basis, means=np.asarray(sums[:-1].reshape(uncentred.shape) / (weights @ ~absent)[:, None])
        )

    def __len__(self) -> int:
        return 1 + self.absences + len(self.frequencies)

    def ranks(self, values: Floats) -> Any:
        """Between 0 and 1, as (observables, events) in single precision."""
        return interpolated(np.ascontiguousarray(values), self.knots, self.places)

    def _cosines(self, values: Floats) -> Any:
        return harmonics(np.cos(np.float32(np.pi) * self.ranks(values)), self.means)

    @cached_property
    def _factors(self) -> Integers:
        """The three rows of cosines that make each function. The last row, of ones, fills up."""
        factors = np.full((len(self), 3), self.means.size)
        for rows, term in zip(factors[1 + self.absences :], self.frequencies, strict=True):
            axes = np.flatnonzero(term)
            rows[: len(axes)] = axes * self.means.shape[1] + term[axes] - 1
        return factors

    def write(self, values: Floats, scale: Floats, out: Any) -> None:
        """Put the functions of a block of events, each event's times its scale, into (functions, events)."""
        multiply_rows(self._cosines(values), self._factors, scale.astype(np.float32), out)
        if self.absences:
            out[1] *= np.isnan(values).any(axis=1)

    def blocks(self, values: Floats) -> Iterator[tuple[slice, Any]]:
        """Slices of the events with their functions, in single precision. Each block overwrites the last."""
        memory, ones = np.empty(len(self) * BLOCK, np.float32), np.ones(BLOCK)
        for rows in _blocks(len(values)):
            functions = memory[: len(self) * len(block := values[rows])].reshape(len(self), -1)
            self.write(block, ones[: len(block)], functions)
            yield rows, functions

    def sums(self, values: Floats, weights: Floats) -> Floats:
        """Σ weight × function over the events."""
        total = np.zeros(len(self))
        for rows, functions in self.blocks(values):
            total += functions @ weights[rows].astype(np.float32)
        return total

    def products(self, values: Floats, variances: Floats) -> Floats:
        """Σ variance × function × function over the events: the covariance of `sums`."""
        total = np.zeros((len(self), len(self)))
        for rows, functions in self.blocks(values):
            functions *= np.sqrt(variances[rows]).astype(np.float32)
            total += functions @ functions.T
        return total

    def combined(self, values: Floats, coefficients: Floats) -> Floats:
        """Σ coefficient × function for each event, and for each row of coefficients."""
        result = np.empty((*coefficients.shape[:-1], len(values)))
        for rows, functions in self.blocks(values):
            result[..., rows] = coefficients.astype(np.float32) @ functions
        return result


def _blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, count, BLOCK))


def _scale(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Knots and their places. A value that repeats lies in the middle of the stretch that it fills."""
    order = np.flatnonzero(weights)
    order = order[np.argsort(values[order])]
    below = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    inset = min(OUTERMOST, len(order) // 4)
    lowest, highest = ndtri(np.clip(below[[inset, -inset - 1]], 1e-12, 1 - 1e-12))
    scores = np.linspace(lowest, highest, KNOTS)
    knots = values[order[np.searchsorted(below, ndtr(scores)).clip(max=len(order) - 1)]]
    places = (1 - TAIL_SHARE) * ndtr(scores) + TAIL_SHARE * np.linspace(0, 1, KNOTS)
    _, which, repeats = np.unique(knots, return_inverse=True, return_counts=True)
    return knots, (np.bincount(which, places) / repeats)[which]


def _smoothest(highest: list[int], size: int) -> Integers:
    """Two fifths of the functions for single observables, then whole sets of equally rough products."""
    count = len(highest)
    each = int(np.clip(size if count == 1 else 0.4 * size / count, 2, MAX_FREQUENCY))
    steps = [range(1, min(most, each) + 1) for most in highest]
    terms = [((axis, k),) for axis in range(count) for k in steps[axis]]

    def roughness(term: tuple[tuple[int, int], ...]) -> int:
        return prod(k for _, k in term) * (1 if len(term) == 2 else 3)

    mixed = [
        tuple(zip(axes, ks, strict=True))
        for order, reach in ((2, MAX_ROUGHNESS), (3, 2))
        for axes in combinations(range(count), order)
        for ks in product(*(steps[axis][:reach] for axis in axes))
        if prod(ks) <= reach
    ]
    for _, equals in groupby(sorted(mixed, key=roughness), roughness):
        if len(more := [*terms, *equals]) > size:
            break
        terms = more  # type: ignore[assignment]
    frequencies = np.zeros((len(terms), count), dtype=np.int64)
    for row, term in zip(frequencies, terms, strict=True):
        for axis, k in term:
            row[axis] = k
    return frequencies


def _with_finer(frequencies: Integers, finest: Integers) -> Integers:
    """These functions, and each observable's further cosines up to its finest."""
    axes, present = np.eye(len(finest), dtype=np.int64), frequencies.max(axis=0, initial=0)
    finer = [k * axes[a] for a in range(len(axes)) for k in range(present[a] + 1, finest[a] + 1)]
    return np.vstack([frequencies, *finer])
