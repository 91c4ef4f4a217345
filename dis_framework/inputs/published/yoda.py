"""An object of a YODA file, as Rivet and HEPData write them, as a spectrum."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...measure.spectra.spectrum import MAX_POINTS, Spectrum
from ...model.beams import Beams
from ...model.errors import InputError, about, unknown
from ...support.files import PathLike
from .hepdata_errors import UNCORRELATED, sources_of
from .tables import Coordinate, Places, stated_beams, tabulated
from .yoda_objects import Columns, annotation, columns_of, objects_in

AXES, QUANTITY, UNIT, ACCEPTED = "AxisNames", "Quantity", "Unit", "AcceptedFindings"  # our own annotations
SIMULATED = "NotMeasured"
LABELS = "labels of "  # in a spectrum's header, before an axis's name: its strings as JSON
OWN_IN_EACH_BIN = "uncor,"  # begins a label that YODA too takes as uncorrelated


def read_yoda(
    path: PathLike,
    table: str | None = None,
    beams: Beams | str | None = None,
    *,
    axes: Sequence[str] | None = None,
    quantity: str | None = None,
    unit: str | None = None,
    uncorrelated: Collection[str] = (),
) -> Spectrum:
    """An estimate, scatter, histogram, profile or counter of a YODA file as a spectrum.

    Flow bins, masked bins and those with no value are left out. An error's label says whether it is
    correlated between the bins, as for `read_hepdata`.

    Args:
        path: A text file, or one that ends in .gz.
        table: The object's path, such as "/REF/H1_2006_I699835/d08-x01-y01", if there are several.
        beams: Such as "27.5x920,e+". The format has none.
        axes: A name for each axis. By default they are "axis1", "axis2" and so on.
        quantity: Such as "differential" or "multiplicity". By default it is "value".
        unit: That of the values, as ours are written: "pb/GeV^2".
        uncorrelated: Further labels of errors that are uncorrelated between rows.

    Example:
        >>> mine = disfw.Spectrum.at_points({"x": [0.1, 0.2]}, [0.4, 0.3], 0.01)
        >>> disfw.export_yoda({"/MINE/d01-x01-y01": mine}, "mine.yoda.gz")
        >>> disfw.read_yoda("mine.yoda.gz", "/MINE/d01-x01-y01").errors
        array([0.01, 0.01])
    """
    with about(path):
        objects = objects_in(Path(path))
        if table is None and len(objects) > 1:
            raise InputError(f"name one of its {len(objects)} objects, such as {', '.join([*objects][:5])}")
        if (name := next(iter(objects)) if table is None else table) not in objects:
            raise unknown("object", name, objects)
        with about(name):
            if len(objects[name]) > 1:
                raise InputError(f"{len(objects[name])} objects have this path")
            columns = columns_of(*objects[name][0])
            return replace(
                _spectrum(columns, _axis_names(columns, axes), uncorrelated),
                name=name,
                accepted=_listed(columns, ACCEPTED),
                simulated=_listed(columns, SIMULATED),
                beams=stated_beams(beams, None, None),
                quantity=quantity or str(annotation(columns.annotations, QUANTITY) or "value"),
                unit=str(annotation(columns.annotations, UNIT) or "") if unit is None else unit,
            )


def _listed(columns: Columns, key: str) -> frozenset[str]:
    names = annotation(columns.annotations, key) or []
    return frozenset(map(str, names if isinstance(names, list) else [names]))


def _axis_names(columns: Columns, given: Sequence[str] | None) -> list[str]:
    count = len(columns.axes)
    names = annotation(columns.annotations, AXES) if given is None else given
    if names is None:
        return [f"axis{place + 1}" for place in range(count)]
    are_names = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if not are_names or not len(set(names)) == len(names) == count:
        raise InputError(f"its axes need a list of {count} different names, not {names!r:.80}")
    return list(names)


def _spectrum(columns: Columns, names: list[str], uncorrelated: Collection[str]) -> Spectrum:
    kept = np.isfinite(columns.values)
    if not 0 < kept.sum() <= MAX_POINTS:
        raise InputError(f"a table needs 1 to {MAX_POINTS:,} values, not {kept.sum():,}")
    changes = {}
    for label, sides in columns.changes.items():
        ours = label.replace(OWN_IN_EACH_BIN, UNCORRELATED, 1) if label.startswith(OWN_IN_EACH_BIN) else label
        changes[ours, 0] = np.nan_to_num(sides[:, kept], nan=0, posinf=0, neginf=0)
    with np.errstate(over="ignore", invalid="ignore"):  # `tabulated` refuses what is not finite
        errors, attributes = sources_of(changes, columns.values[kept], uncorrelated)
        axes = dict(zip(names, columns.axes, strict=True))
        places = Places({n: Coordinate(*(each[kept] for each in a.coordinate)) for n, a in axes.items()})
        header = {LABELS + name: json.dumps(axis.labels) for name, axis in axes.items() if axis.labels}
        spectrum = tabulated(places, None, columns.values[kept], *errors, header=header, **attributes)
    categories = frozenset(name for name, axis in axes.items() if axis.is_category)
    notes = [
        f"{name} numbers the labels of its axis from 1."
        for name in names
        if axes[name].labels and name in categories
    ]
    return replace(spectrum, binning=replace(spectrum.binning, categories=categories), notes=tuple(notes))
