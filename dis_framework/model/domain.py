"""The events that a trained model is meant for, and those that it has seen."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from .arrays import Keys, Mask
from .beams import Beams
from .errors import InputError
from .events import Events
from .side import Side

SKETCH_SIZE = 1024


@dataclass(frozen=True, eq=False)
class Domain:
    """The events that a trained model is meant for, and those that it has seen.

    Attributes:
        beams: Those of the training events.
        inputs: The measured columns that the model needs; "particles" may be one.
        ranges: The least and greatest value of each input in training.
        gappy: The inputs that some training events lacked.
        sketch: The smallest keys of the training events, by which a run recognises them.

    Example:
        >>> events = disfw.simulate(100, "27.6x920", q2_min=200, detector="zeus-gaussian")
        >>> domain = disfw.Domain.of(events, ["lepton_energy"])
        >>> domain.has_seen(events.key), bool(domain.outside(events.measured).any())
        (True, False)
    """

    beams: Beams
    inputs: tuple[str, ...]
    ranges: Mapping[str, tuple[float, float]]
    gappy: tuple[str, ...]
    sketch: Keys

    @classmethod
    def of(cls, events: Events, inputs: Sequence[str]) -> Self:
        """Of a model that was trained on these events and inputs."""
        columns = {name: events.measured[name] for name in inputs if name in events.measured}
        finite = {name: column[np.isfinite(column)] for name, column in columns.items()}
        ranges = {name: (float(v.min()), float(v.max())) for name, v in finite.items() if len(v)}
        gappy = tuple(name for name, values in finite.items() if len(values) < len(events))
        return cls(events.beams, tuple(inputs), ranges, gappy, np.sort(events.key)[:SKETCH_SIZE])

    def check(self, measured: Side) -> None:
        """Refuse other beams and missing inputs."""
        if not measured.beams.agrees_with(self.beams):
            raise InputError(
                f"the model was trained at {self.beams}, but the events have {measured.beams}; "
                "train one for these beams"
            )
        if missing := [name for name in self.inputs if name not in measured.fields]:
            raise InputError(
                f"the model needs {', '.join(missing)}, which the events lack; "
                "map these columns, or train a model without them"
            )

    def outside(self, measured: Side) -> Mask:
        """Events with an input beyond its range, or without one that every training event had."""
        outside = np.zeros(measured.count, dtype=bool)
        for name, (low, high) in self.ranges.items():
            column = measured[name]
            outside |= (column < low) | (column > high)
            if name not in self.gappy:
                outside |= np.isnan(column)
        return outside

    def has_seen(self, keys: Keys) -> bool:
        """Whether a whole sample with these keys overlaps the training events."""
        return bool(np.isin(keys[keys <= self.sketch[-1]], self.sketch).any())

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"sketch": self.sketch.tolist()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        ranges = {name: (low, high) for name, (low, high) in stored["ranges"].items()}
        sketch = np.array(stored["sketch"], dtype=np.uint64)
        return cls(Beams(**stored["beams"]), tuple(stored["inputs"]), ranges, tuple(stored["gappy"]), sketch)
