"""The calibration's own pass over the events: the balances, and a draw of the simulation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...config.plugged import Method
from ...fill.batch import Batch
from ...fill.comparing import has_balances
from ...fill.fillers.calibration_events import MOST_EVENTS, CalibrationEvents
from ...fill.filling import Filling
from ...fill.output import Output, packed
from ...fill.plan import Plan
from ...methods.corrections import Corrections
from ...model.beams import Beams
from ...model.cut import Cut
from ...model.errors import InputError
from ...model.events import Events
from ...physics.balances import MEASUREMENTS, by_sigma
from ...plugin.protocols import Learner, Remembering
from ...results.sums.run import RunRecord
from ...results.sums.weighting import Weighting
from ..executors import Dispatch
from ..items import ItemSums
from ..preparation import Plugins
from ..samples import Catalogue, Opener, first_events

ROLES = ("simulation", "data", "background")
FILLERS = ("accounting", "balances", "control_regions")
LOOSER = 1.5  # a cut on Q² is this much wider for the draw, as the curves move events across it
Cuts = Sequence[tuple[str, Cut]]


class LightPass(NamedTuple):
    weighting: Weighting  # of its sums
    plan: Plan  # of the simulation
    moving: Cuts  # those that read only the four measurements, and so can follow the curves


def light_pass(
    plugins: Plugins, catalogue: Catalogue, beams: Beams, dispatch: Dispatch, chunk_size: int
) -> LightPass:
    analysis, (fillings, moving) = plugins.analysis, _fillings(plugins, catalogue, beams)
    openers = {name: Opener.of(analysis, name) for name in analysis.samples}
    items = [item for name in fillings for item in catalogue.items(name, chunk_size)]
    output = dispatch("Calibration", "chunks", ItemSums(fillings, openers), items, Output())

    plan = next(filling.plan for filling in fillings.values() if filling.plan.slice.role == "simulation")
    samples = {name: analysis.samples[name] for name in plan.analysis.samples}
    light = plan.analysis.model_copy(update={"samples": samples, "projection": analysis.projection})
    slices = [filling.plan.slice for filling in fillings.values()]
    run = RunRecord(light, beams, packed(output)["sums"], slices, {}, {}, {})
    return LightPass(Weighting(run), plan, moving)


def _fillings(plugins: Plugins, catalogue: Catalogue, beams: Beams) -> tuple[dict[str, Filling], Cuts]:
    """They select by the first method that needs no training, with all the cuts that this can apply."""
    analysis = plugins.analysis
    slices = [one for one in catalogue.slices.values() if one.role in ROLES]
    trials = {one.role: _first_events(catalogue, one.name) for one in slices}
    whole = trials["simulation"]
    bare = Events.from_columns(beams, whole.origin, **{name: whole.measured[name] for name in MEASUREMENTS})

    ready = {n: m for n, m in plugins.methods.items() if not isinstance(m, Learner | Remembering)}
    method = next((each for each in analysis.methods if each.name in ready), Method(method=by_sigma))
    full = plugins.fillings(catalogue, beams)

    def light(plan: Plan, cuts: Sequence[str]) -> Plan:
        changes: dict[str, Any] = {"measurements": {}, "unbinned": {}, "methods": [method]}
        changes["selection"] = {name: plan.analysis.selection[name] for name in cuts}
        changes["samples"] = {n: each for n, each in plan.analysis.samples.items() if each.role in ROLES}
        return replace(
            plan,
            analysis=plan.analysis.model_copy(update=changes),
            methods={method.name: by_sigma} | ready,
            variations={},
            shares=replace(plan.shares, training=0.0),
        )

    plain = replace(light(full[slices[0].name].plan, []), corrections=Corrections())
    selection = {name: cut for name, cut in analysis.selection.items() if _is_known(plain, whole, name)}
    for name, sample in analysis.samples.items():
        for cut in sample.selection.keys() - selection.keys():
            raise InputError(f"sample {name}: it reverses the cut on {cut}, which needs a trained method")
    cuts = [*selection.items(), *method.selection.items()]
    moving = [(name, cut) for name, cut in cuts if _is_known(plain, bare, name)]
    drawing = [(name, cut) for name, cut in cuts if (name, cut) not in moving]
    drawing += [(name, Cut((low / LOOSER, high * LOOSER))) for name, (low, high) in moving if name == "q2"]
    draw = CalibrationEvents(drawing, MOST_EVENTS // sum(one.role == "simulation" for one in slices))
    fillers = {name: plugins.fillers[name] for name in FILLERS} | {"events": draw}
    fillings = {one.name: Filling(light(full[one.name].plan, list(selection)), fillers) for one in slices}
    return fillings, moving


def _first_events(catalogue: Catalogue, name: str) -> Events:
    sources, sample = catalogue.sources[name], catalogue.slices[name].sample
    if not sources or (events := first_events(sources[0].source)) is None:
        raise InputError(f"sample {sample}: it has no events to calibrate with; list its files")
    if not has_balances(events.measured):
        raise InputError(f"sample {sample}: it needs the columns {', '.join(MEASUREMENTS)}")
    return events


def _is_known(plan: Plan, events: Events, quantity: str) -> bool:
    try:
        Batch(plan, events, "", events).measured(plan.analysis.labels[0])[quantity]
    except InputError:
        return False
    return True
