"""xFitter's data files: a namelist that describes the columns, and then the rows."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...measure.spectra.covariances import diagonal
from ...measure.spectra.rows import named_row
from ...measure.spectra.spectrum import MAX_POINTS, STATISTICAL, STATISTICAL_CONSTANT, Spectrum
from ...measure.spectra.variations import shift_of
from ...model.arrays import Floats
from ...model.beams import Beams
from ...model.errors import InputError, about, unknown
from ...model.quantity import unit_per
from ...support.files import PathLike
from .namelist import Namelist, find_namelist
from .remarks import REMARKS, with_remarks
from .tables import (
    MAX_SOURCES,
    NUMBER,
    Coordinate,
    Places,
    axis_name,
    decoded,
    limited,
    listed_values,
    number,
    tabulated,
)
from .xfitter_terms import GRID_FACTOR, checked_beams, current_of, quantity_of

KINDS = ("Bin", "Sigma", "Error", "Flag", "Dummy")
LAYOUT = ("name", "ndata", "ncolumn", "columntype", "columnname", "percent", "systscales", "forceadditive")
PLOTS = "&PlotDesc"
# A covariance that is not diagonal travels as sources named so.
MODE = re.compile(r"(stat|other)_[0-9a-f]{8}_[0-9]+")
# What the format has no place for travels in comments of ours.
BEAMS = re.compile(r"^\* beams: (\S+)", re.MULTILINE)
LIMITS = re.compile(rf"^\* limits of (\w+): ({NUMBER}|-inf) to ({NUMBER}|inf)$", re.MULTILINE)
VALUES = re.compile(r"^\* values of (\w+): (.+)$", re.MULTILINE)
REMARK = re.compile(rf"^\* ({'|'.join(REMARKS)}): (.+)$", re.MULTILINE)
# Columns of the type Bin that hold a factor for the theory, or a plot's number.
NO_AXIS = re.compile(r"corr|k_?fac|^bn$", re.IGNORECASE)


def read_xfitter(
    path: PathLike,
    beams: Beams | str | None = None,
    *,
    quantity: str | None = None,
    current: Literal["neutral", "charged"] | None = None,
    axes: Mapping[str, str | None] | None = None,
) -> Spectrum:
    """A data file of xFitter or HAverager as a spectrum.

    `stat` becomes the source "data". Names with `uncor` are uncorrelated, `ignore` and `total` go to `apart`,
    and all others are correlated systematics. As in xFitter, rows whose flag is 0 or that
    follow the first `NData` are left out. A Born-level cross section in bins is divided by their sizes.

    Args:
        path: The file.
        beams: Such as "27.5x920,e+". A theory needs them, and the format does not hold them.
        quantity: "reduced" for σ_r or "born" for d²σ/dx dQ², if the file does not say. Then it is "sigma".
        current: If the file does not say.
        axes: New names for some axes, or None to leave one out.

    Example:
        >>> mine = disfw.Spectrum.at_points({"x": [0.1], "q2": 10}, [0.4], 0.01)
        >>> disfw.export_xfitter(mine, "mine.dat", theory=False)
        >>> disfw.read_xfitter("mine.dat").errors
        array([0.01])
    """
    with about(path):
        try:
            with Path(path).open("rb") as stream:
                text = "\n".join(decoded(limited(stream)).splitlines())
        except OSError as error:
            raise InputError(error.strerror or str(error)) from error
        if not (data := find_namelist(text, "Data")):
            raise InputError("has no &Data namelist, so it is not in xFitter's format")
        plots = find_namelist(text, PLOTS[1:], data.end)
        kinds, names = _layout(data)
        table, surplus = _rows(text, (plots or data).end, names, _count(data, "NData", MAX_POINTS))

        def columns(kind: str) -> list[tuple[str, Floats]]:
            return [(name, table[:, i]) for i, name in enumerate(names) if kinds[i] == kind]

        values, comments = columns("Sigma")[0][1], text[: data.start]
        errors, attributes = _sources(data, columns("Error"), values)
        if surplus:
            attributes["notes"] += (f"Rows left out, since NData is {len(values)}: {surplus}.",)
        places, others = _places(columns("Bin"), comments)
        header = {data.spelling[k]: ", ".join(raw) for k, raw in data.entries.items() if k not in LAYOUT}
        spectrum = tabulated(
            places,
            axes,
            values,
            *errors,
            quantity=quantity or _quantity(data, places),
            beams=checked_beams(data, beams or next(iter(BEAMS.findall(comments)), None)),
            current=current or current_of(data),
            name=data.text("name"),
            columns=dict(columns("Dummy")) | others,
            **attributes,
        )
        flagged = np.all([np.ones(len(values)), *(np.rint(flags) for _, flags in columns("Flag"))], axis=0)
        if not flagged.any():
            raise InputError("every row has the flag 0")
        spectrum = _with_modes_folded(spectrum).select(flagged)
        spectrum = _as_density(spectrum) if spectrum.quantity == "born" else spectrum
        return replace(
            with_remarks(spectrum, REMARK.findall(comments), axes),
            header=header | ({PLOTS: text[plots.start : plots.end]} if plots else {}),
        )


def _quantity(data: Namelist, places: Places) -> str:
    """What the file measures. In bins, xFitter computes nothing but the cross section itself."""
    quantity = quantity_of(data)
    in_bins = {name for name, axis in places.axes.items() if (axis.lower < axis.upper).any()}
    integrated = quantity == "born" and in_bins == places.axes.keys() <= {"x", "q2", "y"}
    return quantity if not in_bins or integrated or quantity == "ratio" else "sigma"


def _as_density(born: Spectrum) -> Spectrum:
    """A Born cross section as a density. xFitter has d²σ/dx dQ² at points, but σ in bins."""
    if not (sizes := born.binning.sizes).any():
        return replace(born, unit="pb/GeV^2")
    if not sizes.all():
        raise InputError(f"{named_row(born.binning, int(sizes.argmin()))} has no width, unlike other rows")
    return born.converted("born", unit_per("pb", born.binning.quantities), 1 / sizes)


def _count(data: Namelist, key: str, limit: int) -> int:
    given = data.numbers(key.lower())
    if len(given) != 1 or not 1 <= given[0] <= limit or given[0] % 1:
        raise InputError(f"&Data needs {key}, one whole number from 1 to {limit:,}")
    return int(given[0])


def _layout(data: Namelist) -> tuple[list[str], list[str]]:
    count = _count(data, "NColumn", MAX_SOURCES)
    kinds, names = [kind.capitalize() for kind in data.texts("columntype")], data.texts("columnname")
    for key, given in (("ColumnType", kinds), ("ColumnName", names)):
        if len(given) < count or not all(given[:count]):
            raise InputError(f"NColumn is {count}, but {key} has {sum(map(bool, given))} entries")
    for kind in set(kinds := kinds[:count]) - set(KINDS):
        raise unknown("ColumnType", kind, KINDS)
    if kinds.count("Sigma") != 1 or "Bin" not in kinds:
        raise InputError("ColumnType needs exactly one 'Sigma' and at least one 'Bin'")
    return kinds, names[:count]


def _rows(text: str, start: int, names: list[str], count: int) -> tuple[Floats, int]:
    """The first rows with their first cells, as xFitter reads them, and how many rows follow."""
    # The rest of the line that ends the namelist is not read.
    lines = enumerate(text[start:].split("\n")[1:], text.count("\n", 0, start) + 2)
    contents = ((line, content.partition("!")[0].strip()) for line, content in lines)
    filled = ((line, content) for line, content in contents if content.strip(", ")[:1] not in ("", "*", "#"))
    rows: list[list[float]] = []
    for line, content in islice(filled, count):
        with about(f"row {len(rows) + 1} (line {line})"):
            cells = content.replace(",", " ").split()
            decimal_comma = len(cells) > len(names) and re.search(r"[0-9],[0-9]", content)
            if len(cells) < len(names) or decimal_comma:
                raise InputError(f"has {len(cells)} entries, and NColumn is {len(names)}")
            rows.append([number(cell, name) for cell, name in zip(cells, names, strict=False)])
    if len(rows) < count:
        raise InputError(f"row {len(rows) + 1} is missing: NData is {count}")
    return np.array(rows), sum(1 for _ in filled)


def _places(columns: list[tuple[str, Floats]], comments: str) -> tuple[Places, dict[str, Floats]]:
    """The axes, and the columns that are none. A pair such as Q2min and Q2max is one axis of bins."""
    ends: dict[str, dict[str, Floats]] = {}
    others = {name: column for name, column in columns if NO_AXIS.search(name)}
    lowered = {name.lower() for name, _ in columns}
    for name, column in columns:
        if name in others:
            continue
        stem, end = name[:-3], name[-3:].lower()
        if end not in ("min", "max") or not {f"{stem.lower()}min", f"{stem.lower()}max"} <= lowered:
            stem, end = name, "point"
        if end in (axis := ends.setdefault(axis_name(stem.rstrip("_")), {})):
            raise InputError(f"two columns are named {name}")
        axis[end] = column
    limits = {name: (float(low), float(high)) for name, low, high in LIMITS.findall(comments)}
    places = Places(limits={name: pair for name, pair in limits.items() if pair != (-np.inf, np.inf)})
    places.limits.update(
        {name: cut for name, text in VALUES.findall(comments) if (cut := listed_values(text))}
    )
    for name, axis in ends.items():
        lower, upper = (axis["min"], axis["max"]) if "min" in axis else (axis["point"], axis["point"])
        if name not in limits:
            places.axes[name] = Coordinate(lower, upper, axis.get("point", (lower + upper) / 2))
    others.pop(GRID_FACTOR, None)
    return places, others


def _percent(data: Namelist, titles: list[str]) -> tuple[list[bool], tuple[str, ...]]:
    """Which errors are relative, and a note on any that the file leaves open.

    xFitter keeps for those what its previous file said. The file's own last entry stands in for that.
    """
    given = data.flags("percent")
    relative = any(given[-1:])
    unstated = [title for title in titles[len(given) :] if title != "ignore"]
    note = (
        f"Percent has no entry for {', '.join(unstated)}: taken as {'per cent' if relative else 'absolute'}."
    )
    return given + [relative] * (len(titles) - len(given)), (note,) if unstated else ()


def _sources(
    data: Namelist, columns: list[tuple[str, Floats]], values: Floats
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The three kinds of error that `Spectrum.at_points` takes, and its further attributes."""
    factors = data.numbers("systscales") + [1.0] * len(columns)
    percent, notes = _percent(data, [title for title, _ in columns])
    own: dict[str, Floats] = {}
    changes: dict[str, dict[str, Floats]] = {}
    apart: dict[str, Floats] = {}
    additive = set()
    for (title, column), relative, factor in zip(columns, percent, factors, strict=False):
        error = column * factor * (values / 100 if relative else 1)
        if title.lower() in ("ignore", "total"):
            apart[_unused(title.lower(), apart)] = error
        elif title.lower() in ("stat", "stat:a", STATISTICAL_CONSTANT) or "uncor" in title.lower():
            name = {"stat": STATISTICAL, "stat:a": STATISTICAL_CONSTANT}.get(title.lower(), title)
            own[name] = np.hypot(own.get(name, 0.0), error)
            additive |= {name} if "const" in name or ":A" in name else set()
        else:
            side = title[-1] if title[-1] in "+-" else ""
            name, *modifiers = title.removesuffix(side).split(":")
            if side in changes.setdefault(name, {}):
                raise InputError(f"two columns are named {title}")
            changes[name][side] = error
            additive |= {name} if "A" in modifiers else set()
    if not own and not changes and "total" in apart:
        own["uncor total"] = apart.pop("total")
    for name, sides in changes.items():
        if set(sides) not in ({""}, {"+", "-"}):
            raise InputError(f"the source {name} needs one column, or the two columns {name}+ and {name}-")
    pairs = {name: (sides["+"], sides["-"]) for name, sides in changes.items() if "" not in sides}
    shifts = {name: s[""] if "" in s else shift_of(pairs[name], values) for name, s in changes.items()}
    return (own.pop(STATISTICAL, 0.0), own, shifts), {
        "notes": notes,
        "sides": pairs,
        "apart": {name: diagonal(error**2) for name, error in apart.items()},
        "additive": frozenset(additive | set(shifts if any(data.flags("forceadditive")) else ())),
    }


def _unused(name: str, taken: Iterable[str]) -> str:
    return name if name not in taken else f"{name} {len(list(taken)) + 1}"


def _with_modes_folded(spectrum: Spectrum) -> Spectrum:
    covariances, shifts = dict(spectrum.covariances), dict(spectrum.shifts)
    for kind, source in (("stat", STATISTICAL), ("other", "uncor other")):
        names = [name for name in shifts if (mode := MODE.fullmatch(name)) and mode[1] == kind]
        if names:
            modes = np.array([shifts.pop(name) for name in names])
            covariances[source] = covariances.get(source, 0) + modes.T @ modes
    return replace(spectrum, covariances=covariances, shifts=shifts)
