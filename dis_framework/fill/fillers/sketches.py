"""A subsample of the events, chosen by their own values, which shows copies and a skim's range."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...model.arrays import Floats
from ..batch import Batch
from ..kernels import hash_column, run_hashes
from ..rows import Rows, in_subsample, sampling_fraction
from ..sums import BuiltInFiller, Sums

MEASURED = ("lepton_energy", "lepton_theta", "hfs_sigma", "hfs_pt")
TRUE = ("x", "y", "q2")
AZIMUTH = "lepton_phi"  # a Markov chain, as in Sartre, repeats x, y and Q² in events that differ in this
VALUE, EXTRA = "value ", "extra "  # how the names of hashed columns and of further ones start
FEW, SOME, MANY = 2**12, 2**15, 2**17  # events in a subsample
# Copies that were rounded, or lack a column, still have the same events in a row. No chance gives that.
RUN, RUN_CHANGES = 64, 24


def source_code(sample: str, source: str) -> int:
    """A number that stands for one file of a sample."""
    return zlib.crc32(f"{sample} {source}".encode(errors="replace"))


class Sketches(BuiltInFiller):
    """Keeps subsamples of the "truth", of the "measured" values, and of "runs" of consecutive events."""

    def fill(self, batch: Batch, sums: Sums) -> None:
        events, analysis, role = batch.as_read, batch.plan.analysis, batch.plan.slice.role
        code = source_code(batch.plan.slice.sample, batch.source)
        measured = {name: events.measured[name] for name in MEASURED if name in events.measured}
        extras: dict[str, Any] = {}
        if events.truth is not None and role != "data":
            azimuth = {AZIMUTH: events.truth.get(AZIMUTH, np.full(len(events), np.nan))}
            sums.keep(("truth",), _sketch({name: events.truth[name] for name in TRUE}, azimuth, code, FEW))
        if role == "data" and len(events) == len(batch.events):
            extras = {"selected": np.any([batch.selected(method) for method in analysis.labels], axis=0)}
        if len(measured) > 1 and role != "born":
            limit = MANY if analysis.named("data") else SOME
            sums.keep(("measured",), _sketch(measured, extras, code, limit))
        if measured and role != "born":
            fraction = sampling_fraction(len(events), FEW)
            # The lepton's energy, or without leptons the hadrons' Σ.
            column = next((v for v in measured.values() if (v[:1000] > 0).mean() > 0.5), np.zeros(0))
            hashes = run_hashes(column, RUN, RUN_CHANGES, np.uint64(int(fraction * 2**64) - 1))
            sources = np.full(len(hashes), code, np.uint32)
            sums.keep(("runs",), Rows({"hash": hashes, "source": sources}, len(events), FEW))


def _sketch(values: Mapping[str, Floats], extras: Mapping[str, Any], code: int, limit: int) -> Rows:
    """A subsample of about `limit` events, chosen by a hash of their `values`."""
    count = len(next(iter(values.values())))
    hashes, positive = np.full(count, 1, np.uint64), np.zeros(count, np.uint8)
    for column in values.values():
        hash_column(hashes, positive, column)
    is_filled = positive > 1  # empty events are all alike
    rows = np.flatnonzero(is_filled & in_subsample(hashes, sampling_fraction(count, limit)))
    with np.errstate(over="ignore"):
        columns = {
            start + name: column.take(rows).astype(np.float32)
            for start, some in ((VALUE, values), (EXTRA, extras))
            for name, column in some.items()
        }
    return Rows(columns | {"hash": hashes[rows], "source": np.full(len(rows), code, np.uint32)}, count, limit)


FILLER = Sketches()
