"""The modulations of a batch's entries, and the weights by which asymmetries are injected."""

from collections.abc import Callable

import numpy as np

from ..config.measurement import Measurement
from ..model.arrays import Floats, Integers
from ..model.errors import InputError, about
from .batch import Batch
from .binned_entries import Migrations, entries_at, migrations, values_at
from .entries import measured_entries, true_entries
from .plan import Plan
from .slices import TRUTH
from .spin_states import polarisations


def correlated_modulations(plan: Plan, name: str, level: str) -> int:
    """The number of a level's modulations whose covariances are recorded.

    Only data, and what may stand in for them, have a spin. Others keep the unpolarised modulations alone.
    """
    has_spin = level != TRUTH and (plan.slice.role == "data" or not plan.analysis.named("data"))
    return sum(has_spin or not each.is_polarised for each in plan.analysis.measurements[name].modulations)


def modulation_values(batch: Batch, name: str, level: str) -> list[Floats]:
    """Each modulation, for the entries that count at a level."""
    return batch.once(("modulations", name, level), lambda: _values(batch, name, level))


def _values(batch: Batch, name: str, level: str) -> list[Floats]:
    settings, binned = batch.plan.analysis.measurements[name], entries_at(batch, name, level)
    per, values = settings.per, []
    entries = true_entries(batch.truth, per) if level == TRUTH else measured_entries(batch, level, per)
    assert entries is not None  # only generated events have their true level filled
    for modulation in settings.modulations:
        with about(f"asymmetry {modulation.name!r}"):
            values.append(values_at(entries, modulation.formula, binned.rows)[binned.counted])
            if not np.isfinite(values[-1]).all():
                raise InputError("it is NaN or infinite for some entries; cut those away")
    return values


def injection(
    settings: Measurement, true: Callable[[str], Floats], spin: Callable[[str], Floats | float]
) -> Floats:
    """1 + Σ polarisations × amplitude × modulation, from the true values of formulas and each term's spin."""
    terms = []
    for modulation, amplitude in settings.injected.items():
        with about(f"inject {modulation.name!r}"):
            terms.append(spin(modulation.term) * np.nan_to_num(true(amplitude) * true(modulation.formula)))
    return np.asarray(1 + sum(terms))


def injected_weights(batch: Batch, name: str, entries: Migrations) -> Floats | None:
    """The factor on each migration of simulated data. It is 1 for the events that make the response.

    Each entry has its own, since no weight of an event gives all its hadrons their asymmetries.
    """
    plan, settings = batch.plan, batch.plan.analysis.measurements[name]
    is_dealt = plan.slice.role == "simulation" and plan.shares.pseudo_data
    if not settings.inject or batch.is_predicting or not (is_dealt or plan.slice.role == "data"):
        return None
    if entries.true is None:
        raise InputError(f"measurements.{name}.inject: these data have no truth to inject asymmetries by")

    def spin(term: str) -> Floats | float:
        if plan.polarisation is None:
            return 1.0
        beams = batch.truth.once("polarisations", lambda: polarisations(plan, batch.events))
        return np.asarray(plan.polarisation.of_term(term, *beams[:, entries.event]))

    weights = injection(settings, entries.true, spin)
    if is_dealt:
        weights = np.where(batch.truth.is_main[entries.event], 1, weights)
    if (weights[entries.inside] < 0).any():
        raise InputError(f"measurements.{name}.inject: these amplitudes make the cross section negative")
    return np.maximum(weights, 0)  # a model may run wild outside the bins


def counted_entries(batch: Batch, name: str, level: str) -> tuple[Integers, Integers, Floats]:
    """The event and bin of each entry that counts, and how much it counts: 1, but for any injection."""
    entries = entries_at(batch, name, level)
    event, place = entries.event[entries.counted], entries.bin[entries.counted]
    injected = None
    if level != TRUTH and batch.plan.analysis.measurements[name].inject:
        injected = injected_weights(batch, name, migrations(batch, name, level))
    return event, place, np.ones(len(event)) if injected is None else injected[: len(event)]
