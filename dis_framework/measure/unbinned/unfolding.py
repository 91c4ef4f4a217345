"""Running an unbinned unfolder on arrays of events."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...model.errors import InputError, about
from ...model.event_limits import DEFAULT_UNFOLDER, MAX_TOYS, NON_CLOSURE, SOURCES, TOYS
from ...model.event_problem import BackgroundEvents, EventProblem, EventSolution, ShiftedEvents
from ...plugin.registry import create, name_of
from ...support.on_demand import OnDemand
from .errors import ClosedForm, Map, Replicas, Unfolder, bootstrap, solve, unfolded_again
from .inputs import event_problem, shifted_problem
from .unfolded import UnfoldedEvents, Variations

Shifts = Mapping[str, ShiftedEvents | tuple[ShiftedEvents, ShiftedEvents]]


def unfold_events(
    data: Any,
    reco: Any,
    truth: Any,
    method: Any = DEFAULT_UNFOLDER,
    *,
    selected: Any = None,
    fiducial: Any = None,
    weights: Any = None,
    data_weights: Any = None,
    backgrounds: Mapping[str, BackgroundEvents] | None = None,
    shifts: Shifts | None = None,
    toys: int = TOYS,
    seed: int = 0,
    map: Map = map,
    **options: Any,
) -> UnfoldedEvents:
    """Unfold several observables at once, and choose the bins afterwards.

    Each sample is an array of (events, observables) or a mapping of arrays by name. The two levels may
    have different observables.

    Args:
        data: The selected data.
        reco: Every simulated event at the detector level. Rows that are not selected may hold anything.
        truth: The same events at the particle level. Rows that are not fiducial may be NaN.
        method: "smooth", "omnifold", another plugin's name, or your own function of an `EventProblem`.
        selected: Which simulated events pass the selection; by default all. The others are misses.
        fiducial: Which lie in the measured phase space; by default all. Selected events outside are fakes.
        weights: Of the simulated events, on any scale. They may be negative.
        data_weights: Of the data.
        backgrounds: By name.
        shifts: By name, the simulation with one systematic moved by one sigma, or a pair for up and down.
        toys: Bootstrap replicas for each source, if the method has no closed form for its errors.
        seed: For the bootstrap and for training.
        map: Runs the replicas, as in `map=pool.map` for a pool of processes.
        **options: For the method.

    Returns:
        The weights, from which `spectrum` and `mean` give results with covariances.

    Raises:
        InputError: For NaN in a selected event, too few events, or data beyond the simulation's range.

    Example:
        >>> random = np.random.default_rng(0)
        >>> true = random.normal(size=30_000)
        >>> data = random.normal(0.2, 1, 10_000) + random.normal(0, 0.5, 10_000)
        >>> unfolded = disfw.unfold_events(data, true + random.normal(0, 0.5, 30_000), true)
        >>> unfolded.mean(true).values.round(1)
        array([0.2])
    """
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number, zero or more, not {seed!r}")
    checked_unfolder(method, options := options | {"toys": toys})  # before the long checks of the events
    arrays = data, reco, truth, selected, fiducial, weights, data_weights
    return unfold_problem(
        event_problem(*arrays, backgrounds or {}, int(seed)), method, options, shifts or {}, map
    )


def checked_unfolder(method: Any, options: Mapping[str, Any]) -> Unfolder:
    """The unfolder, or an InputError about its name or options, which may include `toys`."""
    own = dict(options)
    if not isinstance(toys := own.pop("toys", TOYS), int | np.integer) or not 2 <= toys <= MAX_TOYS:
        raise InputError(f"toys must be a whole number from 2 to {MAX_TOYS:,}, not {toys!r}")
    unfolder: Unfolder = create("unbinned unfolder", method, own)
    if not callable(unfolder):
        raise InputError(
            f"an unbinned unfolder is a name, or a function of an EventProblem, not {method!r:.80}"
        )
    return unfolder


def unfold_problem(
    problem: EventProblem, method: Any, options: Mapping[str, Any], shifts: Shifts, map: Map
) -> UnfoldedEvents:
    unfolder, varied = checked_unfolder(method, options), _varied_problems(problem, shifts)
    with about(f"unbinned unfolder {name_of(method)!r}"):
        solution = solve(unfolder, problem)
    errors = _Errors(problem, solution, solution.repeat or unfolder, varied, options.get("toys", TOYS), map)
    settings = {**options, **solution.settings}
    return UnfoldedEvents(
        name_of(method), settings, problem, solution, unfolder, errors.statistics, errors.variations
    )


def _varied_problems(problem: EventProblem, shifts: Shifts) -> Mapping[str, list[EventProblem]]:
    """The problem under each side of each systematic. Each is made on demand, as it copies the events."""
    scaled = {}
    for name, events in problem.backgrounds.items():
        if events.scale_error:
            more = {
                **problem.backgrounds,
                name: events._replace(weights=(1 + events.scale_error) * events.weights),
            }
            scaled[f"{name} scale" if name in SOURCES else name] = [replace(problem, backgrounds=more)]

    sides_of = partial(_sides_of, problem, scaled, shifts)
    for name in shifts:
        with about(f"shift {name!r}"):
            if name in scaled or name in SOURCES:
                raise InputError("another source of uncertainty has this name; rename it")
            sides_of(name)  # a mistake should not wait for the fit
    return OnDemand([*scaled, *shifts], sides_of)


def _sides_of(
    problem: EventProblem, scaled: Mapping[str, list[EventProblem]], shifts: Shifts, name: str
) -> list[EventProblem]:
    if name in scaled:
        return scaled[name]
    shift = shifts[name]
    is_pair = isinstance(shift, tuple | list) and len(shift) == 2
    sides: Any = shift if is_pair else [shift]
    return [shifted_problem(problem, side) for side in sides]


@dataclass(frozen=True, eq=False)
class _Errors:
    problem: EventProblem
    solution: EventSolution
    unfolder: Unfolder
    varied: Mapping[str, list[EventProblem]]
    toys: int
    map: Map

    @cached_property
    def closed_form(self) -> ClosedForm | None:
        linear = self.solution.linear
        return ClosedForm(self.problem, self.solution.factors, linear) if linear else None

    def statistics(self) -> ClosedForm | Replicas:
        return self.closed_form or bootstrap(self.unfolder, self.problem, self.toys, self.map)

    def variations(self) -> Variations:
        if self.closed_form is not None:
            return {name: tuple(self.closed_form.weights_for(sides)) for name, sides in self.varied.items()}
        varied, problem = dict(self.varied), self.problem
        # What the method misses of its own result stands for what it has missed of the truth.
        refolded = (problem.weights * self.solution.factors)[problem.selected]
        varied[NON_CLOSURE] = [replace(problem, data=problem.seen, data_weights=refolded, backgrounds={})]
        problems = [side for sides in varied.values() for side in sides]
        weights = iter(unfolded_again(self.unfolder, problems, self.map))
        return {name: tuple(next(weights) for _ in sides) for name, sides in varied.items()}
