"""A model of the polarised structure function by name."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ..model.arrays import Floats
from ..model.beams import Beams, as_beams
from ..model.errors import InputError
from ..model.kinematics import Kinematics
from ..model.quantity import Quantity
from ..model.side import Side
from ..physics.structure import gamma_squared
from .registry import create


@runtime_checkable
class PolarisedModel(Protocol):
    """The plugin kind: g₁/F₁ of the target.

    Example:
        >>> class PowerLaw:
        ...     def g1_over_f1(self, x, q2, beams):
        ...         return x**0.7
        >>> disfw.polarised_model(PowerLaw()).g1_over_f1(0.1, 10, "18x275").round(2).item()
        0.2
    """

    def g1_over_f1(self, x: Floats, q2: Floats, beams: Beams, /) -> Floats:
        """For arrays of one shape. A target that the model lacks is an `InputError`."""


@dataclass(frozen=True)
class PolarisedPrediction:
    """A polarised model, as `disfw.polarised_model` returns it. As an observable it gives each event's A₁."""

    model: PolarisedModel

    quantity = Quantity("A1", "$A_1$", "")

    def g1_over_f1(self, x: ArrayLike, q2: ArrayLike, beams: Beams | str) -> Floats:
        """At x and Q² in GeV², which are numbers or arrays that broadcast."""
        xs, q2s = np.broadcast_arrays(np.asarray(x, dtype=np.float64), np.asarray(q2, dtype=np.float64))
        return self.model.g1_over_f1(xs, q2s, as_beams(beams))

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        """A₁ = (1 + γ²) g₁/F₁, which holds where A₂ is zero."""
        x, q2, beams = kinematics.x, kinematics.q2, side.beams
        return (1 + gamma_squared(x, q2, beams)) * self.g1_over_f1(x, q2, beams)


def polarised_model(name: Any, /, **options: Any) -> PolarisedPrediction:
    """A model of g₁/F₁, to compare with or to inject.

    Args:
        name: "e155" or another plugin's name, or a `PolarisedModel`.
        **options: The plugin's own.

    Example:
        >>> disfw.polarised_model("e155").g1_over_f1([0.01, 0.3], 10, "18x275").round(2)
        array([0.03, 0.42])
    """
    if not isinstance(model := create("polarised model", name, options), PolarisedModel):
        raise InputError(
            f"a polarised model is a name, or has the method g1_over_f1; {model!r:.80} is neither"
        )
    return PolarisedPrediction(model)
