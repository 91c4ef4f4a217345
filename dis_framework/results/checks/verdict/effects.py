"""How far a change of the simulation would move the reported bins, in units of their errors."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ....fill.slices import Level
from ....measure.agreement.cells import CURVE_PLACES
from ....measure.agreement.freedoms import FREEDOMS
from ....measure.spectra.covariances import picking
from ....model.arrays import Floats, quotient, summed
from ....model.binning import Binning
from ....model.errors import InputError
from ....model.matrices import Matrix, dense
from ...evaluated import EvaluatedRun
from ...outcome import Outcome
from ...steps.inputs import Setup, set_up
from ...steps.signs import signed_sum
from ...sums.agreement import matrix_of, of_signal, response_slopes
from ...sums.signs import flat_indices

EMPTIED = 3  # a bin that the data lack has a huge relative error; it counts with this many expected ones


class Effect(NamedTuple):
    """The largest move of any reported bin."""

    errors: float = 0.0
    where: str = ""


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """One measurement by one method. It takes changes in the simulation's own normalisation."""

    result: EvaluatedRun
    level: Level
    outcome: Outcome

    @cached_property
    def _setup(self) -> Setup:
        return set_up(self.result.task(self.level[0]).sums[self.level[1]])

    @cached_property
    def _in_errors(self) -> Callable[[Floats], Floats]:
        """From changes of the regular unknowns to those of the reported bins, over their errors."""
        events, matrix = self.outcome.events, signed_sum(self._setup).matrix[self.outcome.reported]
        sizes = abs(matrix) @ self._setup.simulated.normalisation[1:-1]
        observed_sizes = abs(matrix) @ abs(self.outcome.unfolded.values)
        relative = np.fmin(events.errors / (observed_sizes + 1e-100), EMPTIED * self.outcome.expected_errors)
        return lambda changes: np.asarray(matrix @ changes / (sizes * relative)[:, None])

    def _of_rows(self, changes: Matrix) -> Floats:
        """The moves for some columns of changes to the detector-level bins."""
        unfolded = self.outcome.unfolded
        rows = dense(self._setup.layout.row_map[unfolded.problem.rows] @ changes)
        return self._in_errors(-(unfolded.propagation.jacobian @ rows)[unfolded.problem.regular])

    @cached_property
    def of_parameters(self) -> Floats:
        """The moves for each parameter of the probes."""
        slopes = response_slopes(self.result.weighting, self.level, self._setup.sums.bins)
        assert slopes is not None
        shape = len(self._setup.layout.reco) + 3, len(FREEDOMS) * CURVE_PLACES
        return self._of_rows(csr_array((slopes.cells.sums[0], (slopes.cells.row, slopes.parameter)), shape))

    def of_input(self, name: str, excess: Floats) -> Floats:
        """The moves if each selected event counted 1 + `excess` times, by its place in an input.

        For the standard inputs that is a loss or a gain. For a method's further ones the truth follows.
        In hadrons that the method does not read, only a loss counts.
        """

        def change(side: str, binning: Binning, excess: Floats = excess) -> Floats | None:
            if (sums := of_signal(self.result.weighting, "inputs", name, side, *self.level)) is None:
                return None
            by_place = excess @ matrix_of(sums)
            filled = np.flatnonzero(by_place)  # the bins have no negative half unless an entry lies in it
            return summed(flat_indices(binning, filled), by_place[filled], len(binning) + 3)[:, None]

        setup, (reco, truth) = self._setup, self._setup.sums.bins
        if (lost := change("unread", reco, excess.clip(max=0))) is not None:
            return self._of_rows(lost)[:, 0]
        if (measured := change("measured", reco)) is None:  # it is another method's
            return np.zeros(len(self.outcome.expected_errors))
        moves = self._of_rows(measured)
        if (true := change("true", truth)) is not None:
            cells = setup.simulated
            is_matched = (cells.row >= 0) & ~cells.fake
            selected = summed(cells.column, cells.sums[0] * is_matched, len(cells.normalisation))
            per_selected = quotient(cells.normalisation, selected.clip(0))
            regular = picking(slice(1, -1), len(selected))
            moves += self._in_errors(regular @ (per_selected[:, None] * (setup.layout.column_map @ true)))
        return moves[:, 0]

    def largest(self, moves: Floats) -> Effect:
        worst, (name, method) = int(abs(moves).argmax()), self.level
        where = self.outcome.events.binning.describe(worst + 1, labelled=True)
        return Effect(float(abs(moves[worst])), f"{name} by {method} at {where}")


def moved_too_far(effects: Mapping[Level, Effect]) -> tuple[Level, ...]:
    """The levels that move by more than an error, but for each measurement's method that moves least."""
    least = {name: min(effect for (own, _), effect in effects.items() if own == name) for name, _ in effects}
    return tuple(level for level, effect in effects.items() if effect.errors > max(1, least[level[0]].errors))


def outcomes_of(result: EvaluatedRun) -> dict[Level, Outcome]:
    """Each that can be unfolded. Any other says so when it is asked for, and must not hide these."""
    outcomes = {}
    for name in result.analysis.measurements:
        for method in result.analysis.methods_of(name):
            with suppress(InputError):
                outcomes[name, method] = result[name, method]
    return outcomes
