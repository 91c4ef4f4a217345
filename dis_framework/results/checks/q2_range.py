"""Statistical: a sample's events lie within the range in Q² that was stated for it."""

from ...model.errors import InputError
from ..sums.weighting import Weighting

MAX_STRAYS = 0.1  # recoil and radiation move some events across a generator's cut


def check(weighting: Weighting) -> None:
    for name, record in weighting.run.records.items():
        if record.totals["stray"] > MAX_STRAYS * record.totals["read"]:
            raise InputError(
                f"sample {name}: many events lie far outside its q2_range {record.slice.q2_range}"
            )
