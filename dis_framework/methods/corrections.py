"""Applying an analysis's corrections to simulated events.

Scales and smearing come first, and read the events as they were stored. Weights and efficiencies come after
those and after any systematic, and read what the selection will see.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ..config.analysis import Analysis
from ..config.corrections import CALIBRATION, KINDS, Correction, Value, modes_of
from ..model.arrays import Floats, Keys
from ..model.entries import Entries
from ..model.errors import InputError, about, unknown
from ..model.events import TRUTH_PREFIX, Events
from ..model.formula import Formula
from ..model.kinematics import Kinematics
from ..model.randomness import normal, uniform
from ..physics import detector_changes as changes
from ..physics import laboratory
from ..physics.balances import ANGLES
from ..plugin.protocols import Learner, Observable, Reconstruction
from ..plugin.systematic import Variation
from .correction_values import Loaded, Lookup, evaluated, loaded
from .quantities import KINEMATIC, Quantities
from .reconstruction import reconstruct

LEAST_FACTOR = 0.05  # of a smearing, however far out in its tail
# What each kind multiplies: the lepton's energy E, or the hadrons' Σ and T.
MULTIPLIES = {
    **dict.fromkeys(("lepton_energy", "lepton_resolution"), "E"),
    **dict.fromkeys(("hadron_energy", "hadron_resolution"), "ΣT"),
    **dict.fromkeys(("hadron_sigma", "sigma_resolution"), "Σ"),
    **dict.fromkeys(("hadron_pt", "pt_resolution"), "T"),
}
Steps = Mapping[str, float]  # in units of its error, by the name of a correction or of a mode


def mode_name(number: int) -> str:
    return f"{CALIBRATION} {number + 1}"


def with_amounts(events: Events, known: changes.Known, amounts: Mapping[str, tuple[str, Floats]]) -> Events:
    """Events under some scales, smearings and turns. Each has a name, its kind and its value per event."""
    factors: dict[str, Floats] = {}
    for name, (kind, values) in amounts.items():
        if kind == "lepton_theta":
            events = changes.with_lepton_theta(events, known, values)
        if MULTIPLIES.get(kind) in ("Σ", "T"):
            with about(f"corrections.{name}"):
                events.beams.require_collider("it has no hadronic sums; use hadron_energy")
        for what in MULTIPLIES.get(kind, ""):
            factors[what] = factors.get(what, 1.0) * _factor(name, kind, values, events.key)
    if "E" in factors:
        events = changes.with_lepton_energy(events, known, factors["E"])
    if factors.keys() & {"Σ", "T"}:
        events = changes.with_hadron_energy(events, known, factors.get("T", 1.0), factors.get("Σ", 1.0))
    return events


def _factor(name: str, kind: str, values: Floats, keys: Keys) -> Floats:
    if not kind.endswith("resolution"):
        return values
    factor, rows = np.ones(len(keys)), np.flatnonzero(values != 0)
    factor[rows] = np.maximum(1 + values[rows] * normal(keys[rows], zlib.crc32(name.encode())), LEAST_FACTOR)
    return factor


class Ready(NamedTuple):
    """A correction with its files read."""

    settings: Correction
    values: Mapping[str, Value | Loaded]  # by "value", "error", "up" and "down"

    @classmethod
    def of(cls, settings: Correction) -> Self:
        given = {key: getattr(settings, key) for key in ("value", "error", "up", "down")}
        return cls(settings, {key: loaded(value) for key, value in given.items() if value is not None})


@dataclass(frozen=True, eq=False)
class Corrections:
    """The corrections of one sample, with all that their values may read."""

    by_name: Mapping[str, Ready] = field(default_factory=dict)
    known: changes.Known = field(default_factory=dict)
    methods: Mapping[str, Reconstruction] = field(default_factory=dict)
    observables: Mapping[str, Observable] = field(default_factory=dict)
    formulas: Mapping[str, Formula] = field(default_factory=dict)

    def of_sample(self, analysis: Analysis, sample: str) -> Self:
        return replace(self, by_name={n: self.by_name[n] for n in analysis.corrections_of(sample)})

    def are_moved_by(self, steps: Steps) -> bool:
        has_modes = bool(modes_of({name: ready.settings for name, ready in self.by_name.items()}))
        return any(name in self.by_name or (has_modes and name.startswith(CALIBRATION)) for name in steps)

    def _of(self, per: str, *kinds: str) -> dict[str, str]:
        """The kind of each such correction, by name."""
        settings = {name: ready.settings for name, ready in self.by_name.items()}
        return {name: each.kind for name, each in settings.items() if each.per == per and each.kind in kinds}

    def move_the_detector(self, steps: Steps) -> bool:
        """Whether some steps change anything but weights."""
        return not steps.keys() <= self._of("event", "efficiency", "vertex_weight", "truth_weight").keys()

    def detector(self, events: Events, steps: Steps) -> Events:
        """The events with their particles, scales, resolutions and angle corrected."""
        lookup = self._lookup(events)
        amounts = {
            name: (kind, self._values(name, steps, lookup, len(events)))
            for name, kind in self._of("event", *MULTIPLIES, "lepton_theta").items()
        }
        events = with_amounts(self._with_particles(events, steps), self.known, amounts)
        if any(kind in MULTIPLIES for kind, _ in amounts.values()):
            return changes.without_unknown_scales(events, self.known, self.known)
        return events

    def _with_particles(self, events: Events, steps: Steps) -> Events:
        if not (kinds := self._of("particle", *KINDS)):
            return events
        if (hadrons := events.measured.hadrons) is None:
            raise InputError(f"corrections.{next(iter(kinds))}: these events have no measured particles")
        lookup, keys = self._particle_lookup(events, hadrons), changes.particle_keys(events, hadrons)
        factor, is_kept = np.ones(len(keys)), np.ones(len(keys), dtype=bool)
        for name, kind in kinds.items():
            values = self._values(name, steps, lookup, len(keys))
            if kind != "efficiency":
                factor *= _factor(name, kind, values, keys)
            elif name not in steps and values.max(initial=0) > 1:
                raise InputError(f"corrections.{name}: no particle can be added, so it cannot be above 1")
            else:
                is_kept &= uniform(keys, zlib.crc32(name.encode())) < values
        return changes.with_particles(
            events, self.known, changes.scaled_particles(hadrons, factor).select(is_kept)
        )

    def weights_before_cuts(self, events: Events) -> Floats:
        """The weights that add up to the sample's cross section, which the vertex's place cannot change."""
        lookup, weight = self._lookup(events), events.weight
        for name in self._of("event", "vertex_weight"):
            weight = weight * self._values(name, {}, lookup, len(events))
        return weight

    def weighted(self, events: Events, steps: Steps) -> tuple[Events, Floats | None]:
        """The events with the weights that the detector keeps, and the weights that it loses, if any."""
        lookup = self._lookup(events)

        def product(*kinds: str) -> Floats | None:
            factors = [self._values(name, steps, lookup, len(events)) for name in self._of("event", *kinds)]
            return np.prod(factors, axis=0) if factors else None

        factor, efficiency = product("vertex_weight", "truth_weight"), product("efficiency")
        weight = events.weight if factor is None else events.weight * factor
        if efficiency is None:
            return (events if factor is None else events.with_columns(weight=weight)), None
        return events.with_columns(weight=weight * efficiency), weight * (1 - efficiency)

    def _values(self, name: str, steps: Steps, lookup: Lookup, count: int) -> Floats:
        """One correction's values. Where an input is absent, as with no lepton, it does nothing."""
        settings, values = self.by_name[name]
        kind, step = KINDS[settings.kind], steps.get(name, 0.0)
        with about(f"corrections.{name}"), np.errstate(all="ignore"):
            side = "up" if step > 0 else "down"
            result = evaluated(values[side if step and side in values else "value"], lookup, count)
            kind.check(result)
            if step and "error" in values:
                result += step * np.nan_to_num(evaluated(values["error"], lookup, count))
            for curve in modes_of({name: settings}).values():
                moves = np.array([steps.get(mode_name(n), 0.0) for n in range(len(curve.modes))])
                if moves.any():
                    change = np.interp(lookup(curve.along), curve.at, moves @ np.array(curve.modes))
                    is_smearing = settings.kind.endswith("resolution")
                    result = np.sqrt(np.maximum(result**2 + change, 0)) if is_smearing else result + change
        return np.where(np.isnan(result), kind.neutral, result.clip(*kind.limits))

    def _lookup(self, events: Events) -> Lookup:
        """Measured columns, observables, formulas, the two angles, `true_x` and the like, and `el.q2`."""

        def measured(kinematics: Kinematics) -> Quantities:
            return Quantities(kinematics, events.measured, self.observables, self.formulas, by_label)

        def by_label(label: str) -> Quantities | None:
            if label not in self.methods:
                return None
            if isinstance(self.methods[label], Learner):
                raise InputError(f"{label} is trained on the corrected events; take another method")
            return measured(reconstruct(events, self.methods[label]))

        def at(x: float, y: float) -> Quantities:
            """With the same kinematics in every event."""
            ones = np.ones(len(events))
            return measured(Kinematics(x * ones, y * ones, x * y * events.beams.s * ones))

        def of_no_method(name: str) -> Floats:
            without = at(np.nan, np.nan)
            values, inputs = without[name], without.inputs(name)
            # An observable does not say what it reads, so try it with some kinematics.
            is_unclear = not inputs.isdisjoint(self.observables) and np.isnan(values).all()
            if not inputs.isdisjoint(KINEMATIC) or (is_unclear and not np.isnan(at(0.1, 0.3)[name]).all()):
                raise InputError(
                    f"{name} depends on the method; say which, as in el.{name}, or take true_{name}"
                )
            return values

        def lookup(name: str) -> Floats:
            if name in events.measured:
                return events.measured[name]
            if name in ANGLES:
                return ANGLES[name](events.measured)
            if name.startswith(TRUTH_PREFIX):
                if events.truth is None:
                    raise InputError("these events have no truth; list the samples that it is meant for")
                true = Quantities(events.true_kinematics, events.truth, self.observables, self.formulas)
                return true[name.removeprefix(TRUTH_PREFIX)]
            return of_no_method(name)

        return lookup

    def _particle_lookup(self, events: Events, hadrons: Entries) -> Lookup:
        of_event, lab = self._lookup(events), laboratory.in_laboratory(hadrons, events.beams)

        def lookup(name: str) -> Floats:
            if name in hadrons or name in lab:
                return np.asarray((hadrons if name in hadrons else lab)[name], dtype=np.float64)
            if name in ("pt", "p", "eta", "phi"):
                raise unknown("field of a particle", name, {*hadrons, *lab})
            return hadrons.spread(of_event(name))

        return lookup


def error_variations(corrections: Mapping[str, Correction]) -> dict[str, list[Variation]]:
    """Up and down, for each correction that has an error."""
    return {
        name: [Variation(steps={name: step}, roles=KINDS[each.kind].roles) for step in (1.0, -1.0)]
        for name, each in corrections.items()
        if each.has_error
    }


def mode_variations(corrections: Mapping[str, Correction]) -> dict[str, list[Variation]]:
    """One side for each mode of a calibration. Only unbinned measurements need them."""
    count = max((len(curve.modes) for curve in modes_of(corrections).values()), default=0)
    return {mode_name(n): [Variation(steps={mode_name(n): 1.0})] for n in range(count)}
