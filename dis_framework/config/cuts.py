"""Cuts as an analysis describes them."""

from numbers import Integral
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, FiniteFloat, PlainValidator

from ..model.cut import Cut
from ..model.errors import InputError
from ..model.species import NAMES, SPECIES, code_of
from ..support.settings import Limits, SettingError, Settings

MAX_ITEMS = 200  # of samples, methods, measurements, cuts or systematics
KEYS = {"min", "max", "values", "absent"}
CHARGES = (-1, 0, 1)


class _Range(Settings):
    limits: Limits


class _Values(Settings):
    values: Annotated[list[FiniteFloat], Field(min_length=1, max_length=MAX_ITEMS)]


def _cut(given: Any) -> Cut:
    if isinstance(given, Cut):
        return given
    absent = "fail"
    if isinstance(given, dict):
        absent = given.get("absent", absent)
        given = {key: value for key, value in given.items() if key != "absent"}
    if absent not in ("pass", "fail"):
        raise InputError('absent is "pass" or "fail"')
    try:
        if isinstance(given, dict) and "values" in given:
            return Cut.among(_Values(**given).values, absent == "pass")
        return Cut(_Range(limits=given).limits, absent == "pass")
    except SettingError as error:
        raise InputError(error.reason) from None


def _with_lists_of_codes(cuts: Any) -> Any:
    """A list of PDG codes is no range. One of charges could be either, so the user must say."""
    if not isinstance(cuts, dict):
        return cuts
    cuts = flattened(with_species_codes(cuts))
    for name, given in cuts.items():
        if isinstance(given, Cut | dict):
            continue
        listed = list(given) if isinstance(given, list | tuple) else [given]
        if name.endswith("pdg") and all(isinstance(code, Integral) for code in listed):
            cuts[name] = {"values": listed}
        elif name.endswith("charge") and listed and all(value in CHARGES for value in listed):
            raise InputError(
                f"{name} = {given} could be a list or a range; write {{ values = {listed} }} for these "
                "charges, or give min and max"
            )
    return cuts


def with_species_codes(table: dict[str, Any]) -> dict[str, Any]:
    """Cuts or bins in which `species = ["K+", "K-"]` has become a list of values."""
    given = table.get(SPECIES)
    if isinstance(given, dict) and isinstance(values := given.get("values"), list | tuple):
        return table | {
            SPECIES: given | {"values": [code_of(v) if isinstance(v, str) else v for v in values]}
        }
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list | tuple) and any(
        isinstance(name, str) or name in tuple(NAMES) for name in names
    ):
        return table | {SPECIES: {"values": [code_of(name) for name in names]}}
    return table


def flattened(given: Any, keys: set[str] = KEYS) -> Any:
    """TOML reads `jb.y = [0, 1]` as a table named jb; make it the quantity "jb.y" again."""
    if not isinstance(given, dict):
        return given
    flat: dict[str, Any] = {}
    for name, value in given.items():
        nested = isinstance(value, dict) and value and value.keys().isdisjoint(keys)
        if nested and all(isinstance(inner, dict | list | tuple) for inner in value.values()):
            flat |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            flat[name] = value
    return flat


Cuts = Annotated[
    dict[str, Annotated[Cut, PlainValidator(_cut)]],
    BeforeValidator(_with_lists_of_codes),
    Field(max_length=MAX_ITEMS),
]
