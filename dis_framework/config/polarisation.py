"""The polarisation of a sample's beams, and the spin states into which that divides its events."""

from collections.abc import Iterable
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from ..model.errors import InputError
from ..model.formula import Formula
from ..support.settings import Positive, Settings

BEAMS = ("lepton", "hadron")
SIGNS = {"+": 1, "-": -1, "0": 0}


def state_name(polarisations: Iterable[float]) -> str:
    """Their signs, as in "+-"."""
    return "".join("+" if each > 0 else "-" if each < 0 else "0" for each in polarisations)


def _physical(given: Any) -> Any:
    if isinstance(given, str):
        Formula(given)
    elif not abs(given) <= 1:
        raise InputError(f"a polarisation lies between −1 and 1, so write 0.7 for 70%; {given:g} is beyond")
    return given


Degree = Annotated[float | str, AfterValidator(_physical)]


class SpinState(NamedTuple):
    """The events of a sample whose beams have these signs of polarisation."""

    lepton: int
    hadron: int
    share: float  # of the sample's luminosity


class Polarisation(Settings):
    """A sample's `polarisation`.

    Attributes:
        lepton: Its helicity: a signed number, or a column or a formula that gives each event's.
        hadron: The same along `direction`.
        direction: "longitudinal" is along the hadron's motion, or against the lepton's for a target at
            rest. "vertical" is along +y.
        luminosities: By spin state, such as "+-", with one sign for each beam that is read from the events.
            They are in pb⁻¹, or in any unit if the sample has a `luminosity` for them to share.
    """

    lepton: Degree = 0.0
    hadron: Degree = 0.0
    direction: Literal["longitudinal", "vertical"] = "longitudinal"
    luminosities: Annotated[dict[str, Positive], Field(max_length=9)] = {}

    @property
    def per_event(self) -> list[str]:
        """The beams whose polarisation is read from the events."""
        return [beam for beam in BEAMS if isinstance(getattr(self, beam), str)]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for beam in self.per_event for name in Formula(getattr(self, beam)).names)

    @model_validator(mode="after")
    def _names_states(self) -> Self:
        if self.luminosities and not self.per_event:
            raise InputError("luminosities go with a polarisation from a column; this sample is one state")
        for state in self.luminosities:
            if len(state) != len(self.per_event) or not set(state) <= SIGNS.keys():
                beams = " and one for the ".join(self.per_event)
                raise InputError(
                    f"luminosities: name a state by one of + - 0 for the {beams}, not {state!r:.20}"
                )
        return self

    def of_term(self, term: str, lepton: Any, hadron: Any) -> Any:
        """What multiplies a term such as "LT", for these values of the beams' polarisations."""
        if term[1] not in ("U", "T" if self.direction == "vertical" else "L"):
            return 0 * hadron
        return (lepton if term[0] == "L" else 1) * (1 if term[1] == "U" else hadron)

    @property
    def states(self) -> list[SpinState]:
        """Those that `luminosities` lists. Without any, all the events must be of one."""
        states, total = [], sum(self.luminosities.values())
        for name, luminosity in self.luminosities.items():
            listed = {beam: SIGNS[sign] for beam, sign in zip(self.per_event, name, strict=True)}
            lepton, hadron = (listed[b] if b in listed else int(np.sign(getattr(self, b))) for b in BEAMS)
            states.append(SpinState(lepton, hadron, luminosity / total))
        return states

    @property
    def flipped_states(self) -> list[SpinState]:
        """Those of pseudo-data and projections: each polarised beam has either sign equally often."""
        signs = list(product(*((1, -1) if getattr(self, beam) else (0,) for beam in BEAMS)))
        return [SpinState(lepton, hadron, 1 / len(signs)) for lepton, hadron in signs]
