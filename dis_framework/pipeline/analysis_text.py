"""An analysis's settings from a TOML file, and to and from the plain data of a stored result."""

import os
import re
import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..model.beams import Beams
from ..model.binning import Binning
from ..model.errors import InputError
from ..plugin.registry import name_of
from .settings import Settings, Unstored
from .sources import is_url

MAX_FILE_BYTES = 10_000_000


def read_toml(file: Path) -> dict[str, Any]:
    """The settings, with their paths taken from the file's own folder."""
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError("is too large for an analysis file (10 MB at most)")
        settings = tomllib.loads(text := file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(error.strerror) from None
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        # Escapes make a pasted no-break space or curly quote visible.
        lines = [text.split("\n")[int(number) - 1] for number in re.findall(r"at line (\d+)", str(error))]
        raise InputError(
            ": ".join([f"is not valid TOML: {error}", *(f"{s!a:.100}" for s in lines)])
        ) from None
    return dict(_anchored(settings, file.parent))


def _anchored(value: Any, folder: Path, keys: tuple[str, ...] = ()) -> Any:
    if isinstance(value, dict):
        return {key: _anchored(inner, folder, (*keys, key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [_anchored(inner, folder, keys) for inner in value]
    match keys, value:
        case (("samples", _, "files") | ("methods", "model" | "path"), str()):
            is_path = not is_url(value)
        case (("samples", _, "detector"), str()):
            is_path = value.endswith(".toml")
        case _:
            is_path = False
    return str(folder / Path(os.path.expandvars(value)).expanduser()) if is_path else value


def plain(value: Any) -> Any:
    match value:
        case Settings():
            return {key: plain(inner) for key, inner in value if inner is not None}
        case dict():
            return {key: plain(inner) for key, inner in value.items()}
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


def revived(value: Any) -> Any:
    if isinstance(value, dict):
        if list(value) == ["python object"]:
            return Unstored(value["python object"])
        return {key: revived(inner) for key, inner in value.items()}
    return [revived(inner) for inner in value] if isinstance(value, list) else value
