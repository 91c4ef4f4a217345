"""Whether and how a measurement can be corrected to the Born level, given what its events are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...measure.spectra.cross_section import WHOLE, is_inclusive, limits
from ...model.arrays import Floats
from ...model.binning import Binning
from ...model.errors import InputError
from ...model.origin import Origin
from ...physics.integration import nodes
from ...physics.theory import Prediction
from .born_sample import BornSample, born_sample, born_sample_obstacle
from .conditions import Conditions
from .radiation import alpha_runs, radiation_mismatch, simulation_radiates
from .run import RunRecord
from .weighting import Weighting

# Where leading logarithms describe a fixed target's radiation. Beyond, the elastic tail and the resonances
# take over. A muon's logarithm is smaller, so the terms without it matter sooner.
GREATEST_Y = {"e": 0.9, "mu": 0.7}
LEAST_W = 2.0  # GeV


class BornLevel(NamedTuple):
    """The way from a measurement's data to the Born level.

    Attributes:
        theory: None if no theory can integrate the bins, which then need a `sample`.
        radiates: Whether the lepton beam radiates.
        alpha_runs: Whether α runs in the data.
        sample: If given, it makes the correction in place of the theory.
    """

    theory: Prediction | None
    radiates: bool = True
    alpha_runs: bool = True
    sample: BornSample | None = None


def born_level_of(weighting: Weighting, name: str, conditions: Conditions) -> BornLevel | str | None:
    """The way there; or what stands in it; or None where nobody would expect a Born level."""
    run, analysis = weighting.run, weighting.analysis
    settings, has_sample = analysis.measurements[name], bool(run.with_role("born"))
    kinematic = WHOLE.keys() - analysis.observables.keys()  # a user's own w is not the theory's
    has_kinematic_bins = settings.is_of_events and set(settings.truth.names) <= kinematic
    if conditions.luminosity is None or not (has_kinematic_bins or has_sample):
        return None
    further_cuts = sorted(conditions.phase_space.keys() - kinematic)
    has_theory = (
        has_kinematic_bins and not further_cuts and is_inclusive(settings.truth, conditions.phase_space)
    )
    if not has_theory and not has_sample:
        if not further_cuts:
            return "a theory needs a lower limit of q2 under [phase_space]"
        return (
            f"a theory cannot cut on {' or '.join(further_cuts)}. Keep the phase space to x, y, q2 and w, "
            'or add a sample with role = "born"'
        )
    if conditions.current is None:
        return (
            'most selected events have no lepton. Set current = "charged" or "neutral" under [cross_section]'
        )
    if mismatch := radiation_mismatch(run):
        return mismatch
    radiates, has_alpha = bool(simulation_radiates(run)), conditions.current == "neutral"
    if has_sample and (obstacle := born_sample_obstacle(weighting, name, has_alpha)):
        return obstacle
    origin, by_model = run.with_role("simulation")[0].origin, radiates and not has_sample
    if by_model and (obstacle := _leading_log_obstacle(origin, settings.truth, conditions)):
        return obstacle
    return BornLevel(
        analysis.cross_section.theory(conditions.current) if has_theory else None,
        radiates,
        has_alpha and alpha_runs(run, "data"),
        born_sample(weighting, name, has_alpha) if has_sample else None,
    )


def of_other_generator(run: RunRecord, level: BornLevel | str | None, samples: Sequence[str]) -> BornLevel:
    """The way to the Born level for some samples' truth. It is `level` itself if they are like the data."""
    assert isinstance(level, BornLevel)  # as the result has a Born level
    record, simulated = run.records_of(samples)[0], run.with_role("simulation")[0]
    radiates = record.origin.radiative if record.radiative is None else record.radiative
    runs = record.origin.running_alpha and record.origin.current != "charged"
    if record.slice.role == "simulation":
        radiates = level.radiates
    if radiates is None:
        raise InputError("its events do not say whether they radiate; map true_e_gamma")
    if radiates and record.origin.truth_definition != simulated.origin.truth_definition:
        raise InputError("its truth has another definition than the simulation's")
    if (radiates, runs) == (level.radiates, level.alpha_runs):
        return level
    if level.theory is None:
        raise InputError("its radiation or its α is not that of the data, and no theory can correct for it")
    return BornLevel(level.theory, radiates, runs)


def _leading_log_obstacle(origin: Origin, binning: Binning, conditions: Conditions) -> str | None:
    """Why the built-in radiation cannot correct these bins, with the remedy."""
    beams = conditions.beams
    if origin.truth_definition != "hadronic":
        return 'these need the truth at the hadronic vertex, or a sample with role = "born"'
    if not beams.is_fixed_target:
        return None
    if origin.generator_cut == "lepton":
        return (
            "the simulation cuts on the bare lepton, and so lacks true events that radiate much. "
            'Add a sample with role = "born" from the same generator'
        )
    greatest_y = GREATEST_Y[beams.lepton_flavour]
    y, w = _greatest_y_and_least_w(binning, conditions)
    if (y <= greatest_y).all() and (w >= LEAST_W).all():
        return None
    return (
        f"on a fixed target the built-in radiation of {beams.lepton_species} is good only for y up to "
        f"{greatest_y:g} and W from {LEAST_W:g} GeV, and the bins reach beyond. Limit y and w under "
        '[phase_space], or add a sample with role = "born" from a generator that has the full radiation'
    )


def _greatest_y_and_least_w(binning: Binning, conditions: Conditions) -> tuple[Floats, Floats]:
    """The greatest y and the least W of each bin that has a part inside the phase space."""
    beams, ends = conditions.beams, limits(binning, conditions.phase_space)
    inside = np.unique(nodes(beams, radiative=False, **ends).region)
    (x_low, x_high), (q2_low, q2_high), (y_low, y_high), (w_low, _) = (e[inside].T for e in ends.values())
    with np.errstate(divide="ignore"):
        greatest_y = np.minimum(y_high, q2_high / (x_low * beams.s))
    # W² − M² in terms of each pair of x, y and Q².
    above_mass = q2_low * (1 / x_high - 1), y_low * beams.s * (1 - x_high), y_low * beams.s - q2_high
    return greatest_y, np.maximum(w_low, np.sqrt(beams.hadron_type.mass**2 + np.max(above_mass, axis=0)))
