"""What a spectrum is, in HEPData's words: reaction, observable, qualifiers and keywords."""

import html
import json
import math
import re
from typing import Any

from ...inputs.published.hepdata import QUALIFIER
from ...inputs.published.hepdata_places import keyword
from ...inputs.published.remarks import remarks_on
from ...inputs.published.tables import UNKNOWN_UNIT
from ...measure.spectra.marginals import divided_by
from ...measure.spectra.spectrum import Spectrum
from ...model.beams import Beams
from ...model.cut import Cut
from ...model.quantity import Quantity
from ...model.species import value_text

# A column's name, its keyword and its phrases. Differential ones are made from their axes.
OBSERVABLES = {
    "events": ("N", "N", []),
    "reduced": ("SIG(REDUCED)", "SIG", ["Cross Section"]),
    "multiplicity": ("MULT", "MULT", []),
    "f2": ("F2", "F2", ["Structure Function"]),
    "fl": ("FL", "FL", ["Structure Function"]),
    "g1": ("G1", "G1", ["Structure Function", "Polarization"]),
    "asymmetry": ("ASYM", "ASYM", ["Asymmetry Measurement"]),
    "ratio": ("RATIO", "RATIO", []),
    "nuclear ratio": ("SIG/SIG", "SIG/SIG", []),
}
ORDERS = {1: ["Single Differential Cross Section"], 2: ["Double Differential Cross Section"]}
NEUTRINOS = {"e-": "NUE", "e+": "NUEBAR", "mu-": "NUMU", "mu+": "NUMUBAR"}


def text(words: str) -> str:
    """Words that stay text on HEPData's pages, which render HTML and TeX."""
    return html.escape(words, quote=False).replace("$", r"\$")


def tex(words: str) -> str:
    """As `text`, for a name that may have formulas between dollar signs."""
    return text(words) if words.count("$") % 2 else html.escape(words, quote=False)


def header(name: str, unit: str | None) -> dict[str, str]:
    """A column's header. An unknown unit is called so, since none means a pure number to HEPData."""
    return {"name": name} if unit == "" else {"name": name, "units": text(unit or UNKNOWN_UNIT)}


def axis_header(quantity: Quantity) -> dict[str, str]:
    return header(
        html.escape(quantity.tex, quote=False) if quantity.tex else text(quantity.label), quantity.unit
    )


def _title(quantity: Quantity) -> str:
    return quantity.tex or quantity.label


def observable(spectrum: Spectrum) -> tuple[str, str | None, list[str]]:
    if spectrum.quantity not in ("differential", "born", "normalised"):
        return OBSERVABLES.get(spectrum.quantity, (tex(spectrum.quantity), None, []))
    axes = [re.sub(r"\W", "", name).upper() for name in divided_by(spectrum)]
    order = {0: "", 1: "D"}.get(len(axes), f"D{len(axes)}")
    name = f"{order}SIG" + "".join(f"/D{axis}" for axis in axes)
    phrases = ["Cross Section", *ORDERS.get(len(axes), [])]
    return f"(1/SIG)*{name}" if spectrum.quantity == "normalised" else name, name, phrases


def reaction(beams: Beams, current: str | None, counted: str) -> str:
    """The reaction, as "E+ P --> E+ JET X". With no current it does not say what the lepton becomes."""
    lepton, species = beams.lepton_species.upper(), beams.hadron_species
    target = {"d": "DEUT", "D2": "DEUT", "He3": "HE3"}.get(species, species.rstrip("0123456789").upper())
    scattered = {"neutral": [lepton], "charged": [NEUTRINOS[beams.lepton_species]]}.get(current or "", [])
    particles = [] if counted == "event" else [re.sub(r"\W", "", counted).upper()]
    return " ".join([lepton, target, "-->", *scattered, *particles, "X"])


def limits(low: float, high: float) -> str:
    if low == high:
        return f"{low:.10g}"
    if high == math.inf:
        return f"> {low:.10g}"
    return f"< {high:.10g}" if low == -math.inf else f"{low:.10g} TO {high:.10g}"


def qualifiers(spectrum: Spectrum, counted: str) -> list[dict[str, Any]]:
    stated: list[dict[str, Any]] = []
    if beams := spectrum.beams:
        root_s = round(beams.centre_of_mass_energy, 1)
        energies = {"SQRT(S)": root_s, "E(P=1)": beams.e0, "E(P=2)": round(beams.ep, 3)}
        stated.append({"name": "RE", "value": reaction(beams, spectrum.current, counted)})
        stated += [{"name": name, "value": value, "units": "GeV"} for name, value in energies.items()]
    if spectrum.quantity == "born":
        stated.append({"name": "QED", "value": "Born level"})
    for name, ends in spectrum.phase_space.items():
        if ends not in ((0, math.inf), (-math.inf, math.inf)):
            listed = " OR ".join(value_text(name, value) for value in Cut.of(ends).values)
            stated.append(axis_header(spectrum.binning.quantity(name)) | {"value": listed or limits(*ends)})
    remarks = remarks_on(spectrum, lambda name: _title(spectrum.binning.quantity(name)), str)
    stated += [{"name": key, "value": tex(value)} for key, value in remarks]
    as_read = [json.loads(each) for key, each in spectrum.header.items() if key.startswith(QUALIFIER)]
    names = {keyword(each["name"]) for each in as_read}
    return as_read + [each for each in stated if keyword(each["name"]) not in names]


def keywords(spectrum: Spectrum, counted: str) -> list[dict[str, Any]]:
    _, word, phrases = observable(spectrum)
    current = [f"{spectrum.current.capitalize()} Current"] if spectrum.current else []
    listed: dict[str, list[Any]] = {"observables": [word[:128]] if word else []}
    if beams := spectrum.beams:
        listed["reactions"] = [reaction(beams, spectrum.current, counted)]
        listed["cmenergies"] = [round(beams.centre_of_mass_energy, 1)]
    listed["phrases"] = ["Deep Inelastic Scattering", *current, *phrases]
    return [{"name": name, "values": values} for name, values in listed.items() if values]
