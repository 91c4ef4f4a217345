"""From the results under each systematic's variations to shifts. This is the one place that does it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ...model.arrays import Floats, quotient
from ...plugin.systematic import Variation
from .covariances import Covariances, MatrixSource, diagonal

S = TypeVar("S", bound=Any)  # a Spectrum, or the Means of unfolded events

ROUNDING = 1e-5  # a relative change that an iterative fit may give for no reason
ALIKE = 0.5  # the correlation of two sides over the bins, from which they pull the same way


def normalised_as(variation: Variation, counts: Floats) -> Floats:
    """Unfolded counts under a variation's factor and luminosity, so that they give its cross section."""
    by_luminosity = 2 - variation.luminosity  # 1/L to first order, so that both sides have one size
    return counts * variation.factor * by_luminosity


def side_weights(changes: Sequence[Floats], nominal: Floats) -> Floats:
    """What makes a shift of the sides: half of up minus down, where these lie on either side of zero.

    If they do so in no bin, as when one changes nothing, or if they mostly pull the same way, the systematic
    is one-sided and the larger counts.
    """
    if len(changes) == 1:
        return np.ones(1)
    up, down = changes
    up_acts, down_acts = (abs(change) > ROUNDING * abs(nominal) for change in changes)
    are_opposite = up_acts & down_acts & (up * down < 0)
    # The fullest bins decide the first of these and the thinnest the second, so noise seldom decides both.
    are_alike = _are_alike(up, down) and _are_alike(quotient(up, nominal), quotient(down, nominal))
    if (are_opposite.any() and not are_alike) or not (up_acts | down_acts).any():
        return np.array([0.5, -0.5])
    return np.array([1.0, 0.0] if np.nansum(up**2) >= np.nansum(down**2) else [0.0, -1.0])


def _are_alike(up: Floats, down: Floats) -> bool:
    return bool(np.nansum(up * down) > ALIKE * np.sqrt(np.nansum(up**2) * np.nansum(down**2)))


def shift_of(changes: Sequence[Floats], nominal: Floats) -> Floats:
    """The signed change for one sigma."""
    weights = side_weights(changes, nominal)
    return np.asarray(sum(weight * change for weight, change in zip(weights, changes, strict=True) if weight))


def shifts_and_sides(
    nominal: Floats, varied: Mapping[str, Sequence[Floats]]
) -> tuple[dict[str, Floats], dict[str, tuple[Floats, Floats]]]:
    """Each systematic's shift, and the changes up and down of those that have both."""
    changes = {name: [values - nominal for values in sides] for name, sides in varied.items()}
    shifts = {name: shift_of(sides, nominal) for name, sides in changes.items()}
    return shifts, {name: (sides[0], sides[1]) for name, sides in changes.items() if len(sides) == 2}


def uncorrelated(systematics: Mapping[str, Sequence[Variation]]) -> list[str]:
    """The names of those that move each bin on its own."""
    return [name for name, sides in systematics.items() if not sides[0].correlated]


def decorrelated(spectrum: S, names: Collection[str]) -> S:
    """A copy with these systematics as diagonal covariances, in place of shifts."""
    if not names:
        return spectrum
    sources = [MatrixSource(name, diagonal(spectrum.shifts[name] ** 2)) for name in names]
    diagonals = Covariances.of_sources(sources)
    return replace(
        spectrum,
        covariances=Covariances({**spectrum.covariances.jacobians, **diagonals.jacobians}),
        shifts={name: shift for name, shift in spectrum.shifts.items() if name not in names},
        sides={name: sides for name, sides in spectrum.sides.items() if name not in names},
    )
