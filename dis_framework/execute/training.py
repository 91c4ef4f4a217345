"""Training an analysis's methods on a share of its simulation, which then fills nothing."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress

from ..config.analysis import Analysis
from ..config.plugged import Method
from ..fill.batch import has_truth, passes
from ..fill.filling import Filling
from ..fill.plan import Plan
from ..inputs.plausibility import check_truth
from ..methods.quantities import Quantities
from ..methods.training import Trained, load_model, train
from ..model.arrays import Keys
from ..model.errors import InputError, about
from ..model.events import Events
from ..model.kinematics import Kinematics
from ..plugin.protocols import Learner
from ..plugin.registry import name_of
from ..support.files import safe_name
from .fingerprint import digest, fingerprint
from .kept import Kept
from .samples import Catalogue, may_skip

SPAN = 50_000  # events read at a time, whatever the chunk size
TRIAL_EVENTS = 100


def with_trained_methods(
    analysis: Analysis, catalogue: Catalogue, fillings: Mapping[str, Filling], kept: Kept, show: bool
) -> dict[str, Filling]:
    """The fillings with a model in the place of each learner, and with its training events set aside."""
    simulated = {name: f.plan for name, f in fillings.items() if f.plan.slice.role == "simulation"}
    first = next(iter(simulated.values()))
    learners = [method for method in analysis.methods if isinstance(first.methods[method.name], Learner)]
    if not learners:
        return dict(fillings)
    quota = -(-analysis.split.max_training_events // len(simulated))

    @cache
    def draw() -> tuple[dict[str, Keys], Events]:
        """The keys of all that is drawn from each slice, and the events to train on."""
        drawn = {name: _drawn(analysis, catalogue, plan, quota) for name, plan in simulated.items()}
        corrected = [_corrected(drawn[name], plan) for name, plan in simulated.items()]
        events = _preselected(Events.concatenate(corrected), first)
        _try_out(fillings[first.slice.name], events[:TRIAL_EVENTS])
        return {name: np.sort(own.key) for name, own in drawn.items()}, events

    def key_of_draw() -> str:
        shares = [(plan.shares, plan.corrections) for plan in simulated.values()]
        cuts = first.analysis.selection, first.observables, first.formulas, first.quantities
        return fingerprint(catalogue.stamps(simulated), quota, shares, cuts)

    def summary_of_draw() -> tuple[dict[str, Keys], str]:
        keys, events = draw()
        return keys, digest(events.beams, events.flat_columns()) if kept.models else ""

    # With these two kept, a rerun finds its models without reading an event.
    trained_on, of_events = kept.or_made("training share", key_of_draw, summary_of_draw)
    methods = dict(first.methods)
    for method in learners:
        learner, stem = methods[method.name], safe_name(method.name)
        key = kept.models and fingerprint(learner, analysis.seed, of_events)
        file = kept.models and kept.models / f"{stem}-{key}.safetensors"
        if (model := _loaded(file, learner)) is not None:
            kept.reused.append(f"model {method.name}")
        else:
            model = _trained(method, learner, draw()[1], analysis.seed, show)
            if file:  # take it as the next run will, so that both give their sums the same fingerprint
                _save(model, file, analysis)
                model = _loaded(file, learner) or model
        methods[method.name] = model

    def ready(name: str, plan: Plan) -> Plan:
        # Lost events cannot be drawn, so they would be over-represented unless the whole share stays out.
        if name in trained_on and analysis.samples[plan.slice.sample].lost is None:
            plan = replace(plan, shares=replace(plan.shares, trained_on=trained_on[name]))
        return replace(plan, methods=methods)

    return {name: replace(filling, plan=ready(name, filling.plan)) for name, filling in fillings.items()}


def _drawn(analysis: Analysis, catalogue: Catalogue, plan: Plan, quota: int) -> Events:
    """The first events of a slice's training share."""
    parts: list[Events] = []
    sample, lost = plan.slice.sample, {s.name for s in catalogue.sources[plan.slice.name] if s.is_lost}
    with about(f"sample {sample}"):
        for item in catalogue.items(plan.slice.name, SPAN):
            try:
                for events in item.source.read(item.start, item.stop) if item.name not in lost else ():
                    parts.append(events[np.flatnonzero(plan.shares.in_training_set(events))[:quota]])
                    if not (quota := quota - len(parts[-1])):
                        break
            except InputError:
                if not may_skip(analysis, sample):  # otherwise the main pass lists it
                    raise
            if not quota:
                break
        if not parts:
            raise InputError("it has no events to train on; list its files, or pass the fileset")
        check_truth(parts[0])
        return Events.concatenate(parts)


def _corrected(events: Events, plan: Plan) -> Events:
    with about(f"sample {plan.slice.sample}"):
        return plan.corrections.weighted(plan.corrections.detector(events, {}), {})[0]


def _preselected(events: Events, plan: Plan) -> Events:
    """The events that pass those cuts which need no method, such as one on E − p_z."""
    nothing = np.full(len(events), np.nan)
    no_method = Kinematics(nothing, nothing, nothing)
    quantities = Quantities(no_method, events.measured, plan.observables, plan.formulas)
    keep = has_truth(events)
    for name, cut in plan.analysis.selection.items():
        needs_no_method = quantities.inputs(name) <= {*events.measured, *plan.observables}
        if needs_no_method and np.isfinite(quantities[name]).any():
            keep = keep & passes(plan, quantities, name, cut)
    return events[keep]


def _try_out(filling: Filling, events: Events) -> None:
    """Meet a misspelt cut or observable before the training and not after it."""
    plan = filling.plan
    untrained = [label for label, method in plan.methods.items() if isinstance(method, Learner)]
    ready = [method for method in plan.analysis.methods if method.name not in untrained]
    if not ready or any(name.rpartition(".")[0] in untrained for name in plan.quantities):
        return
    measurements = {
        name: settings.model_copy(update={"methods": labels})
        for name, settings in plan.analysis.measurements.items()
        if (labels := [label for label in plan.analysis.methods_of(name) if label not in untrained])
    }
    unbinned = {name: u for name, u in plan.analysis.unbinned.items() if u.method not in untrained}
    tables = {"methods": ready, "measurements": measurements, "unbinned": unbinned}
    analysis = plan.analysis.model_copy(update=tables)
    built_in = {name: filler for name, filler in filling.fillers.items() if name not in analysis.fillers}
    trial = replace(plan, analysis=analysis, shares=replace(plan.shares, training=0.0))
    with about(f"sample {plan.slice.sample}"):
        Filling(trial, built_in).sums([events], "")


def _trained(method: Method, learner: Any, events: Events, seed: int, show: bool) -> Trained:
    with about(f"method {method.name}"), Progress(disable=not show, transient=True) as bar:
        task = bar.add_task(f"Training {safe_name(method.name)}", total=None)
        model = train(
            events, learner, seed=seed, progress=lambda n, total: bar.update(task, completed=n, total=total)
        )
    return replace(model, name=name_of(method.method))


def _loaded(file: Path | None, learner: Any) -> Trained | None:
    try:
        return load_model(file, learner) if file else None
    except InputError:  # it is missing or damaged, and training gives it back
        return None


def _save(model: Trained, file: Path, analysis: Analysis) -> None:
    """In the place of the method's earlier models, but for one that the analysis reads."""
    model.save(file)
    stem = file.stem.rpartition("-")[0]
    read = {Path(path).resolve() for path in analysis.paths()} | {file.resolve()}
    for earlier in file.parent.glob(f"{stem}-{'[0-9a-f]' * 24}.safetensors"):
        if earlier.resolve() not in read:
            earlier.unlink()
