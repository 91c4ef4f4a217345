"""From the tables of data and simulation to their balances, with the simulation given the data's physics."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...model.arrays import Floats
from .balances import Balances, Regions, joint_effective_events
from .cells import SimulatedTally, Tally
from .physics import with_physics

RADIATION = 0.3  # how far the rate of radiation off the beam may differ, as part of the physics
FEWEST_EVENTS = 100  # effective ones, below which nothing is compared


class ObservedTables(NamedTuple):
    """The tables of data or of a background. Events with no lepton or no hadrons are not in `balances`."""

    plane: Tally
    balances: Tally


class SimulatedTables(NamedTuple):
    """The tables of a simulated signal."""

    plane: SimulatedTally
    balances: SimulatedTally
    radiative: Floats  # the share of each cell of `balances` in which the lepton beam has radiated


@dataclass(frozen=True, eq=False)
class BalanceComparison:
    """What is left between data and simulation, once they have the same physics.

    Attributes:
        expected: The simulation's table of balances, with the data's physics.
        balances: The residuals.
        radiation: Their change for one unit of freedom in the rate of radiation, as a column.
    """

    expected: Tally
    balances: Balances
    radiation: Floats

    @classmethod
    def of(
        cls,
        data: ObservedTables,
        background: ObservedTables,
        simulated: SimulatedTables,
        physics: Floats,
        regions: Regions | None = None,
        exact: bool = False,
    ) -> Self | None:
        """None if too few events have both a lepton and hadrons. An `exact` simulation has no errors."""
        expected = with_physics(simulated.balances, physics)
        if (events := joint_effective_events(data.balances, expected)) < FEWEST_EVENTS:
            return None
        regions = regions or Regions.of(expected, events)
        expected = expected._replace(squares=expected.squares * (not exact))
        balances = Balances.of(
            regions, data.balances, background.balances, expected, simulated.balances.tally
        )
        radiation = balances.of_shape(expected.times(1 + RADIATION * simulated.radiative))
        return cls(expected, balances, radiation[:, None])

    def beside_radiation(self, numbers: Floats) -> Floats:
        """Residuals or slopes, whitened once more so that the rate of radiation is free within its prior."""
        size = float(np.sum(self.radiation**2))
        shrinking = (1 - 1 / np.sqrt(1 + size)) / size if size else 0.0
        return np.asarray(numbers - shrinking * self.radiation @ (self.radiation.T @ numbers))

    @property
    def residuals(self) -> Floats:
        return self.beside_radiation(self.balances.residuals)

    @property
    def chi2(self) -> float:
        return float(self.residuals @ self.residuals)

    def by_cell(self, gain: Floats) -> Floats:
        """From some numbers' slopes by the residuals, to their slopes by the data in the regions' cells."""
        whitening = self.balances.whitening
        by_number = self.beside_radiation(gain.T).reshape(*whitening.shape[:2], -1)
        return np.asarray(np.einsum("rnp,rnc->prc", by_number, whitening)).reshape(len(gain), -1)
