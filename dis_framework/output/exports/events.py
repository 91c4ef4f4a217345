"""Unfolded events as Parquet, for readers who choose their own bins."""

import json

import numpy as np

from ...measure.spectra.variations import uncorrelated
from ...measure.unbinned.unfolded import UnfoldedEvents
from ...model.errors import InputError
from ...model.event_limits import MAX_REPLICAS, REPLICAS
from ...support.files import PathLike, atomic

FORMAT = 2
NUMBERS_PER_GROUP = 4_000_000
RULE = (
    "Sum `weight` in any bins of the observables. For each source in `replicas`, the same sums with its "
    "columns scatter with that source's covariance. For each of `shifts` they move by one sigma, "
    "which is half of up minus down, or the larger change if no bin has the two on opposite sides. "
    "Each of `uncorrelated` gives the error of every bin in the same way, but moves each bin on its own. "
    "Divide by `luminosity`, if it is given, for cross sections in pb."
)


def export_events(unfolded: UnfoldedEvents, path: PathLike, replicas: int = REPLICAS) -> None:
    """Write the fiducial events with their weights, and other weights that give the errors.

    The columns are the true observables, `weight`, replicas such as `weight_data_0` for each statistical
    source, and `weight_NAME_up` and `weight_NAME_down` for each systematic. The file's metadata list them,
    as JSON under the key `dis_framework`.

    Args:
        unfolded: The result.
        path: A .parquet file.
        replicas: For each source. Fifty give each error to 10%. A bootstrap has no more than its `toys`.

    Example:
        >>> import pyarrow.parquet as pq
        >>> true = {"y": np.linspace(0, 1, 1000)}
        >>> disfw.export_events(disfw.unfold_events(true, true, true), "events.parquet", replicas=2)
        >>> print(*pq.read_table("events.parquet").column_names[:4])
        y weight weight_data_0 weight_data_1
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not 2 <= replicas <= MAX_REPLICAS:
        raise InputError(f"replicas must be from 2 to {MAX_REPLICAS:,}, not {replicas}")
    problem, draw = unfolded.problem, unfolded.statistics.replicas(replicas)
    sources = {
        source: [f"weight_{source}_{n}" for n in range(len(rows))] for source, rows in draw(slice(1)).items()
    }
    shifts = {
        name: [f"weight_{name}_{side}" for side in ("up", "down")[: len(sides)]]
        for name, sides in unfolded.variations.items()
    }
    apart = uncorrelated(unfolded.systematics)
    varied = [column for columns in (*sources.values(), *shifts.values()) for column in columns]
    for name in {"weight", *varied}.intersection(problem.true_names):
        raise InputError(f"the observable {name!r} has the name of a column of weights; rename it")
    about = {
        "format": FORMAT,
        "method": unfolded.method,
        "unit": "events",
        "luminosity": unfolded.luminosity,
        "observables": {name: unfolded.quantity(name).unit for name in problem.true_names},
        "replicas": sources,
        "shifts": {name: columns for name, columns in shifts.items() if name not in apart},
        "uncorrelated": {name: shifts[name] for name in apart},
        "accepted": sorted(unfolded.accepted),
        "use": RULE,
    }
    fields = [(name, pa.float64()) for name in (*problem.true_names, "weight")]
    schema = pa.schema(
        fields + [(name, pa.float32()) for name in varied], {"dis_framework": json.dumps(about)}
    )
    size = NUMBERS_PER_GROUP // len(schema)
    with atomic(path) as partial, pq.ParquetWriter(partial, schema, use_dictionary=False) as writer:
        for start in range(0, len(problem.truth), size):
            rows = slice(start, start + size)
            others = [weights[rows] for sides in unfolded.variations.values() for weights in sides]
            weights = np.vstack([*draw(rows).values(), *others], dtype=np.float32)
            columns = [*problem.truth[rows].T, unfolded.weights[rows], *weights]
            writer.write_table(
                pa.table([column[problem.fiducial[rows]] for column in columns], schema=schema)
            )
