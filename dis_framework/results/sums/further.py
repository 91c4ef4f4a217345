"""Moments of the quantities that are not unfolded, by which the simulation is reweighted to the data."""

from ...fill.slices import Variations
from .weighting import Weighting


def systematics(weighting: Weighting) -> Variations:
    return {}
