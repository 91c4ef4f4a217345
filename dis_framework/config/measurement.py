"""A measurement as an analysis describes it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ..model.arrays import Mask
from ..model.binning import MAX_BINS, Binning
from ..model.cut import Cut
from ..model.errors import InputError, about, unknown
from ..model.quantity import Quantity
from ..model.species import SPECIES
from ..support.settings import Positive, Settings
from .bin_settings import binning_from, halved, with_mistaken_species
from .cuts import Cuts
from .plugged import SomeUnfolding
from .published import PublishedTable, with_content

EVENT = "event"
# Up to so many bins the unfolding is repeated for each variation. Above, shifts are taken to first order.
MAX_REFITTED_BINS = 500
# What acts after the pass over the events, and so can be changed on a stored result.
REDOABLE = ("unfolding", "min_purity", "max_error", "report")


class Bins(NamedTuple):
    reco: Binning
    truth: Binning


class Measurement(Settings):
    truth: Annotated[Binning, BeforeValidator(binning_from)]
    reco: Annotated[Binning, BeforeValidator(binning_from)] | None = None
    methods: Annotated[list[str], Field(min_length=1)] | None = None
    selection: Cuts = {}  # on top of the analysis's and the method's
    phase_space: Cuts = {}  # on top of the analysis's
    per: str = EVENT  # or a collection, such as "hadron" or "jet"
    weight: Annotated[str, Field(min_length=1)] | None = None  # a quantity of each entry, of either sign
    entry_cuts: Cuts = {}  # on each of its entries, measured or true
    entry_selection: Cuts = {}  # on the measured ones alone
    per_event: str | None = None  # the measurement of events by which a multiplicity is divided
    spread: bool | None = None  # whether events are shared among nearby bins; None where that gains
    unfolding: SomeUnfolding | None = None
    min_purity: Annotated[float, Field(ge=0, lt=1)] = 0.0
    max_error: Positive = 0.5  # expected, and relative
    report: Cuts = {}  # only bins within these limits are reported
    published: PublishedTable | None = None

    @model_validator(mode="before")
    @classmethod
    def _bins_of_the_table(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("published") is None:
            return given
        with about("published"):
            table = with_content(given["published"])
            return given | {"published": table, "truth": given.get("truth") or table.bins}

    @property
    def counts_entries(self) -> bool:
        return self.per != EVENT

    @property
    def counts_events(self) -> bool:
        """Whether each event has at most one entry, of weight one."""
        return self.per == EVENT and self.weight is None

    @property
    def signs(self) -> int:
        """Entries with negative weights are summed apart from those with positive ones."""
        return 1 if self.weight is None else 2

    @property
    def refits_variations(self) -> bool:
        return len(self.true_bins) <= MAX_REFITTED_BINS

    @property
    def true_bins(self) -> Binning:
        """Those that are unfolded. The data, not the simulation, must say how many pions pass for kaons."""
        return with_mistaken_species(self.truth)

    @property
    def report_limits(self) -> dict[str, Cut]:
        """Those of `report`, and by default the species that were asked for."""
        if SPECIES not in self.truth.categories:
            return self.report
        asked = self.truth.category_values(self.truth.names.index(SPECIES))
        return {SPECIES: Cut.among(asked.tolist()), **self.report}

    @property
    def detector_bins(self) -> Binning:
        """By default each axis is halved, or of three and more the first, while the bins stay in bounds."""
        if self.reco is not None:
            return with_mistaken_species(self.reco)
        truth = self.true_bins
        continuous = truth.continuous
        axes = continuous if len(continuous) <= 2 else continuous[:1]
        while self.signs * len(truth) * 2 ** len(axes) > MAX_BINS:
            axes = axes[:-1]
        return halved(truth, axes)

    def named_quantities(self) -> list[str]:
        return [
            *self.truth.names,
            *(self.reco.names if self.reco else ()),
            *self.selection,
            *self.phase_space,
            *self.entry_cuts,
            *self.entry_selection,
            *([self.weight] if self.weight else []),
        ]

    def bins(self, quantities: Mapping[str, Quantity]) -> Bins:
        """At both levels, with the units and labels of their axes."""
        truth = self.labelled_bins(quantities)
        return Bins(replace(self.detector_bins, declared=truth.declared), truth)

    def labelled_bins(self, quantities: Mapping[str, Quantity]) -> Binning:
        """The true ones with units and labels. An entry's own stand under a name such as "jet.pt"."""
        own = {
            n.removeprefix(f"{self.per}."): q for n, q in quantities.items() if n.startswith(f"{self.per}.")
        }
        return replace(self.true_bins, declared={**quantities, **own})

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.signs * max(len(self.true_bins), len(self.detector_bins) if self.reco else 0) > MAX_BINS:
            raise InputError(f"a measurement with a weight may have {MAX_BINS // 2:,} bins at most")
        for name in self.report.keys() - set(self.truth.names):
            raise unknown("binned quantity in report:", name, self.truth.names)
        if not self.counts_entries and (self.entry_cuts or self.entry_selection or self.per_event):
            raise InputError('entry_cuts, entry_selection and per_event go with per = "hadron" or "jet"')
        if self.reco and SPECIES in self.truth.categories - self.reco.categories:
            raise InputError(
                "reco: species are told apart by what the detector calls them; give it that axis too"
            )
        if self.spread and not self.counts_events:
            raise InputError("spread is for counting events; leave it out with per or a weight")
        return self


def tiling(entries: Binning, events: Binning) -> Mask:
    """For each bin of entries, the bins of events whose middle it spans along the axes that both have."""
    spanned = np.ones((len(entries), len(events)), dtype=bool)
    for name in set(entries.names) & set(events.names):
        axis, middles = entries.names.index(name), events.centres[:, events.names.index(name)]
        spanned &= (entries.lower[:, [axis]] < middles) & (middles < entries.upper[:, [axis]])
    return spanned
