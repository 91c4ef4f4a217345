"""The `onnx` method: a model trained with any framework, or one of ours that was exported."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dis_framework import Beams, Domain, Floats, InputError, Kinematics, Quantity, Side
from dis_framework.model.arrays import Keys
from dis_framework.model.beams import as_beams
from dis_framework.model.errors import about

from ..extras import KINEMATICS, estimated, width_name
from .inputs import HEMISPHERE, PER_PARTICLE, blocks, input_columns
from .lists import Names
from .particles import OWNER

MAX_BYTES = 2**30
BLOCK_SIZE = 1536  # a multiple of every matrix kernel's height
TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


@dataclass
class OnnxModel:
    """An ONNX model whose inputs are measured columns and whose outputs are x, y, q2 and any extras.

    A model with one tensor per column needs only its `path`. For a matrix, `inputs` or `outputs` names the
    columns in order. An output may be a logarithm, as ln_x. Events with other `beams` are refused.
    """

    path: str | Path
    inputs: Names | None = None
    outputs: Names | None = None
    beams: Beams | str | None = None

    def __post_init__(self) -> None:
        self._beams = as_beams(self.beams)
        with about(self.path):
            path = Path(self.path).expanduser()
            if not path.is_file():
                raise InputError("no such file")
            if path.stat().st_size > MAX_BYTES:
                raise InputError("a model file may hold 1 GiB at most")
            self._contents = path.read_bytes()  # workers need not see the file
            self._inputs = _names("inputs", self.inputs, self._tensors)
            self._per_particle = _per_particle(self._session.get_inputs())
            if not self._inputs:
                raise InputError("the model needs an input with a row per event, such as lepton_energy")
            self._outputs = _names("outputs", self.outputs, self._session.get_outputs())
            if missing := [n for n in KINEMATICS if not {n, f"ln_{n}"} & set(self._outputs)]:
                raise InputError(
                    f"the outputs ({', '.join(self._outputs)}) lack {', '.join(missing)}; "
                    "name them in order with the option outputs, as x, y, q2 or ln_x, ln_y, ln_q2"
                )
            described = self._session.get_modelmeta().custom_metadata_map.get("disfw")
            self._domain = Domain.from_dict(json.loads(described)["domain"]) if described else None

    @property
    def digest(self) -> str:
        return hashlib.sha256(self._contents).hexdigest()

    @property
    def quantities(self) -> dict[str, Quantity]:
        """Of the outputs that come with a width, as those of our own exports do."""
        return estimated(name for name in self._outputs if width_name(name) in self._outputs)

    def has_seen(self, keys: Keys) -> bool:
        """Whether a sample overlaps the training events, which only our own exports record."""
        return self._domain is not None and self._domain.has_seen(keys)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}

    @cached_property
    def _session(self) -> Any:
        try:
            import onnxruntime
        except ImportError as error:
            raise InputError("it needs the onnx extra: pip install 'dis-framework[onnx]'") from error
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the executors do the parallel work
        options.log_severity_level = 4  # errors arrive as exceptions
        try:
            return onnxruntime.InferenceSession(self._contents, options, ["CPUExecutionProvider"])
        except Exception as error:  # the runtime's errors share no base class
            raise InputError(
                f"is damaged, or no ONNX model with its weights in one file ({error})"
            ) from error

    @property
    def _tensors(self) -> list[Any]:
        """The inputs with a row per event."""
        return [tensor for tensor in self._session.get_inputs() if tensor.name not in PER_PARTICLE]

    def __call__(self, measured: Side) -> Kinematics:
        self._check(measured)
        columns = input_columns(measured, [*self._inputs, *self._per_particle])
        fixed = (self._tensors[0].shape or [None])[0]
        size = fixed if isinstance(fixed, int) else BLOCK_SIZE
        values = np.empty((len(self._outputs), measured.count))
        for rows, block in blocks(columns, measured.count, size):
            # Blocks of one size go through the same float32 kernels, so chunking changes no rounding.
            count = rows.stop - rows.start
            padded = np.pad([block[name] for name in self._inputs], ((0, 0), (0, size - count)), mode="edge")
            particles: dict[str, Any] = {
                name: block[name].astype(kind) for name, kind in self._per_particle.items()
            }
            values[:, rows] = self._run(padded, particles)[:, :count]
        results: dict[str, Any] = dict(zip(self._outputs, values, strict=True))
        x, y, q2 = (results.pop(n) if n in results else np.exp(results.pop(f"ln_{n}")) for n in KINEMATICS)
        if self._domain is not None:
            results["outside_training"] = self._domain.outside(measured)
        return Kinematics(x, y, q2, extras=results)

    def _check(self, measured: Side) -> None:
        if self._domain is not None:
            self._domain.check(measured)
        if self._beams is not None and not self._beams.agrees_with(measured.beams):
            raise InputError(f"the model is for {self._beams}, but the events have {measured.beams}")
        if missing := [name for name in self._inputs if name not in measured and name not in HEMISPHERE]:
            raise InputError(
                f"the model needs {', '.join(missing)}, but the events have {', '.join(measured)}; "
                "map the columns, or name the model's in order with the option inputs"
            )

    def _run(self, columns: Floats, particles: dict[str, Any]) -> Floats:
        """Rows are columns here, on both sides."""
        tensors = self._tensors
        parts = np.split(columns, np.cumsum([_width(tensor) for tensor in tensors])[:-1])
        feed = {
            tensor.name: np.ascontiguousarray(
                part.T if len(tensor.shape) == 2 else part[0], TYPES[tensor.type]
            )
            for tensor, part in zip(tensors, parts, strict=True)
        }
        try:
            outputs = self._session.run(None, feed | particles)
            return np.vstack([out.T for out in outputs]).reshape(len(self._outputs), columns.shape[1])
        except Exception as error:
            raise InputError(f"{self.path}: does not give one row of outputs per event ({error})") from error


def _width(tensor: Any) -> int:
    if tensor.type not in TYPES or len(tensor.shape) > 2 or not all(type(n) is int for n in tensor.shape[1:]):
        raise InputError(
            f"{tensor.name} is a {tensor.type} of shape {tensor.shape}; "
            "it must hold floats, with the shape (events) or (events, columns)"
        )
    return int(np.prod(tensor.shape[1:]))


def _per_particle(tensors: Sequence[Any]) -> dict[str, type]:
    """The type of each input with a row per particle."""
    types: dict[str, type] = {t.name: TYPES.get(t.type, np.int64) for t in tensors if t.name in PER_PARTICLE}
    if types and types.get(OWNER) is not np.int64:
        raise InputError(f"a model that takes particles needs the int64 input {OWNER}, each one's event")
    return types


def _names(option: str, given: Sequence[str] | None, tensors: Sequence[Any]) -> list[str]:
    names = [tensor.name for tensor in tensors] if given is None else list(given)
    count = sum(map(_width, tensors))
    if not len(set(names)) == len(names) == count:
        raise InputError(
            f"the model has {count} {option}; name each once, in order, with the option {option}"
        )
    return names
