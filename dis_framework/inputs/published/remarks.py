"""What a spectrum knows and the formats have no place for: HEPData's qualifiers, and xFitter's comments."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from ...measure.spectra.marginals import densities_of, sliced_in
from ...measure.spectra.spectrum import Spectrum
from ...model.beams import FIXED, Beams
from ...model.errors import InputError
from .tables import axis_name

ACCEPTED, WEIGHT, CATEGORY = "Accepted despite the finding", "Entries weighted by", "Axis of categories"
SLICED, LUMINOSITY = "Also divided by the width in", "Luminosity error"
SIMULATED = "Not a measurement but"
REMARKS = (SIMULATED, ACCEPTED, WEIGHT, CATEGORY, SLICED, LUMINOSITY)
OF_BEAMS = " of the beams "

Remark = tuple[str, str]  # one of REMARKS, and its value


def beams_text(beams: Beams) -> str:
    """The beams as `Beams.parse` takes them."""
    lepton, hadron = (f"{energy:.6f}".rstrip("0").rstrip(".") for energy in (beams.lepton, beams.hadron))
    energies = f"{lepton}x{FIXED if beams.is_fixed_target else hadron}"
    angle = f",{1000 * beams.crossing_angle:.4f}mrad" if beams.crossing_angle else ""
    return f"{energies},{beams.lepton_species},{beams.hadron_species}{angle}"


def beams_suffix(beams: Beams) -> str:
    """The beams as the end of a source's name. HAverager would take a sign in it for an asymmetric error."""
    lepton = beams.lepton_species.replace("+", "p").replace("-", "m")
    angle = f"_{1000 * abs(beams.crossing_angle):.0f}mrad" if beams.crossing_angle else ""
    hadron = FIXED if beams.is_fixed_target else f"{beams.hadron:.5g}"
    return f"_{beams.lepton:.5g}x{hadron}_{lepton}_{beams.hadron_species}{angle}"


def remarks_on(
    spectrum: Spectrum, axis_title: Callable[[str], str], source_title: Callable[[str], str]
) -> Iterator[Remark]:
    """The remarks to write, given what the file calls each axis and each systematic."""
    yield from ((SIMULATED, kind) for kind in sorted(spectrum.simulated))
    yield from ((ACCEPTED, name) for name in sorted(spectrum.accepted))
    if spectrum.weight:
        yield WEIGHT, spectrum.weight
    yield from ((CATEGORY, axis_title(name)) for name in sorted(spectrum.binning.categories))
    yield from ((SLICED, axis_title(name)) for name in sliced_in(spectrum))
    for name, beams in spectrum.luminosities.items():
        if name in spectrum.shifts:
            yield LUMINOSITY, source_title(name) + OF_BEAMS + beams_text(beams)


def with_remarks(
    spectrum: Spectrum, remarks: Iterable[Remark], rename: Mapping[str, str | None] | None
) -> Spectrum:
    """A table that was read, with what its remarks say. `rename` has the user's names for its axes."""
    said: dict[str, list[str]] = {key: [] for key in REMARKS}
    for key, value in remarks:
        said[key].append(value)

    def axes(key: str) -> list[str]:
        return [(rename or {}).get(name) or name for name in map(axis_name, said[key])]

    spectrum = replace(spectrum, accepted=frozenset(said[ACCEPTED]), weight=" ".join(said[WEIGHT]))
    spectrum = replace(spectrum, simulated=frozenset(said[SIMULATED]))
    if sliced := axes(SLICED):
        spectrum = replace(spectrum, densities={**densities_of(spectrum), **dict.fromkeys(sliced, True)})
    return _with_luminosities(_with_categories(spectrum, axes(CATEGORY)), said[LUMINOSITY])


def _with_categories(spectrum: Spectrum, names: list[str]) -> Spectrum:
    """The spectrum with these axes, which the files have as points, as categories."""
    binning = spectrum.binning
    is_category = np.array([name in names for name in binning.names], dtype=bool)
    lower, upper = binning.lower[:, is_category], binning.upper[:, is_category]
    if (lower != upper).any() or (lower % 1).any():
        raise InputError(f"the categories of {' and '.join(names)} must be whole numbers")
    boxes = replace(
        binning,
        lower=binning.lower - is_category / 2,
        upper=binning.upper + is_category / 2,
        categories=frozenset(names) & set(binning.names),
    )
    return replace(spectrum, binning=boxes)


def _with_luminosities(spectrum: Spectrum, remarks: list[str]) -> Spectrum:
    """The spectrum with its luminosities marked. Their names lose the beams, unless two would clash."""
    pairs = [remark.rpartition(OF_BEAMS)[::2] for remark in remarks]
    beams_of = {source: Beams.parse(beams) for source, beams in pairs if source in spectrum.shifts}
    bare = {source: source.removesuffix(beams_suffix(beams)) for source, beams in beams_of.items()}
    if len(set(bare.values())) < len(bare):
        bare = {source: f"{name} ({beams_of[source]})" for source, name in bare.items()}
    return replace(spectrum.renamed(bare), luminosities={bare[source]: beams_of[source] for source in bare})
