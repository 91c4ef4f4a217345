"""The formulas, units, labels and control plots that an analysis declares."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from ..model.binning import Binning
from ..model.errors import InputError, unknown
from ..model.formula import Formula
from ..model.quantity import STANDARD, Quantity, Scale
from ..support.settings import Settings
from .bin_settings import EvenBins, binning_from
from .cuts import flattened


class Declared(Settings):
    formula: str | None = None  # of other quantities
    like: str | None = None  # a standard quantity, whose unit and behaviour this one shares
    label: str | None = None
    tex: str | None = None
    unit: str | None = None
    scales_with: Scale | None = None
    maximum: float | None = None

    @model_validator(mode="after")
    def _formula_is_sound(self) -> Self:
        if self.formula is not None:
            Formula(self.formula)
            if self.scales_with is not None:
                raise InputError(
                    "a formula follows the systematics through its inputs; leave out scales_with"
                )
        return self

    def quantity(self, name: str, known: Quantity) -> Quantity:
        if self.like is not None:
            if self.like not in STANDARD:
                raise unknown(f"standard quantity in quantities.{name}.like:", self.like, STANDARD)
            known = replace(STANDARD[self.like], label=name, tex=None)
        given = {key: value for key, value in self if value is not None and key not in ("formula", "like")}
        if str(self.scales_with).endswith("energy") and known.unit is None:
            known = replace(known, unit="GeV")
        return replace(replace(known, tex=None) if self.label else known, **given)


def formulas_of(quantities: Mapping[str, Declared]) -> dict[str, Formula]:
    """Those of the declared quantities that have one, by name."""
    return {name: Formula(one.formula) for name, one in quantities.items() if one.formula is not None}


def _declared(given: Any) -> Any:
    return {k: v for k, v in vars(given).items() if v is not None} if isinstance(given, Quantity) else given


def _controls(given: Any) -> Any:
    """From a list of names, or a table of name to bins. `true` leaves the bins to us."""
    if isinstance(given, list | tuple):
        given = dict.fromkeys(given, True)
    if not isinstance(given, dict):
        raise InputError(f"write a list of quantities, or a table of their bins, not {given!r:.80}")
    flat = flattened(given, {*EvenBins.model_fields, "names"})
    return {name: bins if bins is True else _one_axis(name, bins) for name, bins in flat.items()}


def _one_axis(name: str, bins: Any) -> Binning:
    whole = isinstance(bins, Binning) or (isinstance(bins, dict) and "names" in bins)
    return binning_from(bins if whole else {name: bins})


SomeQuantity = Annotated[Declared, BeforeValidator(_declared)]
Controls = Annotated[dict[str, Binning | Literal[True]], BeforeValidator(_controls)]
