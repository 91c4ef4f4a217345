"""The two recipes: our small network and the published one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from dis_framework import Beams

from .features import Columns, Features, logarithmic, published


@dataclass(frozen=True)
class Preset:
    features: Callable[[Columns, Beams], Features]
    hidden: tuple[int, ...]
    deep_activation: str  # of every hidden layer after the first, which has a ReLU
    predicts_width: bool  # otherwise every event gets the same one
    huber_delta: float  # in predicted widths, or else in units of the spread of the target
    optimiser: Literal["muon", "adam"]
    learning_rate: float  # at the top of the cosine schedule
    batch_size: int
    epochs: int

    def activations(self, depth: int) -> list[str]:
        return ["relu"] + [self.deep_activation] * (depth - 1)


PRESETS = {
    "small": Preset(
        features=logarithmic,
        hidden=(64, 64, 64),
        deep_activation="relu",
        predicts_width=True,
        huber_delta=1.5,
        optimiser="muon",
        learning_rate=0.02,
        batch_size=512,
        epochs=20,
    ),
    "paper": Preset(
        features=published,
        hidden=(64, 128, 512, 1024, 512, 128, 64),
        deep_activation="selu",
        predicts_width=False,
        huber_delta=0.01,
        optimiser="adam",
        learning_rate=5e-4,
        batch_size=1024,
        epochs=50,
    ),
}
