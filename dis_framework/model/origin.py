"""What events are. It is recorded once, with them, and every later step reads it there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from .errors import InputError

SAME_PROCESS = 2  # cross sections further apart than this factor are not estimates of one
# Facts on which a number depends, so that events which differ in one cannot be one sample.
BINDING = ("truth_definition", "running_alpha", "generator_cut", "current")
REMEDIES = {
    "generator_cut": "; state the sample's generator_cut",
    "current": '; these are two processes, so measure one and give the other role = "background"',
}


def generated_share(generated: int, size: int, start: int, stop: int) -> int:
    """The generated events that go with a range of a sample. The shares of all ranges add up exactly."""
    return generated * stop // max(size, 1) - generated * start // max(size, 1)


@dataclass(frozen=True)
class Origin:
    """What a file or generator says about its events.

    Attributes:
        description: The generator or format, for the report.
        cross_section: In pb, or None if unknown.
        q2_range: The generator's cut, in GeV².
        generator_level: Whether no detector has acted yet.
        truth_definition: How the true x, y and Q² are defined.
        radiative: Whether the lepton beam radiates. With None, `true_e_gamma` tells.
        running_alpha: Whether α runs with Q², as it does in nature.
        generator_cut: The Q² that the generator cut on and that `true_q2_generated` holds: that of the
            "hadronic" vertex, or that of the scattered "lepton".
        generated: How many events were generated for these, or None if that is not recorded. It exceeds
            their number after a selection.
        notes: What the reader decided or set aside. A run prints them.
        current: Neutral or charged, where the generator says.

    Example:
        >>> origin = disfw.Origin("my generator", cross_section=2600.0, q2_range=(200, 1e5))
        >>> disfw.Events.from_columns(disfw.Beams(27.6, 920), origin, hfs_sigma=[20.0]).origin.cross_section
        2600.0
    """

    description: str = ""
    cross_section: float | None = None
    q2_range: tuple[float, float] = (0.0, math.inf)
    generator_level: bool = False
    truth_definition: str = "hadronic"
    radiative: bool | None = None
    running_alpha: bool = True
    generator_cut: str = "hadronic"
    generated: int | None = None
    notes: tuple[str, ...] = ()
    current: Literal["neutral", "charged"] | None = None

    @classmethod
    def joined(cls, parts: Sequence[tuple[Self, int]]) -> Self:
        """Of batches, given with their sizes. They keep a cross section only if they are one process."""
        origins, total = [origin for origin, _ in parts], sum(count for _, count in parts)
        counts = [origin.generated for origin in origins if origin.generated is not None]
        first = replace(origins[0], generated=sum(counts) if len(counts) == len(origins) else None)
        if all(replace(origin, generated=first.generated) == first for origin in origins):
            return first
        for fact in BINDING:
            if len(values := {str(getattr(origin, fact)) for origin in origins} - {"None"}) > 1:
                remedy = REMEDIES.get(fact, "")
                raise InputError(f"the events differ in their {fact}: {' and '.join(sorted(values))}{remedy}")
        lows, highs = zip(*(origin.q2_range for origin in origins), strict=True)
        shares = [origin.cross_section * count for origin, count in parts if origin.cross_section is not None]
        known = total > 0 and len(shares) == len(parts) and len(set(lows)) == len(set(highs)) == 1
        sigmas = [origin.cross_section or 0 for origin in origins]
        known = known and max(sigmas) <= SAME_PROCESS * min(sigmas)
        return replace(
            first,
            cross_section=math.fsum(shares) / total if known else None,
            q2_range=(min(lows), max(highs)),
            radiative=first.radiative if len({origin.radiative for origin in origins}) == 1 else None,
            current=next((origin.current for origin in origins if origin.current), None),
            notes=tuple(dict.fromkeys(note for origin in origins for note in origin.notes)),
        )

    def to_dict(self) -> dict[str, Any]:
        """As JSON can hold it, which has no infinity."""
        low, high = self.q2_range
        return asdict(self) | {"q2_range": [low, None if high == math.inf else high]}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The reverse of `to_dict`, for every stored format."""
        low, high = stored.get("q2_range", (0.0, None))
        facts: dict[str, Any] = dict(stored) | {"q2_range": (low, math.inf if high is None else high)}
        # Format 1 does not record the running, and its `lo` had none.
        if "running_alpha" not in stored and stored["description"].startswith("built-in leading-order"):
            facts |= {"running_alpha": False, "radiative": "no ISR" not in stored["description"]}
        facts["notes"] = tuple(stored.get("notes", ()))
        return cls(**facts)
