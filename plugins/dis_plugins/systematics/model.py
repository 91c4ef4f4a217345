"""Systematics of the simulation's model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from dis_framework import Events, Floats, Quantity, Variation
from dis_framework.model.column_map import parse


@dataclass(frozen=True)
class OtherWeight:
    """Another column, or a formula of columns, as the signal's weight."""

    column: str

    def variations(self, quantities: Mapping[str, Quantity]) -> list[Variation]:
        return [Variation(self._reweighted, roles=("simulation",))]

    def _reweighted(self, events: Events) -> Events:
        offered = ["weight", *events.measured, *(f"true_{name}" for name in events.truth or ())]
        pick = parse(self.column, offered)
        return events.with_columns(weight=pick.read({name: _column(events, name) for name in pick.columns}))


def _column(events: Events, name: str) -> Floats:
    if name.startswith("true_") and events.truth is not None:
        return events.truth[name.removeprefix("true_")]
    return events.weight if name == "weight" else events.measured[name]


@dataclass(frozen=True)
class OtherGenerator:
    """The response of some alternative samples."""

    samples: Annotated[list[str], Field(min_length=1)]

    def variations(self, quantities: Mapping[str, Quantity]) -> list[Variation]:
        return [Variation(response=tuple(self.samples))]


@dataclass(frozen=True)
class Custom:
    """Your own Python function from Events to Events, and perhaps another for the side `down`."""

    function: Callable[[Events], Events]
    down: Callable[[Events], Events] | None = None

    def variations(self, quantities: Mapping[str, Quantity]) -> list[Variation]:
        return [Variation(change) for change in (self.function, self.down) if change is not None]
