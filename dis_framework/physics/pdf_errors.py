"""The uncertainty from a set of parton densities, by LHAPDF 6.5's rules.

The formulas are (2.1) to (2.6) of G. Watt, JHEP 09 (2011) 069, arXiv:1106.5788.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..model.arrays import Floats
from ..model.errors import InputError, require

ONE_SIGMA = 100 * (2 * NormalDist().cdf(1) - 1)  # per cent
LEAST_MEMBERS = {"hessian": 2, "symmhessian": 1, "replicas": 2}  # beside the central one and the parameters'


class Band(NamedTuple):
    """Values with their uncertainty at one sigma.

    Attributes:
        central: Those of member 0, or the mean of the replicas.
        down: The error below them, which is positive.
        up: The error above them.

    Example:
        >>> disfw.Band(np.array([1.0]), np.array([0.25]), np.array([0.5])).edges.tolist()
        [[0.75], [1.5]]
    """

    central: Floats
    down: Floats
    up: Floats

    @property
    def edges(self) -> Floats:
        """The lower and the upper one."""
        return np.array([self.central - self.down, self.central + self.up])


@dataclass(frozen=True)
class ErrorRule:
    """How the members of a set make an uncertainty.

    Attributes:
        size: The number of members, with the central one.
        error_type: "hessian", "symmhessian" or "replicas". Each "+name" after it is a parameter, such as
            "+as", whose two members stand at the set's end. "#name" has one member, and "$name" one that
            counts in both directions. Names that are joined by "*" make one envelope.
        confidence_level: That of a Hessian set's members, in per cent.
    """

    size: int
    error_type: str
    confidence_level: float = ONE_SIGMA

    def __post_init__(self) -> None:
        require("ErrorType", self._kind, LEAST_MEMBERS)
        if self._count < LEAST_MEMBERS[self._kind] or (self._kind == "hessian" and self._count % 2):
            raise InputError(f"NumMembers: {self.size} does not fit ErrorType: {self.error_type}")
        if self._kind != "replicas" and not 1 < self.confidence_level < 100:
            raise InputError(f"ErrorConfLevel is in per cent, and cannot be {self.confidence_level:g}")

    @property
    def _kind(self) -> str:
        return self.error_type.lower().split("+")[0]

    @property
    def _envelopes(self) -> list[list[str]]:
        """For each envelope, the parameter that each of its members varies."""
        return [
            [name for name in envelope.split("*") for _ in range(1 if name.startswith(("#", "$")) else 2)]
            for envelope in self.error_type.split("+")[1:]
        ]

    @property
    def _count(self) -> int:
        """Of the members that are eigenvectors or replicas."""
        return self.size - 1 - sum(map(len, self._envelopes))

    def band(self, values: Floats) -> Band:
        """From the values of all members, along the first axis."""
        members, further = values[1 : 1 + self._count], iter(values[1 + self._count :])
        central = members.mean(axis=0) if self._kind == "replicas" else values[0]
        # Each item is some changes, of which the largest in either direction counts.
        if self._kind == "replicas":
            changes = [_both_ways(members.std(axis=0, ddof=1))]
        elif self._kind == "symmhessian":
            changes = [_both_ways(member - central) for member in members]
        else:
            changes = [list(pair - central) for pair in np.split(members, self._count // 2)]
        for envelope in self._envelopes:
            steps = [(name, next(further) - central) for name in envelope]
            changes.append([step for _, step in steps] + [-step for name, step in steps if name[:1] == "$"])
        down = np.linalg.norm([np.min(each, axis=0, initial=0) for each in changes], axis=0)
        up = np.linalg.norm([np.max(each, axis=0, initial=0) for each in changes], axis=0)
        sigmas = 1 if self._kind == "replicas" else NormalDist().inv_cdf(0.5 + self.confidence_level / 200)
        return Band(central, down / sigmas, up / sigmas)


def _both_ways(change: Floats) -> list[Floats]:
    return [change, -change]
