"""How far each systematic's shift stands out of the simulation's noise, in a table and in words."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..measure.binned.smoothing import OUTLIER, smallest_common_shift
from ..measure.spectra.covariances import Covariances
from ..measure.spectra.spectrum import Spectrum
from ..measure.spectra.variations import ROUNDING
from ..model.arrays import Floats

HEADER = ["systematic", "median shift", "its noise", "smallest visible in one bin", "in all bins alike"]
WITHIN_NOISE = 2.0  # times its noise, below which a shift may be nothing else
NOTED_SHARE = 0.1  # of the bins, from which such a shift is noted
NEGLIGIBLE = 0.05  # of the total error


class ShiftSize(NamedTuple):
    """Relative to the values, in the median of the bins that have noise."""

    shift: float
    noise: float
    least_in_one_bin: float
    least_in_all: float


def shift_sizes(spectrum: Spectrum) -> dict[str, ShiftSize]:
    """The size of each shift that has noise, by its systematic."""
    sizes = {}
    for name, errors in spectrum.shift_errors.items():
        # In `best`, most bins may be by a method that the systematic cannot move.
        if len(rows := np.flatnonzero((spectrum.values != 0) & (errors > ROUNDING * abs(spectrum.values)))):
            values = abs(spectrum.values[rows])
            shift, noise = (
                float(np.median(abs(each[rows]) / values)) for each in (spectrum.shifts[name], errors)
            )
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


def noise_notes(spectrum: Spectrum, amplitudes: Iterable[Spectrum]) -> Iterator[str]:
    """The published shifts that may be mostly noise, and those that smoothing has left in some bins only."""
    for name, noise in spectrum.shift_noise.items():
        if name in spectrum.shifts:
            is_raw = noise.removed[:, 0] == 0
            yield from _mostly_noise(spectrum, name, noise.errors * is_raw, "its noise")
            yield from _partly_hidden(spectrum, name)
    noisy = shift_sizes(spectrum)
    for amplitude in amplitudes:  # their noise is not measured, but is at most about this
        of_simulation = Covariances.of(amplitude.apart or amplitude.covariances).variances("response")
        bound = f"the simulation's statistical error of {amplitude.name}"
        for name in (name for name in noisy if name in amplitude.shifts):
            yield from _mostly_noise(amplitude, name, np.sqrt(of_simulation), bound)


def _mostly_noise(spectrum: Spectrum, name: str, noise: Floats, what: str) -> Iterator[str]:
    shift = abs(spectrum.shifts[name])
    is_doubtful = (spectrum.errors / 2 < shift) & (shift < WITHIN_NOISE * noise)
    if is_doubtful.mean() >= NOTED_SHARE:
        yield (
            f"The systematic {name} may be mostly noise in {is_doubtful.sum()} of {len(shift)} bins: its "
            f"shift there is not smoothed, over half the total error, and under twice {what}. "
            "Simulate more events."
        )


def _partly_hidden(spectrum: Spectrum, name: str) -> Iterator[str]:
    """Each category is smoothed on its own, so one may lose a shift that another has."""
    rows, noise = np.flatnonzero(spectrum.values), spectrum.shift_noise[name]
    shift, errors = (
        abs(each[rows] / spectrum.values[rows]) for each in (spectrum.shifts[name], noise.errors)
    )
    is_shown = shift > ROUNDING
    is_lost = ~is_shown & (noise.removed[rows, 0] != 0)
    if is_shown.any() and is_lost.any():
        shown, hiding = float(np.median(shift[is_shown])), float(np.median(errors[is_lost]))
        if NEGLIGIBLE * spectrum.median_relative_error < shown < OUTLIER * hiding:
            yield (
                f"The systematic {name} is smoothed to zero in {is_lost.sum()} of {len(spectrum.values)} "
                f"bins. Its noise there, {_percent(hiding)}, could hide the {_percent(shown)} of the others."
            )


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%" if share >= ROUNDING else "0"
