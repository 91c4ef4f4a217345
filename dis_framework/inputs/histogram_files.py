"""Reading a user's histograms from ROOT files and from UHI's JSON and zip files."""

import json
import re
import zipfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import hist

from ..model.errors import InputError, about, unknown
from ..model.roounfold import CLASS_NAME, is_response
from ..support.files import with_home


def read_histogram(location: str) -> "hist.Hist[Any]":
    """From FILE:NAME, or from FILE if it holds just one histogram."""
    if is_response(found := read_stored(location)):
        raise InputError(f"{location}: is a RooUnfoldResponse, where a histogram is needed")
    histogram: hist.Hist[Any] = found
    return histogram


def split_location(location: str) -> tuple[Path, str | None]:
    """The file, and the name within it."""
    parts = re.fullmatch(r"(.+?\.(?:root|json|zip))(?::(.+))?", location, re.IGNORECASE)
    if parts is None:
        raise InputError(f"{location}: give a histogram as FILE.root:NAME, FILE.json or FILE.zip:NAME")
    return Path(with_home(parts[1])), parts[2]


def read_stored(location: str) -> Any:
    """A histogram, or a RooUnfoldResponse as uproot reads it."""
    path, name = split_location(location)
    suffix = path.name.rpartition(".")[2].lower()
    with about(path):
        if not path.is_file():
            raise InputError("no such file")
        try:
            return READERS[suffix](path, name)
        except InputError:
            raise
        except Exception as error:  # each library has its own ways to fail on a damaged file
            reason = f"{type(error).__name__}: {error}".splitlines()[0][:200]
            raise InputError(
                f"not a readable {'ROOT' if suffix == 'root' else 'UHI'} file ({reason})"
            ) from error


def _choose(name: str | None, names: Collection[str]) -> str:
    if name is None and len(names) == 1:
        return next(iter(names))
    if name is None:
        raise InputError(f"it holds {len(names)} histograms; add :NAME to pick one of {sorted(names)[:40]}")
    if name not in names:
        raise unknown("histogram", name, names)
    return name


def _root(path: Path, name: str | None) -> Any:
    import uproot

    with uproot.open(path) as file:
        classes = ["TH[123]*", f"{CLASS_NAME}*"]
        names = file.keys(cycle=name is not None and ";" in name, filter_classname=classes)
        found = file[_choose(name and name.lstrip("/"), set(names))]
        return found if is_response(found) else found.to_hist()


def _json(path: Path, name: str | None) -> "hist.Hist[Any]":
    import uhi.io.json

    stored = json.loads(path.read_bytes(), object_hook=uhi.io.json.object_hook)
    named = {path.stem: stored} if "axes" in stored else stored
    return hist.Hist(named[_choose(name, named)])


def _zip(path: Path, name: str | None) -> "hist.Hist[Any]":
    import uhi.io.zip

    with zipfile.ZipFile(path) as file:
        names = [entry.removesuffix(".json") for entry in file.namelist() if entry.endswith(".json")]
        return hist.Hist(uhi.io.zip.read(file, _choose(name, names)))


READERS: dict[str, Callable[[Path, str | None], Any]] = {
    "root": _root,
    "json": _json,
    "zip": _zip,
}
