"""Finding and checking the tables of a HEPData record: an archive, a folder or single files."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml
from pydantic import BaseModel, ValidationError

from ...model.arrays import Floats
from ...model.errors import InputError, about, unknown
from .tables import decoded, limited

INDEX = "submission.yaml"
OTHER_FORMATS = (".csv", ".root", ".yoda")  # that HEPData offers, with less in them
TAKE_YAML = "download the record as YAML"
MAX_DEPTH = 20
MAX_SCALARS = 3_000_000  # several times what HEPData's 10 MB hold


class Strict(BaseModel, extra="forbid"):
    """A record that takes no further key, which is what a decimal comma in {value: 0,5} makes."""


class Sides(Strict):
    plus: str
    minus: str


class Error(Strict):
    label: str = ""
    symerror: str | None = None
    asymerror: Sides | None = None


class Cell(Strict):
    value: str | None = None
    low: str | None = None
    high: str | None = None
    errors: tuple[Error, ...] = ()


class Header(BaseModel):
    name: str
    units: str = ""


class Qualifier(Header, Strict):
    value: str


class Variable(BaseModel):
    header: Header
    qualifiers: list[Qualifier] = []
    values: list[Cell]


class Table(BaseModel):
    independent_variables: list[Variable]
    dependent_variables: list[Variable]


@dataclass(frozen=True)
class Record:
    """The tables by name, as submission.yaml lists them. A data file alone is a record of one table."""

    path: Path
    documents: Mapping[str, Mapping[str, Any]]
    _tables: dict[str, Table] = field(default_factory=dict)  # one matrix may serve many

    @classmethod
    def open(cls, path: Path) -> "Record":
        if path.suffix.lower() in OTHER_FORMATS or (path.is_dir() and not (path / INDEX).exists()):
            raise InputError(f"is neither a table's YAML nor a record with a {INDEX}; {TAKE_YAML}")
        packed = path.is_dir() or path.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz"))
        documents = yaml_documents(_read(path, INDEX) if packed else _read(path.parent, path.name))
        tables = [each for each in documents if "data_file" in each or "dependent_variables" in each]
        if not tables:
            raise InputError(
                f"has no table in HEPData's format, which lists dependent_variables; {TAKE_YAML}"
            )
        return cls(
            path if packed else path.parent, {str(each.get("name", path.stem)): each for each in tables}
        )

    def table(self, name: str) -> Table:
        """A table by its name, or by that of a file beside this one."""
        if name not in self._tables:
            self._tables[name] = self._parsed(name)
        return self._tables[name]

    def _parsed(self, name: str) -> Table:
        document = self.documents.get(name)
        if document is None and not name.endswith((".yaml", ".yml", ".json")):
            raise unknown("table", name, self.documents)
        if document is None or "dependent_variables" not in document:
            file = name if document is None else PurePosixPath(str(document["data_file"])).name
            with about(file):
                document = next(iter(yaml_documents(_read(self.path, file))), {})
        return _checked(document)

    def attached_covariance(self, name: str, count: int) -> Floats | None:
        """The covariance that our export attaches to a large table, if this is one."""
        resources = self.documents.get(name, {}).get("additional_resources")
        file = f"{name.lower()}_covariance.npy"
        if not isinstance(resources, list) or not any(
            isinstance(each, dict) and each.get("location") == file for each in resources
        ):
            return None
        stream = io.BytesIO(_read(self.path, PurePosixPath(file).name))
        try:
            np.lib.format.read_magic(stream)
            np.lib.format.read_array_header_1_0(stream)
            lower = np.frombuffer(stream.read(), "<f8").reshape(count, count)
        except ValueError:
            raise InputError(f"{file} is not a matrix for the table's {count} rows") from None
        return np.asarray(lower + np.tril(lower, -1).T)


def _read(place: Path, name: str) -> bytes:
    """A file in a folder or anywhere in an archive, which is never unpacked."""
    try:
        if place.is_dir():
            with (place / name).open("rb") as stream:
                return limited(stream)
        if place.suffix.lower() == ".zip":
            with zipfile.ZipFile(place) as zipped:
                for path in zipped.namelist():
                    if PurePosixPath(path).name == name:
                        return limited(zipped.open(path))
        else:
            with tarfile.open(place) as archive:
                for member in archive:
                    if member.isfile() and PurePosixPath(member.name).name == name:
                        return limited(archive.extractfile(member) or io.BytesIO())
    except FileNotFoundError as error:
        raise InputError(f"there is no file {error.filename}") from error
    except (OSError, EOFError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot be read, or is a damaged archive: {str(error).splitlines()[0]}") from error
    raise InputError(f"the archive has no {name}; {TAKE_YAML}")


def yaml_documents(content: bytes) -> list[dict[str, Any]]:
    """The mappings of a YAML file, built from the parser's events.

    That limits the depth, and is ten times as fast as `yaml.load` on a matrix.
    Every scalar stays text, since YAML would take 1e-5 for text and NO for false.
    """
    anchors: dict[str | None, Any] = {}
    open_parts: list[tuple[str | None, list[Any]]] = [(None, [])]
    try:
        for event in yaml.parse(decoded(content), yaml.CBaseLoader):
            node: Any
            if isinstance(event, yaml.ScalarEvent):
                anchor, node = event.anchor, event.value
            elif isinstance(event, yaml.CollectionStartEvent):
                if len(open_parts) > MAX_DEPTH:
                    raise InputError(f"{_line(event)}: is nested more deeply than any table")
                open_parts.append((event.anchor, []))
                continue
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, node = open_parts.pop()
                node = _mapping(node, event) if isinstance(event, yaml.MappingEndEvent) else node
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise InputError(f"{_line(event)}: nothing before it is named {event.anchor}")
                anchor, node = None, anchors[event.anchor]
            else:
                continue
            anchors[anchor] = node
            open_parts[-1][1].append(node)
    except yaml.YAMLError as error:
        raise InputError(f"is not valid YAML: {' '.join(str(error).split())}") from error
    return [document for document in open_parts[0][1] if isinstance(document, dict)]


def _line(event: Any) -> str:
    return f"line {event.start_mark.line + 1}"


def _mapping(parts: list[Any], end: yaml.Event) -> dict[str, Any]:
    mapping = {key: value for key, value in zip(parts[::2], parts[1::2], strict=True) if isinstance(key, str)}
    if 2 * len(mapping) < len(parts):
        raise InputError(f"{_line(end)}: the mapping that ends here has a key twice, or one that is no text")
    return mapping


def _checked(document: Mapping[str, Any]) -> Table:
    if _size(document, {}) > MAX_SCALARS:
        raise InputError(f"has more than the {MAX_SCALARS:,} entries that a table may have")
    try:
        table = Table.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f" {part + 1}" if isinstance(part, int) else f", {part}" for part in first["loc"])
        raise InputError(f"{place[2:].replace(', values ', ', row ')}: {first['msg']}") from None
    variables = [*table.independent_variables, *table.dependent_variables]
    if not table.dependent_variables:
        raise InputError("a spectrum needs a dependent variable")
    count = max(len(variable.values) for variable in variables)
    for variable in variables:
        if len(variable.values) < count:
            raise InputError(
                f"row {len(variable.values) + 1} of {count} is missing in {variable.header.name}"
            )
    return table


def _size(node: Any, known: dict[int, int]) -> int:
    """The scalars in a document once YAML's references are written out."""
    if not isinstance(node, list | dict):
        return 1
    if id(node) not in known:
        known[id(node)] = sum(
            _size(part, known) for part in (node.values() if isinstance(node, dict) else node)
        )
    return known[id(node)]
