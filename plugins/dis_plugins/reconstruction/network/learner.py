"""The `dnn` method: its options, and what it takes from simulated events."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dis_framework import Beams, Events, Floats, InputError, Learned, Quantity, Side, observe
from dis_framework.model.errors import about
from dis_framework.model.randomness import mix
from dis_framework.plugin.protocols import Progress
from dis_framework.plugin.registry import name_of

from ..extras import KINEMATICS, estimated
from ..hermetic import NEEDS_ALL_HADRONS
from ..weighting import levelled
from .encoding import Encoding, complete
from .features import REQUIRED, STANDARD
from .fitting import fitted, require
from .inputs import HEMISPHERE, input_columns
from .lists import Names, Observables, Sizes
from .network import Network
from .particles import FIELDS, OWNER, PREFIX
from .presets import PRESETS, Preset

MAX_LAYERS = 32
MAX_EPOCHS = 100_000
PARTICLE_INPUTS = ("particles", "lepton_phi")


@dataclass(frozen=True)
class NetworkLearner:
    """A neural network for x, y, Q² and further observables, each with a width per event.

    Attributes:
        preset: "particles" also learns from each hadron, and "paper" is the network of arXiv:2110.05505.
        inputs: The measured columns to use; by default the standard ones that the sample has.
        observables: Further targets: names of true columns or of observables, or your own functions.
        hidden: The sizes of the hidden layers.
        epochs: The length of the training.
        patience: Stop after this many epochs without a lower validation loss.
        learning_rate: At the top of the schedule.
    """

    preset: Literal["small", "particles", "paper"] = "small"
    inputs: Names | None = None
    observables: Observables = ()
    hidden: Sizes | None = None
    epochs: int | None = None
    patience: int | None = None
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        if self.inputs is not None and (missing := [name for name in REQUIRED if name not in self.inputs]):
            raise InputError(f"the inputs must include {', '.join(missing)}")
        if len(set(self._names)) < len(self._names):
            raise InputError("name each observable once, and leave out x, y and q2, which are always learned")
        recipe = self._recipe
        if not 1 <= len(recipe.hidden) <= MAX_LAYERS or min(recipe.hidden) < 1:
            raise InputError(f"hidden lists the sizes of 1 to {MAX_LAYERS} layers, each of one node or more")
        recipe.sizes(len(REQUIRED), len(self._names))
        if not 1 <= recipe.epochs <= MAX_EPOCHS:
            raise InputError(f"epochs must be from 1 to {MAX_EPOCHS:,}, not {recipe.epochs}")
        if self.patience is not None and self.patience < 1:
            raise InputError(f"patience must be one epoch or more, not {self.patience}")
        if not 0 < recipe.learning_rate <= 1:
            raise InputError(f"learning_rate must be above 0 and at most 1, not {recipe.learning_rate}")

    @property
    def _names(self) -> tuple[str, ...]:
        return (*KINEMATICS, *map(name_of, self.observables))

    @property
    def quantities(self) -> dict[str, Quantity]:
        return estimated(self._names)

    @property
    def _recipe(self) -> Preset:
        preset = PRESETS[self.preset]
        return replace(
            preset,
            hidden=preset.hidden if self.hidden is None else tuple(self.hidden),
            epochs=preset.epochs if self.epochs is None else self.epochs,
            learning_rate=preset.learning_rate if self.learning_rate is None else self.learning_rate,
        )

    def _input_names(self, measured: Side) -> list[str]:
        """By default the standard columns that the sample has, and hemispheres for further observables."""
        available = measured.fields
        needed = [*(self.inputs or REQUIRED), *(PARTICLE_INPUTS if self._recipe.particle_layers else ())]
        if missing := [name for name in needed if name not in available]:
            raise InputError(
                f"the network needs {', '.join(missing)}; the events have {', '.join(available)}"
            )
        offered = (*STANDARD, "particles") if self.observables else STANDARD
        names = list(self.inputs or (name for name in offered if name in available))
        if "particles" in names:
            names = [name for name in names if name != "particles"] + list(HEMISPHERE)
        if self._recipe.particle_layers and (hadrons := measured.hadrons) is not None:
            if not np.isfinite(measured["lepton_phi"]).any():
                raise InputError("the particles are seen from the lepton, but no event has a lepton_phi")
            names += ["lepton_phi", OWNER, *(PREFIX + field for field in FIELDS if field in hadrons)]
        return list(dict.fromkeys(names))

    def _targets(self, events: Events) -> dict[str, Floats]:
        truth, kinematics = events.truth, events.true_kinematics
        assert truth is not None
        targets = {name: np.log(truth[name]) for name in KINEMATICS}
        for observable in self.observables:
            name = name_of(observable)
            with about(f"the events have no true_{name}"):
                targets[name] = truth[name] if name in truth else observe(observable, kinematics, truth)
            if (maximum := self.quantities[name].maximum) is not None:
                targets[name] = np.minimum(targets[name], maximum)
        return targets

    def learn(self, simulation: Events, seed: int, progress: Progress) -> Learned:
        simulation.beams.require_collider(NEEDS_ALL_HADRONS)
        names = self._input_names(simulation.measured)
        # Sorting by a hash shuffles, and makes the result independent of the order of the files.
        order = np.argsort(mix(simulation.key, seed), kind="stable")
        events = simulation[order[complete(simulation.measured)[order]]]
        require(len(events), "events with a lepton and hadrons")
        targets, columns = self._targets(events), input_columns(events.measured, names)
        encoding, recipe = Encoding.of(self.preset, events.beams, columns), self._recipe
        q2 = 4 * events.beams.e0 * columns["lepton_energy"] * np.cos(0.5 * columns["lepton_theta"]) ** 2
        weights = levelled(events.weight, q2)
        patience = self.patience or max(recipe.epochs // 2, 1)
        network, history = fitted(encoding, columns, targets, weights, recipe, patience, seed, progress)
        needs = dict.fromkeys(name if name in events.measured else "particles" for name in encoding.names)
        return Learned(tuple(needs), *network.stored(), history)

    def restore(self, learned: Learned, beams: Beams) -> Network:
        return Network.restored(learned, beams)
