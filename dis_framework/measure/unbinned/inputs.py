"""From a user's arrays to an `EventProblem`, or to a message that names the observable at fault."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...model.arrays import Floats, Mask
from ...model.errors import InputError, about, unknown
from ...model.event_limits import MAX_EVENTS, MAX_OBSERVABLES
from ...model.event_problem import BackgroundEvents, EventProblem, ShiftedEvents, effective_size

FEWEST_EVENTS = 100  # effective; and half as many for each observable
CHANCE = 1e-6
TAIL_EXCESS = 5  # the data may have this many times the simulation's share of a tail
EDGE_EVENTS = 10


def _numbers(values: Any) -> Floats:
    try:
        return np.asarray(np.ma.filled(np.ma.asarray(values, dtype=np.float64), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"it must hold one number per event ({error})") from None


def column_names(table: Any) -> tuple[str, ...] | None:
    """The names in a mapping, a data frame, a record array or an awkward array; None for a plain array."""
    if hasattr(table, "keys"):
        return tuple(table.keys())
    return (
        tuple(getattr(table, "fields", None) or getattr(getattr(table, "dtype", None), "names", None) or ())
        or None
    )


def as_table(table: Any, names: Sequence[str] | None = None) -> tuple[tuple[str, ...], Floats]:
    """The names and an array of (events, observables); with `names`, these columns in their order."""
    if (own_names := column_names(table)) is None:
        array = _numbers(table)
        if array.ndim not in (1, 2):
            raise InputError(f"it must have the shape (events, observables), not {array.shape}")
        array = array[:, None] if array.ndim == 1 else array
        if names is not None and array.shape[1] != len(names):
            raise InputError(f"it has {array.shape[1]:,} observables where {len(names)} are expected")
        _check_size(*array.shape)
        return tuple(names or (f"observable {n}" for n in range(array.shape[1]))), array
    if names is not None and set(names) != set(own_names):
        raise InputError(f"it has {', '.join(map(str, own_names))} where {', '.join(names)} are expected")
    _check_size(0, len(own_names))
    columns = {}
    for name in names or own_names:
        with about(name):
            columns[str(name)] = column = _numbers(table[name])
            if column.ndim != 1 or len(column) != len(next(iter(columns.values()))):
                raise InputError(f"it must hold one number per event, not the shape {column.shape}")
            _check_size(len(column), 1)
    return tuple(columns), np.column_stack(list(columns.values()))


def _check_size(events: int, observables: int) -> None:
    if not 1 <= observables <= MAX_OBSERVABLES:
        raise InputError(
            f"unbinned unfolding takes 1 to {MAX_OBSERVABLES} observables, not {observables:,}; "
            "an array has a row for each event"
        )
    if events > MAX_EVENTS:
        raise InputError(f"unbinned unfolding takes at most {MAX_EVENTS:,} events, not {events:,}")


def _per_event(name: str, values: Any, count: int) -> Floats:
    with about(name):
        array = _numbers(1.0 if values is None else values)
        if array.shape not in ((), (count,)):
            raise InputError(
                f"it must have one entry for each of {count:,} events, not the shape {array.shape}"
            )
        if not np.isfinite(array).all():
            raise InputError(f"event {np.argmin(np.isfinite(array))} has NaN or infinity")
    return np.broadcast_to(array, count).copy()


def _mask(name: str, values: Any, count: int) -> Mask:
    array = _per_event(name, values, count)
    if not np.isin(array, (0, 1)).all():
        raise InputError(f"{name}: it must be true or false for each event")
    return array.astype(bool)


def require_finite(names: Sequence[str], values: Floats, among: Mask | bool, remedy: str) -> None:
    for name, column in zip(names, values.T, strict=True):
        if (bad := ~np.isfinite(column) & among).any():
            raise InputError(
                f"{name} is NaN or infinite in {bad.sum():,} events, first in row {bad.argmax()}; {remedy}"
            )


def _selected_events(table: Any, names: Sequence[str], weights: Any) -> tuple[Floats, Floats]:
    values = as_table(table, names)[1]
    require_finite(names, values, True, "cut them here and in the simulation")
    return values, _per_event("weights", weights, len(values))


def _simulation(
    reco: Any, truth: Any, selected: Any, fiducial: Any, weights: Any, *names: Sequence[str] | None
) -> dict[str, Any]:
    """The simulation's part of a problem. `names` are those that each level must have, if any."""
    with about("reco"):
        measured_names, measured = as_table(reco, names[0])
    with about("truth"):
        true_names, true = as_table(truth, names[1])
        if len(true) != len(measured):
            raise InputError(
                f"it has {len(true):,} events and reco has {len(measured):,}; give both a row for every "
                "simulated event, and mark the misses with selected="
            )
    inside = _mask("fiducial", fiducial, len(true))
    with about("truth"):
        require_finite(true_names, true, inside, "if they are fakes, mark them with fiducial=")
    if not np.isfinite(true[~inside]).all():
        true = np.where(np.isfinite(true), true, np.nan)
    return {
        "measured_names": measured_names,
        "true_names": true_names,
        "reco": measured,
        "truth": true,
        "weights": _per_event("weights", weights, len(true)),
        "selected": _mask("selected", selected, len(true)),
        "fiducial": inside,
    }


