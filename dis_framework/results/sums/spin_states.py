"""The data's spin states, and the weights that take one term of the cross section out of them.

A term's weight is its polarisation, less the part that the other terms and a constant explain. So those
cancel whatever the luminosities are, and where the states are balanced it is the weight of least variance.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...config.modulations import TERMS, UNPOLARISED, Modulation
from ...config.periods import Period
from ...config.polarisation import BEAMS, Polarisation, state_name
from ...fill.output import lookup
from ...fill.slices import NOMINAL
from ...model.arrays import Floats, Mask
from ...model.errors import InputError, about, require
from ...plugin.systematic import Variation
from .product_table import ProductTable
from .run import RunRecord, SliceRecord


class State(NamedTuple):
    """Events with the same signs of polarisation."""

    sample: str  # "" for pseudo-data and projections
    place: int  # among the states of that sample
    period: Period
    luminosity: float
    polarisation: Polarisation
    lepton: float  # the means over its events
    hadron: float
    product: float

    @property
    def name(self) -> str:
        return state_name((self.lepton, self.hadron))

    def degree(self, term: str) -> float:
        """What multiplies a term such as "LT"."""
        both = term[0] == "L" and term[1] != "U"
        return float(
            self.polarisation.of_term(term, *((1, self.product) if both else (self.lepton, self.hadron)))
        )

    def under(self, variation: Variation) -> Self:
        lepton, hadron = (variation.polarisation.get(beam, 1.0) for beam in BEAMS)
        return self._replace(
            luminosity=self.luminosity * variation.spin_luminosity.get(self.name, 1.0),
            lepton=self.lepton * lepton,
            hadron=self.hadron * hadron,
            product=self.product * lepton * hadron,
        )


@dataclass(frozen=True, eq=False)
class SpinStates:
    """All the states of a run. Unpolarised data are one. `wanted` are the terms that are measured."""

    states: Sequence[State]
    wanted: Sequence[str] = ()

    def under(self, variation: Variation) -> Self:
        return replace(self, states=[state.under(variation) for state in self.states])

    @cached_property
    def shares(self) -> Floats:
        luminosities = np.array([state.luminosity for state in self.states])
        return np.asarray(luminosities / luminosities.sum())

    @cached_property
    def periods(self) -> list[Mask]:
        """The states of each. Terms must cancel within one, as the acceptance changes between them."""
        periods = [state.period for state in self.states]
        return [np.array([own == period for own in periods]) for period in dict.fromkeys(periods)]

    @cached_property
    def degrees(self) -> dict[str, Floats]:
        return {term: np.array([state.degree(term) for state in self.states]) for term in TERMS}

    @cached_property
    def weights(self) -> dict[str, Floats]:
        """By term, each state's. Those of "UU" give the unpolarised cross section, and average to one."""
        weights = {term: np.zeros(len(self.states)) for term in TERMS}
        for own in self.periods:
            degrees, shares = {term: each[own] for term, each in self.degrees.items()}, self.shares[own]
            flipped = [
                term for term in (*self.wanted, *TERMS) if degrees[term].min() < 0 < degrees[term].max()
            ]
            for term in dict.fromkeys([UNPOLARISED, *flipped]):
                weights[term][own] = _unexplained(term, [UNPOLARISED, *flipped], degrees, shares)
            weights[UNPOLARISED][own] /= np.average(weights[UNPOLARISED][own], weights=shares)
        return weights

    def of(self, modulations: Sequence[Modulation]) -> tuple[Floats, Floats]:
        """The weights and the polarisations, each of shape (states, modulations)."""
        terms = [modulation.term for modulation in modulations]
        weights, degrees = (np.array([each[term] for term in terms]) for each in (self.weights, self.degrees))
        return weights.reshape(-1, len(self.states)).T, degrees.reshape(-1, len(self.states)).T

    def mixing(self, modulations: Sequence[Modulation]) -> Floats:
        """For each state, its period's mean of each weight times each polarisation."""
        weights, degrees = self.of(modulations)
        products = weights[:, :, None] * degrees[:, None, :]
        for own in self.periods:
            products[own] = np.average(products[own], axis=0, weights=self.shares[own])
        return products

    def strengths(self, modulations: Sequence[Modulation]) -> Floats:
        """Each one's effective polarisation, squared."""
        return np.asarray(np.einsum("s,skk->k", self.shares, self.mixing(modulations)))


