"""Training a method on simulation, and its model file."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from ..model.arrays import Keys
from ..model.beams import Beams
from ..model.domain import Domain
from ..model.errors import InputError, about
from ..model.events import Events
from ..model.kinematics import Kinematics
from ..model.learned import Learned
from ..model.quantity import Quantity
from ..model.side import Side
from ..plugin.protocols import Explained, Exportable, Learner, Progress, Reconstruction
from ..plugin.registry import create, name_of
from ..support.files import PathLike, atomic, with_home

MODEL_FORMAT = 1
MAX_MODEL_BYTES = 2**30
CHECKSUM = "disfw-sha256"


@dataclass(frozen=True, eq=False, repr=False)
class Trained:
    """A trained method. Its extra `outside_training` flags events with an input beyond its range.

    Attributes:
        name: The method's.
        learned: Its plain data.
        domain: The beams, inputs and ranges that it holds for.

    Example:
        >>> events = disfw.simulate(3000, "27.6x920", q2_min=200, detector="zeus-gaussian")
        >>> model = disfw.train(events, "dnn", epochs=1)
        >>> "sigma_ln_x" in disfw.reconstruct(events, model).extras
        True
    """

    name: str
    learner: Learner
    learned: Learned
    domain: Domain
    options: Mapping[str, Any] = field(default_factory=dict)  # those of the learner that JSON can hold

    @property
    def beams(self) -> Beams:
        return self.domain.beams

    @cached_property
    def method(self) -> Reconstruction:
        """The plugin's own object."""
        return self.learner.restore(self.learned, self.beams)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "method"}

    def __call__(self, measured: Side) -> Kinematics:
        self.domain.check(measured)
        return self.method(measured).with_extras(outside_training=self.domain.outside(measured))

    @property
    def quantities(self) -> Mapping[str, Quantity]:
        """The units and labels of the extras."""
        own = self.method.quantities if isinstance(self.method, Explained) else {}
        return {**own, "outside_training": Quantity("outside the training range", unit="")}

    def has_seen(self, keys: Keys) -> bool:
        """Whether a whole sample with these keys overlaps the training events."""
        return self.domain.has_seen(keys)

    def _description(self) -> str:
        return json.dumps(
            {
                "format": MODEL_FORMAT,
                "method": self.name,
                "options": dict(self.options),
                "domain": self.domain.to_dict(),
                "settings": dict(self.learned.settings),
                "history": dict(self.learned.history),
            }
        )

    @property
    def digest(self) -> str:
        """Changes whenever the model does."""
        return _checksum(self._description(), self.learned.parameters).hex()

    def save(self, path: PathLike) -> None:
        """Write a safetensors file, which `load_model` reads."""
        arrays = {name: np.array(array, order="C") for name, array in self.learned.parameters.items()}
        arrays[CHECKSUM] = np.frombuffer(bytes.fromhex(self.digest), dtype=np.uint8)
        with atomic(path) as partial:
            partial.write_bytes(safetensors.numpy.save(arrays, {"disfw": self._description()}))

    def export_onnx(self, path: PathLike) -> None:
        """Write the whole method, from measured columns to results, as an ONNX model."""
        if not isinstance(self.method, Exportable):
            raise InputError(f"{self.name} cannot be exported to ONNX; a network can")
        model = self.method.to_onnx()
        described = {"format": MODEL_FORMAT, "domain": self.domain.to_dict()}
        model.metadata_props.add(key="disfw", value=json.dumps(described))
        with atomic(path) as partial:
            partial.write_bytes(model.SerializeToString())

    def __repr__(self) -> str:
        return f"<trained {self.name} for {self.beams}; inputs: {', '.join(self.learned.inputs)}>"


def _checksum(description: str, arrays: Mapping[str, NDArray[Any]]) -> bytes:
    checksum = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        checksum.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return checksum.digest()


def _storable(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are plain data. What the others did is in the parameters."""

    def plain(value: Any) -> bool:
        if isinstance(value, list | tuple):
            return all(map(plain, value))
        return isinstance(value, str | int | float | None)

    return {name: value for name, value in sorted(options.items()) if plain(value)}


def ready_learner(method: Any, options: Mapping[str, Any]) -> Learner:
    learner = create("reconstruction", method, options)
    if not isinstance(learner, Learner):
        raise InputError(f"{name_of(method)} has nothing to learn{' with these options' if options else ''}")
    return learner


def train(
    simulation: Events, method: Any, *, seed: int = 0, progress: Progress | None = None, **options: Any
) -> Trained:
    """Train a method that learns.

    Args:
        simulation: Events with their truth.
        method: A name such as "dnn" or "kf", or your own learner.
        seed: Of the training's random numbers.
        progress: A function of the steps done and the steps in all.
        **options: Those of the method that is named.

    Example:
        >>> events = disfw.simulate(3000, "27.6x920", q2_min=200, detector="zeus-gaussian")
        >>> model = disfw.train(events, "dnn", epochs=1)
        >>> model.beams.hadron
        920.0
    """
    learner = ready_learner(method, options)
    with about(f"training {name_of(method)}"):
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"the seed must be a whole number, 0 or more, not {seed!r}")
        keep = simulation.true_kinematics.valid & (simulation.weight != 0)
        if not keep.any():
            raise InputError("no event has a valid truth and a weight other than zero")
        usable = simulation if keep.all() else simulation[keep]
        with np.errstate(all="ignore"):  # what an event lacks is NaN by design
            learned = learner.learn(usable, int(seed), progress or (lambda done, total: None))
    return Trained(name_of(method), learner, learned, Domain.of(usable, learned.inputs), _storable(options))


def load_model(path: PathLike, learner: Learner | None = None, **options: Any) -> Trained:
    """Read what `Trained.save` wrote.

    Args:
        path: The model file.
        learner: Your own, if the model's is not an installed plugin.
        **options: They replace the saved ones.

    Example:
        >>> events = disfw.simulate(3000, "27.6x920", q2_min=200, detector="zeus-gaussian")
        >>> model = disfw.train(events, "dnn", epochs=1)
        >>> model.save("dnn.safetensors")
        >>> disfw.load_model("dnn.safetensors").name
        'dnn'
    """
    with about(path):
        stored, arrays = _read(Path(with_home(path)))
        domain = Domain.from_dict(stored["domain"])
        learned = Learned(domain.inputs, arrays, stored["settings"], stored["history"])
        options = options if learner else stored["options"] | options
        built = ready_learner(learner or stored["method"], options)
        return Trained(stored["method"], built, learned, domain, _storable(options))


def _read(path: Path) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    if not path.is_file():
        raise InputError("is a directory, not a model file" if path.is_dir() else "no such file")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError("a model file may hold 1 GiB at most")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            description = (file.metadata() or {})["disfw"]
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        stored = json.loads(description)
        version = stored["format"]
    except (safetensors.SafetensorError, OSError, KeyError, ValueError) as error:
        if path.suffix == ".onnx":
            raise InputError(f"is for the method onnx: --methods onnx --option onnx.path={path}") from error
        raise InputError(f"is damaged, or no model file of ours ({error})") from error
    if version != MODEL_FORMAT:
        raise InputError(f"has model format {version}; upgrade dis-framework to read it")
    if arrays.pop(CHECKSUM, np.empty(0)).tobytes() != _checksum(description, arrays):
        raise InputError("is damaged: its contents do not match its checksum; copy or train it again")
    return stored, arrays
