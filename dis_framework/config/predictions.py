"""Predictions: what generators, weights and theories give at the particle level, with no detector."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ..model.errors import InputError
from ..support.settings import Settings

TRUTH_LABEL = "truth"  # in place of a method's label, for the simulation's own particle level


class Predictor(Settings):
    """An entry of the table `[predictions]`.

    Attributes:
        samples: The slices of one generator. By default the simulation's.
        weight: A column or a formula, to take the place of their weights.
        theory: Whatever `disfw.theory` takes, in place of events.
    """

    samples: list[str] = []
    weight: Annotated[str, Field(min_length=1)] | None = None
    theory: Any = None

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if (self.theory is None) != bool(self.samples or self.weight):
            raise InputError("give either a theory, or samples and perhaps a weight")
        return self


def weight_label(prediction: str) -> str:
    """The variation under which the sums of a prediction with its own weight are kept."""
    return f"{prediction}:weight"
