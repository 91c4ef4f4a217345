"""Changes to what a detector measured. Corrections, systematics and the calibration all make them here."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..model.arrays import Floats, Keys
from ..model.entries import COMPONENTS, Entries
from ..model.errors import InputError
from ..model.events import Events
from ..model.quantity import STANDARD, Quantity, standard_quantity
from ..model.randomness import mix
from ..model.readonly import Deferred
from ..model.side import Side

Known = Mapping[str, Quantity]  # the quantities that an analysis declares, cuts on or bins
Amount = Floats | float  # one for each event, or for all

UNKNOWN_SCALE = (
    "nothing says whether the column {0} follows the energy scales. Under [quantities], write "
    '{0} = {{ like = "hfs_pt" }} (or "lepton_energy") if it does, '
    'and else {0} = {{ scales_with = "nothing" }}'
)
NO_PARTICLES = "the column {0} cannot follow a change of single particles; make it an observable of them"


def _following(side: Side, known: Known, scale: str) -> list[str]:
    return [name for name in side if (known.get(name) or standard_quantity(name)).scales_with == scale]


def with_lepton_energy(events: Events, known: Known, factor: Amount) -> Events:
    """Every column that follows the lepton's energy, times a factor."""
    side = events.measured
    return events.with_columns(**{n: side[n] * factor for n in _following(side, known, "lepton_energy")})


def with_lepton_theta(events: Events, known: Known, step: Amount) -> Events:
    """Every column that follows the lepton's polar angle, plus some radians."""
    side = events.measured
    return events.with_columns(**{n: side[n] + step for n in _following(side, known, "lepton_theta")})


def with_hadron_energy(events: Events, known: Known, factor: Amount, sigma: Amount | None = None) -> Events:
    """The hadrons' momenta times a factor. A boost along the beam may then give their Σ another one."""
    side = events.measured
    changed: dict[str, Any] = {n: side[n] * factor for n in _following(side, known, "hadron_energy")}
    boost = None if sigma is None else sigma / factor
    if boost is not None and "hfs_sigma" in side:
        # Their summed energy is mostly the remnant's, of which Σ says nothing. So it keeps the first factor.
        changed["hfs_sigma"] = side["hfs_sigma"] * sigma
    if "particles" in side.fields:
        changed["particles"] = Deferred(_scaled_hadrons, side, factor, boost)
    return events.with_columns(**changed)


def _boosted(energy: Floats, pz: Floats, boost: Amount) -> tuple[Floats, Floats]:
    """E and p_z after E − p_z has grown by a factor."""
    plus, minus = (energy + pz) / boost, (energy - pz) * boost
    return (plus + minus) / 2, (plus - minus) / 2


def _scaled_hadrons(side: Side, factor: Amount, boost: Amount | None) -> Entries:
    hadrons = side.hadrons
    assert hadrons is not None

    def of_each(amount: Amount) -> Amount:
        return hadrons.spread(amount) if np.ndim(amount) else amount

    scaled = scaled_particles(hadrons, of_each(factor))
    if boost is None:
        return scaled
    energy, pz = _boosted(scaled["energy"], scaled["pz"], of_each(boost))
    return scaled.with_columns(energy=energy, pz=pz)


def scaled_particles(particles: Entries, factor: Amount) -> Entries:
    """Their four-momenta times a factor, which may be one for each."""
    return particles.with_columns(**{name: particles[name] * factor for name in COMPONENTS})


def particle_keys(events: Events, particles: Entries) -> Keys:
    """A key for each particle's random numbers."""
    place = np.arange(particles.offsets[-1]) - particles.spread(particles.offsets[:-1])
    return mix(particles.spread(events.key), place)


def with_particles(events: Events, known: Known, particles: Entries) -> Events:
    """Other hadrons. The standard sums follow them, and a user's own can no longer be read."""
    summed = _following(events.measured, known, "hadron_energy")
    return events.with_columns(particles=particles, **_barred(events.measured, summed, NO_PARTICLES))


def without_unknown_scales(events: Events, known: Known, names: Iterable[str]) -> Events:
    """Events in which it is an error to read those of some columns that may or may not be energies."""
    described = {n: known.get(n) or standard_quantity(n) for n in names if n in events.measured}
    unknown = [n for n, q in described.items() if not q.scales_with and (q.unit is None or "eV" in q.unit)]
    return events.with_columns(**_barred(events.measured, unknown, UNKNOWN_SCALE))


def _barred(side: Side, names: Iterable[str], reason: str) -> dict[str, Deferred[Floats]]:
    return {n: Deferred(_if_whole, side, n, reason.format(n)) for n in names if n not in STANDARD}


def _if_whole(side: Side, name: str, reason: str) -> Floats:
    """Whole numbers are counts, flags or labels, and follow no scale."""
    if (np.nan_to_num(side[name]) % 1).any():
        raise InputError(reason)
    return side[name]
