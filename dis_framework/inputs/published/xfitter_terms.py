"""What an xFitter file measures, by its theory term or by the Reaction and CInfo of older files."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal

from ...model.beams import Beams
from ...model.errors import InputError
from .namelist import Namelist
from .tables import number, stated_beams

TERM_TYPES = MappingProxyType({"reduced": "sigred", "born": "signonred", "f2": "F2", "fl": "FL"})
INCLUSIVE_TERM = re.compile(r"DIS[NC]C")  # as in use:hf_scheme_DISNC or RT_DISNC
INCLUSIVE_REACTION = re.compile(r"([NC]C( e\+-p)?( F2| FL| integrated)?|muon p)?")
OTHER_REACTION = re.compile(r"charm|beauty|neutrino|\bnu\b|ratio|jet|DDIS", re.IGNORECASE)
GRID_FACTOR = "grid_kfac"  # our column that corrects xFitter's integration, as a second term
SETTINGS = {"type", "flav", "echarge", "epolarity", "energy"}  # any other may change what a term computes


def _settings(data: Namelist) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in data.text("terminfo").split(":") if "=" in part)
    return {key.strip().lower(): value.strip() for key, value in pairs}


def _facts(data: Namelist) -> dict[str, str]:
    older = zip(data.texts("cinfo"), data.texts("datainfo"), strict=False)
    return {key.replace(" ", "").lower(): value for key, value in older} | _settings(data)


def _number(facts: Mapping[str, str], key: str) -> float | None:
    return number(facts[key], key) if key in facts else None


def checked_beams(data: Namelist, beams: Beams | str | None) -> Beams | None:
    """The user's beams, if they agree with the file."""
    facts = _facts(data)
    beams = stated_beams(
        beams, _number(facts, "echarge"), _number(facts, "energy") or _number(facts, "sqrt(s)")
    )
    if beams and (nucleons := _number(facts, "a1")) and round(nucleons) != beams.hadron_type.nucleons:
        raise InputError(f"its target has {nucleons:g} nucleons, unlike that of the beams {beams}")
    return beams


def current_of(data: Namelist) -> Literal["neutral", "charged"] | None:
    said = f"{data.text('reaction').replace('muon p', 'NC')} {data.text('termsource')}"
    named = set(re.findall(r"(?:\b|DIS)([NC]C)\b", said))
    return "neutral" if named == {"NC"} else "charged" if named == {"CC"} else None


def quantity_of(data: Namelist) -> str:
    """The file's quantity: "sigma", unless it is a ratio or something that a theory of ours predicts."""
    facts, reaction = _facts(data), data.text("reaction")
    if _number(facts, "ratio") or re.fullmatch(r"\w+ */ *[A-Za-z]\w*", data.text("theorexpr")):
        return "ratio"
    if not _is_inclusive(data) or facts.get("flav", "incl") != "incl":
        return "sigma"
    if _number(facts, "epolarity") or _number(facts, "pernucleus") or "theoryunit" in facts:
        return "sigma"
    if "type" in facts:
        return next(
            (kind for kind, term in TERM_TYPES.items() if term.lower() == facts["type"].lower()), "sigma"
        )
    if reaction.endswith((" F2", " FL")):  # these say 'reduced' as well
        return reaction[-2:].lower()
    return {1.0: "reduced", 0.0: "born", None: "sigma"}.get(_number(facts, "reduced"), "sigma")


def _is_inclusive(data: Namelist) -> bool:
    """Whether it is of inclusive scattering of a charged lepton, with no factor on the theory."""
    terms, source, reaction = data.texts("termname"), data.text("termsource"), data.text("reaction")
    if not terms:
        return bool(INCLUSIVE_REACTION.fullmatch(reaction)) and not data.text("theorytype")
    corrected = data.texts("terminfo")[1:] == [f"DataColumn={GRID_FACTOR}"]
    plain = len(terms) == 1 + corrected and data.text("theorexpr") == "*".join(terms)
    plain &= _settings(data).keys() <= SETTINGS
    return plain and bool(not source or INCLUSIVE_TERM.search(source)) and not OTHER_REACTION.search(reaction)
