"""From an analysis to a plan for each slice. Plugins are resolved here, on the client."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..config import measurement, unbinned
from ..config.analysis import Analysis
from ..config.backgrounds import as_seen_by
from ..config.declared import formulas_of
from ..fill.filling import Filling, at_particle_level, built_in_fillers
from ..fill.plan import Plan, SampleSplit
from ..fill.slices import Variations, processes, segmented
from ..measure.binned.propagation import SOURCES
from ..measure.binned.unfolding import check_unfolding
from ..methods.building import (
    as_columns,
    build_listed,
    build_methods,
    build_observables,
    build_variations,
    build_weights,
    check_formulas,
    describe_quantities,
)
from ..methods.corrections import Corrections, Ready
from ..model.beams import Beams
from ..model.errors import InputError, about
from ..plugin.protocols import Learner
from ..plugin.systematic import side_labels
from ..plugin.theories import theory
from ..results.published import convention_of
from ..results.result import REDOABLE
from ..results.steps.cross_sections import BORN_STATISTICS
from .samples import Catalogue

# Of the systematics, a plan has only the variations that change its events.
NOT_FOR_FILLERS = ("systematics", "designs", "skip_unreadable_files", "keep_gigabytes")


class Plugins:
    """All that can be built and checked before a file is opened."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis = analysis if analysis.methods else analysis.at_particle_level()
        _check_evaluation(analysis)
        check_formulas(analysis)
        self.methods, self.observables = build_methods(analysis), build_observables(analysis)
        self.collections, own = build_listed(analysis, "collection"), build_listed(analysis, "filler")
        for name in own.keys() & built_in_fillers().keys():
            raise InputError(f"fillers: {name} is a built-in one; choose another name")
        self.fillers = built_in_fillers() | own
        self.quantities = describe_quantities(analysis, self.observables, self.methods | self.collections)
        for name in analysis.measurements:
            with about(f"measurements.{name}.published"):
                convention_of(analysis, name, self.quantities)
        ready = {}
        for name, correction in analysis.corrections.items():
            with about(f"corrections.{name}"):
                ready[name] = Ready.of(correction)
        known, formulas = as_columns(analysis, self.quantities), formulas_of(analysis.quantities)
        self.corrections = Corrections(ready, known, self.methods, self.observables, formulas)
        self.variations: Variations = build_variations(analysis, self.quantities)
        for name in self.variations.keys() & {*SOURCES, BORN_STATISTICS}:
            if not self.variations[name][0].correlated:
                raise InputError(
                    f"systematics: {name!r} names an error of the unfolding; choose another name"
                )

    def fillings(self, catalogue: Catalogue, beams: Beams) -> dict[str, Filling]:
        """What each slice is filled with. Its methods that learn are still untrained."""
        analysis, fillings = self.analysis, {}
        learns = any(isinstance(method, Learner) for method in self.methods.values())
        acting = _acting_on_events(analysis)
        sides = [side for entry in self.variations.items() for side in side_labels(*entry).items()]
        # A projection leaves the simulation's statistics out of its errors, so no shift may bring them back.
        needs_quiet_shifts = analysis.projection is not None and any(side.changes_events for _, side in sides)
        for one in segmented(list(catalogue.slices.values()), processes(analysis, self.variations)):
            is_simulated = not analysis.samples[one.sample].is_recorded
            corrections = self.corrections.of_sample(analysis, one.sample)
            variations = {
                label: replace(side, correlated=True)  # which has no say in the sums
                for label, side in sides
                if (side.change and is_simulated and one.role in side.roles)
                or (one.role in ("simulation", "background") and corrections.are_moved_by(side.steps))
            }
            splits = analysis.has_pseudo_data and one.role in ("simulation", "background")
            is_predicting = one.role == "prediction" or not analysis.methods
            plan = Plan(
                analysis=acting.at_particle_level() if is_predicting else as_seen_by(acting, one.sample),
                slice=one,
                beams=beams,
                methods={} if is_predicting else self.methods,
                observables=self.observables,
                collections=self.collections,
                quantities=self.quantities,
                variations=variations,
                shares=SampleSplit(
                    analysis.split.pseudo_data * splits,
                    analysis.split.training * (learns and one.role == "simulation"),
                ),
                without_truth=analysis.samples[one.sample].without_truth,
                corrections=corrections,
                needs_quiet_shifts=needs_quiet_shifts,
                has_systematics=bool(analysis.systematics),
                size=catalogue.size(one.name),
                weights=build_weights(analysis, one.sample),
            )
            fillers = self.fillers
            if is_predicting:
                fillers = at_particle_level(fillers, own=() if analysis.methods else analysis.fillers)
            fillings[one.name] = Filling(plan, fillers)
        return fillings


def _check_evaluation(analysis: Analysis) -> None:
    """Meet now the mistakes that would otherwise show only after the pass over the events."""
    for unfolding in (analysis.unfolding, *(each.unfolding for each in analysis.measurements.values())):
        if unfolding is not None:
            with about("unfolding"):
                check_unfolding(unfolding.method, unfolding.options)
    for name, settings in analysis.unbinned.items():
        from ..measure.unbinned.unfolding import checked_unfolder

        with about(f"unbinned.{name}"):
            settings.check()
        with about(f"unbinned.{name}.unfolding"):
            checked_unfolder(settings.unfolding.method, settings.unfolding.options)
    analysis.cross_section.check(analysis.measurements)
    for name, predictor in analysis.predictions.items():
        if predictor.theory is not None:
            with about(f"predictions.{name}"):
                theory(predictor.theory)


def _acting_on_events(analysis: Analysis) -> Analysis:
    """The analysis as the fillers get it. Whatever is left out here can change without a new pass.

    A key is in unless it is named here, so a new one can only cause a needless pass, never a stale result.
    """

    def reset(settings: Any, keys: tuple[str, ...]) -> Mapping[str, Any]:
        fields = type(settings).model_fields
        return {key: fields[key].get_default(call_default_factory=True) for key in keys}

    tables = {
        table: {
            name: one.model_copy(update=reset(one, keys)) for name, one in getattr(analysis, table).items()
        }
        for table, keys in (
            ("measurements", (*measurement.REDOABLE, "published")),
            ("unbinned", unbinned.REDOABLE),
        )
    }
    samples = {name: sample.acting_on_events() for name, sample in analysis.samples.items()}
    predictions = {name: each for name, each in analysis.predictions.items() if each.theory is None}
    changes = {**reset(analysis, (*REDOABLE, *NOT_FOR_FILLERS)), **tables}
    return analysis.model_copy(update=changes | {"samples": samples, "predictions": predictions})
