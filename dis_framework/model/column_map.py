"""Which of a table's columns gives each of ours, or which formula of them."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .columns import HADRON_SUMS, HADRON_VECTOR, STANDARD
from .coordinates import FIELDS, FORMS, fields_of, system_of
from .entries import numbers
from .errors import InputError, about, unknown
from .formula import Formula, is_formula

RESERVED = ("beams", "origin")
LEPTONS = ("lepton", "true_lepton")
# What a table may say of its particles, beyond their momenta.
DETAILS = {
    "particles": ("pdg", "charge", "keep", "lepton"),
    "true_particles": ("pdg", "status", "parent", "keep"),
}
SPELLINGS = {"e": "energy", "m": "mass", "pid": "pdg", "pdgid": "pdg", "q": "charge"}


class Pick(NamedTuple):
    """A column of the file, and the indices that lead to one number per event."""

    column: str
    indices: tuple[int, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of the file that it needs."""
        return (self.column,)

    def read(self, table: Mapping[str, Any]) -> Any:
        """Its values, from a table that has its `columns`."""
        return self.values(table[self.column])

    def values(self, array: Any) -> Any:
        """NaN where a list is too short or a value is missing."""
        if array.ndim != len(self.indices) + 1:
            example = self.column + "[0]" * (array.ndim - 1)
            held = "a list" if array.ndim > 1 else "one value"
            raise InputError(f"column {self.column!r} holds {held} per event; write it as {example}")
        for index in self.indices:
            if not isinstance(array, np.ndarray):
                array = _element(array, index)
            elif index < array.shape[1]:
                array = array[:, index]
            else:
                raise InputError(f"column {self.column!r} has {array.shape[1]} entries, so no [{index}]")
        if getattr(array, "fields", None) or (array := numbers(array)).dtype.kind not in "biuf":
            raise InputError(f"column {self.column!r} does not hold numbers")
        return array


def _element(lists: Any, index: int) -> Any:
    """Of each awkward list, or None where it is too short."""
    import awkward as ak

    layout = lists.layout
    if not (isinstance(layout, ak.contents.ListOffsetArray) and layout.content.is_numpy and lists.ndim == 2):
        return ak.firsts(lists[:, index : index + 1])
    # The same for plain lists, without the cost of awkward's general slicing.
    offsets = np.asarray(layout.offsets)
    present = np.diff(offsets) > index
    values = np.zeros(len(present), layout.content.dtype)
    values[present] = numbers(layout.content)[offsets[:-1][present] + index]
    return np.ma.masked_array(values, ~present)


