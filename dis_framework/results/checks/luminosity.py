"""Statistical: the stated luminosity is one that these events could have."""

import math

from ...config.periods import periods
from ...fill.slices import MAIN
from ...model.errors import InputError
from ..sums.distributions import data_over_simulation
from ..sums.weighting import Weighting

MAX_RATIO = 5  # between data and simulation. No generator is that far off, but a slip of one digit is.


def check(weighting: Weighting) -> None:
    for record in weighting.run.records.values():
        stated, totals = record.settings.luminosity, record.totals
        # A spin state has its own cross section, which the events need not know of.
        if stated is not None and record.cross_section is not None and not record.settings.polarisation:
            # Weights may be a tilt that the stated cross section does not know of.
            weighted = totals["weight"] != totals["squared weight"]
            tolerance = 0.25 if weighted else 0.03 if record.has_truth else 0.15
            tolerance += 4 * math.sqrt(totals["squared weight"]) / totals["weight"]
            if abs(math.log(stated / (own := record.own_luminosity(MAIN)))) > tolerance:
                raise InputError(
                    f"sample {record.slice.name}: these simulated events amount to {own:.4g} pb⁻¹, not "
                    f"{stated:g}; leave out the luminosity, or use a projection"
                )
    for period in periods(weighting.analysis):
        ratio = data_over_simulation(weighting, period)
        if ratio is not None and not 1 / MAX_RATIO < ratio < MAX_RATIO:
            whose = "" if period is None else f" of period {period}"
            raise InputError(
                f"the data{whose} are {ratio:.3g} times the simulation; "
                "give the luminosity in pb⁻¹ and the cross_section in pb"
            )