def _unexplained(term: str, others: Sequence[str], degrees: Mapping[str, Floats], shares: Floats) -> Floats:
    """A term's residuals from a least-squares fit of as many others as the states' signs can tell from it."""
    columns = [degrees[term]]
    for other in others:
        if np.linalg.matrix_rank(np.sign([*columns, degrees[other]])) > len(columns):
            columns.append(degrees[other])
    design, roots = np.array(columns[1:]).reshape(-1, len(shares)).T, np.sqrt(shares)
    fit = np.linalg.lstsq(design * roots[:, None], degrees[term] * roots)[0]
    return np.asarray(degrees[term] - design @ fit)


def spin_states_of(run: RunRecord) -> SpinStates:
    """The states of the data, or of what stands in for them."""
    analysis = run.analysis
    polarised = [record for record in run.with_role("data") if record.settings.polarisation is not None]
    if len({record.slice.q2_range for record in polarised}) > 1:
        raise InputError("the polarised data have different cuts in Q², so their luminosities do not compare")
    states = [state for record in polarised for state in _recorded(record)]
    if not states:
        given = analysis.polarisation or Polarisation()
        for place, (lepton, hadron, share) in enumerate(given.flipped_states):
            degrees = lepton * abs(float(given.lepton)), hadron * abs(float(given.hadron))
            states.append(State("", place, None, share, given, *degrees, degrees[0] * degrees[1]))
    modulations = [each for settings in analysis.measurements.values() for each in settings.modulations]
    spin = SpinStates(states, [each.term for each in modulations if each.is_polarised])
    for modulation in modulations:
        if not spin.weights[modulation.term].any():
            raise InputError(
                f"the asymmetry {modulation.name!r} needs data with either sign of its polarisation"
                + " within one period" * (len(spin.periods) > 1)
            )
    for settings in analysis.measurements.values():
        _require_told_apart(spin, [each for each in settings.modulations if each.is_polarised])
    for systematic, sides in run.variations.items():
        with about(f"systematics.{systematic}"):
            for name in sides[0].spin_luminosity:
                require("spin state", name, {state.name for state in states})
            for beam in sides[0].polarisation:
                if not any(getattr(state, beam) for state in states):
                    raise InputError(f"the {beam} is not polarised")
    return spin


def _require_told_apart(spin: SpinStates, modulations: Sequence[Modulation]) -> None:
    """Terms with the same angles differ by their polarisations alone."""
    for angles in dict.fromkeys(modulation.angles for modulation in modulations):
        alike = [modulation for modulation in modulations if modulation.angles == angles]
        signs = np.sign([spin.degrees[term] for term in (UNPOLARISED, *(each.term for each in alike))])
        if np.linalg.matrix_rank(signs) <= len(alike):
            states = ", ".join(dict.fromkeys(state.name for state in spin.states))
            names = " and ".join(repr(each.name) for each in alike)
            raise InputError(
                f"the spin states {states} cannot tell {names} apart; "
                "add the data of the other states, or leave out one of these"
            )


def _recorded(record: SliceRecord) -> Iterator[State]:
    settings, polarisation = record.settings, record.settings.polarisation
    assert polarisation is not None
    assert settings.luminosity is not None
    for place, share in enumerate([state.share for state in polarisation.states] or [1.0]):
        if polarisation.per_event:
            with about(f"sample {record.slice.sample}"):
                means = _mean_polarisations(record, place, [*polarisation.luminosities, ""][place])
        else:
            lepton, hadron = float(polarisation.lepton), float(polarisation.hadron)
            means = [lepton, hadron, lepton * hadron]
        yield State(
            record.slice.sample, place, settings.period, share * settings.luminosity, polarisation, *means
        )


def _mean_polarisations(record: SliceRecord, place: int, name: str) -> list[float]:
    sums = lookup(record.sums, "asymmetries", NOMINAL, "polarisation")
    table = None if sums is None else ProductTable.of(sums).dense(record.states)
    if table is None or not (count := table()[place]):
        raise InputError(
            f'the spin state "{name}" has a luminosity and no events' if name else "it holds no events"
        )
    for sign in (f"sign {beam}" for beam in BEAMS):
        if table(sign)[place] ** 2 != count * table(sign, sign)[place]:
            raise InputError(
                "its events are in several spin states, whose relative luminosity is never guessed; "
                'state each one\'s under polarisation, as in luminosities = { "+" = 10.2, "-" = 9.8 }'
            )
    return [table(*product)[place] / count for product in (["lepton"], ["hadron"], BEAMS)]