class Computed(NamedTuple):
    """A formula of the file's columns, and the pick for each name in it."""

    formula: Callable[[Callable[[str], Any], int], Any]  # a Formula, or a reader's function that acts as one
    picks: Mapping[str, Pick]

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of the file that it needs."""
        return tuple(pick.column for pick in self.picks.values())

    def read(self, table: Mapping[str, Any]) -> Any:
        """Its values, from a table that has its `columns`."""
        count = len(table[self.columns[0]])
        return self.formula(lambda name: self.picks[name].read(table), count)


Picks = Mapping[str, Pick | Computed]


def resolve(mapped: Mapping[str, str], offered: Sequence[str]) -> dict[str, Pick | Computed]:
    """The user's map, and the file's columns that have a standard name in any case. See also `list_picks`."""
    picks: dict[str, Pick | Computed] = {}
    prefixes = {name: text for name, text in mapped.items() if name in LEPTONS and text not in offered}
    for name, text in mapped.items():
        if name in RESERVED:
            raise InputError(f"a column cannot be called {name!r}; choose another name")
        if name in prefixes:
            continue
        picks[name.lower() if name.lower() in STANDARD else name] = parse(text.strip(), offered)
    for owner, prefix in prefixes.items():
        picks |= momentum_under(prefix, owner, picks, offered)
    automatic, candidates = {}, [column for column in offered if column.lower() in STANDARD]
    for name in (name for name in STANDARD if name not in picks):
        alike = [name] if name in candidates else [column for column in candidates if column.lower() == name]
        if len(alike) > 1:
            raise InputError(f"{' and '.join(alike)} could both be {name}; map one of them")
        if alike:
            automatic[name] = Pick(alike[0])
    if not (picks | automatic).keys() >= {"lepton_energy", "lepton_theta"}:
        automatic |= momentum_under(None, "lepton", picks, offered)
    # The hadrons come as sums or as a four-vector. The form that the user maps is the one that counts.
    sums, momentum = set(HADRON_SUMS), set(HADRON_VECTOR[:3])
    given = picks.keys() | automatic.keys()
    if picks.keys() & momentum or ("hfs_energy" in picks and momentum <= automatic.keys()):
        overruled = sums
    elif given >= {"hfs_sigma", "hfs_pt"} and not given >= set(HADRON_VECTOR):
        overruled = momentum
    else:
        overruled = set()
    picks |= {name: pick for name, pick in automatic.items() if name not in overruled}
    _require_unique(picks, offered)
    return picks


def _require_unique(picks: Picks, offered: Sequence[str]) -> None:
    for column in needed_by(picks):
        if offered.count(column) > 1:
            raise InputError(f"it has several columns called {column!r}")


def list_picks(owner: str, mapped: Mapping[str, str], offered: Sequence[str]) -> dict[str, Pick | Computed]:
    """The fields of "particles" or "true_particles" that are mapped or have our names."""
    names = [name for name in list_names(owner) if name in mapped]
    picks = {name: parse(mapped[name].strip(), offered, may_be_constant=True) for name in names}
    picks |= momentum_under(mapped.get(owner), owner, picks, offered)
    _require_unique(picks, offered)
    return {name.removeprefix(f"{owner}_"): pick for name, pick in picks.items()}


def list_names(owner: str) -> list[str]:
    """The names by which a map gives the fields of "particles" or "true_particles"."""
    return [f"{owner}_{field}" for field in (*FIELDS, *DETAILS[owner])]


def momentum_under(prefix: str | None, owner: str, mapped: Picks, offered: Sequence[str]) -> dict[str, Pick]:
    """What the mapped columns lack of a momentum, from those such as `prefix_px`, `prefix.Px` or `prefixPx`.

    Without a prefix it is the owner's name and `_`, under which there need not be a momentum.
    """
    start = re.compile(re.escape(prefix.strip()) + "[._]?" if prefix else f"(?i){owner}_")
    endings = {column[match.end() :].lower(): column for column in offered if (match := start.match(column))}
    found = {SPELLINGS.get(ending, ending): column for ending, column in endings.items()}
    own = fields_of(owner, mapped).keys()
    azimuth = {"phi"} if owner in LEPTONS else set()  # an inclusive table may lack it
    if system_of(own):
        coordinates = []
    elif system := system_of({*own, *found, *azimuth}, including=own - {"energy", "mass"}):
        coordinates = [*system, "energy" if "energy" in found and "mass" not in own else "mass"]
    elif prefix:
        listing = ", ".join(endings.values())[:500] or "none"
        raise InputError(f"{owner} needs {FORMS}, in columns that start with {prefix!r}. It has: {listing}")
    else:
        return {}
    details = [field for field in DETAILS.get(owner, ()) if field in ("pdg", "charge", "status")]
    picks = {f"{owner}_{field}": Pick(found[field]) for field in (*coordinates, *details) if field in found}
    return {name: pick for name, pick in picks.items() if name not in mapped}


def needed_by(*maps: Picks) -> tuple[str, ...]:
    """The file's columns that some picks read, each once."""
    return tuple(
        dict.fromkeys(column for picks in maps for pick in picks.values() for column in pick.columns)
    )


def parse(text: str, offered: Sequence[str], *, may_be_constant: bool = False) -> Pick | Computed:
    """A column, one of its elements, or a formula. A real name wins, even if it looks like a formula."""
    try:
        return _pick(text, offered)
    except InputError:
        if not is_formula(text):
            raise
    formula = Formula(text)
    with about(f"formula {text!r:.80}"):
        if not formula.names and not may_be_constant:
            raise InputError("it must read a column of the file")
        return Computed(formula, {name: _pick(name, offered) for name in formula.names})


def _pick(text: str, offered: Sequence[str]) -> Pick:
    if text in offered:
        return Pick(text)
    match = re.fullmatch(r"([^[]*)((?:\[\s*\d+\s*\])+)", text)
    column, indices = (match[1].strip(), match[2]) if match else (text, "")
    if column not in offered:
        raise unknown("column", column, offered)
    return Pick(column, tuple(map(int, re.findall(r"\d+", indices))))
