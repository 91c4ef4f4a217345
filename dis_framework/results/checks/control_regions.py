"""Exact: each control region measures its background."""

import numpy as np

from ...config.backgrounds import normalised
from ...model.errors import InputError, about
from ...plugin.systematic import side_labels
from ..sums.normalisation import fit
from ..sums.weighting import Weighting

MAX_SIGNAL_SHARE = 0.5
LEAST_SIGNIFICANCE = 2  # errors by which a factor must exceed zero
INSTEAD = 'or leave out normalise, and give the sample a systematic of the kind "background"'


def check(weighting: Weighting) -> None:
    if not (names := normalised(weighting.analysis)):
        return
    fitted = weighting.normalisation
    for name, share in zip(names, fitted.signal_shares, strict=True):
        if share > MAX_SIGNAL_SHARE:
            raise InputError(
                f"sample {name}: {share:.0%} of the data in its control region are signal, so its factor "
                f"would rest on the signal's simulation; choose a region that it dominates, {INSTEAD}"
            )
    errors = np.sqrt(np.diag(fitted.of_data + fitted.of_prediction))
    for (name, factor), error in zip(fitted.factors.items(), errors, strict=True):
        if factor < LEAST_SIGNIFICANCE * error:
            raise InputError(
                f"sample {name}: its control region cannot tell it from the other processes, and gives the "
                f"factor {factor:.2g} ± {error:.2g}; choose a region with more of its events, {INSTEAD}"
            )
    for systematic, sides in weighting.run.variations.items():
        for label, side in side_labels(systematic, sides).items():
            with about(f"systematic {systematic}"):
                _require_no_negative(fit(weighting.unfitted, label, side).factors)


def _require_no_negative(factors: dict[str, float]) -> None:
    for name, factor in factors.items():
        if factor < 0:
            raise InputError(
                f"it leaves no room for {name} in the control region, and gives the factor {factor:.2g}; "
                f"choose a region that {name} dominates, {INSTEAD}"
            )
