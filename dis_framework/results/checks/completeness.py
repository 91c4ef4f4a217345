"""Exact: a simulation holds every event that was generated, or its efficiency would be too high."""

from ...model.errors import InputError
from ..sums.run import RunRecord
from ..sums.weighting import Weighting

GIVE_LOST = 'give the truth of those that were removed, as lost = "FILES" in the sample'


def check(weighting: Weighting) -> None:
    for name, settings in weighting.analysis.samples.items():
        if not settings.is_recorded and weighting.analysis.all_measurements:
            _check_sample(weighting.run, name)


def _check_sample(run: RunRecord, sample: str) -> None:
    """Refuse a simulation that lacks events, or that a result rests on and that may lack some."""
    settings, records = run.analysis.samples[sample], run.records_of([sample])
    read, recorded, counted = (
        round(sum(record.totals[name] for record in records))
        for name in ("read", "generated", "generated known")
    )
    is_relied_on = run.has_real_data or run.analysis.projection is not None
    if settings.generated is not None and settings.generated < read:
        raise InputError(
            f"sample {sample}: it has {read:,} events, more than generated = {settings.generated}"
        )
    if settings.generated is None and counted < read:
        recorded += read - counted  # at the least
    generated = settings.generated or recorded
    has_skipped = any(path in run.skipped for record in records for path in record.weighted_events)
    has_skipped = has_skipped or (settings.generated is not None and bool(run.skipped))
    # Pseudo-data lack the same events, so their number comes back right. Their cross section would not.
    is_closure = run.analysis.has_pseudo_data and records[0].cross_section is None and not settings.generated
    if generated > read and not has_skipped and not is_closure:
        raise InputError(
            f"sample {sample}: {generated:,} events were generated and only {read:,} are there, so its "
            f"efficiency cannot be known; {GIVE_LOST}. If they were chosen at random, or by a cut on the "
            f"truth that the phase space has too, state generated = {read}"
        )
    is_known = settings.generated or settings.lost or (counted == read and recorded >= read)
    if is_relied_on and not is_known and settings.role != "born":
        raise InputError(
            f"sample {sample}: its events do not record how many were generated, and a selection before they "
            f"were stored would lower the result. If every one is there, state generated = {read} in the "
            f"sample. If not, {GIVE_LOST}"
        )
