"""Whether a run's events radiate, and whether α runs in them."""

from ...model.errors import InputError
from .run import RunRecord


def simulation_radiates(run: RunRecord) -> bool | None:
    """Whether the simulation radiates, as its events say, or else the user or a Born sample beside it."""
    stated = run.analysis.cross_section.radiation
    otherwise = stated == "leading-log" if stated else True if run.with_role("born") else None
    answers = {otherwise if r.radiative is None else r.radiative for r in run.with_role("simulation")}
    return answers.pop() if len(answers) == 1 else None


def data_radiate(run: RunRecord) -> bool | None:
    """Whether the data radiate. Real ones do, and simulated ones that do not say are like the simulation."""
    answers = set()
    for record in run.with_role("data"):
        own = record.radiative if record.radiative is not None else record.origin.radiative
        answers.add(own if own is not None else simulation_radiates(run) if record.has_truth else True)
    return simulation_radiates(run) if not answers else answers.pop() if len(answers) == 1 else None


def alpha_runs(run: RunRecord, role: str) -> bool:
    """Whether α runs in the samples of a role. The simulation may stand in for the data."""
    stated = run.analysis.cross_section.running_alpha
    records = run.observed_records if role == "data" else run.with_role(role)
    if stated is not None and records == run.observed_records:
        return stated
    if len(answers := {record.origin.running_alpha for record in records}) > 1:
        raise InputError(f"α runs in only some of the {role} samples; make them all with one generator")
    return answers.pop()


def radiation_mismatch(run: RunRecord) -> str | None:
    """Why the simulation cannot say what radiation does to the data."""
    if (radiative := simulation_radiates(run)) is None:
        return (
            "the simulation does not say whether it radiates. "
            "Map true_e_gamma, or set radiation under [cross_section]"
        )
    if radiative == data_radiate(run):
        return None
    if radiative:
        return "the simulation radiates, and these simulated data do not"
    return "the data radiate, and the simulation has too few hard photons to say how much"
