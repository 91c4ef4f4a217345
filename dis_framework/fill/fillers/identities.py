"""What the hadrons of a measurement that chooses by identity really are, and whether any is identified."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from ...config.measurement import Measurement
from ...model.arrays import Integers
from ...model.entries import COMPONENTS, Entries
from ...model.errors import InputError
from ...model.species import NAMES, ORDER, SPECIES, species_of
from ...physics.matching import true_codes
from ..axes import counting_axis, flat_axis
from ..batch import Batch
from ..binned_entries import entries_at
from ..entries import measured_entries, true_entries
from ..plan import Plan
from ..slices import TRUTH
from ..sums import BuiltInFiller, Declared, Sums

OF_A_HADRON = {"pdg", "charge", *COMPONENTS}
AXIS = counting_axis(len(ORDER) + 1, SPECIES, f"{', '.join(NAMES[code] for code in ORDER)}, then others")


def _members_of(settings: Measurement, collections: Mapping[str, Any]) -> list[str]:
    """What the fields of each hadron of an entry start with: nothing, or "first_" and "second_" in a pair."""
    fields = getattr(collections.get(settings.per), "quantities", ())
    return [name.removesuffix("pdg") for name in fields if name.endswith("_pdg")] or [""]


def _chooses_species(settings: Measurement, collections: Mapping[str, Any]) -> bool:
    """Whether its collection, its cuts or its bins tell pions, kaons and protons apart."""
    codes = list(getattr(collections.get(settings.per), "pdg", ()))
    for name in map("".join, product(_members_of(settings, collections), ("pdg", SPECIES))):
        for cuts in (settings.entry_cuts, settings.entry_selection):
            if name in cuts:
                codes += cuts[name].values
        if name in settings.truth.categories:
            codes += settings.truth.category_values(settings.truth.names.index(name)).tolist()
    return not NAMES.keys().isdisjoint(codes)


def reads_identities(settings: Measurement, collections: Mapping[str, Any]) -> bool:
    """Whether it chooses species at the detector level too, and does not measure them by charge alone."""
    only_true = set(settings.truth.names) - set(settings.detector_bins.names)
    return _chooses_species(settings, collections) and not any(axis.endswith("pdg") for axis in only_true)


def _places(codes: Any) -> Integers:
    return np.searchsorted(ORDER, species_of(codes))  # NaN goes last


class Identities(BuiltInFiller):
    """Fills, for each such measurement:

    "identified": whether the measured particles of its events have a species.
    "unfolded": the species of its true entries.
    "selected": its measured entries by their bin, and by the species that they really are.

    Pairs have the last two for each of their hadrons, as "first_unfolded" and so on.
    """

    def declare(self, plan: Plan) -> Declared:
        declared = {}
        for name, settings in plan.analysis.measurements.items():
            methods = plan.analysis.methods_of(name)
            if not methods or not _chooses_species(settings, plan.collections):
                continue
            if plan.slice.role in ("simulation", "data") and reads_identities(settings, plan.collections):
                declared["identified", name] = [counting_axis(2, "identified")]
            if plan.slice.role == "simulation":
                reco = flat_axis(plan.bins[name].reco, "reco", "not selected")
                for member in _members_of(settings, plan.collections):
                    declared[f"{member}unfolded", name] = [AXIS]
                    declared[f"{member}selected", name] = [reco, AXIS]
        return declared

    def fill(self, batch: Batch, sums: Sums) -> None:
        for what, name in sums.declared:
            if what == "identified":
                _fill_identified(batch, name, sums)
            elif what.endswith("selected"):
                _fill_mixing(batch, name, what.removesuffix("selected"), sums)


def _fill_identified(batch: Batch, name: str, sums: Sums) -> None:
    if (hadrons := batch.events.measured.hadrons) is not None:  # else the collection is none of particles
        if "pdg" not in hadrons:
            raise InputError(
                f"measurement {name}: it tells hadrons apart, and these particles have no codes. "
                "In a table, map particles_pdg; or bin in charge alone"
            )
        identified = np.isfinite(species_of(hadrons["pdg"])).sum()
        sums.count(("identified", name), [hadrons.offsets[-1] - identified, identified])


def _fill_mixing(batch: Batch, name: str, member: str, sums: Sums) -> None:
    """By the first method. The partners are sought among all true hadrons, chosen or not."""
    analysis, truth, group = batch.plan.analysis, batch.events.truth, batch.truth.group
    method, collection = analysis.methods_of(name)[0], analysis.measurements[name].per
    measured, true = (
        measured_entries(batch, method, collection).entries,
        true_entries(batch.truth, collection),
    )
    fields = {field: measured[member + field] for field in OF_A_HADRON if member + field in measured}
    if true is None or truth is None or truth.hadrons is None or fields.keys() != OF_A_HADRON:
        return  # a collection of something else
    unfolded = entries_at(batch, name, TRUTH)
    event, codes = unfolded.event[unfolded.counted], true.entries[f"{member}pdg"][unfolded.counted]
    sums.add((f"{member}unfolded", name), _places(codes), group[event], np.ones(len(event)))

    selected = entries_at(batch, name, method)
    event, row = selected.event[selected.counted], selected.bin[selected.counted]
    hadrons, rows = _distinct(Entries(measured.offsets, fields))
    codes = true_codes(hadrons, truth.hadrons, truth.beams)[rows[selected.counted]]
    places = group[event] * AXIS.size + _places(codes)
    sums.add((f"{member}selected", name), row, places, batch.events.weight[event])


def _distinct(hadrons: Entries) -> tuple[Entries, Integers]:
    """Each hadron once, however many pairs it is in, and the row that each entry has among those."""
    _, once, rows = np.unique(hadrons.owner + 1j * hadrons["px"], return_index=True, return_inverse=True)
    return hadrons.taken(np.searchsorted(hadrons.owner[once], np.arange(len(hadrons.offsets))), once), rows


FILLER = Identities()
