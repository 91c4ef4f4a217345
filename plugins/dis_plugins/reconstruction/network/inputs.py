"""The measured columns that a network reads."""

from collections.abc import Iterable

from dis_framework import Floats, Side


def input_columns(measured: Side, names: Iterable[str]) -> dict[str, Floats]:
    return {name: measured[name] for name in names}
