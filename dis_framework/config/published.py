"""A published table that a measurement takes its bins from, and is compared with."""

import json
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from ..inputs.published.hepdata import read_hepdata
from ..inputs.published.yoda import read_yoda
from ..measure.spectra.covariances import Covariances, diagonal
from ..measure.spectra.rows import first_overlap, named_row
from ..measure.spectra.spectrum import Spectrum
from ..model.binning import Binning
from ..model.errors import InputError
from ..support.settings import Positive, Settings

YODA = (".yoda", ".yoda.gz", ".yoda1", ".yoda1.gz")


class PublishedTable(Settings):
    """The key `published` of a measurement.

    Attributes:
        path: A YODA file, or whatever `read_hepdata` takes.
        table: The object's path. Of a HEPData record, the names or patterns of those to join; by default all.
        axes: For YODA, our quantity along each axis. For HEPData, new names; "" leaves a qualifier out.
        column: As for `read_hepdata`.
        covariance: Likewise.
        statistical: Likewise.
        uncorrelated: Likewise.
        unit: That of the values, if the table does not say. By default cross sections are in pb.
        integrated: The axes by whose widths the values are not divided.
        normalised: Whether the values are a shape, whose integral over the table's bins is one.
        factor: What else the values are to be multiplied by.
        label: For legends and tables.
        content: The table as it was read. A stored result has it, and needs the file no more.
    """

    path: Annotated[str, BeforeValidator(str)]
    table: str | list[str] | None = None
    axes: list[str] | dict[str, str] | None = None
    column: int | str | None = None
    covariance: str | None = None
    statistical: str | None = None
    uncorrelated: list[str] = []
    unit: str | None = None
    integrated: list[str] | None = None
    normalised: bool | None = None
    factor: Positive | None = None
    label: Annotated[str, Field(min_length=1)] = "published"
    content: Annotated[str, Field(repr=False)] = ""

    @property
    def is_yoda(self) -> bool:
        return self.path.lower().endswith(YODA)

    @property
    def spectrum(self) -> Spectrum:
        """In the table's own units."""
        return _from_text(self.content)

    @property
    def bins(self) -> Binning:
        """The table's, as a measurement has them."""
        binning = self.spectrum.binning
        is_bin = np.isfinite(binning.sizes) & (binning.sizes > 0) & bool(binning.ndim)
        for row in np.flatnonzero(~is_bin).tolist():
            raise InputError(
                f"{named_row(binning, row)} of the table is no finite bin; give the bins as truth"
            )
        if (overlap := first_overlap(binning)) is not None:
            raise InputError(
                f"{' and '.join(named_row(binning, row) for row in overlap)} of the table overlap"
            )
        return binning.select(np.lexsort(binning.lower.T))


def with_content(given: Any) -> PublishedTable:
    """The settings, once their table is read."""
    if not isinstance(given, PublishedTable):
        given = PublishedTable(**given) if isinstance(given, dict) else PublishedTable(path=given)
    table: PublishedTable = given
    if table.content:
        return table
    return table.model_copy(update={"content": _as_text((_of_yoda if table.is_yoda else _of_hepdata)(table))})


def _of_yoda(table: PublishedTable) -> Spectrum:
    for key in ("column", "covariance", "statistical"):
        if getattr(table, key) is not None:
            raise InputError(f"{key} is for a HEPData record, and not for YODA")
    if isinstance(table.table, list) or isinstance(table.axes, dict):
        raise InputError('YODA takes one table and a list of axes, as in table = "/REF/...", axes = ["q2"]')
    spectrum = read_yoda(table.path, table.table, axes=table.axes, uncorrelated=table.uncorrelated)
    if "axis1" in spectrum.binning.names:
        raise InputError('YODA does not say what its axes are; name their quantities, as in axes = ["q2"]')
    return spectrum


def _of_hepdata(table: PublishedTable) -> Spectrum:
    if isinstance(table.axes, list):
        raise InputError('for HEPData, axes gives new names for the table\'s own, as in { p_tjet = "pt" }')
    options = {key: getattr(table, key) for key in ("column", "covariance", "statistical", "uncorrelated")}
    names = [table.table] if isinstance(table.table, str) else table.table or ["*"]
    return read_hepdata(
        table.path, names, axes={o: n or None for o, n in (table.axes or {}).items()}, **options
    )


def _as_text(spectrum: Spectrum) -> str:
    """JSON, with only the diagonal of a covariance that has no more."""
    sources = Covariances.of(spectrum.covariances)
    stored = {
        **{key: getattr(spectrum, key) for key in ("name", "quantity", "unit", "values", "shifts", "sides")},
        "binning": spectrum.binning.to_dict(),
        "phase_space": spectrum.phase_space,
        "covariances": {
            name: sources.variances(name) if sources.only(name).plainly_diagonal() else sources[name]
            for name in sources
        },
    }
    return json.dumps(stored, default=np.ndarray.tolist)


def _from_text(content: str) -> Spectrum:
    try:
        stored = json.loads(content)
        binning = Binning.from_dict(stored.pop("binning"))
        covariances = {name: np.array(each) for name, each in stored.pop("covariances").items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError("content is filled in when the table is read; leave it out") from None
    points = dict(zip(binning.names, np.nan_to_num(binning.centres).T, strict=True))
    return replace(
        Spectrum.at_points(points, stored["values"], 0, None, stored["shifts"], name=stored["name"]),
        quantity=stored["quantity"],
        unit=stored["unit"],
        binning=binning,
        covariances={name: diagonal(each) if each.ndim == 1 else each for name, each in covariances.items()},
        sides={name: (np.array(up), np.array(down)) for name, (up, down) in stored["sides"].items()},
        phase_space={name: (low, high) for name, (low, high) in stored["phase_space"].items()},
    )
