"""Exact: a measurement of pions, kaons or protons needs samples in which some are identified."""

from ...fill.output import lookup
from ...fill.slices import NOMINAL
from ...model.errors import InputError
from ..sums.weighting import Weighting


def check(weighting: Weighting) -> None:
    for name, settings in weighting.analysis.measurements.items():
        # Such a measurement reads no identity at the detector level.
        only_true = set(settings.truth.names) - set(settings.detector_bins.names)
        is_measured_by_charge = any(axis.endswith("pdg") for axis in only_true)
        for sample in () if is_measured_by_charge else weighting.analysis.samples:
            records = weighting.run.records_of([sample])
            counts = [lookup(each.sums, "identities", NOMINAL, "identified", name) for each in records]
            totals = [each.along("identified")[0] for each in counts if each is not None]
            if totals and not any(identified for _, identified in totals):
                raise InputError(
                    f"measurement {name}: it tells hadrons apart, and no track of the sample {sample} is "
                    "identified as a pion, kaon or proton. Give its detector an [[identification]] section, "
                    "as epic has; in a table, map particles_pdg; or bin in charge alone"
                )
