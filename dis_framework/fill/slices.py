"""The units by which sums are kept: slices of a sample, their segments in Q², and their parts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..config.analysis import Analysis
from ..config.periods import by_period, check_stands_for_all
from ..model.errors import InputError
from ..plugin.systematic import Variation

NOMINAL = "nominal"
TRUTH = ""  # in place of a method's label, for the particle level
COMMON_CUTS = ""  # in place of a measurement's name, for the cut flow that all share
MAIN, PSEUDO_DATA = 0, 1  # the parts of a slice
NOISE_GROUPS = 16  # random ones of the simulated events, whose scatter gives a shift's noise to a fifth
Level = tuple[str, str]  # a measurement, and a method or TRUTH
MODES: Level = ("", "calibration")  # the level whose entries are an event's pulls on the modes of the curves
Variations = Mapping[str, Sequence[Variation]]  # by systematic


class Slice(NamedTuple):
    """A sample, or those of its files that share a generator's cut in Q²."""

    name: str
    sample: str
    role: str
    q2_range: tuple[float, float]
    boundaries: tuple[float, ...] = ()  # between its segments, where other slices start or stop


def generators(analysis: Analysis, variations: Variations) -> list[list[str]]:
    """The sets of samples that each give a response: the simulation, then each alternative."""
    sets = [list(side.response) for sides in variations.values() for side in sides if side.response]
    rest = [name for name in analysis.named("alternative") if not any(name in names for names in sets)]
    return [analysis.named("simulation"), *sets, *([rest] if rest else [])]


def processes(analysis: Analysis, variations: Variations) -> list[list[str]]:
    """Every set of samples whose slices are stitched into one. Each period has its own."""
    whole = [*generators(analysis, variations), analysis.named("data"), analysis.named("born")]
    whole += [own.samples for own in analysis.beside.values() if own.samples]
    for names in whole:
        check_stands_for_all(analysis, names)
    sets = [*whole, *([name] for name in analysis.named("background"))]
    return [own for names in sets for own in by_period(analysis, names).values()]


def segmented(slices: Sequence[Slice], sets: Sequence[Sequence[str]]) -> list[Slice]:
    """The slices with their boundaries. A gap between those of one process is an error."""
    edges: dict[str, set[float]] = {one.sample: set() for one in slices}
    for names in sets:
        ranges = sorted(one.q2_range for one in slices if one.sample in names)
        covered_to = ranges[0][0]
        for low, high in ranges:
            if low > covered_to:
                raise InputError(
                    f"no sample among {', '.join(names)} covers Q² from {covered_to:g} to {low:g} GeV²"
                )
            covered_to = max(covered_to, high)
        for name in names:
            edges[name].update(*ranges)

    def boundaries(one: Slice) -> tuple[float, ...]:
        low, high = one.q2_range
        return tuple(sorted(edge for edge in edges[one.sample] if low < edge < high))

    return [one._replace(boundaries=boundaries(one)) for one in slices]


def modulated(level: Level) -> tuple[str, str, str]:
    """The level with an entry's count and then each modulation, times its spin state's weights."""
    return (*level, "modulated")


def product_name(columns: Sequence[str]) -> str:
    """The label under which the sum of a product of columns is kept."""
    return " * ".join(sorted(columns))
