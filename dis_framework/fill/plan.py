"""Everything that a worker needs to turn one slice's events into sums."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..config.analysis import Analysis
from ..config.declared import formulas_of
from ..config.measurement import Bins
from ..config.polarisation import Polarisation
from ..methods.corrections import Corrections
from ..model.arrays import Keys, Mask
from ..model.beams import Beams
from ..model.binning import Binning
from ..model.events import Events
from ..model.formula import Formula
from ..model.quantity import Quantity, standard_quantity
from ..model.randomness import uniform
from ..plugin.protocols import Observable, Reconstruction
from ..plugin.systematic import Variation
from .axes import Locator, counting_axis, no_place
from .slices import TRUTH, Slice

SPLIT_STREAM = 9001


@dataclass(frozen=True, eq=False)
class SampleSplit:
    """The fractions of a sample that serve as pseudo-data and for training. A hash of each event decides."""

    pseudo_data: float = 0.0
    training: float = 0.0
    trained_on: Keys | None = None  # sorted; with None the whole training set is set aside

    def in_training_set(self, events: Events) -> Mask:
        return uniform(events.key, SPLIT_STREAM) > 1 - self.training

    def is_set_aside(self, events: Events) -> Mask:
        """Which events stay out of the sums, since a method was trained on them."""
        aside = self.in_training_set(events)
        if self.trained_on is not None:
            keys = events.key[aside]
            places = np.searchsorted(self.trained_on, keys)
            padded = np.append(self.trained_on, ~keys[:1])  # for the keys beyond the last
            aside[aside] = padded[places] == keys
        return aside

    def is_pseudo_data(self, events: Events) -> Mask:
        if not self.pseudo_data:
            return np.zeros(len(events), dtype=bool)
        return uniform(events.key, SPLIT_STREAM) < self.pseudo_data


class Locators(NamedTuple):
    reco: Locator
    truth: Locator
    nearest: Locator  # the particle-level bin too, but the nearest one for what lies outside


@dataclass(frozen=True, eq=False)
class Plan:
    """What is done with the events of one slice. Fillers read it to declare their histograms.

    Attributes:
        analysis: The settings that act on events.
        slice: The sample's name, its `role` and its range in Q².
        beams: Those of all samples.
        methods: By label, ready to run.
        observables: By name.
        collections: By name.
        quantities: The units and labels of what the analysis names.
        variations: Those that change this slice's events, by label.
        weights: Those that only give a prediction with another weight.
        shares: The fractions of the events that serve as `pseudo_data` and for `training`.
        corrections: Those that act on this slice.
        without_truth: What the user says of simulated events that have no valid truth.
        needs_quiet_shifts: Whether methods without widths spread their events too.
        has_systematics: Whether the analysis has any, be it only of a normalisation.
        size: About how many events the slice has, or fewer if its files do not tell.

    Example:
        >>> samples = {"mc": {"simulate": {"events": 100, "q2_min": 200}}}
        >>> processor = disfw.DISProcessor(disfw.Analysis(beams="27.6x920", methods=["da"], samples=samples))
        >>> processor.plans["mc"].slice.role
        'simulation'
    """

    analysis: Analysis
    slice: Slice
    beams: Beams
    methods: Mapping[str, Reconstruction]
    observables: Mapping[str, Observable]
    collections: Mapping[str, Any]
    quantities: Mapping[str, Quantity]
    variations: Mapping[str, Variation] = field(default_factory=dict)
    shares: SampleSplit = SampleSplit()
    without_truth: str | None = None
    corrections: Corrections = field(default_factory=Corrections)
    needs_quiet_shifts: bool = False
    has_systematics: bool = False
    size: int = 0
    weights: Mapping[str, Variation] = field(default_factory=dict)

    def quantity(self, name: str) -> Quantity:
        return self.quantities.get(name) or standard_quantity(name)

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        """The formulas that the analysis declares, by name."""
        return formulas_of(self.analysis.quantities)

    @property
    def polarisation(self) -> Polarisation | None:
        """That of its data or pseudo-data."""
        if self.shares.pseudo_data:
            return self.analysis.polarisation
        return self.analysis.samples[self.slice.sample].polarisation

    @cached_property
    def states(self) -> int:
        """The number of spin states whose sums are kept apart."""
        if self.polarisation is None:
            return 1
        states = self.polarisation.flipped_states if self.shares.pseudo_data else self.polarisation.states
        return len(states) or 1

    @property
    def segments(self) -> int:
        """The ranges in generated Q² into which overlapping slices cut this one, once for each spin state."""
        return (len(self.slice.boundaries) + 1) * self.states

    @property
    def parts(self) -> int:
        """Two if some events are split off as pseudo-data, and else one."""
        return 2 if self.shares.pseudo_data else 1

    @cached_property
    def group_axes(self) -> tuple[Any, Any]:
        """The last axes of every histogram."""
        segment = counting_axis(self.segments, "segment", "range in generated Q², by spin state")
        return segment, counting_axis(self.parts, "part", "1 for pseudo-data")

    @cached_property
    def bins(self) -> dict[str, Bins]:
        """Each measurement's bins at both levels."""
        return {name: m.bins(self.quantities) for name, m in self.analysis.measurements.items()}

    def binning(self, measurement: str, level: str) -> Binning:
        """A measurement's bins for a method, or at the level TRUTH."""
        bins = self.bins[measurement]
        return bins.truth if level == TRUTH else bins.reco

    @cached_property
    def locators(self) -> dict[str, Locators]:
        """Each measurement's look-ups of bins."""
        return {
            name: Locators(
                Locator(reco, no_place(reco)),
                Locator(truth, no_place(truth)),
                Locator(truth, no_place(truth), nearest=True),
            )
            for name, (reco, truth) in self.bins.items()
        }
