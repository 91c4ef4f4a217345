"""Exact: a measurement of pions, kaons or protons needs samples in which some are identified."""

from ...fill.output import lookup
from ...fill.slices import NOMINAL
from ...model.errors import InputError
from ..sums.weighting import Weighting


def check(weighting: Weighting) -> None:
    for name in weighting.analysis.measurements:
        for sample in weighting.analysis.samples:
            records = weighting.run.records_of([sample])
            counts = [lookup(each.sums, "identities", NOMINAL, "identified", name) for each in records]
            totals = [each.along("identified")[0] for each in counts if each is not None]
            if totals and not any(identified for _, identified in totals):
                raise InputError(
                    f"measurement {name}: it tells hadrons apart, and no track of the sample {sample} is "
                    "identified as a pion, kaon or proton. Give its detector an [[identification]] section, "
                    "as epic has; in a table, map particles_pdg; or bin in charge alone"
                )
