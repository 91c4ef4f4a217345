"""The data's spin states, and the weights that take one term of the cross section out of them.

A term's weight is its polarisation, less the part that the other terms and a constant explain. So those
cancel whatever the luminosities are, and where the states are balanced it is the weight of least variance.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...config.modulations import TERMS, UNPOLARISED, Modulation
from ...config.periods import Period
from ...config.polarisation import BEAMS, Polarisation, state_name
from ...model.arrays import Floats, Mask
from ...plugin.systematic import Variation


class State(NamedTuple):
    """Events with the same signs of polarisation."""

    sample: str  # "" for pseudo-data and projections
    place: int  # among the states of that sample
    period: Period
    luminosity: float
    polarisation: Polarisation
    lepton: float  # the means over its luminosity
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

    def with_means(self, means: Floats) -> Self:
        lepton, hadron, product = means.tolist()
        return self._replace(lepton=lepton, hadron=hadron, product=product)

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
            flipped = flipped_terms(self.wanted, degrees)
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


def flipped_terms(wanted: Sequence[str], degrees: Mapping[str, Floats]) -> list[str]:
    """The terms whose polarisation has both signs, with those that are measured first."""
    return [term for term in (*wanted, *TERMS) if degrees[term].min() < 0 < degrees[term].max()]


def distinct_terms(terms: Sequence[str], degrees: Mapping[str, Floats]) -> list[str]:
    """The first term, and each further one that the states' signs can tell from those before it."""
    kept = [terms[0]]
    for term in terms[1:]:
        if np.linalg.matrix_rank(np.sign([degrees[each] for each in (*kept, term)])) > len(kept):
            kept.append(term)
    return kept


def _unexplained(term: str, others: Sequence[str], degrees: Mapping[str, Floats], shares: Floats) -> Floats:
    """A term's residuals from a least-squares fit of as many others as the states' signs can tell from it."""
    columns = [degrees[other] for other in distinct_terms([term, *others], degrees)[1:]]
    design, roots = np.array(columns).reshape(-1, len(shares)).T, np.sqrt(shares)
    fit = np.linalg.lstsq(design * roots[:, None], degrees[term] * roots)[0]
    return np.asarray(degrees[term] - design @ fit)
