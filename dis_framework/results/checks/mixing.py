"""Statistical: the hadrons that a measurement selects are of the species that it unfolds.

Others are fakes, and scale with the wrong species: half the kaons would halve the pions that pass for them.
"""

from itertools import product

import numpy as np

from ...model.errors import InputError
from ...model.species import NAMES, ORDER, SPECIES
from ..sums.weighting import Weighting

MAX_SHARE = 0.01  # of a detector-level bin
SIGNIFICANCE = 3  # by which the simulation must show more
MEMBERS = {"": "hadrons", "first_": "pairs' first hadrons", "second_": "pairs' second hadrons"}


def check(weighting: Weighting) -> None:
    samples = weighting.analysis.named("simulation")
    for (name, settings), member in product(weighting.analysis.measurements.items(), MEMBERS):
        if (selected := weighting.summed(samples, "identities", f"{member}selected", name)) is None:
            continue
        true = weighting.filled(samples, "identities", f"{member}unfolded", name)
        unfolded = true.along(SPECIES)[0]
        is_foreign = np.append(unfolded[:-1] == 0, False)[selected.index(SPECIES)]
        total = selected.along("reco")[0]
        foreign, variance = selected.taken(np.flatnonzero(is_foreign)).along("reco")
        excess = foreign - SIGNIFICANCE * np.sqrt(variance) - MAX_SHARE * total
        is_mixed = np.flatnonzero(excess[1:-2] > 0) + 1
        if len(is_mixed):
            worst = is_mixed[np.argmax(foreign[is_mixed] / total[is_mixed])]
            own = ", ".join(f'"{NAMES[ORDER[place]]}"' for place in np.flatnonzero(unfolded[:-1]))
            axes = f'an axis, as per = "hadron" with truth.species = [{own}]'
            if member:
                axes = "the axes first_pdg and second_pdg, each with the codes of π, K and p as its values"
            raise InputError(
                f"measurement {name}: {foreign[worst] / total[worst]:.0%} of the simulated {MEMBERS[member]} "
                f"in [{settings.detector_bins.describe(worst)}] are of a species that it does not unfold, "
                "so the result would rest on the simulation's ratio of the species. "
                f"Choose by {axes}, and not by pdg or a cut"
            )
