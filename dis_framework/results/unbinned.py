"""Unfolding an unbinned measurement with its systematics, and cross sections from the weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..config.unbinned import UnbinnedMeasurement
from ..fill.slices import generators
from ..measure.spectra import cross_section
from ..measure.spectra.spectrum import Spectrum
from ..measure.spectra.variations import normalised_as
from ..measure.unbinned.checks import Recovery
from ..measure.unbinned.errors import Map, solve
from ..measure.unbinned.histograms import even_binning, histogram_terms
from ..measure.unbinned.storage import Arrays, restored, stored
from ..measure.unbinned.unfolded import UnfoldedEvents, are_names
from ..measure.unbinned.unfolding import checked_unfolder, unfold_problem
from ..methods.corrections import mode_variations
from ..model.arrays import Floats, Mask
from ..model.binning import Binning
from ..model.errors import about
from ..model.event_problem import EventProblem
from ..plugin.registry import name_of
from ..plugin.systematic import side_labels
from ..support.on_demand import OnDemand
from .sums.conditions import Conditions, conditions_of
from .sums.event_tables import EventTables
from .sums.weighting import Weighting


def _by_other_generator(unfolder: Callable[..., Any], nominal: UnfoldedEvents, other: EventProblem) -> Floats:
    """Unfold with the other simulation, then give ours the true distribution that this finds."""
    other_weights, ours = other.weights * solve(unfolder, other).factors, nominal.problem
    transfer = replace(
        ours,
        measured_names=ours.true_names,
        data=other.truth[other.fiducial],
        data_weights=other_weights[other.fiducial],
        reco=ours.truth,
        selected=ours.fiducial,
        weights=nominal.weights,
        backgrounds={},
    )
    return nominal.weights * solve(unfolder, transfer).factors


def fitted(weighting: Weighting, measurement: str, map: Map = map) -> Arrays:
    """The weights and all their variations, in the form in which a result stores them."""
    run, tables = weighting.run, EventTables(weighting, measurement)
    unfolding = run.analysis.unbinned[tables.name].unfolding
    systematics = {**run.variations, **mode_variations(run.analysis.corrections)}
    sides = {name: side_labels(name, variations) for name, variations in systematics.items()}
    backgrounds = bool(run.analysis.named("background"))
    shifting = {
        label: side
        for labelled in sides.values()
        for label, side in labelled.items()
        if side.changes_events or side.scales or (backgrounds and side.luminosity != 1)
    }
    shifts = OnDemand(list(shifting), lambda label: tables.shifted(label, shifting[label]))
    with about(f"unbinned.{tables.name}"):
        unfolded = unfold_problem(tables.problem, unfolding.method, unfolding.options, shifts, map)
        variations = {name: weights for name, weights in unfolded.variations.items() if name not in shifts}
        for name, labelled in sides.items():
            varied = []
            for label, side in labelled.items():
                (weights,) = unfolded.variations.get(label, [unfolded.weights])
                if side.response:
                    unfolder = unfolded.solution.repeat or unfolded.unfolder
                    with about(f"systematic {name}"):
                        weights = _by_other_generator(unfolder, unfolded, tables.alternative(side.response))
                varied.append(normalised_as(side, weights))
            variations[name] = tuple(varied)
        return stored(unfolded, variations)


def _unfold_again(settings: UnbinnedMeasurement, problem: EventProblem) -> Any:
    return checked_unfolder(settings.unfolding.method, settings.unfolding.options)(problem)


def unbinned_outcome(weighting: Weighting, name: str, fit: Arrays) -> "UnbinnedOutcome":
    """The outcome of an unbinned measurement, from the weights that `fitted` gave."""
    run, tables = weighting.run, EventTables(weighting, name)
    settings, conditions = run.analysis.unbinned[name], conditions_of(weighting, name)
    solution, statistics, variations = restored(fit, tables.problem)
    others = generators(run.analysis, run.variations)[1:]
    definitions = {r.origin.truth_definition for r in (*run.observed_records, *run.with_role("simulation"))}
    observed, true_data = tables.observed[0], None
    if "truth" in observed and len(definitions) == 1:
        true_data = TrueEvents(observed["truth"], observed["fiducial"], observed["weight nominal"])
    return UnbinnedOutcome(
        name_of(settings.unfolding.method),
        {**settings.unfolding.options, **solution.settings},
        tables.problem,
        solution,
        partial(_unfold_again, settings),
        lambda: statistics,
        lambda: variations,
        run.quantities,
        conditions.systematics,
        conditions=conditions,
        binnings=settings.spectra,
        is_absolute=weighting.is_absolute,
        thinned=tables.thinned,
        true_data=true_data,
        other_generator=tables.alternative(others[0]) if others else None,
    )


class TrueEvents(NamedTuple):
    """The truth of simulated data."""

    values: Floats  # of shape (events, observables)
    fiducial: Mask
    weights: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class UnbinnedOutcome(UnfoldedEvents):
    """An analysis's unbinned measurement. It is an `UnfoldedEvents` whose spectra are cross sections.

    Attributes:
        conditions: Its beams, luminosity, phase space and systematics.
        binnings: Of the spectra that the analysis names.
        is_absolute: Whether the simulation predicts the number of data events.
        thinned: The share that was kept of each slice with too many events.
        true_data: The truth of simulated data, or None.
        other_generator: The same data with the first alternative simulation, or None.
    """

    conditions: Conditions
    binnings: Mapping[str, Binning]
    is_absolute: bool
    thinned: Mapping[str, float]
    true_data: TrueEvents | None
    other_generator: EventProblem | None

    @property
    def luminosity(self) -> float | None:
        """The luminosity in pb⁻¹, or None if it is not known."""
        return self.conditions.luminosity

    @property
    def accepted(self) -> frozenset[str]:
        return self.conditions.accepted

    @property
    def phase_space(self) -> cross_section.Region:
        """What the fiducial events obey."""
        return self.conditions.phase_space

    def _known_truth(self, binning: Binning) -> Floats | None:
        if self.true_data is None:
            return None
        every, fiducial, weights = self.true_data
        values = every[:, [self.problem.true_names.index(name) for name in binning.names]]
        return np.asarray(histogram_terms(binning, values.astype(float), fiducial) @ weights)

    def events(self, values: Any, edges: Any = None) -> Spectrum:
        """The unfolded numbers of events in any bins. The arguments are those of `spectrum`."""
        spectrum = super().spectrum(values, edges)
        is_by_name = edges is None or are_names(values)
        has_true_axes = is_by_name and {*spectrum.binning.names} <= {*self.problem.true_names}
        spectrum = replace(
            spectrum,
            points=cross_section.bin_centres(spectrum.binning, self.phase_space, self.conditions.beams),
            simulation=spectrum.simulation / (self.problem.scale if self.is_absolute else 1),
            truth=self._known_truth(spectrum.binning) if has_true_axes else None,
        )
        return self.conditions.attached_to(spectrum)

    def spectrum(self, values: Any, edges: Any = None) -> Spectrum:
        """The bin-averaged cross section, or the events if the luminosity is not known.

        The arguments are those of `UnfoldedEvents.spectrum`.
        """
        events = self.events(values, edges)
        return events if self.luminosity is None else cross_section.differential(events, self.luminosity)

    @cached_property
    def spectra(self) -> dict[str, Spectrum]:
        """The spectra that the analysis names, or else each observable in about equally filled bins."""
        problem = self.problem
        binnings = self.binnings or {
            name: even_binning(name, values[problem.fiducial], problem.weights[problem.fiducial], self.labels)
            for name, values in zip(problem.true_names, problem.truth.T, strict=True)
        }
        return {name: self.spectrum(binning) for name, binning in binnings.items()}

    def alternative(self) -> Recovery | None:
        """The test `second_generator` on the analysis's first alternative simulation, if it has one."""
        return None if self.other_generator is None else self._recovery(self.problem, self.other_generator)
