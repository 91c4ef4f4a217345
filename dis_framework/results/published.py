"""How a published table's numbers relate to those of the measurement that names it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..config.analysis import Analysis
from ..config.published import PublishedTable
from ..measure.spectra.cross_section import WHOLE, intersection
from ..measure.spectra.marginals import DENSITIES
from ..measure.spectra.rows import TOLERANCE, aligned_rows, labelled
from ..measure.spectra.spectrum import Spectrum
from ..model.arrays import Floats
from ..model.binning import Binning
from ..model.errors import InputError, require
from ..model.quantity import Quantity, unit_per
from .tasks import weight_of

IN_PICOBARN = {"fb": 1e-3, "pb": 1.0, "nb": 1e3, "ub": 1e6, "µb": 1e6, "μb": 1e6, "mub": 1e6, "mb": 1e9}
BARN = re.compile(rf"({'|'.join(IN_PICOBARN)})\b(.*)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Convention:
    """What turns a table's values into ours.

    Attributes:
        table: Its settings and content.
        integrated: The axes by whose widths we divide, and the table does not.
        factor: For its unit, and the user's own.
    """

    table: PublishedTable
    integrated: list[str]
    factor: float

    @property
    def is_normalised(self) -> bool:
        stated = self.table.normalised
        return self.table.spectrum.quantity == "normalised" if stated is None else stated

    def factors(self, binning: Binning) -> Floats:
        return self.factor / binning.projected(self.integrated).sizes

    def like_table(self, ours: Spectrum) -> Spectrum:
        """One of our spectra in the bins that the table has too, and as a shape if that is one."""
        if ours.quantity == "events" and not self.is_normalised:
            raise InputError("it needs the result as a cross section, and so a luminosity or a cross_section")
        shared = ours.matching(self.table.spectrum)
        return shared.normalised() if self.is_normalised else shared

    def like_ours(self, ours: Spectrum) -> Spectrum:
        """The table in the rows and the units of a spectrum that `like_table` gave."""
        table, label = self.table.spectrum, self.table.label
        shared = table.matching(ours)
        shared = shared.converted(ours.quantity, ours.unit, self.factors(shared.binning))
        if self.is_normalised and len(shared.values) < len(table.values):
            shared = shared.normalised()
        shared = shared.select(aligned_rows(ours.binning, shared.binning))
        described: dict[str, Any] = {
            "binning": ours.binning,
            "points": ours.points,
            "densities": ours.densities,
        }
        shared = replace(shared, name=label, weight=ours.weight, phase_space=ours.phase_space, **described)
        # Another experiment's "luminosity" is not ours.
        return shared.renamed({name: f"{name} ({label})" for name in shared.shifts})


def convention_of(analysis: Analysis, name: str, quantities: Mapping[str, Quantity]) -> Convention | None:
    """The convention of a measurement's table, if it has one. A table of something else is refused."""
    settings = analysis.measurements[name]
    if (table := settings.published) is None:
        return None
    spectrum, binning = table.spectrum, settings.labelled_bins(quantities)
    ours, theirs = labelled([binning, spectrum.binning])
    if not np.isin(ours, theirs).any():
        raise InputError("the table has none of the bins under truth")
    _check_limits(analysis, name, spectrum)

    of_events = analysis.measurements[settings.per_event].truth.names if settings.per_event else ()
    divided = [axis for axis in binning.names if axis not in (*of_events, *binning.categories)]
    if (
        table.integrated is None
        and not table.is_yoda
        and spectrum.quantity not in (*DENSITIES, "multiplicity")
    ):
        raise InputError(
            f"the table's heading, {spectrum.title}, does not say by which widths it is divided. List the "
            f"axes by which it is not, as in integrated = {divided}, or give integrated = []"
        )
    for axis in (integrated := table.integrated or []):
        require("axis with a width in integrated:", axis, divided)

    factor = table.factor or 1.0
    if barns := BARN.fullmatch((spectrum.unit if table.unit is None else table.unit).strip()):
        factor *= IN_PICOBARN[barns[1].lower()]
        expected = f"pb {weight_of(quantities, settings)[1]}".strip()
        expected = unit_per(expected, [binning.quantity(axis) for axis in divided if axis not in integrated])
        if settings.per_event or table.normalised:
            raise InputError(f"the table is a cross section in {barns[0]}, and the measurement is none")
        is_known = table.unit is None and table.factor is None and "[" not in expected
        if is_known and expected != f"pb{barns[2]}":
            raise InputError(
                f"the table is in {barns[0]}, and the measurement in {expected}. List the axes by whose "
                "widths the table is not divided under integrated, or give the factor that makes it ours"
            )
    elif table.unit is not None:
        raise InputError(f"unit is for cross sections, in {', '.join(IN_PICOBARN)}; otherwise give a factor")
    convention = Convention(table, integrated, factor)
    if convention.is_normalised and settings.per_event:
        raise InputError("the table is normalised to its own integral, so leave out per_event")
    return convention


def _check_limits(analysis: Analysis, name: str, table: Spectrum) -> None:
    """Where a table limits x, y, Q² or W beside its axes, the phase space must do the same."""
    ours = intersection(WHOLE, *({quantity: cut} for quantity, cut in analysis.true_cuts(name)))
    theirs = intersection(WHOLE, table.phase_space)
    for quantity in sorted((WHOLE.keys() & table.phase_space.keys()) - set(table.binning.names)):
        if not np.allclose(ours[quantity], theirs[quantity], rtol=TOLERANCE, atol=0):
            low, high = theirs[quantity]
            raise InputError(
                f"the table has {quantity} from {low:g} to {high:g}. Give the measurement these limits under "
                f'phase_space, or ignore them with axes = {{ {quantity} = "" }}'
            )
