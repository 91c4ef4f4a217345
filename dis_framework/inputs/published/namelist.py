"""Fortran's namelists, as far as xFitter's data files use them."""

import re
from typing import NamedTuple

from ...model.errors import InputError
from .tables import number

MAX_VALUES = 20_000
TOKEN = re.compile(
    r"""[\s,]+ | ![^\n]* | (?P<end>&end\b|/)
    | (?P<key>[a-z]\w{0,62}) [^\S\n]* (?:\([ ]*(?P<index>[1-9][0-9]{0,4})[ ]*\))? [^\S\n]* =
    | (?:(?P<repeat>[0-9]{1,5})\*)? (?P<value>'(?:[^']|'')*+' | "(?:[^"]|"")*+" | [^\s,/!&'"=]+)""",
    re.IGNORECASE | re.VERBOSE,
)


class Namelist(NamedTuple):
    """A group's values as they were written, by their key in lower case, and where it lies in the text."""

    entries: dict[str, list[str]]
    spelling: dict[str, str]
    start: int
    end: int

    def texts(self, key: str) -> list[str]:
        values = self.entries.get(key, [])
        return [v[1:-1].replace(v[0] * 2, v[0]).strip() if v[0] in "'\"" else v for v in values]

    def text(self, key: str) -> str:
        return next(iter(self.texts(key)), "")

    def numbers(self, key: str) -> list[float]:
        return [number(text, self.spelling[key]) for text in self.texts(key)]

    def flags(self, key: str) -> list[bool]:
        letters = [text.lower().removeprefix(".")[:1] for text in self.texts(key)]
        if set(letters) - {"t", "f"}:
            raise InputError(f"{self.spelling[key]} takes only true and false")
        return [letter == "t" for letter in letters]


def find_namelist(text: str, group: str, start: int = 0) -> Namelist | None:
    if not (opening := re.compile(rf"^[ \t]*&{group}\b", re.IGNORECASE | re.MULTILINE).search(text, start)):
        return None
    entries: dict[str, list[str]] = {}
    spelling: dict[str, str] = {}
    values, place, position, room = None, 0, opening.end(), MAX_VALUES
    while token := TOKEN.match(text, position):
        if token["end"]:
            return Namelist(entries, spelling, opening.start(), token.end())
        if token["key"]:
            spelling[token["key"].lower()] = token["key"]
            values, place = entries.setdefault(token["key"].lower(), []), int(token["index"] or 1) - 1
        elif token["value"]:
            if values is None:
                break
            count, gap = int(token["repeat"] or 1), max(place - len(values), 0)
            if (room := room - count - gap) < 0:
                raise InputError(f"&{group} has more than {MAX_VALUES:,} values, or its &End is missing")
            values += ["''"] * gap
            values[place : place + count] = [token["value"]] * count
            place += count
        position = token.end()
    if position == len(text):
        raise InputError(f"&{group} has no &End")
    line = text.count("\n", 0, position) + 1
    raise InputError(f"line {line}: cannot read {text[position : position + 40]!a} in &{group}")
