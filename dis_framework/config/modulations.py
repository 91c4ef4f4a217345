"""The terms of the polarised cross section whose amplitudes are measured.

Their factors follow A. Bacchetta et al., JHEP 02 (2007) 093, and their angles the Trento conventions.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Self

from ..model.errors import InputError, about
from ..model.formula import Formula
from ..support.files import safe_name

UNPOLARISED = "UU"
TERMS = (UNPOLARISED, "LU", "UL", "UT", "LL", "LT")  # the lepton's polarisation, and then the hadron's
MAX_MODULATIONS = 12
MAX_AMPLITUDES = 16_000  # bins times modulations, whose matrix is inverted whole

_B, _C, _V, _W = (f"depol_{letter}/depol_a" for letter in "bcvw")
EPSILON = _B  # in place of its name, which a column of the user's may have
FACTORS = MappingProxyType(
    {
        "UU cos(phi)": _V,
        "UU cos(2*phi)": _B,
        **dict.fromkeys(["LU 1", "UL 1", "UT 1"], "1"),  # from Z exchange or two photons
        "LU sin(phi)": _W,
        "UL sin(phi)": _V,
        "UL sin(2*phi)": _B,
        "LL 1": f"1-(1-y)*{EPSILON}",  # D, but for 1 + εR, which the theory gives later
        "LL cos(phi)": _W,
        "UT sin(phi-phi_s)": "1",  # Sivers
        "UT sin(phi+phi_s)": _B,  # Collins
        "UT sin(3*phi-phi_s)": _B,
        "UT sin(phi_s)": _V,
        "UT sin(2*phi-phi_s)": _V,
        "LT cos(phi-phi_s)": _C,
        "LT cos(phi_s)": _W,
        "LT cos(2*phi-phi_s)": _W,
        # Of pairs of hadrons:
        "LU sin(phi_r)": _W,
        "UL sin(phi_r)": _V,
        "UT sin(phi_r+phi_s)": _B,
        "UT sin(phi_r+phi_s)*sin(theta)": _B,
    }
)
CAHN = "UU cos(phi)"
MEANS = MappingProxyType({"x": "x", "q2": "q2", "epsilon": EPSILON})  # kept for each bin, with their formulas


def standard_form(name: str) -> str | None:
    """The key in `FACTORS` of a modulation of the cross section. None for a formula of the user's."""
    term, _, angles = name.strip().partition(" ")
    form = f"{term} {_in_our_spelling(angles).replace(' ', '')}"
    return form if form in FACTORS else None


def file_name(name: str) -> str:
    """Such as "ut_sin_phi_minus_phi_s"."""
    if (form := standard_form(name)) is None:
        return safe_name(name)
    spelled = form.removesuffix(" 1").lower().replace("+", " plus ").replace("-", " minus ")
    return "_".join(re.findall(r"\w+", spelled))


def _in_our_spelling(angles: str) -> str:
    """So that sin(2phi_h - phi_S) may be written as papers have it."""
    angles = re.sub(r"\b(\d) ?phi", r"\1*phi", angles.strip())
    angles = re.sub(r"\bphi_[SR]\b", lambda name: name[0].lower(), angles)
    return re.sub(r"\bphi_h\b", "phi", angles) or "1"


@dataclass(frozen=True)
class Modulation:
    """One term, such as "UT sin(phi-phi_s)".

    Attributes:
        name: As the user wrote it.
        term: One of `TERMS`.
        angles: The formula of its angles. It is "1" for plain "LL".
        factor: The formula of the depolarisation and dilution, or "1".
    """

    name: str
    term: str
    angles: str
    factor: str

    @classmethod
    def of(cls, name: str, depolarisation: bool, dilution: float | str, of_entries: bool) -> Self:
        term, _, angles = name.strip().partition(" ")
        with about(f"asymmetry {name!r:.80}"):
            if term not in TERMS:
                raise InputError(f'it must start with one of {", ".join(TERMS)}, as in "UT sin(phi-phi_s)"')
            angles = _in_our_spelling(angles)
            names = Formula(angles).names
            if term == UNPOLARISED and not names:
                raise InputError("without angles this is the cross section itself")
            factor = FACTORS.get(standard_form(name) or "") if depolarisation else "1"
            if factor is None and not any(each.startswith(("depol_", "epsilon")) for each in names):
                raise InputError(
                    "its depolarisation factor is not known; write that into it, "
                    'as in "UT depol_b/depol_a * sin(phi+phi_s)"'
                )
        if of_entries:  # a jet's own phi is in the frame of its clustering
            angles = re.sub(r"\bphi\b", "phi_h", angles)
        factors = [factor or "1", *([dilution] if term[1] != "U" else [])]
        return cls(name, term, angles, "*".join(f"({each})" for each in factors))

    @property
    def formula(self) -> str:
        """What multiplies the amplitude and the polarisations."""
        return f"{self.factor}*({self.angles})"

    @property
    def is_polarised(self) -> bool:
        return self.term != UNPOLARISED

    @property
    def has_hadron_azimuth(self) -> bool:
        return "phi_h" in Formula(self.angles).names

    @property
    def is_double_spin(self) -> bool:
        """Whether this is plain A_LL."""
        return (self.term, self.angles) == ("LL", "1")

    def is_same_as(self, other: "Modulation") -> bool:
        return (self.term, self.angles.replace(" ", "")) == (other.term, other.angles.replace(" ", ""))


def split_by_polarisation(modulations: Sequence[Modulation]) -> tuple[list[int], list[int]]:
    """The numbers of the unpolarised modulations, and those of the polarised ones."""
    unpolarised = [k for k, modulation in enumerate(modulations) if not modulation.is_polarised]
    polarised = [k for k, modulation in enumerate(modulations) if modulation.is_polarised]
    return unpolarised, polarised
