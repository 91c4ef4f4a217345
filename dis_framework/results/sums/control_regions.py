"""The events in the control regions in which backgrounds are normalised."""

from ...fill.slices import Variations
from .weighting import Weighting


def systematics(weighting: Weighting) -> Variations:
    return {}
