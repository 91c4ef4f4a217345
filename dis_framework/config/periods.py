"""Run periods: each has its own data, and a simulation of the detector as it then was."""

from collections.abc import Sequence

from ..model.errors import InputError
from .analysis import Analysis

Period = str | None  # None for a sample that stands for all, and in an analysis without periods


def by_period(analysis: Analysis, samples: Sequence[str]) -> dict[Period, list[str]]:
    """Some samples, by their period."""
    groups: dict[Period, list[str]] = {}
    for name in samples:
        groups.setdefault(analysis.samples[name].period, []).append(name)
    return groups


def periods(analysis: Analysis) -> list[Period]:
    """Those of the simulation, which are the data's too."""
    return list(by_period(analysis, analysis.named("simulation")))


def in_period(analysis: Analysis, role: str, period: Period) -> list[str]:
    """The samples of a role that belong to a period, or stand for all."""
    return [name for name in analysis.named(role) if analysis.samples[name].period in (period, None)]


def check_periods(analysis: Analysis) -> None:
    """Every period needs both data and a simulation."""
    every = by_period(analysis, list(analysis.samples))
    dated = [names[0] for period, names in every.items() if period is not None]
    data, simulated = (by_period(analysis, analysis.named(role)) for role in ("data", "simulation"))
    if dated and (undated := data.get(None) or simulated.get(None)):
        raise InputError(
            f"sample {dated[0]} has a period and {undated[0]} has none; "
            "give one to every data sample and every simulation, or to no sample"
        )
    if not data and len(simulated) > 1:
        raise InputError(
            "periods add by their data's luminosities, and there are no data; "
            "for pseudo-data or a projection, keep the samples of one period"
        )
    for period, names in every.items():
        if period is not None and period not in simulated:
            raise InputError(
                f"sample {names[0]}: its period {period} has no simulation; "
                f'add one with period = "{period}", or correct the period'
            )
        if period is not None and data and period not in data:
            raise InputError(
                f"sample {names[0]}: its period {period} has no data; leave it out, or correct the period"
            )


def check_stands_for_all(analysis: Analysis, samples: Sequence[str]) -> None:
    """A second generator or a Born sample is either split by period as the data are, or not at all."""
    own = by_period(analysis, samples)
    if own and own.keys() not in ({None}, set(periods(analysis))):
        raise InputError(
            f"the samples {', '.join(samples)} must stand for all the data; give them the periods "
            f"{', '.join(map(str, periods(analysis)))}, or give none of them a period"
        )
