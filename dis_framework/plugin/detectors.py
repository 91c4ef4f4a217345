"""A detector from what a user wrote: a name, a file, an object, or a table of keys with such a `base`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..model.errors import InputError
from ..support.files import is_toml
from .registry import create, installed, name_of


def base_and_keys(detector: Any) -> tuple[Any, dict[str, Any]]:
    """The name, file or object, and the keys that change it. A table may have no base, and is then whole.

    Example:
        >>> from dis_framework.plugin.detectors import base_and_keys
        >>> base_and_keys({"base": "h1", "noise": 0})
        ('h1', {'noise': 0})
    """
    if not isinstance(detector, Mapping):
        return detector, {}
    keys = {str(key): value for key, value in detector.items()}
    return keys.pop("base", None), keys


def create_detector(detector: Any, lepton_finder: Any = None) -> Any:
    """The detector itself. A table's keys are the options of its plugin.

    Example:
        >>> from dis_framework.plugin.detectors import create_detector
        >>> create_detector({"base": "zeus-gaussian", "pt_stochastic": 0.5}).pt_stochastic
        0.5
    """
    base, keys = base_and_keys(detector)
    finder = {} if lepton_finder is None else {"lepton_finder": lepton_finder}
    if base is not None and not is_toml(base):
        if isinstance(base, str):
            return create("detector", base, finder | keys)
        if not callable(base):
            raise InputError(f"a detector is a name, a .toml file or a table with such a base, not {base!r}")
        return create("detector", base, keys)
    if "path" in keys:
        raise InputError('name a detector\'s file as its base, as in { base = "mine.toml" }')
    # A table with no base has the keys of a file, so the same plugin takes it.
    path = None if base is None else os.fspath(base)
    return create(
        "detector", installed().for_file("detector", path or ".toml"), finder | keys | {"path": path}
    )


def detector_label(detector: Any) -> str:
    """How the description of events names a detector.

    Example:
        >>> from dis_framework.plugin.detectors import detector_label
        >>> detector_label({"base": "h1", "noise": 0})
        'h1 with other noise'
    """
    base, keys = base_and_keys(detector)
    if base is None:
        return "given by keys"
    name = Path(base).name if is_toml(base) else name_of(base)
    return f"{name} with other {', '.join(keys)}" if keys else name
