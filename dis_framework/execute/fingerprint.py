"""Hashes that change whenever anything behind a kept result does."""

import copyreg
import dis
import hashlib
import inspect
import os
import re
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import entry_points, version
from importlib.util import find_spec
from io import IOBase
from pathlib import Path, PurePath
from types import CellType, CodeType, FunctionType, GeneratorType, MappingProxyType, ModuleType
from typing import Any

import cloudpickle
import fsspec
import numpy as np

from ..model.errors import about
from ..model.event_file import is_url, require_protocol
from ..plugin.hookspecs import GROUP
from ..support.settings import Settings

LIBRARIES = ("awkward", "coffea", "hist", "numba", "numpy", "scipy", "uproot")
SCRIPT = ("__main__", "__mp_main__")  # of which only what the analysis uses counts, and not the whole file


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


def _file_of(module: str) -> str | None:
    file: str | None = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return file


def _package_of(module: str | None) -> str:
    return str(module).partition(".")[0]


def _is_users(module: str | None) -> bool:
    """Whether a module is the user's own, and neither a library nor an installed plugin."""
    if module is None or module in SCRIPT or module not in sys.modules:
        return True
    file = _file_of(module)
    if file is None or _package_of(module) in _plugin_packages():
        return False
    return not _holds_libraries(Path(file).parent)


def _source(module: str) -> list[bytes]:
    """The text of a module on disk, or of a whole package."""
    if module in SCRIPT or not (file := _file_of(module)):
        return []
    is_package = file.endswith("__init__.py") and "." not in module
    files = sorted(Path(file).parent.rglob("*.py"), key=str) if is_package else [Path(file)]
    return [each.read_bytes() for each in files if each.is_file()]


@cache
def _installation() -> str:
    """A hash of our own source and of every distribution's version: any may be imported by a plugin."""
    distributions = {each.name for path in sys.path for each in Path(path).glob("*.*-info")}
    return digest(sys.version, distributions, _source(GROUP))


def _code_stamp(modules: frozenset[str]) -> str:
    """A hash of the installation, and of the source of these modules' packages.

    If one is the user's, all of the user's count, since a module may compute its variables with another.
    """
    users = list(filter(_is_users, list(sys.modules))) if any(map(_is_users, modules)) else []
    names = sorted({*map(_package_of, modules), *users})
    return digest(_installation(), [text for name in names for text in _source(name)])


def _files_named_in(text: str) -> list[str]:
    """The stamps of the files that a text may name, as a whole or as in "PDF:pSet = LHAGrid1:grid.dat"."""
    if "." not in text and "/" not in text:
        return []
    names = dict.fromkeys(os.path.expanduser(name.strip()) for name in (text, *re.split("[=:\n]", text)))  # noqa: PTH111
    return [file_stamp(name) for name in names if os.path.isfile(name)]  # noqa: PTH113, which never raises


def _import_users_modules(code: CodeType) -> None:
    """Import now what a function will import of the user's own, so that it is hashed too."""
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME" and step.argval not in sys.modules:
            with suppress(Exception):  # the function will meet it too, if it gets that far
                spec = find_spec(_package_of(step.argval))
                if spec and not _holds_libraries(Path(spec.origin or "").parent):
                    import_module(step.argval)
        elif isinstance(step.argval, CodeType):
            _import_users_modules(step.argval)


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(c) for c in code.co_consts if isinstance(c, CodeType)))


class _Walk:
    """Hashes objects as they are in memory, with the code and the variables that their functions use.

    A pickle would only name a module's function, and so miss a changed variable or an edit not yet loaded.
    Any text that is the name of a file brings in that file's size and time.
    """

    def __init__(self, code: dict[int, "_Walk"] | None = None) -> None:
        """Walks may share `code`, so that each class and function is hashed once for all of them."""
        self.hash, self.modules, self._code = hashlib.sha256(), set[str](), code
        self._seen: dict[int, tuple[int, Any]] = {}

    def feed(self, thing: Any) -> None:
        if isinstance(thing, str | PurePath):
            self.hash.update(f"{thing!r}{_files_named_in(str(thing))},".encode(errors="replace"))
        elif isinstance(thing, int | float | complex | np.generic | np.dtype | None):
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
        elif self._code is not None and isinstance(thing, type | FunctionType):
            if id(thing) not in self._code:
                self._code[id(thing)] = _Walk()
                self._code[id(thing)].feed(thing)
            self.hash.update(self._code[id(thing)].hash.digest())
            self.modules |= self._code[id(thing)].modules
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
        if is_followed := _is_users(module) or _package_of(module) in _plugin_packages() - {GROUP}:
            self.modules.add(module or "")
        return is_followed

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
        if _is_users(function.__module__):
            _import_users_modules(function.__code__)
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
            if hasattr(kind, "__post_init__"):  # what is worked out at once is always there, such as a PDF
                cached -= _names_in(kind.__post_init__.__code__)
            return kind, {name: value for name, value in vars(thing).items() if name not in cached}
        try:
            reducer = copyreg.dispatch_table.get(kind)  # as for a regular expression
            reduced = reducer(thing) if reducer else thing.__reduce_ex__(4)
        except Exception:  # a lock or an open file has no say in a result; anything else might have
            is_inert = isinstance(thing, IOBase | GeneratorType) or kind.__module__ == "_thread"
            return (kind if is_inert else uuid.uuid4().hex,)
        return (
            (reduced,)
            if isinstance(reduced, str)
            else [list(p) if isinstance(p, Iterator) else p for p in reduced]
        )


def digest(*things: Any) -> str:
    """A hash of some things as they are in memory."""
    (walk := _Walk()).feed(things)
    return walk.hash.hexdigest()[:24]


def fingerprints(things: Iterable[Any]) -> Iterator[str]:
    """For each thing a hash of it, of the source of the code that it uses, and of the libraries' versions."""
    code_stamp, code = cache(_code_stamp), dict[int, _Walk]()
    for thing in things:
        (walk := _Walk(code)).feed(thing)
        yield digest(walk.hash.digest(), code_stamp(frozenset(walk.modules)))


def fingerprint(*things: Any) -> str:
    """One such hash of several things."""
    return next(fingerprints([things]))


@contextmanager
def users_modules_by_value(*things: Any) -> Iterator[None]:
    """While it lasts, cloudpickle sends the user's modules that these use as they are, and not by name."""
    (walk := _Walk()).feed(things)
    names = set(filter(_is_users, walk.modules & sys.modules.keys())) - {
        "__main__",
        *cloudpickle.list_registry_pickle_by_value(),
    }
    modules = [sys.modules[name] for name in names if sys.modules[name].__name__ == name]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
