"""Sums of piecewise-linear curves: the form of everything that the fit learns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dis_framework import Floats


@dataclass(frozen=True, eq=False)
class Curves:
    """One curve in each of several variables, constant beyond its outer knots.

    The last axis of `values` runs over the knots of all curves. Any others count the quantities described.
    """

    knots: Sequence[Floats]
    values: Floats

    def __call__(self, *variables: Floats) -> Floats:
        """The sum of the curves, with the points along the first axis."""
        return np.tensordot(design(self.knots, variables), self.values, (1, -1))

    def term(self, index: int, variable: Floats) -> Floats:
        """One curve of a single quantity."""
        knots, start = self.knots[index], sum(len(knots) for knots in self.knots[:index])
        values = self.values[start : start + len(knots)]
        # With so few knots, adding up ramps in the variable's own precision is quicker than `np.interp`.
        term, slopes = np.full_like(variable, values[0]), np.diff(values) / np.diff(knots)
        for (low, high), slope in zip(pairwise(knots.tolist()), slopes.tolist(), strict=True):
            ramp = variable.clip(low, high)
            ramp -= low
            ramp *= slope
            term += ramp
        return term

    def stored(self, name: str) -> dict[str, Floats]:
        return {f"{name}.values": self.values} | {f"{name}.knots{i}": k for i, k in enumerate(self.knots)}

    @classmethod
    def restored(cls, name: str, arrays: Mapping[str, Floats]) -> "Curves":
        knots = [arrays[key] for key in sorted(arrays) if key.startswith(f"{name}.knots")]
        return cls(knots, arrays[f"{name}.values"])


def design(knots: Sequence[Floats], variables: Sequence[Floats]) -> Floats:
    """The weight of every knot at every point."""
    pairs = zip(knots, variables, strict=True)
    return np.array([np.interp(points, at, unit) for at, points in pairs for unit in np.eye(len(at))]).T


def roughness(knots: Sequence[Floats], order: int = 1) -> Floats:
    """The quadratic form of squared differences between neighbouring knots.

    A small ridge settles how the curves share their common constant.
    """
    curve = np.repeat(np.arange(len(knots)), [len(at) for at in knots])
    differences = np.diff(np.eye(len(curve)), order, axis=0)[curve[order:] == curve[:-order]]
    return np.asarray(differences.T @ differences + 1e-3 * np.eye(len(curve)))


def knots_for(values: Floats, count: int, resolution: float) -> Floats:
    """Knots at quantiles that crowd towards both ends, where detectors change fastest."""
    levels = 0.5 - 0.498 * np.cos(np.linspace(0, np.pi, count))
    return np.asarray(np.unique(np.round(np.quantile(values, levels) / resolution)) * resolution)


def constant(knots: Sequence[Floats], levels: Floats) -> Floats:
    """The values of curves that sum to `levels` everywhere."""
    return np.repeat(levels[..., None] / len(knots), sum(len(at) for at in knots), axis=-1)
