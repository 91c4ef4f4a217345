"""Finding plugins by name and building them with a user's options."""

import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache, lru_cache
from importlib.metadata import entry_points
from types import MappingProxyType
from typing import Any, Literal, get_args, get_type_hints

import pluggy

from ..model.errors import InputError, about, unknown
from . import hookspecs
from .hookspecs import GROUP, Lazy

Kind = Literal[
    "reader",
    "reconstruction",
    "observable",
    "collection",
    "systematic",
    "filler",
    "unfolder",
    "unbinned unfolder",
    "generator",
    "detector",
    "theory",
    "polarised model",
]


def plural(kind: Kind) -> str:
    return "theories" if kind == "theory" else f"{kind}s"


@dataclass(frozen=True)
class Plugin:
    name: str
    distribution: str
    version: str
    offered: Callable[..., Any]

    @property
    def factory(self) -> Callable[..., Any]:
        return self.offered.load() if isinstance(self.offered, Lazy) else self.offered


@dataclass(frozen=True)
class Registry:
    plugins: Mapping[Kind, Mapping[str, tuple[Plugin, ...]]]
    broken: tuple[str, ...]  # why each entry point that did not load failed

    def for_file(self, kind: Kind, path: str) -> str:
        """The plugin that is built from such a file. Its name is a pattern, like "*.toml"."""
        matches = (name for name in self.plugins[kind] if "*" in name and fnmatch(path.lower(), name))
        if (name := next(matches, None)) is None:
            raise InputError(f"{path}: no plugin makes a {kind} from such a file")
        return name

    def find(self, kind: Kind, name: str) -> Plugin:
        offers = self.plugins[kind].get(name, ())
        if len(offers) > 1:
            rivals = " and ".join(plugin.distribution for plugin in offers)
            raise InputError(f"{rivals} both offer the {kind} {name!r}; uninstall one")
        if not offers:
            raise InputError(". ".join([str(unknown(kind, name, self.plugins[kind])), *self.broken]))
        return offers[0]


def discover() -> Registry:
    """Load each entry point alone, so that a broken one takes no other with it."""
    found: dict[Kind, dict[str, tuple[Plugin, ...]]] = {kind: {} for kind in get_args(Kind)}
    broken = []
    for point in entry_points(group=GROUP):
        source = (point.dist.name, point.dist.version) if point.dist else (point.value, "")
        manager = pluggy.PluginManager(GROUP)
        manager.add_hookspecs(hookspecs)
        try:
            manager.register(point.load(), point.value)
            manager.check_pending()
            offers = [
                (kind, Plugin(name, *source, factory))
                for kind in found
                for factories in getattr(manager.hook, "disfw_" + plural(kind).replace(" ", "_"))()
                for name, factory in factories.items()
            ]
        except Exception as error:
            broken.append(f"The plugin {point.value} of {source[0]} did not load: {error}")
            print(f"disfw: {broken[-1]}", file=sys.stderr)
            continue
        for kind, plugin in offers:
            found[kind][plugin.name] = (*found[kind].get(plugin.name, ()), plugin)
    return Registry(MappingProxyType({k: MappingProxyType(v) for k, v in found.items()}), tuple(broken))


installed = cache(discover)


def create(kind: Kind, method: Any, options: Mapping[str, Any] | None = None) -> Any:
    """The plugin of that name built with the options; an object is returned as it is."""
    if not isinstance(method, str):
        if options:
            raise InputError(
                f"options ({', '.join(options)}) go with the name of a {kind}, not with an object"
            )
        return method
    factory = installed().find(kind, method).factory
    with about(f"{kind} {method!r}"):
        return factory(**_checked_options(factory, options or {}))


def options_of(kind: Kind, name: str) -> list[str]:
    """Those that a plugin takes by name; none if there is no such plugin."""
    offers = installed().plugins[kind].get(name, ())
    return [option for plugin in offers for option in _parameters(plugin.factory)]


def name_of(method: Any) -> str:
    """The label of a method given as a name, a function or an object."""
    if isinstance(method, str):
        return method
    return str(getattr(method, "name", None) or getattr(method, "__name__", type(method).__name__))


def _checked_options(factory: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    parameters = _parameters(factory)
    open_ended = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for name, p in parameters.items():
        if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) and name not in options:
            raise InputError(f"the option {name!r} is required")
    for name in options:
        if name not in parameters and not open_ended:
            raise unknown("option", name, parameters)
    return {name: _validator(factory, name)(value) for name, value in options.items()}


@lru_cache(maxsize=256)
def _parameters(factory: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(factory).parameters


@lru_cache(maxsize=256)
def _validator(factory: Callable[..., Any], option: str) -> Callable[[Any], Any]:
    """Check an option against the factory's own annotation, which also turns typed text into numbers."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    hints = get_type_hints(factory, include_extras=True) if hasattr(factory, "__annotations__") else {}
    # The tuple lets the configuration apply whatever the type is.
    wrapped: Any = tuple[hints.get(option, Any)]  # type: ignore[misc]
    adapter: TypeAdapter[Any] = TypeAdapter(wrapped, config=ConfigDict(arbitrary_types_allowed=True))

    def validate(value: Any) -> Any:
        try:
            return adapter.validate_python((value,))[0]
        except ValidationError as error:
            reasons = "; or ".join(dict.fromkeys(detail["msg"].lower() for detail in error.errors()))
            raise InputError(f"option {option} = {value!r}: {reasons}") from None

    return validate
