"""An unbinned solution and its errors as plain arrays, so that a stored result need not be unfolded again."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...model.event_basis import EventBasis
from ...model.event_problem import EventProblem, EventSolution, LinearResponse
from .errors import ClosedForm, Replicas
from .unfolded import UnfoldedEvents, Variations

Arrays = Mapping[str, Any]
BASES = ("measured_basis", "true_basis")
BASIS_PARTS = ("knots", "places", "frequencies", "means", "absences")


def stored(unfolded: UnfoldedEvents, variations: Variations) -> Arrays:
    solution, statistics = unfolded.solution, unfolded.statistics
    arrays: dict[str, Any] = {"factors": solution.factors}
    about = {"settings": solution.settings, "details": solution.details, "variations": list(variations)}
    # As changes, which single precision holds well.
    for number, sides in enumerate(variations.values()):
        arrays[f"variation {number}"] = (np.array(sides) - unfolded.weights).astype(np.float32)
    if isinstance(statistics, Replicas):
        about["sources"] = list(statistics.weights)
        arrays["replicas"] = np.array(list(statistics.weights.values()))
    else:
        linear = statistics.linear
        arrays |= {"gain": linear.gain, "doubt": linear.doubt, "parameters": np.array(linear.parameters)}
        arrays |= {
            f"{b} {part}": np.asarray(getattr(getattr(linear, b), part))
            for b in BASES
            for part in BASIS_PARTS
        }
    text = json.dumps(about, default=lambda value: np.asarray(value).tolist())
    return arrays | {"about": np.frombuffer(text.encode(), np.uint8)}


def _basis(arrays: Arrays, which: str) -> EventBasis:
    knots, places, frequencies, means, absences = (arrays[f"{which} {part}"] for part in BASIS_PARTS)
    return EventBasis(knots, places, frequencies, means, bool(absences))


def restored(
    arrays: Arrays, problem: EventProblem
) -> tuple[EventSolution, ClosedForm | Replicas, Variations]:
    about, factors = json.loads(arrays["about"].tobytes()), arrays["factors"]
    weights, linear = problem.weights * factors, None
    statistics: ClosedForm | Replicas
    if "replicas" in arrays:
        statistics = Replicas(dict(zip(about["sources"], arrays["replicas"], strict=True)))
    else:
        measured, true = (_basis(arrays, which) for which in BASES)
        linear = LinearResponse(measured, true, arrays["gain"], arrays["doubt"], float(arrays["parameters"]))
        statistics = ClosedForm(problem, factors, linear)
    variations = {
        name: tuple(weights + arrays[f"variation {n}"]) for n, name in enumerate(about["variations"])
    }
    return EventSolution(factors, linear, None, about["settings"], about["details"]), statistics, variations
