"""Exact: a systematic that should change events changes some."""

from ...model.errors import InputError
from ...plugin.systematic import side_labels
from ..sums.weighting import Weighting


def check(weighting: Weighting) -> None:
    records = weighting.run.records.values()
    for name, sides in weighting.run.variations.items():
        labels = [label for label, side in side_labels(name, sides).items() if side.changes_events]
        if labels and not any(record.is_changed_by(label) for record in records for label in labels):
            raise InputError(
                f"systematic {name}: it changes no weight and nothing measured in any event; "
                "check that the events have the columns that it acts on"
            )
