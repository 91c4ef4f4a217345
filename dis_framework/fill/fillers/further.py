"""Moments of the quantities that are not unfolded, by which the simulation is reweighted to the data."""

from ..batch import Batch
from ..plan import Plan
from ..sums import Declared, Sums


class FurtherQuantities:
    varied = False

    def declare(self, plan: Plan) -> Declared:
        return {}

    def fill(self, batch: Batch, sums: Sums) -> None:
        pass


FILLER = FurtherQuantities()
