"""Spin asymmetries and nuclear ratios. Both are arithmetic on spectra, with the checks that they need."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ...model.beams import ENERGY_TOLERANCE
from ...model.errors import InputError
from .fitting import checked_spectra, own_errors, require_one_phase_space
from .rows import checked_column
from .spectrum import Spectrum


def asymmetry(
    spectra: Sequence[Spectrum], polarisations: Sequence[ArrayLike], luminosities: ArrayLike | None = None
) -> Spectrum:
    """The spin asymmetry A in σ = σ₀(1 + P A), from data sets of different polarisation.

    With P the product of both beams' helicities it is A_LL = (σ₊₊ − σ₊₋)/(σ₊₊ + σ₊₋) at full polarisation.
    Given all four helicity states, it is free of the asymmetries of either beam alone.

    Args:
        spectra: Events or cross sections of two or more data sets, on the same rows.
        polarisations: For each, the lepton's and the hadron's, between −1 and 1 and positive along the
            beam's own direction. With one number each, the result is that beam's single-spin asymmetry.
        luminosities: For each, in any one unit. Events need them, and cross sections already contain them.

    Example:
        >>> same, opposite = (disfw.Spectrum.at_points({"x": [0.1]}, [n], n**0.5, quantity="events")
        ...                   for n in (10500, 19000))
        >>> disfw.asymmetry([same, opposite], [(0.8, 0.625), (0.8, -0.625)], [1, 2]).values
        array([0.1])
    """
    parts = checked_spectra(spectra)
    states = [np.atleast_1d(state) for state in polarisations] if np.iterable(polarisations) else []
    if len(states) != len(parts) or {state.shape for state in states} not in ({(1,)}, {(2,)}):
        raise InputError(f"give a polarisation, or a pair of them, for each of the {len(parts)} spectra")
    beams = np.column_stack(
        [checked_column("the polarisation", beam, len(parts)) for beam in zip(*states, strict=True)]
    )
    if (abs(beams) > 1).any():
        raise InputError(f"a polarisation lies between −1 and 1, unlike {abs(beams).max():g}")
    design = np.c_[np.ones(len(parts)), beams.prod(axis=1)]
    if np.linalg.matrix_rank(design, tol=1e-3) < 2:
        raise InputError(
            "the product of the polarisations is the same in all data sets; an asymmetry needs two"
        )
    if np.linalg.matrix_rank(np.c_[design, np.sign(beams)]) == 4:
        design = np.c_[design, beams]
    _require_one_energy(parts, "an asymmetry")
    if len(species := {(p.beams.lepton_species, p.beams.hadron_species) for p in parts if p.beams}) > 1:
        raise InputError(
            f"an asymmetry needs one kind of beams, not {' and '.join(map('/'.join, sorted(species)))}"
        )
    if (parts[0].quantity == "events") != (luminosities is not None):
        raise InputError(
            "give luminosities for numbers of events, and none for cross sections, which contain them"
        )
    if luminosities is not None:
        if not ((sizes := checked_column("the luminosity", luminosities, len(parts))) > 0).all():
            raise InputError("every luminosity must be positive")
        parts = [part / size for part, size in zip(parts, sizes, strict=True)]
    else:
        # One weight for a whole data set, so that a row's own fluctuation cannot bias it.
        sizes = np.array([1 / np.median(own_errors(part)) ** 2 for part in parts])
    roots = np.sqrt(sizes / sizes.max())
    mean, slope = (
        sum(
            (part * weight for part, weight in zip(parts[1:], weights[1:], strict=True)),
            parts[0] * weights[0],
        )
        for weights in (np.linalg.pinv(design * roots[:, None]) * roots)[:2]
    )
    ratio: Spectrum = slope / mean
    return replace(ratio, quantity="asymmetry")


def nuclear_ratio(ion: Spectrum, reference: Spectrum) -> Spectrum:
    """R_eA: the cross section per nucleon on an ion over that on a lighter target.

    Args:
        ion: A cross section per nucleon, which a run gives if its luminosity is per nucleon.
        reference: The same on the proton or the deuteron, at the same √s per nucleon.

    Example:
        >>> gold, proton = (
        ...     disfw.Spectrum.at_points({"x": 0.01, "q2": 10}, [sigma], 0.01, quantity="reduced", beams=on)
        ...     for sigma, on in ((0.54, "10x100,Au197"), (0.6, "10x100"))
        ... )
        >>> disfw.nuclear_ratio(gold, proton).values
        array([0.9])
    """
    parts = checked_spectra([ion, reference])
    if ion.quantity == "events" or ion.title != reference.title:
        raise InputError(f"R_eA needs two cross sections of one kind, not {ion.title} and {reference.title}")
    _require_one_energy(parts, "R_eA")
    if (
        ion.beams
        and reference.beams
        and ion.beams.hadron_type.nucleons <= reference.beams.hadron_type.nucleons
    ):
        targets = f"{ion.beams.hadron_species} over {reference.beams.hadron_species}"
        raise InputError(f"R_eA is a heavier target over a lighter one, not {targets}")
    return replace(ion / reference, quantity="nuclear ratio", beams=ion.beams)


def _require_one_energy(parts: Sequence[Spectrum], what: str) -> None:
    energies = [np.sqrt(part.beams.s) for part in parts if part.beams]
    if energies and max(energies) > min(energies) * (1 + ENERGY_TOLERANCE):
        raise InputError(
            f"{what} needs one √s, not {min(energies):.4g} and {max(energies):.4g} GeV. "
            "Correct for the difference with disfw.move"
        )
    require_one_phase_space(parts)
