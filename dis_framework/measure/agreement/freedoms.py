"""The curves that a calibration fits, with their priors."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from .cells import ANGLE_EDGES


class Freedom(NamedTuple):
    """One curve that the fit may apply."""

    kind: str  # of correction
    along: str
    overall: float  # the prior's width for the whole curve. With none, its mean over the events is zero.
    local: float  # and for its variation
    length: float  # over which it varies, in pseudorapidity or in an energy's logarithm
    label: str


_E, _H = ANGLE_EDGES
FREEDOMS: Mapping[str, Freedom] = MappingProxyType(
    {
        "lepton_energy": Freedom("lepton_energy", _E, 0.03, 0.015, 0.7, "the lepton's energy scale"),
        "lepton_theta": Freedom("lepton_theta", _E, 0.004, 0.002, 1.5, "the lepton's polar angle"),
        "hadron_sigma": Freedom("hadron_sigma", _H, 0.03, 0.015, 1.0, "the scale of the hadrons' Σ"),
        "hadron_pt": Freedom("hadron_pt", _H, 0.03, 0.015, 1.0, "the scale of the hadrons' pT"),
        "lepton_resolution": Freedom("lepton_resolution", _E, 1e-3, 5e-4, 1.5, "the lepton's resolution"),
        "sigma_resolution": Freedom("sigma_resolution", _H, 0.01, 0.005, 1.5, "the resolution of Σ"),
        "pt_resolution": Freedom("pt_resolution", _H, 0.01, 0.005, 1.5, "the hadrons' resolution in pT"),
        "lepton_linearity": Freedom("lepton_energy", "lepton_energy", 0, 0.01, 2, "the lepton's linearity"),
        "hadron_linearity": Freedom("hadron_energy", "hfs_pt", 0, 0.03, 1.5, "the hadrons' linearity"),
    }
)


def freedom_of(kind: str, along: str) -> str | None:
    """The name of such a curve, if the fit has one."""
    return next((name for name, each in FREEDOMS.items() if each[:2] == (kind, along)), None)
