"""The charged hadrons that a detector tells apart. Bins and cuts hold their codes, and show their names."""

from collections.abc import Iterable
from types import MappingProxyType
from typing import Any

import numpy as np

from .arrays import Floats, Integers
from .errors import InputError, require

SPECIES = "species"  # the quantity, and the axis
CODES = MappingProxyType({"pi+": 211, "pi-": -211, "K+": 321, "K-": -321, "p": 2212, "pbar": -2212})
NAMES = MappingProxyType({code: name for name, code in CODES.items()})
ORDER = tuple(sorted(NAMES))
KINDS = (211, 321, 2212)  # by rising mass


def code_of(species: Any) -> int:
    """The PDG code of a species, from its name or from that code.

    Example:
        >>> from dis_framework.model.species import code_of
        >>> code_of("K-")
        -321
    """
    if isinstance(species, str):
        require(SPECIES, species, CODES)
        return CODES[species]
    if not np.isscalar(species) or species not in NAMES:
        raise InputError(f"a species is one of {', '.join(CODES)}, not {species!r:.80}")
    return CODES[NAMES[species]]  # type: ignore[index]


def species_of(pdg: Integers) -> Floats:
    """The codes of charged pions, kaons and protons, and NaN for any other or unknown particle."""
    return np.where(np.isin(np.abs(pdg), KINDS), pdg, np.nan)


def mistaken_for(codes: Iterable[int]) -> list[int]:
    """The species that a detector may take these for, themselves included: all of the same charge."""
    return sorted({kind if code > 0 else -kind for code in codes if code in NAMES for kind in KINDS})


def value_text(quantity: str, value: float) -> str:
    """One value of a category as tables write it: a species by its name, and any other as a number."""
    is_named = quantity == SPECIES and value in NAMES
    return NAMES[int(value)] if is_named else f"{value:.10g}"
