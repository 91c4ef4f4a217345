"""The luminosity of a fixed target, from the beam's charge and the target's thickness."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import model_validator

from ..model.beams import NUCLEUS, Beams
from ..model.errors import InputError, about
from ..support.settings import Positive, Settings

ELEMENTARY_CHARGE = 1.602176634e-16  # mC
GRAMS_PER_GEV = 1.78266192e-24
PICOBARN = 1e-36  # cm²


class Exposure(Settings):
    """What a sample's `luminosity` may be in the place of a number.

    Attributes:
        charge: Of the beam while data were recorded, in mC.
        leptons: Their number, in the place of the charge.
        thickness: The target's density times its length, in g/cm². An empty target has none.
    """

    charge: Positive | None = None
    leptons: Positive | None = None
    thickness: Positive | None = None

    @model_validator(mode="after")
    def _counts_the_beam(self) -> Self:
        if (self.charge is None) == (self.leptons is None):
            raise InputError("give either the beam's charge in mC, or the number of its leptons")
        return self

    @property
    def count(self) -> float:
        """The leptons that met the target."""
        return self.leptons if self.leptons is not None else (self.charge or 0) / ELEMENTARY_CHARGE


def with_luminosities(samples: Mapping[str, Any], beams: Beams | None) -> dict[str, Any]:
    """The settings of all samples, with each exposure as a luminosity in pb⁻¹ per nucleon."""
    tables = {name: dict(each) for name, each in samples.items() if isinstance(each, Mapping | Settings)}
    exposures = {}
    for name, table in tables.items():
        if isinstance(table.get("luminosity"), Mapping):
            with about(f"{name}.luminosity"):
                exposures[name] = Exposure(**table["luminosity"])
    changed = {}
    for name, exposure in sorted(exposures.items(), key=lambda item: _is_background(tables[item[0]])):
        with about(f"{name}.luminosity"):
            if _is_background(tables[name]):
                thickness = _thickness_of_the_data(name, tables, exposures)
            elif (thickness := exposure.thickness or 0) == 0:
                raise InputError("it needs the target's thickness, in g/cm²")
            luminosity = exposure.count * thickness * _nucleons_per_gram(beams) * PICOBARN
        changed[name] = tables[name] | {"luminosity": luminosity}
    return {**samples, **changed}


def _is_background(table: Mapping[str, Any]) -> bool:
    return table.get("role") == "background"


def _thickness_of_the_data(
    name: str, tables: Mapping[str, Mapping[str, Any]], exposures: Mapping[str, Exposure]
) -> float:
    """The walls are the same whether the target is full or empty, so their events scale with the charge."""
    if exposures[name].thickness is not None:
        raise InputError("a background is scaled to the data by the charge alone; leave out the thickness")
    period = tables[name].get("period")
    data = [
        exposures.get(other)
        for other, table in tables.items()
        if table.get("role") == "data" and (period is None or str(table.get("period")) == str(period))
    ]
    known = [(each.count, each.thickness) for each in data if each and each.thickness]
    if not data or len(known) < len(data):
        raise InputError("it is scaled to the data by the charge, so give theirs and the thickness too")
    return sum(count * thickness for count, thickness in known) / sum(count for count, _ in known)


def _nucleons_per_gram(beams: Beams | None) -> float:
    if beams is None or not beams.is_fixed_target or beams.hadron_species in (NUCLEUS, "n"):
        raise InputError(
            "a charge and a thickness need the beams of a fixed target, with its material, "
            'as in beams = "10.6xfixed,d"'
        )
    return beams.hadron_type.nucleons / (beams.atomic_mass * GRAMS_PER_GEV)
