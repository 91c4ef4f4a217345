"""What polarised samples and asymmetries demand of each other."""

from collections.abc import Mapping

import numpy as np

from ..model.errors import InputError, about
from .measurement import Measurement
from .polarisation import Polarisation
from .sample import Sample


def check_spin(
    data: Mapping[str, Sample], dealt: Polarisation | None, measurements: Mapping[str, Measurement]
) -> None:
    """Every spin state needs its luminosity, and every asymmetry both signs of its polarisation.

    `dealt` is the polarisation of pseudo-data or of a projection.
    """
    if dealt is not None and data:
        raise InputError("polarisation: with data, each data sample states its own")
    if dealt is not None and dealt.per_event:
        raise InputError("polarisation: for pseudo-data or a projection, give each beam's as a number")
    polarisations = [each for each in (dealt, *(sample.polarisation for sample in data.values())) if each]
    for name, sample in data.items() if polarisations else ():
        with about(f"samples.{name}"):
            if sample.polarisation is None:
                raise InputError("other data are polarised, so state its polarisation, even if it is zero")
            if sample.luminosity is None:  # one from the number of events would take the asymmetry away
                raise InputError("each spin state needs its own luminosity, and none is ever guessed")
    for name, measurement in measurements.items():
        for modulation in (m for m in (*measurement.modulations, *measurement.injected) if m.is_polarised):
            signs = {sign for each in polarisations for sign in _signs(each, modulation.term, bool(data))}
            needs = f"measurements.{name}: the asymmetry {modulation.name!r} needs"
            if not any(signs):
                whose = "a data sample's" if data else "the analysis's"
                raise InputError(f"{needs} {_NEEDS[modulation.term]}, under {whose} polarisation")
            if not signs >= {-1, 1} and modulation in measurement.modulations:
                raise InputError(f"{needs} data with either sign of its polarisation, each with a luminosity")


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
