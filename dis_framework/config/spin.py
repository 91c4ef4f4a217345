"""What polarised samples and asymmetries demand of each other."""

from typing import TYPE_CHECKING

import numpy as np

from ..model.errors import InputError, about
from .polarisation import Polarisation, SpinState

if TYPE_CHECKING:
    from .analysis import Analysis


def polarisation_of(analysis: "Analysis", sample: str) -> Polarisation | None:
    """That of the data, or of the samples whose events are dealt out as pseudo-data."""
    settings = analysis.samples[sample]
    if settings.role in ("simulation", "background"):
        return analysis.polarisation
    return settings.polarisation


def states_of(analysis: "Analysis", sample: str) -> list[SpinState]:
    """The spin states whose sums a sample keeps apart. There are none if all its events count alike."""
    if (polarisation := polarisation_of(analysis, sample)) is None:
        return []
    return polarisation.states if analysis.samples[sample].role == "data" else polarisation.flipped_states


def check_spin(analysis: "Analysis") -> None:
    """Every spin state needs its luminosity, and every asymmetry a beam that is polarised for it."""
    data = {name: analysis.samples[name] for name in analysis.named("data")}
    polarisations = [sample.polarisation for sample in data.values() if sample.polarisation]
    if analysis.polarisation is not None:
        if data:
            raise InputError("polarisation: with data, each data sample states its own")
        if analysis.polarisation.per_event:
            raise InputError("polarisation: for pseudo-data or a projection, give each beam's as a number")
        polarisations = [analysis.polarisation]
    for name, sample in data.items() if polarisations else ():
        with about(f"samples.{name}"):
            if sample.polarisation is None:
                raise InputError(
                    "other data are polarised, so state its polarisation; it may be { lepton = 0 }"
                )
            if sample.luminosity is None:  # one from the number of events would take the asymmetry away
                raise InputError("each spin state needs its own luminosity, and none is ever guessed")
    for name, measurement in analysis.measurements.items():
        if measurement.asymmetries and not analysis.methods:
            raise InputError(f"measurements.{name}: asymmetries are unfolded, and so need a method")
        for modulation in (*measurement.modulations, *measurement.injected):
            signs = {sign for each in polarisations for sign in _signs(each, modulation.term, bool(data))}
            if (
                modulation.is_polarised
                and signs & {-1, 1} in ({-1}, {1})
                and modulation in measurement.modulations
            ):
                raise InputError(
                    f"measurements.{name}: the asymmetry {modulation.name!r} needs data with either sign of "
                    "its polarisation, each with its luminosity"
                )
            if modulation.is_polarised and not any(signs):
                whose = "a data sample's" if data else "the analysis's"
                raise InputError(
                    f"measurements.{name}: the asymmetry {modulation.name!r} needs "
                    f"{_NEEDS[modulation.term]}, under {whose} polarisation"
                )


_NEEDS = {
    "LU": "a polarised lepton",
    "UL": "a longitudinal hadron",
    "UT": 'a hadron with direction = "vertical"',
    "LL": "a polarised lepton and a longitudinal hadron",
    "LT": 'a polarised lepton and a hadron with direction = "vertical"',
}


def _signs(polarisation: Polarisation, term: str, are_data: bool) -> set[float]:
    """Those that a term's polarisation may have, before any event is read."""
    if are_data and not polarisation.per_event:
        return {np.sign(polarisation.of_term(term, polarisation.lepton, polarisation.hadron))}
    states = polarisation.states or polarisation.flipped_states
    return {polarisation.of_term(term, lepton, hadron) for lepton, hadron, _ in states}
