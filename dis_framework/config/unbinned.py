"""An unbinned measurement as an analysis describes it."""

import re
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from ..model.binning import Binning
from ..model.errors import InputError, about, unknown
from ..model.event_limits import (
    DEFAULT_UNFOLDER,
    MAX_BINS,
    MAX_EVENTS,
    MAX_OBSERVABLES,
    MAX_REPLICAS,
    REPLICAS,
)
from ..support.settings import Settings
from .bin_settings import binning_from
from .cuts import MAX_ITEMS, Cuts
from .plugged import Plugged, named_by

# What acts after the pass over the events, and so can be changed on a stored result.
REDOABLE = ("unfolding", "spectra", "replicas")
WEIGHT_COLUMN = re.compile(r"weight(_.+_(\d+|up|down))?")  # of the exported events

Observables = Annotated[list[str], Field(min_length=1, max_length=MAX_OBSERVABLES)]


class UnbinnedUnfolding(Plugged):
    method: Any = DEFAULT_UNFOLDER


class UnbinnedMeasurement(Settings):
    truth: Observables
    reco: Observables | None = None
    method: str | None = None  # needed if the analysis has several
    selection: Cuts = {}  # on top of the analysis's and the method's
    phase_space: Cuts = {}  # on top of the analysis's
    max_events: Annotated[int, Field(ge=1000, le=MAX_EVENTS)] | None = None  # of each simulated slice
    unfolding: Annotated[UnbinnedUnfolding, named_by("method")] = Field(default_factory=UnbinnedUnfolding)
    spectra: Annotated[
        dict[str, Annotated[Binning, BeforeValidator(binning_from)]], Field(max_length=MAX_ITEMS)
    ] = {}
    replicas: Annotated[int, Field(ge=2, le=MAX_REPLICAS)] = REPLICAS  # in the exported events

    @property
    def measured(self) -> list[str]:
        return self.reco or self.truth

    @property
    def methods(self) -> list[str] | None:
        return None if self.method is None else [self.method]

    def named_quantities(self) -> list[str]:
        return [*self.truth, *self.measured, *self.selection, *self.phase_space]

    def check(self) -> None:
        """Refuse what would fail only after the fit. A stored result opens without this."""
        for name in filter(WEIGHT_COLUMN.fullmatch, self.truth):
            raise InputError(f"the observable {name!r} has the name of a column of weights; rename it")
        for label, binning in self.spectra.items():
            with about(f"spectra.{label}"):
                if len(binning) > MAX_BINS:
                    raise InputError(
                        f"a spectrum takes at most {MAX_BINS:,} bins, not {len(binning):,}; use wider ones"
                    )
                replace(binning).index(*binning.centres.T)  # refuses too many cells; the copy keeps no table

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for names in (self.truth, self.measured):
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(f"{twice[0]} is listed twice")
        for label, binning in self.spectra.items():
            for name in set(binning.names) - set(self.truth):
                raise unknown(f"true observable in spectra.{label}:", name, self.truth)
        return self
