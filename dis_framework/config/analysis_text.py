"""An analysis's settings from a TOML file, and to and from the plain data of a stored result."""

import glob
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..model.beams import Beams
from ..model.binning import Binning
from ..model.cut import Cut
from ..model.event_file import is_url
from ..plugin.registry import name_of
from ..support.files import is_toml, read_toml
from ..support.settings import Settings, Unstored

MAX_FILE_BYTES = 10_000_000
CUT_TABLES = ("selection", "phase_space", "entry_cuts", "entry_selection", "report")


def read_settings(file: Path) -> dict[str, Any]:
    """The settings, with their paths taken from the file's own folder."""
    settings = read_toml(file, MAX_FILE_BYTES, "is too large for an analysis file (10 MB at most)")
    return dict(_anchored(settings, file.parent))


def _anchored(value: Any, folder: Path, keys: tuple[str, ...] = ()) -> Any:
    """The value under some keys, with each path in it starting from the folder."""
    if isinstance(value, dict):
        return {key: _anchored(inner, folder, (*keys, key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [_anchored(inner, folder, keys) for inner in value]
    match keys, value:
        case (("samples", _, "files" | "lost") | ("samples", _, "lost", "files"), str()):
            return _path(value, folder, is_glob=True)
        case (("methods", "model") | (*_, "path" | "folder"), str()) if "columns" not in keys:
            return _path(value, folder)
        case (("samples", _, "detector") | ("samples", _, "detector", "base"), str()) if is_toml(value):
            return _path(value, folder)
        case (("designs", _) | ("designs", _, "base"), str()) if is_toml(value):
            return _path(value, folder)
    return value


def _path(text: str, folder: Path, *, is_glob: bool = False) -> str:
    """A file that exists under this very name is meant. In any other, `$` and `~` are expanded."""
    if is_url(text):
        return text
    if not os.path.lexists(folder / text):
        text = os.path.expanduser(os.path.expandvars(text))  # noqa: PTH111
    if is_glob and not os.path.lexists(folder / text):
        folder = Path(glob.escape(str(folder)))  # its own name is no pattern
    path = folder / text
    return str(path.absolute() if str(path).startswith("~") else path)


def paths_in(value: Any) -> Iterator[str]:
    """What some settings give as a `path` or a `folder`, at any depth."""
    if isinstance(value, list):
        for inner in value:
            yield from paths_in(inner)
    elif isinstance(value, Settings | dict):
        for key, inner in dict(value).items():
            if key in ("path", "folder") and isinstance(inner, str | os.PathLike):
                yield os.fspath(inner)
            elif key != "columns":
                yield from paths_in(inner)


def plain(value: Any) -> Any:
    """Settings as data that JSON can hold."""
    match value:
        case Settings():
            return {key: plain(inner) for key, inner in value if inner is not None}
        case dict():
            return {key: plain(inner) for key, inner in value.items()}
        case Cut():
            return value.to_dict()
        case list() | tuple():
            return [plain(inner) for inner in value]
        case Binning():
            return value.to_dict()
        case Beams():
            return asdict(value)
        case np.ndarray() | np.generic():
            return value.tolist()
        case os.PathLike():
            return os.fspath(value)
        case str() | int() | float() | None:
            return value
    return {"python object": name_of(value)}


def _as_ranges(cuts: Any) -> Any:
    """Formats 1 and 2 stored a range as a list, which may now mean a list of values."""
    if not isinstance(cuts, dict) or not all(isinstance(cut, list | dict) for cut in cuts.values()):
        return cuts
    return {name: Cut((cut[0], cut[1])) if isinstance(cut, list) else cut for name, cut in cuts.items()}


def revived(value: Any) -> Any:
    """The reverse of `plain`, as far as the settings do not read plain data themselves."""
    if isinstance(value, dict):
        if list(value) == ["python object"]:
            return Unstored(value["python object"])
        return {
            key: revived(_as_ranges(inner) if key in CUT_TABLES else inner) for key, inner in value.items()
        }
    return [revived(inner) for inner in value] if isinstance(value, list) else value
