"""Exact: the samples that describe the signal are all of one current. Data may hold both."""

from ...model.errors import InputError
from ...model.origin import REMEDIES
from ..sums.weighting import Weighting


def check(weighting: Weighting) -> None:
    stated = weighting.analysis.cross_section.current
    currents = {stated: "cross_section.current"} if stated else {}
    for record in weighting.run.records.values():
        if record.slice.role not in ("data", "background") and record.origin.current:
            currents.setdefault(record.origin.current, f"sample {record.slice.name}")
    if len(currents) > 1:
        raise InputError(
            f"{currents['neutral']} is neutral current and {currents['charged']} is charged"
            + REMEDIES["current"]
        )
