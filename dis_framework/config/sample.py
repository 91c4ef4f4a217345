"""A sample as an analysis describes it."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ..model.beams import Beams
from ..model.errors import InputError
from ..model.event_file import ReadOptions
from ..model.events import Events
from ..support.settings import Limits, Positive, Seed, Settings, Unstored
from .cuts import Cuts
from .plugged import Plugged
from .polarisation import Polarisation

RESPONDING = ("simulation", "alternative")  # the roles that fill a response
GENERATED = (*RESPONDING, "prediction")  # and those whose truth is a result


def _files(given: Any) -> Any:
    paths = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(paths, list):
        return paths
    return [os.fspath(path) if isinstance(path, os.PathLike) else path for path in paths]


class Simulate(Plugged):
    """Events made on the fly. Further keys are the generator's options."""

    events: Annotated[int, Field(gt=0)]
    generator: Any = "lo"


class Stored(Settings):
    """Events in files, or in a script's memory."""

    files: Annotated[list[str], BeforeValidator(_files)] = []
    events: Any = None
    columns: dict[str, str] = {}
    tree: str | None = None

    @model_validator(mode="after")
    def _holds_events(self) -> Self:
        if not isinstance(self.events, Events | Unstored | None):
            raise InputError("events takes an Events object; the number to generate goes inside simulate")
        return self


def _stored(given: Any) -> Any:
    if isinstance(given, dict | Stored):
        return given
    return {"events": given} if isinstance(given, Events) else {"files": given}


def _period(given: Any) -> Any:
    return str(given) if type(given) is int else given  # a year needs no quotes


def _own_tables(given: Any) -> Any:
    """Any mapping as a new dict, so that a script may go on to change its own for the next design."""
    if isinstance(given, Mapping):
        return {key: _own_tables(inner) for key, inner in given.items()}
    return [_own_tables(inner) for inner in given] if isinstance(given, list) else given


SomeDetector = Annotated[Any, BeforeValidator(_own_tables)]


class Sample(Stored):
    role: Literal["simulation", "data", "background", "alternative", "born", "prediction"] = "simulation"
    simulate: Simulate | None = None
    detector: SomeDetector = None
    period: Annotated[str, Field(min_length=1), BeforeValidator(_period)] | None = None
    seed: Seed | None = None
    luminosity: Positive | None = None  # pb⁻¹
    cross_section: Positive | None = None  # pb
    polarisation: Polarisation | None = None
    q2_range: Limits | None = None
    frame: Literal["lab", "head-on"] | None = None
    lepton_finder: Any = None
    truth_definition: str | None = None
    weight: str | None = None
    generator_cut: Literal["hadronic", "lepton"] | None = None
    lost: Annotated[Stored, BeforeValidator(_stored)] | None = None  # the truth of what a skim removed
    generated: Annotated[int, Field(gt=0)] | None = None
    without_truth: Literal["fakes", "drop"] | None = None
    selection: Cuts = {}  # of a background from data, in the place of the analysis's cuts on these quantities
    scale: Positive | None = None  # a known factor on a background
    normalise: Cuts = {}  # a background's control region

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.polarisation is not None and self.role != "data":
            raise InputError(
                "only data have a polarisation, since a simulation serves all spin states; "
                "for pseudo-data or a projection, state it at the top of the analysis"
            )
        if self.polarisation is not None and self.polarisation.luminosities and self.luminosity is None:
            object.__setattr__(self, "luminosity", sum(self.polarisation.luminosities.values()))
        if bool(self.files) + (self.simulate is not None) + (self.events is not None) > 1:
            raise InputError("give either files or simulate (or, in Python, events)")
        if self.luminosity is not None and not self.is_recorded:
            raise InputError('only data have a luminosity; set role = "data", or give a cross_section')
        if self.role == "background" and self.luminosity and self.cross_section:
            raise InputError("a background from data has a luminosity, and a simulated one a cross_section")
        for key in ("scale", "normalise") if self.role != "background" else ():
            if getattr(self, key):
                raise InputError(f'{key} belongs to a sample with role = "background"')
        if self.selection and not (self.role == "background" and self.is_recorded):
            raise InputError(
                'only a background from data, with role = "background" and a luminosity, has a selection '
                "of its own; other cuts go under [selection]"
            )
        if self.lost is not None and not self.lost.files and self.lost.events is None:
            raise InputError("lost needs files, or in Python events")
        if self.lost is not None and (self.is_recorded or self.simulate is not None):
            raise InputError("lost belongs to simulated events that were stored after a selection")
        return self

    @property
    def is_recorded(self) -> bool:
        """Whether the events count as recorded ones, which no correction or systematic may change."""
        return self.role == "data" or (self.role == "background" and self.luminosity is not None)

    def acting_on_events(self) -> "Sample":
        """Only the settings that the fillers need, for the workers and the key of the checkpoints."""
        is_recorded_background = self.role == "background" and self.is_recorded
        return Sample(
            role=self.role,
            period=self.period,
            luminosity=1.0 if is_recorded_background else None,  # which says that it is recorded
            polarisation=self.polarisation,
            selection=self.selection,
            normalise=self.normalise,
        )

    def without_events(self) -> Self:
        """Without what a script holds in memory."""
        return self.model_copy(update={"events": None, "lost": None})

    def read_options(self, beams: Beams | None) -> ReadOptions:
        keys = ReadOptions.__dataclass_fields__.keys() & type(self).model_fields.keys()
        stated = {key: getattr(self, key) for key in keys}
        further = self.polarisation.columns if self.polarisation else ()
        return ReadOptions(beams, detector_follows=self.detector is not None, further=further, **stated)
