"""xFitter's data files: a namelist that describes the columns, and then the rows."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...measure.spectrum import MAX_POINTS, STATISTICAL, STATISTICAL_CONSTANT, Spectrum
from ...model.arrays import Floats
from ...model.beams import Beams
from ...model.errors import InputError, about, unknown
from ...support.files import PathLike
from .namelist import Namelist, find_namelist
from .tables import MAX_SOURCES, Coordinate, axis_name, decoded, limited, number, stated_beams, tabulated

KINDS = ("Bin", "Sigma", "Error", "Flag", "Dummy")
LAYOUT = ("name", "ndata", "ncolumn", "columntype", "columnname", "percent", "systscales", "forceadditive")
PLOTS = "&PlotDesc"
# A covariance that is not diagonal travels as sources named so.
MODE = re.compile(r"(stat|other)_[0-9a-f]{8}_[0-9]+")
BEAMS = re.compile(r"^\* beams: (\S+)", re.MULTILINE)


def read_xfitter(
    path: PathLike,
    beams: Beams | str | None = None,
    *,
    quantity: str | None = None,
    current: Literal["neutral", "charged"] | None = None,
    axes: Mapping[str, str] | None = None,
) -> Spectrum:
    """A data file of xFitter or HAverager as a spectrum.

    `stat` becomes the source "data". Names with `uncor` are uncorrelated, `ignore` and `total` go to `apart`,
    and all others are correlated systematics. Rows whose flag is 0 are left out, as in xFitter.

    Args:
        path: The file.
        beams: Such as "27.5x920,e+". A theory needs them, and the format does not hold them.
        quantity: "reduced" for σ_r or "born" for d²σ/dx dQ², if the file does not say. Then it is "sigma".
        current: If the file does not say.
        axes: New names for some axes.

    Example:
        >>> disfw.export_xfitter(disfw.Spectrum.at_points({"x": [0.1], "q2": 10}, [0.4], 0.01), "mine.dat")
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
        table = _rows(text, (plots or data).end, names, _count(data, "NData", MAX_POINTS))

        def columns(kind: str) -> list[tuple[str, Floats]]:
            return [(name, table[:, i]) for i, name in enumerate(names) if kinds[i] == kind]

        values = columns("Sigma")[0][1]
        errors, attributes = _sources(data, columns("Error"), values)
        facts = _facts(data)
        beams = beams or next(iter(BEAMS.findall(text[: data.start])), None)
        quantity = quantity or _quantity(data, facts)
        header = {data.spelling[k]: ", ".join(raw) for k, raw in data.entries.items() if k not in LAYOUT}
        spectrum = tabulated(
            _coordinates(columns("Bin")),
            axes,
            values,
            *errors,
            quantity=quantity,
            unit="pb/GeV^2" if quantity == "born" else "",
            beams=stated_beams(beams, _number(facts, "echarge"), _number(facts, "sqrt(s)")),
            current=current or _current(data),
            name=data.text("name"),
            columns=dict(columns("Dummy")),
            header=header | ({PLOTS: text[plots.start : plots.end]} if plots else {}),
            **attributes,
        )
        flagged = np.all([np.ones(len(values)), *(np.rint(flags) for _, flags in columns("Flag"))], axis=0)
        if not flagged.any():
            raise InputError("every row has the flag 0")
        return _with_modes_folded(spectrum).select(flagged)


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


def _rows(text: str, start: int, names: list[str], count: int) -> Floats:
    rows: list[list[float]] = []
    # The rest of the line that ends the namelist is not read.
    for line, content in enumerate(text[start:].split("\n")[1:], text.count("\n", 0, start) + 2):
        cells = content.partition("!")[0].replace(",", " ").split()
        if not cells or cells[0].startswith(("*", "#")):
            continue
        with about(f"row {len(rows) + 1} (line {line})"):
            if len(rows) == count:
                raise InputError(f"NData is only {count}")
            if len(cells) != len(names):
                raise InputError(f"has {len(cells)} entries, and NColumn is {len(names)}")
            rows.append([number(cell, name) for cell, name in zip(cells, names, strict=True)])
    if len(rows) < count:
        raise InputError(f"row {len(rows) + 1} is missing: NData is {count}")
    return np.array(rows)


def _coordinates(columns: list[tuple[str, Floats]]) -> dict[str, Coordinate]:
    """Columns such as Q2min and Q2max are one axis of bins."""
    ends: dict[str, dict[str, Floats]] = {}
    lowered = {name.lower() for name, _ in columns}
    for name, column in columns:
        stem, end = name[:-3], name[-3:].lower()
        if end not in ("min", "max") or not {f"{stem.lower()}min", f"{stem.lower()}max"} <= lowered:
            stem, end = name, "point"
        if end in (axis := ends.setdefault(axis_name(stem.rstrip("_")), {})):
            raise InputError(f"two columns are named {name}")
        axis[end] = column
    coordinates = {}
    for name, axis in ends.items():
        lower, upper = (axis.get(end, axis.get("point")) for end in ("min", "max"))
        assert lower is not None and upper is not None  # noqa: PT018
        coordinates[name] = Coordinate(lower, upper, axis.get("point", (lower + upper) / 2))
    return coordinates


def _sources(
    data: Namelist, columns: list[tuple[str, Floats]], values: Floats
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The three kinds of error that `Spectrum.at_points` takes, and its further attributes."""
    percent, factors = data.flags("percent"), data.numbers("systscales") + [1.0] * len(columns)
    if len(percent) < len(columns):
        raise InputError(f"Percent has {len(percent)} entries for {len(columns)} columns of errors")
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
    shifts = {name: s[""] if "" in s else (s["+"] - s["-"]) / 2 for name, s in changes.items()}
    return (own.pop(STATISTICAL, 0.0), own, shifts), {
        "sides": pairs,
        "apart": {name: np.diag(error**2) for name, error in apart.items()},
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


def _facts(data: Namelist) -> dict[str, str]:
    """What the theory term says, or in older files CInfo and DataInfo."""
    older = zip(data.texts("cinfo"), data.texts("datainfo"), strict=False)
    newer = (part.split("=", 1) for part in data.text("terminfo").split(":") if "=" in part)
    return {key.replace(" ", "").lower(): value.strip() for key, value in [*older, *newer]}


def _number(facts: Mapping[str, str], key: str) -> float | None:
    return number(facts[key], key) if key in facts else None


def _current(data: Namelist) -> Literal["neutral", "charged"] | None:
    said = f"{data.text('reaction')} {data.text('termsource')}"
    found = set(re.findall(r"(?:\b|DIS)([NC]C)\b", said))
    return "neutral" if found == {"NC"} else "charged" if found == {"CC"} else None


def _quantity(data: Namelist, facts: Mapping[str, str]) -> str:
    """A theory of ours predicts it only if the file is of unpolarised inclusive scattering at points."""
    plain_term = data.text("theorexpr") == data.text("termname") and len(data.texts("termname")) <= 1
    inclusive = facts.get("flav", "incl") == "incl" and not re.search("charm|beauty", data.text("reaction"))
    binned = any(name.lower().endswith("min") for name in data.texts("columnname"))
    if not plain_term or not inclusive or binned or _number(facts, "epolarity") or "theoryunit" in facts:
        return "sigma"
    older = {1.0: "sigred", 0.0: "signonred", None: ""}.get(_number(facts, "reduced"), "")
    kinds = {"sigred": "reduced", "signonred": "born", "f2": "f2", "fl": "fl"}
    return kinds.get(facts.get("type", older).lower(), "sigma")