def event_problem(
    data: Any,
    reco: Any,
    truth: Any,
    selected: Any,
    fiducial: Any,
    weights: Any,
    data_weights: Any,
    backgrounds: Mapping[str, BackgroundEvents],
    seed: int,
) -> EventProblem:
    simulation = _simulation(
        reco, truth, selected, fiducial, weights, column_names(reco) or column_names(data), None
    )
    names = simulation["measured_names"]
    with about("data"):
        observed = _selected_events(data, names, data_weights)
    others = {name: _background(name, events, names) for name, events in backgrounds.items()}
    problem = EventProblem(
        data=observed[0], data_weights=observed[1], backgrounds=others, seed=seed, **simulation
    )
    _check_simulation(problem)
    _require_enough("data events, less backgrounds," if others else "data events", problem.signal[1], names)
    for axis, name in enumerate(names):
        for side, sign in (("above", 1), ("below", -1)):
            _require_covered(problem, axis, name, side, sign)
    return problem


def other_simulation(problem: EventProblem, *arrays: Any) -> EventProblem:
    """The problem with another reco, truth, selected, fiducial and weights."""
    other = replace(problem, **_simulation(*arrays, problem.measured_names, problem.true_names))
    _check_simulation(other)
    return other


def _background(name: str, events: BackgroundEvents, names: Sequence[str]) -> BackgroundEvents:
    with about(f"background {name!r}"):
        if not isinstance(events, BackgroundEvents):
            raise InputError("wrap it as BackgroundEvents(reco, weights, scale_error)")
        if not 0 <= events.scale_error < np.inf:
            raise InputError("its scale_error must be finite and not negative")
        return BackgroundEvents(*_selected_events(events.reco, names, events.weights), events.scale_error)


def shifted_problem(problem: EventProblem, shift: ShiftedEvents) -> EventProblem:
    if not isinstance(shift, ShiftedEvents):
        raise InputError("wrap it as ShiftedEvents(reco, selected, weights), or give a pair for up and down")
    count = len(problem.reco)
    shifted = replace(
        problem,
        reco=problem.reco if shift.reco is None else as_table(shift.reco, problem.measured_names)[1],
        selected=problem.selected if shift.selected is None else _mask("selected", shift.selected, count),
        weights=problem.weights if shift.weights is None else _per_event("weights", shift.weights, count),
    )
    if shift.backgrounds:
        others = {name: _background(name, b, problem.measured_names) for name, b in shift.backgrounds.items()}
        for name in others.keys() - problem.backgrounds.keys():
            raise unknown("background", name, problem.backgrounds)
        shifted = replace(shifted, backgrounds={**problem.backgrounds, **others})
    if len(shifted.reco) != count:
        raise InputError(f"it has {len(shifted.reco):,} events and the simulation has {count:,}")
    _check_simulation(shifted)
    return shifted


def _check_simulation(problem: EventProblem) -> None:
    with about("reco"):
        remedy = "if they are misses, mark them with selected="
        require_finite(problem.measured_names, problem.reco, problem.selected, remedy)
    names = max(problem.true_names, problem.measured_names, key=len)
    _require_enough("selected simulated events", problem.weights[problem.selected & problem.fiducial], names)


def _require_enough(what: str, weights: Floats, names: Sequence[str]) -> None:
    needed = FEWEST_EVENTS * max(len(names), 2) // 2
    if (size := effective_size(weights)) < needed - 1e-6:
        raise InputError(
            f"the {what} are worth {size:,.0f} unweighted ones, too few to unfold {', '.join(names)}: "
            f"it takes {needed:,}. Use more events, fewer observables or binned unfolding"
        )


def _require_covered(problem: EventProblem, axis: int, name: str, side: str, sign: int) -> None:
    """No weight can put events where the simulation has none.

    Going inwards from the end, each event is a data event with a fixed chance, so the number of them before
    the first simulated one falls geometrically.
    """
    samples = [(problem.seen, problem.scaled_weights[problem.selected])]
    samples += [(events.reco, events.weights) for events in problem.backgrounds.values()]
    values = sign * np.concatenate([reco[own != 0, axis] for reco, own in samples])
    weights = np.concatenate([abs(own[own != 0]) for _, own in samples])
    beyond = problem.data_weights[sign * problem.data[:, axis] > values.max()]
    if not beyond.any():
        return
    outermost = weights[np.argpartition(values, -EDGE_EVENTS)[-EDGE_EVENTS:]]
    odds = TAIL_EXCESS * outermost.mean() / abs(beyond).mean()
    if len(beyond) * np.log1p(1 / odds) > -np.log(CHANCE):
        raise InputError(
            f"{len(beyond):,} data events have {name} {side} {sign * values.max():.6g}, where the "
            f"simulation has none; cut on {name} in both, or simulate that range"
        )
