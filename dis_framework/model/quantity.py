"""A quantity's unit, label and behaviour under a systematic."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

Scale = Literal["lepton_energy", "hadron_energy", "lepton_theta", "nothing"]


@dataclass(frozen=True)
class Quantity:
    """What a column or an observable is.

    Attributes:
        label: Plain text, for tables and messages.
        tex: For plots and HEPData, with its dollar signs. By default the label serves.
        unit: Such as "GeV", "GeV^2" or "rad"; "" for a pure number, and None if nobody has said.
        scales_with: The systematic that a measured column follows, or "nothing". A column in GeV must say.
        maximum: A physical limit at which events pile up. A bin or cut that ends there keeps them.

    Example:
        >>> disfw.Quantity("jet pT", unit="GeV", scales_with="hadron_energy").titled
        'jet pT [GeV]'
    """

    label: str
    tex: str | None = None
    unit: str | None = None
    scales_with: Scale | None = None
    maximum: float | None = None

    def ends_at(self, limit: float) -> bool:
        """Whether a limit is the `maximum`, but for rounding."""
        return self.maximum is not None and math.isclose(limit, self.maximum, rel_tol=1e-7)

    @property
    def titled(self) -> str:
        """The label with its unit."""
        return f"{self.label} [{self.unit.replace('^2', '²')}]" if self.unit else self.label


# The standard columns, by the name that they have on either side, and what methods add to them.
STANDARD = MappingProxyType(
    {
        "x": Quantity("x", "$x$", ""),
        "y": Quantity("y", "$y$", ""),
        "q2": Quantity("Q²", "$Q^2$", "GeV^2"),
        "log10_x": Quantity("log₁₀ x", r"$\log_{10} x$", ""),
        "log10_y": Quantity("log₁₀ y", r"$\log_{10} y$", ""),
        "log10_q2": Quantity("log₁₀ Q²", r"$\log_{10}(Q^2/\mathrm{GeV}^2)$", ""),
        "q2_generated": Quantity("generated Q²", "generated $Q^2$", "GeV^2"),
        "tau1b": Quantity("τ₁ᵇ", r"$\tau_1^b$", "", maximum=1.0),
        "e_gamma": Quantity("Eγ", r"$E_\gamma$", "GeV"),
        "e_gamma_lab": Quantity("laboratory Eγ", r"laboratory $E_\gamma$", "GeV"),
        "lepton_energy": Quantity("lepton energy", None, "GeV", "lepton_energy"),
        "lepton_theta": Quantity("lepton polar angle", None, "rad", "lepton_theta"),
        "lepton_phi": Quantity("lepton azimuth", None, "rad"),
        "lepton_e_over_p": Quantity("E/p", "$E/p$", ""),
        "cone_energy": Quantity("energy in the lepton's cone", None, "GeV", "lepton_energy"),
        "cone_count": Quantity("clusters in the lepton's cone", None, ""),
        "hfs_sigma": Quantity("hadronic Σ", r"hadronic $\Sigma$", "GeV", "hadron_energy"),
        "hfs_pt": Quantity("hadronic pT", "hadronic $p_T$", "GeV", "hadron_energy"),
        "hfs_energy": Quantity("hadronic energy", None, "GeV", "hadron_energy"),
        "hfs_phi": Quantity("hadronic azimuth", None, "rad"),
        "hfs_count": Quantity("hadronic multiplicity", None, ""),
        "photon_energy": Quantity("photon energy", None, "GeV", "hadron_energy"),
        "photon_eta": Quantity("photon η", r"photon $\eta$", ""),
        "photon_phi": Quantity("photon azimuth", None, "rad"),
    }
)


def standard_quantity(name: str) -> Quantity:
    """The standard quantity of that name, or one of which only the name is known."""
    return STANDARD.get(name) or Quantity(name)


def unit_per(unit: str, quantities: Sequence[Quantity]) -> str:
    """A unit divided by those of the quantities, as "pb/GeV^3". An unknown one stands as [label]."""
    powers: dict[str, int] = {}
    for quantity in quantities:
        base, _, power = (quantity.unit or "").partition("^")
        if quantity.unit is None or not (power or "1").isdigit():
            base, power = f"[{quantity.unit or quantity.label}]", ""
        if base:
            powers[base] = powers.get(base, 0) + int(power or 1)
    below = "".join(f"/{base}" if power == 1 else f"/{base}^{power}" for base, power in powers.items())
    return (unit or ("1" if below else "")) + below


def unit_times(unit: str, quantity: Quantity) -> str:
    """A unit that `unit_per` made, without its division by one of the quantities."""
    own = unit_per("", [quantity]).removeprefix("1/")
    if not own:
        return unit
    if own.startswith("["):
        product = unit.replace(f"/{own}", "", 1)
    else:
        base, _, power = own.partition("^")

        def lowered(match: re.Match[str]) -> str:
            left = int(match[1] or 1) - int(power or 1)
            return "" if left == 0 else f"/{base}" if left == 1 else f"/{base}^{left}"

        product = re.sub(rf"/{re.escape(base)}(?:\^(\d+))?(?=/|$)", lowered, unit, count=1)
    return f"{unit} {own}".strip() if product == unit else "" if product == "1" else product
