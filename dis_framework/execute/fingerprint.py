"""Hashes that change whenever anything behind a cached result does."""

import hashlib
import inspect
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache, cached_property
from importlib.metadata import entry_points, version
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import cloudpickle
import fsspec
import numpy as np

from ..model.errors import about
from ..model.event_file import is_url, require_protocol
from ..plugin.hookspecs import GROUP
from ..support.settings import Settings

LIBRARIES = ("awkward", "coffea", "hist", "numba", "numpy", "scipy", "uproot")


@cache
def versions() -> Mapping[str, str]:
    """Of Python, the main libraries and every plugin."""
    plugins = {point.dist.name: point.dist.version for point in entry_points(group=GROUP) if point.dist}
    return plugins | {name: version(name) for name in LIBRARIES} | {"python": sys.version.split()[0]}


def file_stamp(path: str) -> str:
    """A file's size and time. One whose server gives no time never matches an earlier run."""
    if not is_url(path):
        status = Path(path).stat()
        return f"{Path(path).resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    with about(path):
        require_protocol(path)
    filesystem, name = fsspec.url_to_fs(path)
    details = filesystem.info(name)
    times = [details[key] for key in ("mtime", "ETag", "Last-Modified", "LastModified") if key in details]
    return f"{path} {details.get('size')} {times or uuid.uuid4()}"


@cache
def _plugin_packages() -> frozenset[str]:
    return frozenset(point.module.partition(".")[0] for point in entry_points(group=GROUP)) | {GROUP}


@cache
def _holds_libraries(folder: Path) -> bool:
    """Whether a folder lies in Python's own library, or in one that packages were installed into.

    The environment's prefix cannot tell: it may be /usr, or the folder of the analysis itself.
    """
    if folder in (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix, "DLLs")):
        return True
    if folder.name in ("site-packages", "dist-packages") and any(folder.glob("*.*-info")):
        return True
    return folder != folder.parent and _holds_libraries(folder.parent)


def _is_users(name: str | None) -> bool:
    """Whether a module is the user's own, and neither a library nor an installed plugin."""
    if name in ("__main__", "__mp_main__") or (module := sys.modules.get(name or "")) is None:
        return True
    file = getattr(module, "__dict__", {}).get("__file__")
    installed = not file or _holds_libraries(Path(file).parent)
    return not installed and str(name).partition(".")[0] not in _plugin_packages()


def code_stamp() -> str:
    """Versions, and the source of the plugins and of the user's modules, which may be imported later on."""
    files: set[Path] = set()
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not file or name in ("__main__", "__mp_main__"):
            continue
        if name in _plugin_packages() and file.endswith("__init__.py"):
            files.update(Path(file).parent.rglob("*.py"))
        elif name in _plugin_packages() or _is_users(name):
            files.add(Path(file))
    return digest(sorted(versions().items()), [file.read_bytes() for file in sorted(files) if file.is_file()])


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(c) for c in code.co_consts if isinstance(c, CodeType)))


class _Walk:
    """Hashes objects as they are in memory, with the code and the variables that their functions use.

    A pickle would only name a module's function, and so miss a changed variable or an edit not yet loaded.
    """

    def __init__(self) -> None:
        self.hash, self.modules = hashlib.sha256(), set[str]()
        self._seen: dict[int, tuple[int, Any]] = {}

    def feed(self, thing: Any) -> None:
        if isinstance(thing, str | int | float | complex | np.generic | np.dtype | None):
            self.hash.update(f"{thing!r},".encode(errors="replace"))
        elif isinstance(thing, bytes | bytearray):
            self.hash.update(b"%d:" % len(thing) + thing)
        elif isinstance(thing, np.ndarray) and thing.dtype != object:
            self.feed((thing.dtype, *thing.shape))
            self.hash.update(np.ascontiguousarray(thing).data)
        elif isinstance(thing, set | frozenset):
            self.feed(sorted(map(repr, thing)))
        elif type(thing) is tuple:
            self._feed_all(thing)
        elif id(thing) in self._seen:
            self.feed(self._seen[id(thing)][0])
        else:
            self._seen[id(thing)] = len(self._seen), thing  # holding it keeps its id from being used again
            self._feed_all(self._parts(thing))

    def _feed_all(self, parts: Iterable[Any]) -> None:
        self.hash.update(b"(")
        for part in parts:
            self.feed(part)
        self.hash.update(b")")

    def _is_followed(self, module: str | None) -> bool:
        """Whether a module's code is hashed. For libraries and for ourselves the versions and files stand."""
        if _is_users(module):
            self.modules.add(module or "")
            return True
        return str(module).partition(".")[0] in _plugin_packages() - {GROUP}

    def _parts(self, thing: Any) -> Iterable[Any]:
        if type(thing) is list:
            return thing
        if isinstance(thing, dict | MappingProxyType):
            return thing.items()
        if isinstance(thing, CodeType):
            return thing.co_code, thing.co_consts, thing.co_names
        if isinstance(thing, ModuleType):
            return (thing.__name__,)
        if isinstance(thing, type):
            if not self._is_followed(thing.__module__):
                return thing.__module__, thing.__qualname__
            own = {n: v for n, v in vars(thing).items() if callable(v) or not n.startswith(("__", "_abc"))}
            return thing.__qualname__, thing.__bases__, own
        if isinstance(thing, FunctionType):
            return self._function(thing)
        for inner in ("py_func", "__wrapped__", "__func__", "fget"):  # numba's, and the standard wrappers
            if isinstance(
                function := inspect.getattr_static(thing, inner, None) and getattr(thing, inner), FunctionType
            ):
                return function, getattr(thing, "__self__", None)
        return self._object(thing)

    def _function(self, function: FunctionType) -> Iterable[Any]:
        held = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
        if not self._is_followed(function.__module__):
            return function.__module__, function.__qualname__, held
        names = sorted(_names_in(function.__code__))
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        modules = [*used.values(), *held, *map(sys.modules.get, names)]
        for module in modules:
            if isinstance(module, ModuleType) and self._is_followed(module.__name__):
                used |= {f"{module.__name__}.{n}": vars(module)[n] for n in names if n in vars(module)}
        return function.__code__, function.__defaults__, function.__kwdefaults__, held, used

    @staticmethod
    def _object(thing: Any) -> Iterable[Any]:
        kind = type(thing)
        if isinstance(thing, Settings):  # whether a key was written or is a default makes no difference
            return kind, *thing
        if is_dataclass(kind) and hasattr(thing, "__dict__") and kind.__reduce__ is object.__reduce__:
            cached = {name for name in vars(thing) if isinstance(getattr(kind, name, None), cached_property)}
            cached |= {each.name for each in fields(kind) if each.metadata.get("is_derived")}
            return kind, {name: value for name, value in vars(thing).items() if name not in cached}
        try:
            reduced = thing.__reduce_ex__(4)
        except Exception:  # a lock or an open file, which has no say in a result
            return (kind,)
        return (
            (reduced,)
            if isinstance(reduced, str)
            else [list(p) if isinstance(p, Iterator) else p for p in reduced]
        )


def digest(*things: Any) -> str:
    (walk := _Walk()).feed(things)
    return walk.hash.hexdigest()[:24]


@contextmanager
def users_modules_by_value(*things: Any) -> Iterator[None]:
    """While it lasts, cloudpickle sends the user's modules that these use as they are, and not by name."""
    (walk := _Walk()).feed(things)
    names = (walk.modules & sys.modules.keys()) - {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    modules = [sys.modules[name] for name in names if sys.modules[name].__name__ == name]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
