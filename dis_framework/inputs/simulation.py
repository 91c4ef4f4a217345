"""Simulating events with a generator and a detector."""

from typing import Any

from ..model.beams import Beams, as_beams
from ..model.errors import InputError
from ..model.events import Events
from ..plugin.protocols import Source
from ..plugin.registry import create
from .sources import GeneratedSource, with_detector


def simulated_source(
    count: int, beams: Beams | str, generator: Any, detector: Any, seed: int, options: dict[str, Any]
) -> Source:
    if not isinstance(stated := as_beams(beams), Beams):
        raise InputError("a simulation needs its beams, such as 27.6x920")
    generated = GeneratedSource(create("generator", generator, options), stated, count, seed)
    return with_detector(generated, detector, seed, options.get("lepton_finder"))


def simulate(
    count: int,
    beams: Beams | str,
    *,
    generator: Any = "lo",
    detector: Any = "perfect",
    seed: int = 0,
    **options: Any,
) -> Events:
    """Generate events and pass them through a detector.

    Args:
        count: How many.
        beams: As `Beams` or as text, such as "27.6x920".
        generator: A name such as "lo" or "pythia", or your own object.
        detector: A name, a detector file or your own object; or a mapping with the keys of such a file,
            which change its `base` if it names one.
        seed: The same seed gives the same events.
        **options: Those of the generator, such as `q2_min`.

    Example:
        >>> len(disfw.simulate(100, "27.6x920", q2_min=200, detector="zeus-gaussian"))
        100
    """
    source = simulated_source(count, beams, generator, detector, seed, options)
    return Events.concatenate(list(source.read(0, count)))
