"""What a file's first events say about it, and the step from its particles to Events."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from dis_framework import Beams, EventFile, Events, InputError, Integers, Mask, Origin
from dis_framework.model.beams import NUCLEUS
from dis_framework.model.entries import events_of
from dis_framework.model.readonly import Deferred

from ..particles import (
    Particles,
    Record,
    checked_definition,
    checked_finder,
    generated_events,
    measured_columns,
    radgen,
    truth_columns,
)
from ..particles import history as h
from ..particles.truth import decayed_hadrons, generated_q2
from .claims import HERACLES, cuts_on_lepton, noted, with_possible_cross_section
from .own_beams import OwnBeams
from .weights import Weights

SURVEY = 200  # events that give the mean beams
LONG_SURVEY = 2_000  # and those that show the generator's cut, where the record has no hard vertex
LARGEST = 1e12  # GeV

BY_DIRECTION = (
    "The record does not say where its photons were radiated, so that was decided by their direction."
)
RADGEN = (
    "RADGEN's photons lie outside the balance of momentum: the particles are those of a collision "
    "without radiation at the true x and Q²."
)
UNNAMED_NUCLEUS = (
    "The hadron beam is the struck nucleon of a nucleus that the file does not name. Until the beams state "
    "it, as 18x110,Pb208 does, it counts as half protons and half neutrons."
)


@dataclass(frozen=True)
class Detection:
    """What a detector saw of some events."""

    particles: Particles | None  # in the laboratory; None where the columns have the lepton already
    columns: Mapping[str, Any] = field(default_factory=dict)  # further ones; None removes a usual one
    candidates: Mask | None = None  # for the lepton, where the file marks them


@dataclass(frozen=True, eq=False)
class Assembler:
    """Makes Events of one file's particles, by what `survey` found in its first events."""

    own: OwnBeams
    origin: Origin
    weights: Weights
    lepton_finder: Any
    has_truth: bool

    @classmethod
    @np.errstate(all="ignore")  # a damaged momentum is reported when its event is read
    def survey(
        cls,
        file: EventFile,
        first: Callable[[int], Record | None],
        origin: Origin,
        weight_names: tuple[str, ...] = (),
        nucleus: int | None = None,
    ) -> Self:
        """`first` gives the record of up to so many events from the file's start, if it has one."""
        options, record = file.options, first(SURVEY)
        own, weights = OwnBeams.of(file, record, nucleus), Weights.chosen(weight_names, options.weight)
        definition = checked_definition(options.truth_definition or "hadronic")
        origin = weights.applied_to(replace(origin, truth_definition=definition))
        if own.beams.hadron_species == NUCLEUS:
            origin = noted(origin, UNNAMED_NUCLEUS)
        has_truth, q2 = origin.generator_level or (record is not None and len(record.pdg) > 0), np.empty(0)
        if record is not None and has_truth:
            history = h.trace(own.standard(record))
            for note, applies in ((BY_DIRECTION, history.by_direction.any()), (RADGEN, _has_radgen(history))):
                origin = noted(origin, note) if applies else origin
            cut = options.generator_cut or _known_cut(origin, history)
            if cut is None and len(record) == SURVEY and history.by_direction.any():
                history = h.trace(own.standard(first(LONG_SURVEY) or record))
            cut = cut or _evident_cut(history, own.beams)
            origin = replace(origin, generator_cut=cut, current=_current(history))
            q2 = generated_q2(history, own.beams, origin.generator_cut)
        origin = with_possible_cross_section(origin, own.beams, q2)
        return cls(own, origin, weights, checked_finder(options.lepton_finder), has_truth)

    def events(
        self, record: Record | None, detected: Detection | None, weights: Any, event: Integers
    ) -> Events:
        """Generator-level events where nothing is `detected`. `weights` has a row or a value per event."""
        beams, origin, truth = self.own.beams, self.origin, None
        weight, others = self.weights.columns(weights, event)
        if record is not None and self.has_truth:
            _require_finite(record, event)
            record = self.own.standard(record)
            if self.own.recorded:
                self.own.require_in(record, event)
            if detected is None:
                labels = {f"true_{name}": column for name, column in others.items()}
                return generated_events(
                    record, beams, origin, self.lepton_finder, weight=weight, event=event, **labels
                )
            truth = truth_columns(record, beams, origin.truth_definition, origin.generator_cut) | others
            truth["decayed_particles"] = Deferred(decayed_hadrons, record)
        assert detected is not None
        columns = {f"true_{name}": column for name, column in (truth or {}).items()}
        if detected.particles is not None:
            particles = replace(detected.particles, momentum=self.own.turned(detected.particles.momentum))
            finder = self.lepton_finder if detected.candidates is None else lambda *_: detected.candidates
            columns = measured_columns(particles, beams, finder, truth) | columns
        columns |= detected.columns
        return Events.from_columns(beams, origin, weight=weight, event=event, **columns)


class AssembledSource:
    """A source whose beams and origin are those of its assembler."""

    assembler: Assembler

    @property
    def beams(self) -> Beams:
        return self.assembler.own.beams

    @property
    def origin(self) -> Origin:
        return self.assembler.origin


def _current(history: h.History) -> Literal["neutral", "charged"] | None:
    """None where there are events of both."""
    is_neutrino = history.pdg(h.SCATTERED)[history.has(h.SCATTERED)] % 2 == 0
    if is_neutrino.any() == is_neutrino.all() and len(is_neutrino):
        return "charged" if is_neutrino[0] else "neutral"
    return None


def _has_radgen(history: h.History) -> bool:
    return len(radgen.photons(history)[0]) > 0


def _known_cut(origin: Origin, history: h.History) -> str | None:
    """Without radiation the two Q² are one, and count as the hadronic one."""
    heracles = HERACLES.search(origin.description) and np.isin(history.role, (h.ISR, h.FSR)).any()
    return "lepton" if heracles or _has_radgen(history) else None


def _evident_cut(history: h.History, beams: Beams) -> str:
    on_lepton = cuts_on_lepton(*(generated_q2(history, beams, cut) for cut in ("hadronic", "lepton")))
    return "lepton" if on_lepton else "hadronic"


def _require_finite(record: Record, event: Integers) -> None:
    if not -LARGEST < record.momentum.min(initial=0) <= record.momentum.max(initial=0) < LARGEST:
        rows = np.flatnonzero(~(np.abs(record.momentum) < LARGEST).all(axis=0))
        first = event[events_of(record.offsets, rows)[0]]
        raise InputError(f"event {first} has a particle whose momentum is not a number, or absurdly large")


def are_labels(numbers: Any) -> bool:
    """Whether a file's event numbers tell its events apart; merged files repeat them."""
    return bool((np.diff(np.sort(numbers)) != 0).all())
