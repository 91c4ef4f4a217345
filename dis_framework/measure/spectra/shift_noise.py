"""A systematic shift's statistical noise, with what smoothing has taken for such noise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from ...model.arrays import Floats
from .covariances import Jacobian

S = TypeVar("S", bound=Any)  # a Spectrum


class ShiftNoise(NamedTuple):
    samples: Floats  # columns whose products with themselves add up to the noise's covariance
    removed: Floats  # by smoothing; the columns are for the shift, its side up and its side down

    @classmethod
    def mapped(cls, terms: Sequence[tuple[Self, Jacobian]]) -> Self:
        """The noise of a sum of linear maps of shifts."""
        samples = np.asarray(sum(slopes @ noise.samples for noise, slopes in terms))
        return cls(samples, np.asarray(sum(slopes @ noise.removed for noise, slopes in terms)))

    @property
    def errors(self) -> Floats:
        return np.asarray(np.linalg.norm(self.samples, axis=1))


def shift_with_sides(spectrum: S, name: str) -> Floats:
    """The columns are one systematic's shift, its change up and its change down."""
    shift = spectrum.shifts[name]
    return np.column_stack([shift, *spectrum.sides.get(name, (shift, -shift))])


def with_removed(spectrum: S, removed: Mapping[str, Floats]) -> S:
    """A copy with this taken out of some shifts, in place of what smoothing took before."""
    shifts, sides, noises = dict(spectrum.shifts), dict(spectrum.sides), dict(spectrum.shift_noise)
    for name, taken in removed.items():
        shifts[name], up, down = np.transpose(shift_with_sides(spectrum, name) + noises[name].removed - taken)
        noises[name] = noises[name]._replace(removed=taken)
        if name in sides:
            sides[name] = up, down
    return replace(spectrum, shifts=shifts, sides=sides, shift_noise=noises)


def smoothed_names(spectrum: S) -> list[str]:
    """The systematics that smoothing has changed."""
    noises = spectrum.shift_noise
    return [name for name in spectrum.shifts if name in noises and noises[name].removed.any()]


def unsmoothed(spectrum: S, names: Sequence[str] | None = None) -> S:
    """With all shifts as they came, or some. Noise may cancel between spectra, and show what it hid."""
    nothing = np.zeros((len(spectrum.values), 3))
    return with_removed(
        spectrum, dict.fromkeys(smoothed_names(spectrum) if names is None else names, nothing)
    )
