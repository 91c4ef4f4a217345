"""Training a method on simulation, and its model file."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ..model.arrays import Keys
from ..model.beams import Beams
from ..model.errors import InputError, about
from ..model.events import Events, Side
from ..model.files import PathLike, atomic
from ..model.kinematics import Kinematics
from ..model.learned import Learned
from ..plugin.protocols import Learner, Progress, Reconstruction
from ..plugin.registry import create, name_of

MODEL_FORMAT = 1
MAX_MODEL_BYTES = 2**30
SKETCH_SIZE = 1024
SKETCH = "training-event-keys"


@dataclass(frozen=True, eq=False, repr=False)
class Trained:
    """A trained method. Its extra `outside_training` flags events with an input beyond its range."""

    name: str
    learner: Learner
    learned: Learned
    beams: Beams
    ranges: Mapping[str, tuple[float, float]]
    sketch: Keys  # the smallest keys of the training events, by which a run recognises them

    @cached_property
    def method(self) -> Reconstruction:
        """The plugin's own object."""
        return self.learner.restore(self.learned, self.beams)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "method"}

    def __call__(self, measured: Side) -> Kinematics:
        if not measured.beams.agrees_with(self.beams):
            raise InputError(f"the model was trained at {self.beams}, but the events have {measured.beams}")
        if missing := [name for name in self.learned.inputs if name not in measured.record.fields]:
            raise InputError(f"the model needs {', '.join(missing)}, which the events lack")
        kinematics = self.method(measured)
        outside = np.zeros(measured.count, dtype=bool)
        for name, (low, high) in self.ranges.items():
            outside |= (measured[name] < low) | (measured[name] > high)
        kinematics.extras["outside_training"] = outside
        return kinematics

    def has_seen(self, keys: Keys) -> bool:
        return bool(np.isin(keys[keys <= self.sketch[-1]], self.sketch).any())

    def _serialised(self) -> bytes:
        description = {
            "format": MODEL_FORMAT,
            "method": self.name,
            "beams": asdict(self.beams),
            "ranges": dict(self.ranges),
            "inputs": self.learned.inputs,
            "settings": dict(self.learned.settings),
            "history": dict(self.learned.history),
        }
        arrays = {name: np.array(array, order="C") for name, array in self.learned.parameters.items()}
        return safetensors.numpy.save(arrays | {SKETCH: self.sketch}, {"disfw": json.dumps(description)})

    @property
    def digest(self) -> str:
        return hashlib.sha256(self._serialised()).hexdigest()

    def save(self, path: PathLike) -> None:
        """Write a safetensors file, which `load_model` reads."""
        with atomic(path) as partial:
            partial.write_bytes(self._serialised())

    def __repr__(self) -> str:
        return f"<trained {self.name} for {self.beams}; inputs: {', '.join(self.learned.inputs)}>"


def _learner(method: Any, options: Mapping[str, Any]) -> Learner:
    learner = create("reconstruction", method, options)
    if not isinstance(learner, Learner):
        raise InputError(f"{name_of(method)} has nothing to learn{' with these options' if options else ''}")
    return learner


def train(
    simulation: Events, method: Any, *, seed: int = 0, progress: Progress | None = None, **options: Any
) -> Trained:
    """Train "dnn", "kf" or another method that learns, on events with truth."""
    learner = _learner(method, options)
    with about(f"training {name_of(method)}"):
        usable = simulation[simulation.true_kinematics.valid & (simulation.weight != 0)]
        if not len(usable):
            raise InputError("no event has a valid truth and a weight other than zero")
        learned = learner.learn(usable, seed, progress or (lambda done, total: None))
    columns = {name: usable.measured[name] for name in learned.inputs if name in usable.measured}
    finite = {name: column[np.isfinite(column)] for name, column in columns.items()}
    ranges = {
        name: (float(values.min()), float(values.max())) for name, values in finite.items() if len(values)
    }
    return Trained(
        name_of(method), learner, learned, simulation.beams, ranges, np.sort(usable.key)[:SKETCH_SIZE]
    )


def load_model(path: PathLike, learner: Learner | None = None, **options: Any) -> Trained:
    """Read a model file. Options go to its method; give the `learner` if it is not an installed one."""
    with about(path):
        try:
            if Path(path).stat().st_size > MAX_MODEL_BYTES:
                raise InputError("a model file may hold 1 GiB at most")
            with safetensors.safe_open(path, "numpy") as file:
                stored = json.loads((file.metadata() or {})["disfw"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except OSError as error:
            raise InputError(error.strerror or str(error)) from error
        except (safetensors.SafetensorError, KeyError) as error:
            raise InputError(f"is damaged, or no model file of ours ({error})") from error
        if stored["format"] > MODEL_FORMAT:
            raise InputError(f"has model format {stored['format']}; upgrade dis-framework to read it")
        sketch = arrays.pop(SKETCH)
        learned = Learned(tuple(stored["inputs"]), arrays, stored["settings"], stored["history"])
        ranges = {name: (low, high) for name, (low, high) in stored["ranges"].items()}
        built = _learner(learner or stored["method"], options)
        return Trained(stored["method"], built, learned, Beams(**stored["beams"]), ranges, sketch)
