"""What a reconstruction returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Floats, Mask
from .errors import InputError


class Kinematics:
    """x, y and Q² for every input event, in order.

    An event is valid if all three are finite and positive and the optional `valid` mask allows it.
    Any other event holds NaN, in the floating-point extras too.
    """

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        q2: ArrayLike,
        valid: ArrayLike = True,
        extras: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        values = [np.asarray(column, dtype=np.float64) for column in (x, y, q2)]
        further = {name: np.asarray(column) for name, column in (extras or {}).items()}
        if len({column.shape for column in (*values, *further.values())}) > 1 or values[0].ndim != 1:
            raise InputError("x, y, q2 and the extras must be flat arrays of one length")
        good = np.broadcast_to(np.asarray(valid, dtype=bool), values[0].shape).copy()
        for column in values:
            good &= (column > 0) & (column < np.inf)
        bad = np.flatnonzero(~good)

        def blanked(column: NDArray[Any]) -> NDArray[Any]:
            if len(bad) and column.dtype.kind == "f":
                column = column.copy()
                column[bad] = np.nan
            return column

        self.valid: Mask = good
        self.x: Floats = blanked(values[0])
        self.y: Floats = blanked(values[1])
        self.q2: Floats = blanked(values[2])
        self.extras: dict[str, NDArray[Any]] = {name: blanked(column) for name, column in further.items()}

    def __len__(self) -> int:
        return len(self.valid)

    def __repr__(self) -> str:
        extras = f"; extras: {', '.join(self.extras)}" if self.extras else ""
        return f"<Kinematics of {len(self):,} events, {np.count_nonzero(self.valid):,} valid{extras}>"
