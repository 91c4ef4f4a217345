"""A measurement as an analysis describes it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ..model.arrays import Mask
from ..model.binning import MAX_BINS, Binning
from ..model.cut import Cut
from ..model.errors import InputError, about, require, unknown
from ..model.formula import Formula
from ..model.quantity import Quantity
from ..model.species import CODES, SPECIES
from ..support.settings import Positive, Settings
from .bin_settings import binning_from, halved, with_mistaken_species
from .cuts import Cuts
from .modulations import CAHN, EPSILON, MAX_AMPLITUDES, MAX_MODULATIONS, Modulation
from .plugged import SomeUnfolding
from .published import PublishedTable, with_content

EVENT = "event"
# Up to so many bins the unfolding is repeated for each variation. Above, shifts are taken to first order.
MAX_REFITTED_BINS = 500
# What acts after the pass over the events, and so can be changed on a stored result.
REDOABLE = ("unfolding", "min_purity", "max_error", "report")


# A number or a formula, or one of those for each species.
Amplitude = float | str | dict[str, float | str]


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
    asymmetries: Annotated[list[str], Field(max_length=MAX_MODULATIONS)] = []  # such as "UT sin(phi-phi_s)"
    depolarisation: bool = False  # whether each amplitude is divided by its factor, event by event
    dilution: Annotated[float, Field(gt=0, le=1)] | str = 1.0  # a factor on the hadron's polarisation
    inject: Annotated[dict[str, Amplitude], Field(max_length=MAX_MODULATIONS)] = {}  # by modulation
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
    def is_of_events(self) -> bool:
        """Whether its counts are numbers of events."""
        return self.per == EVENT and self.weight is None

    @property
    def counts_events(self) -> bool:
        """Whether each event has at most one entry, of weight one."""
        return self.is_of_events and not self.asymmetries

    @property
    def modulations(self) -> list[Modulation]:
        """Those whose amplitudes are fitted, with the unpolarised ones first.

        Real data always have a cos φ, which would leak into any polarised modulation of φ. So that is fitted
        with them, listed or not.
        """
        fitted, cahn = [self._modulation(name) for name in self.asymmetries], self._modulation(CAHN)
        needs_cahn = any(each.is_polarised and each.has_hadron_azimuth for each in fitted)
        if needs_cahn and not any(map(cahn.is_same_as, fitted)):
            fitted.append(cahn)
        return sorted(fitted, key=lambda modulation: modulation.is_polarised)

    def _modulation(self, name: str) -> Modulation:
        return Modulation.of(name, self.depolarisation, self.dilution, self.counts_entries)

    @property
    def measures_a1(self) -> bool:
        return self.depolarisation and any(each.is_double_spin for each in self.modulations)

    @property
    def injected(self) -> dict[Modulation, str]:
        """The formula of each amplitude that is put into simulated data."""
        return {self._modulation(name): _formula_of(amplitude) for name, amplitude in self.inject.items()}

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
        formulas = [each.formula for each in (*self.modulations, *self.injected)] + [*self.injected.values()]
        formulas += [EPSILON] if formulas else []  # its mean in each bin is kept
        return [
            *(name for formula in formulas for name in Formula(formula).names),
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
            raise InputError("spread is for counting events; leave it out with per, a weight or asymmetries")
        return self

    @model_validator(mode="after")
    def _asymmetries_are_sound(self) -> Self:
        if not self.asymmetries and (self.inject or self.depolarisation or self.dilution != 1):
            raise InputError("inject, depolarisation and dilution go with asymmetries")
        if self.asymmetries and self.weight is not None:
            raise InputError("asymmetries are those of counts; leave out the weight")
        if len(self.asymmetries) * len(self.true_bins) > MAX_AMPLITUDES:
            raise InputError(
                f"{len(self.asymmetries)} asymmetries in {len(self.true_bins):,} unfolded bins are more than "
                f"{MAX_AMPLITUDES:,} amplitudes; divide the bins among several measurements"
            )
        for one, other in (*combinations(self.modulations, 2), *combinations(self.injected, 2)):
            if one.is_same_as(other):
                raise InputError(f"{one.name!r} and {other.name!r} are the same modulation; list it once")
        self.named_quantities()  # which reads every formula
        return self


def _formula_of(amplitude: Amplitude) -> str:
    if not isinstance(amplitude, dict):
        return f"1*({amplitude})"
    for name in amplitude:
        require("species in inject:", name, CODES)
    terms = [f"where({SPECIES} == {CODES[name]}, {own}, 0)" for name, own in amplitude.items()]
    return " + ".join(terms) or "0"


def tiling(entries: Binning, events: Binning) -> Mask:
    """For each bin of entries, the bins of events whose middle it spans along the axes that both have."""
    spanned = np.ones((len(entries), len(events)), dtype=bool)
    for name in set(entries.names) & set(events.names):
        axis, middles = entries.names.index(name), events.centres[:, events.names.index(name)]
        spanned &= (entries.lower[:, [axis]] < middles) & (middles < entries.upper[:, [axis]])
    return spanned
