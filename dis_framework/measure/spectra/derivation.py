"""One spectrum from others: the single place where uncertainties are carried through a calculation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from ...model.arrays import Floats, quotient
from .covariances import Covariances, Jacobian
from .shift_noise import ShiftNoise, shift_with_sides

S = TypeVar("S", bound=Any)  # a Spectrum, whose operators are built on this module


def derived(terms: Sequence[tuple[S, Jacobian]], function: Callable[..., Any], **changes: Any) -> S:
    """A function of the values of some spectra, each given with the function's derivatives by its values.

    The result is described as the first of them is, but for `changes` and for facts in which they differ.
    """
    beams = [each for spectrum, _ in terms for each in spectrum.luminosities.values()]
    if not all(each.agrees_with(beams[0]) for each in beams):
        terms = [(spectrum.with_named_luminosities(beams), slopes) for spectrum, slopes in terms]
    spectra = [spectrum for spectrum, _ in terms]
    first = spectra[0]

    def shared(fact: str, otherwise: Any) -> Any:
        agreed = all(getattr(each, fact) == getattr(first, fact) for each in spectra)
        return getattr(first, fact) if agreed else otherwise

    with np.errstate(divide="ignore", invalid="ignore"):  # a simulation may be empty where the data are not
        simulation = function(*(each.simulation for each in spectra))
        truth = None if any(s.truth is None for s in spectra) else function(*(s.truth for s in spectra))
    same_beams = first.beams and all(each.beams and each.beams.agrees_with(first.beams) for each in spectra)
    attributes = {
        "values": function(*(each.values for each in spectra)),
        "covariances": Covariances.mapped((each.covariances, slopes) for each, slopes in terms),
        "apart": Covariances.mapped((each.apart, slopes) for each, slopes in terms),
        **_systematics(terms),
        "simulation": simulation,
        "truth": truth,
        "beams": first.beams if same_beams else None,
        "current": shared("current", None),
        "phase_space": {
            name: ends
            for name, ends in first.phase_space.items()
            if all(each.phase_space.get(name) == ends for each in spectra)
        },
        "name": shared("name", ""),
        "data_set": shared("data_set", ""),
        "additive": frozenset().union(*(each.additive for each in spectra)),
        "luminosities": {name: on for each in spectra for name, on in each.luminosities.items()},
        "theory": shared("theory", ""),
        "means": changes["means"] if "means" in changes else _means(terms),
        "accepted": frozenset().union(*(each.accepted for each in spectra)),
        "simulated": frozenset().union(*(each.simulated for each in spectra)),
        "columns": {},
        "header": {},
    }
    return replace(first, **attributes | changes)


def _systematics(terms: Sequence[tuple[S, Jacobian]]) -> dict[str, Any]:
    """The new spectrum's shifts, with their sides and their noise."""
    shifts, sides, noises = {}, {}, {}
    for name in dict.fromkeys(name for each, _ in terms for name in each.shifts):
        own = [(each, slopes) for each, slopes in terms if name in each.shifts]
        changes = sum(slopes @ shift_with_sides(each, name) for each, slopes in own)
        if all(name in each.shift_noise for each, _ in own):
            noises[name] = ShiftNoise.mapped([(each.shift_noise[name], slopes) for each, slopes in own])
        shifts[name], up, down = np.transpose(changes)
        if any(name in each.sides for each, _ in own):
            sides[name] = up, down
    return {"shifts": shifts, "sides": sides, "shift_noise": noises}


def _means(terms: Sequence[tuple[S, Jacobian]]) -> dict[str, Floats]:
    """Each new row's means: those of the old rows, averaged by how much they contribute."""
    names = [name for name in terms[0][0].means if all(name in each.means for each, _ in terms)]
    if not names or not all(sparse.issparse(slopes) for _, slopes in terms):
        return {}
    sums = 0
    for each, slopes in terms:
        contents = np.maximum(abs(each.values), 1e-100)
        columns = np.column_stack([np.ones(len(contents)), *(each.means[name] for name in names)])
        sums = sums + abs(slopes) @ (contents[:, None] * columns)
    totals, *moments = np.transpose(sums)
    return {
        name: quotient(moment, totals.clip(0), np.nan) for name, moment in zip(names, moments, strict=True)
    }


def linear(terms: Sequence[tuple[S, Jacobian]], **changes: Any) -> S:
    """The sum of linear maps of spectra."""

    def function(*values: Floats) -> Any:
        return sum(slopes @ each for (_, slopes), each in zip(terms, values, strict=True))

    return derived(terms, function, **changes)
