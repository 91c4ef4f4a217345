"""Training an analysis's methods on a share of its simulation, which then fills nothing."""

import re
from collections.abc import Mapping
from dataclasses import replace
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
from ..model.errors import InputError, about
from ..model.events import Events
from ..model.kinematics import Kinematics
from ..plugin.protocols import Learner
from ..plugin.registry import name_of
from ..support.files import safe_name
from .fingerprint import code_stamp, digest
from .samples import Catalogue, may_skip

SPAN = 50_000  # events read at a time, whatever the chunk size
TRIAL_EVENTS = 100


def with_trained_methods(
    analysis: Analysis, catalogue: Catalogue, fillings: Mapping[str, Filling], folder: Path | None, show: bool
) -> dict[str, Filling]:
    simulated = {name: f.plan for name, f in fillings.items() if f.plan.slice.role == "simulation"}
    first = next(iter(simulated.values()))
    learners = [method for method in analysis.methods if isinstance(first.methods[method.name], Learner)]
    if not learners:
        return dict(fillings)
    quota = -(-analysis.split.max_training_events // len(simulated))
    drawn = {name: _drawn(analysis, catalogue, plan, quota) for name, plan in simulated.items()}
    corrected = [_corrected(drawn[name], plan) for name, plan in simulated.items()]
    events = _preselected(Events.concatenate(corrected), first)
    _try_out(fillings[first.slice.name], events[:TRIAL_EVENTS])
    methods = dict(first.methods)
    for method in learners:
        methods[method.name] = _trained(method, methods[method.name], events, analysis, folder, show)

    def ready(name: str, plan: Plan) -> Plan:
        # Lost events cannot be drawn, so they would be over-represented unless the whole share stays out.
        if name in drawn and analysis.samples[plan.slice.sample].lost is None:
            plan = replace(plan, shares=replace(plan.shares, trained_on=np.sort(drawn[name].key)))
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


def _trained(
    method: Method, learner: Any, events: Events, analysis: Analysis, folder: Path | None, show: bool
) -> Trained:
    """Train, unless the folder has the model that these very events, options and code gave."""
    stem = safe_name(method.name)
    stamp = folder and digest(code_stamp(), learner, analysis.seed, events.beams, events.flat_columns())
    file = folder and folder / f"{stem}-{stamp}.safetensors"
    if file and file.exists():
        try:
            return load_model(file, learner)
        except InputError:  # it is damaged, and training gives it back
            pass
    with about(f"method {method.name}"), Progress(disable=not show, transient=True) as bar:
        task = bar.add_task(f"Training {stem}", total=None)
        model = train(
            events,
            learner,
            seed=analysis.seed,
            progress=lambda n, total: bar.update(task, completed=n, total=total),
        )
    model = replace(model, name=name_of(method.method))
    if file:
        model.save(file)
        read = {Path(path).resolve() for path in analysis.paths()} | {file.resolve()}
        for earlier in file.parent.glob(f"{stem}-*.safetensors"):
            if (
                re.fullmatch(f"{re.escape(stem)}-[0-9a-f]{{24}}", earlier.stem)
                and earlier.resolve() not in read
            ):
                earlier.unlink()
    return model
