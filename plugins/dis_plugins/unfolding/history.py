"""Derivatives of iterative Bayesian unfolding that come from going back through the iterations."""

from collections.abc import Callable, Iterator

import numpy as np

from dis_framework import Floats, Problem
from dis_framework.model.arrays import quotient
from dis_framework.model.matrices import Matrix, dense

from .iteration import Iteration

PRECISION = 1e-5


class History:
    """What each iteration did, along the first axis."""

    def __init__(self, matrix: Matrix, problem: Problem, start: Floats, count: int) -> None:
        iteration, spectra = Iteration(matrix, problem), np.tile(start, (count + 1, 1))
        for step in range(1, count + 1):
            spectra[step] = spectra[step - 1]
            iteration.run(spectra[step], 1)
        self.matrix, self.spectra, self.result = dense(matrix), spectra[:-1], spectra[-1]
        expected = self.spectra @ self.matrix.T + problem.background
        self.inverse = 1 / np.where(expected > 1e-100, expected, np.inf)
        self.ratios = problem.measured * self.inverse
        self.growths = quotient(spectra[1:], self.spectra.clip(0))
        self.shares = self.spectra / iteration.efficiency * (self.growths > 0)

    def _backwards(self, feedback: Callable[[int], Floats], later: Floats) -> Iterator[tuple[int, Floats]]:
        """Each step, and ∂ result / ∂ its sum Aᵀ (y / μ), given its Aᵀ diag(y / μ²) A.

        `later` starts as the unit matrix and ends as ∂ result / ∂ start.
        """
        for step in reversed(range(len(self.spectra))):
            direct = later * self.shares[step]
            later *= self.growths[step]
            later -= direct @ feedback(step)
            yield step, direct

    @property
    def is_smooth(self) -> bool:
        """Whether no bin's share of the expected counts moves by more than a factor of ten."""
        shapes = self.inverse / self.inverse.mean(axis=1, keepdims=True)
        return bool((shapes.max(axis=0) <= 10 * shapes.min(axis=0)).all())

    def jacobian(self, of_start: Floats) -> Floats:
        """∂ result / ∂ y, for a smooth history.

        Its expected counts are mixtures of a few spectra, so the costly products with the matrix are
        needed for those few only, and not for every iteration.
        """
        matrix, by_start = self.matrix, np.eye(len(self.result))
        weights, spectra = _few_spectra(self.ratios * self.inverse)
        feedbacks = np.array([(matrix.T * spectrum) @ matrix for spectrum in spectra])
        mixtures, spectra = _few_spectra(self.inverse)
        parts = np.zeros((len(spectra), *by_start.shape))
        for step, direct in self._backwards(lambda step: np.tensordot(weights[step], feedbacks, 1), by_start):
            for part, share in zip(parts, mixtures[step], strict=True):
                part += share * direct
        jacobian = by_start @ of_start
        for part, spectrum in zip(parts, spectra, strict=True):
            jacobian += part @ matrix.T * spectrum
        return jacobian

    def column_slopes(self) -> Iterator[tuple[Floats, Floats]]:
        """For each column, the derivative by the response and by the logarithm of the start."""
        weighted, by_start = self.matrix.T * (self.ratios * self.inverse)[:, None], np.eye(len(self.result))
        steps = self._backwards(lambda step: weighted[step] @ self.matrix, by_start)
        direct = np.array([direct for _, direct in steps])[::-1]
        through_folding = direct @ weighted
        for j, start in enumerate(self.spectra[0]):
            by_cell = direct[:, :, j].T @ (self.ratios - self.growths[:, j, None])
            yield by_cell - np.tensordot(self.spectra[:, j], through_folding, 1), by_start[:, j] * start


def _few_spectra(series: Floats) -> tuple[Floats, Floats]:
    """`series ≈ mixtures @ spectra`, to PRECISION of each step's and each bin's size."""
    levels = abs(series).mean(axis=1, keepdims=True)
    sizes = abs(series / levels).max(axis=0)
    left, singular, right = np.linalg.svd(
        series / levels / np.where(sizes > 0, sizes, 1), full_matrices=False
    )
    kept = singular >= PRECISION * singular[0]
    return levels * left[:, kept] * singular[kept], right[kept] * sizes
