"""What a method learns from simulation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Learned:
    """Plain data, so that a model file needs no pickle."""

    inputs: tuple[str, ...]  # the measured columns that it needs; "particles" may be one
    parameters: Mapping[str, NDArray[Any]]
    settings: Mapping[str, Any] = field(default_factory=dict)  # anything that JSON can hold
    history: Mapping[str, list[float]] = field(default_factory=dict)  # loss curves by name
