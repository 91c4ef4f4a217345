"""Spin states and asymmetries in words."""

from collections.abc import Iterator

import numpy as np

from ..config.modulations import FACTORS, standard_form
from ..measure.spectra.comparison import Comparison, compare
from ..measure.spectra.spectrum import Spectrum
from .evaluated import EvaluatedRun
from .outcome import MAX_MATRIX_BINS

HEADER = ["measurement", "amplitude", "method", "bins", "median error", "χ²/ndf against the injected"]


def spin_statements(result: EvaluatedRun) -> Iterator[str]:
    spin = result.weighting.spin
    if not any(state.lepton or state.hadron for state in spin.states):
        return
    states = [
        f"{state.lepton:.3g} and {state.hadron:.3g}"
        + " vertical" * (state.polarisation.direction == "vertical")
        + f" ({share:.1%})"
        for state, share in zip(spin.states, spin.shares, strict=True)
    ]
    yield (
        f"Polarisations of lepton and hadron, with their shares of the luminosity: {', '.join(states)}. "
        "Whatever changes sign among these cancels in cross sections and multiplicities."
    )


def against_injected(result: EvaluatedRun, spectrum: Spectrum) -> Comparison | None:
    """None for real data, and for a projection, which lies on what was injected."""
    is_testable = result.analysis.projection is None and len(spectrum.values) <= MAX_MATRIX_BINS
    return compare(spectrum, spectrum.truth) if is_testable and spectrum.truth is not None else None


def asymmetry_rows(result: EvaluatedRun) -> Iterator[list[str]]:
    for name in result.measurements:
        label = result.leading(name)
        for spectrum in result[name, label].asymmetries.values():
            fit, error = against_injected(result, spectrum), f"{np.median(spectrum.errors):.2g}"
            agreement = "–" if fit is None else f"{fit.chi2:.1f}/{fit.ndf}"
            yield [name, spectrum.name, label, str(len(spectrum.values)), error, agreement]


def describe_amplitude(result: EvaluatedRun, name: str, spectrum: Spectrum) -> str:
    """What one of a measurement's `spin_spectra` is."""
    settings, model = result.analysis.measurements[name], result.task(name).spin_theory
    if spectrum.name in ("A1", "g1") and model is not None:
        taken = "R is" if spectrum.name == "A1" else "F₂ and R are"
        return f"{spectrum.name[0]}₁ from A_LL, with A₂ = 0. {taken} from {model.name}."
    if FACTORS.get(standard_form(spectrum.name) or "") == "1":
        return f"The amplitude of {spectrum.name}."
    factor = "divided by" if settings.depolarisation else "which still holds"
    return f"The amplitude of {spectrum.name}, {factor} its depolarisation factor."
