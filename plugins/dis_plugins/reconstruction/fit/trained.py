"""The fit whose likelihood and prior are learned from simulation."""

from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from dis_framework import Beams, Events, InputError, Kinematics, Learned, Quantity, Side
from dis_framework.model.randomness import mix, uniform
from dis_framework.plugin.protocols import Progress

from ..extras import KINEMATICS
from ..hermetic import NEEDS_ALL_HADRONS
from ..weighting import levelled, scaled_to_worth, worth
from . import calibration, response
from .curves import Curves
from .mean import EXTRAS, Moments, as_kinematics, moments
from .model import INPUTS, Grid, Guide, Model
from .prior import learn_prior, prior_tables

FORMAT = 2
GRID = Grid(rows=7, columns=12, reach=7.0)
FIRST_GRID = Grid(rows=8, columns=16, reach=9.0)  # of format 1, whose widths are calibrated on it
LEAST_EVENTS = 2000
VALIDATION_SHARE, MOST_VALIDATION_EVENTS = 0.25, 40_000
VALIDATION_STREAM = 7301
TRAINED_EXTRAS = MappingProxyType(EXTRAS | {"p_value": Quantity("p-value", "$p$-value", "", maximum=1.0)})


@dataclass(frozen=True, eq=False)
class TrainedFit:
    """The posterior mean of ln x, ln y and ln Q², tails clipped, with calibrated widths and a p-value."""

    learned: Learned
    name = "kf"
    quantities = TRAINED_EXTRAS

    def _curves(self, name: str) -> Curves:
        return Curves.restored(name, self.learned.parameters)

    @cached_property
    def model(self) -> Model:
        return Model(
            energy=response.response_table(self._curves("energy")),
            theta_width=response.theta_table(self._curves("theta")),
            hadrons=response.response_table(self._curves("hadrons")),
            prior=prior_tables(self._curves("prior"), self.learned.settings["cut_blur"]),
            guide=Guide(**self.learned.settings["guide"]),
            grid=Grid(*self.learned.settings.get("grid", FIRST_GRID)),
        )

    def __call__(self, measured: Side) -> Kinematics:
        results = moments(self.model, measured)
        widths = [
            calibration.width(self._curves(f"width_{name}"), results, j) for j, name in enumerate(KINEMATICS)
        ]
        p_value = calibration.p_value(self.learned.parameters["agreement"], results)
        return as_kinematics(results, measured.beams, results.centre, widths, p_value=p_value)


def _require_enough(events: Events) -> None:
    if (count := worth(events.weight)) < LEAST_EVENTS:
        weighted = f", which by their weights are worth {count:,.0f}" if round(count) < len(events) else ""
        raise InputError(
            f"it needs {LEAST_EVENTS:,} events with a lepton, hadrons and a true y below 1, but has "
            f"{len(events):,}{weighted}; simulate more, or assume a detector (detector=)"
        )


def _require_right_beams(events: Events) -> None:
    """Q²/(x y) is s but for radiation, which only lowers it."""
    truth = events.true_kinematics
    typical, highest = np.quantile(truth.q2 / (truth.x * truth.y), [0.5, 0.99])
    if typical > 1.05 * events.beams.s or highest < 0.9 * events.beams.s:
        raise InputError(
            f"the true Q²/(x y) is typically {typical:,.0f} GeV², but {events.beams} has s = "
            f"{events.beams.s:,.0f} GeV²; check the beams and the truth columns"
        )


@dataclass(frozen=True)
class FitLearner:
    """Learns the response to the lepton and the hadrons, and the prior."""

    name = "kf"
    quantities = TRAINED_EXTRAS
    without_training = "name the detector to assume (detector=, --assume-detector)"

    def learn(self, simulation: Events, seed: int, progress: Progress) -> Learned:
        simulation.beams.require_collider(NEEDS_ALL_HADRONS)
        events = response.trainable(simulation)
        _require_enough(events)
        _require_right_beams(events)
        share = min(VALIDATION_SHARE, MOST_VALIDATION_EVENTS / len(events))
        held_out = uniform(mix(events.key, seed), VALIDATION_STREAM) < share
        training, validation = events[~held_out], events[held_out]
        if min(len(training), len(validation)) < LEAST_EVENTS / 10:
            raise InputError("the simulation repeats the same few events; give it distinct ones")

        pairs = response.Pairs.of(training)
        pairs = pairs._replace(weight=levelled(pairs.weight, training.true_kinematics.q2))
        steps = {
            "hadrons": response.learn_hadrons,
            "energy": response.learn_energy,
            "theta": response.learn_theta,
        }
        parameters: dict[str, Any] = learn_prior(training, scaled_to_worth(training.weight)).stored("prior")
        for done, (name, step) in enumerate(steps.items(), 1):
            progress(done, len(steps) + 2)
            parameters |= step(pairs).stored(name)
        progress(len(steps) + 1, len(steps) + 2)
        settings = {
            "format": FORMAT,
            "grid": list(GRID),
            "guide": response.learn_guide(pairs)._asdict(),
            "cut_blur": response.q2_blur(pairs),
        }

        results = moments(TrainedFit(Learned(INPUTS, parameters, settings)).model, validation.measured)
        fitted = np.isfinite(results.mean[0])
        if fitted.mean() < 0.5:
            raise InputError("the measurements do not follow the truth; check the columns and their units")
        results, validation = Moments(*(part[..., fitted] for part in results)), validation[fitted]
        weight = levelled(validation.weight, results.centre[2])
        for j, name in enumerate(KINEMATICS):
            truth = getattr(validation.true_kinematics, name)
            parameters |= calibration.learn_width(results, j, truth, weight).stored(f"width_{name}")
        parameters["agreement"] = calibration.learn_agreement(results, validation.weight)
        progress(len(steps) + 2, len(steps) + 2)
        return Learned(INPUTS, parameters, settings)

    def restore(self, learned: Learned, beams: Beams) -> TrainedFit:
        if learned.settings.get("format") not in (1, FORMAT):
            raise InputError("another version of dis-framework trained this kf model; train it again")
        return TrainedFit(learned)
