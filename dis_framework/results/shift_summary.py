"""How far each systematic's shift stands out of the simulation's noise, in a table and in words."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..measure.binned.smoothing import OUTLIER, smallest_common_shift
from ..measure.spectra.spectrum import Spectrum
from ..measure.spectra.variations import ROUNDING

HEADER = ["systematic", "median shift", "its noise", "smallest visible in one bin", "in all bins alike"]


class ShiftSize(NamedTuple):
    """Relative to the values, in the median bin."""

    shift: float
    noise: float
    least_in_one_bin: float
    least_in_all: float


def shift_sizes(spectrum: Spectrum) -> dict[str, ShiftSize]:
    """The size of each shift that has noise, by its systematic."""
    sizes, rows = {}, np.flatnonzero(spectrum.values)
    for name, errors in spectrum.shift_errors.items() if len(rows) else ():
        values = abs(spectrum.values[rows])
        shift, noise = (
            float(np.median(abs(each[rows]) / values)) for each in (spectrum.shifts[name], errors)
        )
        if noise > ROUNDING:
            common = smallest_common_shift(spectrum.shift_noise[name].samples[rows] / values[:, None])
            sizes[name] = ShiftSize(shift, noise, OUTLIER * noise, common)
    return sizes


def shift_rows(spectrum: Spectrum) -> list[list[str]]:
    return [[name, *map(_percent, size)] for name, size in shift_sizes(spectrum).items()]


def shift_notes(spectrum: Spectrum, by_method: Mapping[str, Spectrum]) -> Iterator[str]:
    """The systematics that vanish in the noise, if that could hide half an error or what a method shows."""
    vanished = {name: size for name, size in shift_sizes(spectrum).items() if size.shift < ROUNDING}
    if not vanished:
        return
    others = {method: shift_sizes(each) for method, each in by_method.items()}
    for name, size in vanished.items():
        shown = [
            f"{_percent(sizes[name].shift)} by {method}"
            for method, sizes in others.items()
            if name in sizes and ROUNDING < sizes[name].shift < size.noise
        ]
        if shown or size.least_in_all > spectrum.median_relative_error / 2:
            yield (
                f"The systematic {name} shows no shift beyond its noise, and adds nothing in most bins. Its "
                f"events could have shown {_percent(size.least_in_all)} in all bins alike, or "
                f"{_percent(size.least_in_one_bin)} in a single one."
            ) + (f" It shows {', '.join(shown)}, which may be hidden here." if shown else "")


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%" if share >= ROUNDING else "0"
