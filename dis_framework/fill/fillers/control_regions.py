"""The events in the control regions in which backgrounds are normalised."""

from ..batch import Batch
from ..plan import Plan
from ..sums import Declared, Sums


class ControlRegions:
    varied = False

    def declare(self, plan: Plan) -> Declared:
        return {}

    def fill(self, batch: Batch, sums: Sums) -> None:
        pass


FILLER = ControlRegions()
