"""A run's spin states, with the polarisations that were stated or that its events carry."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...config.modulations import UNPOLARISED, Modulation
from ...config.polarisation import BEAMS, Polarisation
from ...fill.output import lookup
from ...fill.slices import NOMINAL
from ...model.arrays import Floats
from ...model.errors import InputError, about, require
from .product_table import ProductTable
from .run import RunRecord, SliceRecord
from .spin_states import SpinStates, State, distinct_terms, flipped_terms

MEANS = (["lepton"], ["hadron"], BEAMS)  # the products of polarisations that a state has the means of
ROUNDS = 20
LEAST_RATE = 0.02  # relative to the mean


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
    spin = _over_luminosity(spin, [_by_size(run, state) for state in states])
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
    """Those of the lepton, the hadron and their product, over the events of one state."""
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
    return [table(*product)[place] / count for product in MEANS]


class Sized(NamedTuple):
    """A state's selected events, in narrow bins of the sizes of their polarisations."""

    counts: Floats
    means: Floats  # the MEANS of each bin, as rows


def _by_size(run: RunRecord, state: State) -> Sized | None:
    for record in run.records_of([state.sample]):
        if (sums := lookup(record.sums, "asymmetries", NOMINAL, "polarisation by size")) is not None:
            table = ProductTable.of(sums)
            if (own := (table.cells // sums.shape[1] == state.place) & (table() > 0)).any():
                return Sized(table()[own], np.transpose([table(*each)[own] / table()[own] for each in MEANS]))
    return None


def _over_luminosity(spin: SpinStates, by_size: Sequence[Sized | None]) -> SpinStates:
    """The states with their polarisations averaged over the luminosity, and not over the events.

    An asymmetry gives more events to some sizes of the polarisation. So each event counts by the inverse of
    its rate, which the states' numbers of events show. Those two steps take turns.
    """
    sized, states = [each for each in by_size if each is not None], list(spin.states)
    if len(sized) < len(states):  # no size varies, or a state has no selected event
        return spin
    for period in spin.periods:
        own, degrees = np.flatnonzero(period).tolist(), {t: each[period] for t, each in spin.degrees.items()}
        terms = distinct_terms([UNPOLARISED, *flipped_terms(spin.wanted, degrees)], degrees)
        rates = np.array([sized[n].counts.sum() for n in own]) / spin.shares[own]
        designs = {
            n: np.array([_degrees(states[n].with_means(m), terms) for m in sized[n].means]) for n in own
        }
        for _ in range(ROUNDS):
            fit = np.linalg.lstsq([_degrees(states[n], terms) for n in own], rates / rates.mean())[0]
            for n in own:
                luminosities = sized[n].counts / np.maximum(designs[n] @ fit, LEAST_RATE)
                states[n] = states[n].with_means(luminosities @ sized[n].means / luminosities.sum())
    return replace(spin, states=states)


def _degrees(state: State, terms: Sequence[str]) -> list[float]:
    return [state.degree(term) for term in terms]
