"""The statistical errors of the factors that are fitted in control regions, as systematics."""

import numpy as np

from ...config.backgrounds import normalised, systematic_name
from ...fill.slices import Variations
from ...model.arrays import Floats
from ...plugin.systematic import Variation
from .weighting import Weighting


def covariance(weighting: Weighting) -> Floats:
    """The covariance of the factors. A projection leaves out the simulation's statistics, as always."""
    fitted = weighting.normalisation
    return fitted.of_data if weighting.analysis.projection else fitted.of_data + fitted.of_prediction


def systematics(weighting: Weighting) -> Variations:
    """A systematic for each factor. As columns of Cholesky's root of the covariance, they are independent."""
    if not (names := normalised(weighting.analysis)):
        return {}
    factors = np.array(list(weighting.normalisation.factors.values()))
    steps = np.linalg.cholesky(covariance(weighting)).T / factors
    return {
        systematic_name(name): [
            Variation(scales=dict(zip(names, scales.tolist(), strict=True)))
            for scales in (1 + step, 1 - step)
        ]
        for name, step in zip(names, steps, strict=True)
    }
