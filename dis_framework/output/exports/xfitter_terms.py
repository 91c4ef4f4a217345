"""The theory term by which xFitter predicts a spectrum, or the reason why there is none."""

from collections.abc import Mapping

import numpy as np

from ...inputs.published.xfitter_terms import GRID_FACTOR, INCLUSIVE_TERM, TERM_TYPES
from ...measure.spectra.cross_section import is_inclusive
from ...measure.spectra.fitting import at_x_and_q2
from ...measure.spectra.marginals import sliced_in
from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats
from ...model.errors import InputError
from .xfitter_bins import grid_factors, is_integrated

TERM = ("termname", "termsource", "terminfo", "theorexpr")
INFO = ("ninfo", "cinfo", "datainfo")
LABELS = ("indexdataset", "reaction")  # a fit's cuts are chosen by them
EXACT = 2e-4  # an integration this good needs no factor


def quoted(text: str) -> str:
    return "'" + " ".join(text.split()).replace("'", "''") + "'"


def entries(header: Mapping[str, str], *keys: str) -> dict[str, str]:
    return {key: value for key, value in header.items() if key.lower() in keys}


def theory_term(spectrum: Spectrum) -> tuple[dict[str, str], dict[str, Floats]]:
    """The entries of &Data, and any column that they name. A term that was read is kept if it serves."""
    if _has_term(spectrum):
        return entries(spectrum.header, *LABELS, *TERM, *INFO, "termtype", "theorytype"), {}
    if obstacle := _obstacle(spectrum):
        raise InputError(
            f"xFitter could not predict this spectrum: {obstacle}. For the table alone, as HAverager takes "
            "it or to add a term of your own, give theory=False"
        )
    beams, current = spectrum.beams, spectrum.current
    assert beams and current  # noqa: PT018
    process = "NC" if current == "neutral" else "CC"
    settings = (
        f"type={TERM_TYPES[spectrum.quantity]}:flav=incl:echarge={beams.lepton_type.charge}:epolarity=0"
    )
    if is_integrated(spectrum):
        settings += f":energy={np.sqrt(beams.s):.10g}"
    terms, columns = [("R", f"use:hf_scheme_DIS{process}", settings)], {}
    if is_integrated(spectrum) and abs((factors := grid_factors(spectrum, beams, current)) - 1).max() > EXACT:
        terms.append(("G", "KFactor", f"DataColumn={GRID_FACTOR}"))
        columns[GRID_FACTOR] = factors
    names, sources, infos = zip(*terms, strict=True)
    labels = entries(spectrum.header, *LABELS)
    labels |= {} if entries(labels, "reaction") else {"Reaction": f"'{process} e+-p'"}
    lists = {"TermName": names, "TermSource": sources, "TermInfo": infos, "TheorExpr": ["*".join(names)]}
    return labels | {key: ", ".join(map(quoted, each)) for key, each in lists.items()}, columns


def _has_term(spectrum: Spectrum) -> bool:
    """Whether its file had a whole term for inclusive scattering. Others need grids that match row by row."""
    header = {key.lower(): value for key, value in spectrum.header.items()}
    whole = header.keys() >= set(TERM) and ("cinfo" in header) == ("datainfo" in header)
    if not whole or not all(map(INCLUSIVE_TERM.search, header["termsource"].split(","))):
        return False
    if at_x_and_q2(spectrum):
        return "y" in spectrum.columns or spectrum.beams is not None
    return {"q2", "y"} <= set(spectrum.binning.names) and bool(spectrum.binning.sizes.all())


def _obstacle(spectrum: Spectrum) -> str | None:
    """Why xFitter 2.2 cannot predict a spectrum, by its ReactionBaseDISNC.cc and ReactionBaseDISCC.cc."""
    names, quantity = spectrum.binning.names, spectrum.quantity
    if sliced := sliced_in(spectrum):
        return f"it is a slice, still divided by its width in {', '.join(sliced)}; use select, not where"
    if spectrum.weight:
        return f"its entries are weighted by {spectrum.weight}"
    if at_x_and_q2(spectrum):
        unit = "pb/GeV^2" if quantity == "born" else ""
        predicted = len(names) == 2 and quantity in TERM_TYPES and spectrum.unit == unit
    else:
        predicted = is_integrated(spectrum) and is_inclusive(spectrum.binning, spectrum.phase_space)
        predicted &= "w" not in (*names, *spectrum.phase_space)  # it has no limit in W
    if not predicted:
        cuts = f" with limits on {', '.join(spectrum.phase_space)}" if spectrum.phase_space else ""
        return (
            "it takes 'reduced', 'f2', 'fl' and 'born' at points of x and q2, and 'born' in bins of x, y "
            f"and q2 above some Q², and this is {spectrum.title} in {', '.join(names)}{cuts}"
        )
    if spectrum.beams is None or spectrum.current is None:
        return "its beams or its current are not known; give beams= and current= where it is read or made"
    if spectrum.beams.hadron_species != "p":
        return f"the target is {spectrum.beams.hadron_species}, and its terms are for the proton"
    if spectrum.beams.is_fixed_target and quantity == "born":
        return "its cross section neglects a fixed target's mass; export the reduced one"
    if spectrum.current == "charged" and quantity in ("f2", "fl"):
        return "it has no F₂ or F_L for charged current"
    return None
