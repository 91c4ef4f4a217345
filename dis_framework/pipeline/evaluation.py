"""Unfolding one measurement of one method, with its systematics and cross sections."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..measure import cross_section
from ..measure.cross_section import Corrections
from ..measure.layout import MIN_COLUMN_EVENTS, Layout
from ..measure.purity import BinQuality, bin_quality
from ..measure.spectrum import Spectrum
from ..model.arrays import Mask
from ..model.beams import Beams
from ..model.errors import InputError, about
from ..model.problem import Background
from ..model.response import Counts, Response
from ..model.unfolded import Unfolded
from ..physics.structure import default_f2
from .analysis import Systematic, Unfolding
from .normalisation import Normalisation, generators
from .unfolding import unfold
from .variations import NOMINAL, labels


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """One measurement by one method."""

    response: Response
    measured: Counts
    backgrounds: Mapping[str, Counts]
    alternative: Response | None  # of the other generator
    unfolding: Unfolding
    unfolded: Unfolded
    quality: BinQuality
    reported: Mask  # the unfolded bins that meet min_purity; the spectra hold only these
    events: Spectrum
    differential: Spectrum | None  # None without a luminosity
    born: Spectrum | None  # None unless the bins and the phase space are in x, y and Q² alone
    reduced: Spectrum | None  # None unless the bins are in x and Q²
    notes: tuple[str, ...]

    @property
    def spectra(self) -> list[Spectrum]:
        return [s for s in (self.events, self.differential, self.born, self.reduced) if s is not None]

    @property
    def spectrum(self) -> Spectrum:
        """The most fully corrected of the four."""
        return self.spectra[-1]

    def __repr__(self) -> str:
        return "\n".join([repr(self.spectrum), *self.notes])


class Inputs(NamedTuple):
    measured: Counts
    response: Response
    backgrounds: dict[str, Counts]


@dataclass(frozen=True)
class Evaluation:
    normalisation: Normalisation
    beams: Beams
    name: str
    method: str

    def _layout(self) -> tuple[Layout, Counts]:
        analysis = self.normalisation.analysis
        settings, simulated = analysis.measurements[self.name], self._raw(analysis.named("simulation"))
        return Layout.of(settings.detector_bins, settings.truth, simulated), simulated

    def response(self) -> Response:
        layout, simulated = self._layout()
        return layout.response(simulated)

    def outcome(self) -> Outcome:
        analysis = self.normalisation.analysis
        settings = analysis.measurements[self.name]
        (layout, simulated), observed = self._layout(), self._observed()
        explained = np.sum([simulated, *(self._raw([name]) for name in analysis.named("background"))], axis=0)
        layout.check_explained(observed, Counts(*explained))
        nominal, unfolding = self._inputs(layout), settings.unfolding or analysis.unfolding
        unfolded = _unfold(nominal, unfolding.method, unfolding.options)

        quality, notes = bin_quality(nominal.response), []
        reported = np.minimum(quality.purity, quality.stability) >= settings.min_purity
        if not settings.min_purity:
            reported[:] = True
        elif not reported.any():
            raise InputError(
                f"no bin has a purity and stability of {settings.min_purity:g} (nested bins are needed)"
            )
        if len(sparse := layout.left_out(simulated)):
            where = settings.truth.listing(sparse)
            notes.append(f"Not unfolded, with under {MIN_COLUMN_EVENTS} simulated events selected: {where}.")
        if not reported.all():
            where = nominal.response.truth.listing(np.flatnonzero(~reported) + 1)
            notes.append(f"Unfolded but not reported, for low purity or stability: {where}.")

        events = self._events(layout, nominal, unfolded, unfolding.method).select(reported)
        differential, born, reduced = self._cross_sections(events, notes)
        others = generators(analysis)[1:]
        return Outcome(
            response=nominal.response,
            measured=nominal.measured,
            backgrounds=nominal.backgrounds,
            alternative=layout.response(self._raw(others[0])) if others else None,
            unfolding=unfolding,
            unfolded=unfolded,
            quality=quality,
            reported=reported,
            events=events,
            differential=differential,
            born=born,
            reduced=reduced,
            notes=tuple(notes),
        )

    def _raw(self, samples: list[str], variation: str = NOMINAL) -> Counts:
        counts = self.normalisation.counts(samples, "response", self.method, self.name, variation=variation)
        assert counts is not None  # every sample with events fills it
        return counts

    def _observed(self, signal_only: bool = False) -> Counts:
        counts = self.normalisation.data("response", self.method, self.name, signal_only=signal_only)
        assert counts is not None
        return counts

    def _inputs(self, layout: Layout, variation: str = NOMINAL, samples: list[str] | None = None) -> Inputs:
        analysis = self.normalisation.analysis
        response = layout.response(self._raw(samples or analysis.named("simulation"), variation))
        # A variation may empty a sparse bin, which can then no longer be compared with data.
        filled = response.selected.values.any(axis=1)

        def spectrum(raw: Counts) -> Counts:
            return Counts(*np.array(layout.spectrum(raw)) * filled)

        backgrounds = {name: spectrum(self._raw([name], variation)) for name in analysis.named("background")}
        return Inputs(spectrum(self._observed()), response, backgrounds)

    def _events(self, layout: Layout, nominal: Inputs, unfolded: Unfolded, unfolder: Any) -> Spectrum:
        normalisation, analysis = self.normalisation, self.normalisation.analysis
        shifts = {}
        for name, systematic in analysis.systematics.items():
            with about(f"systematic {name}"):
                ends = [
                    _unfold(inputs, unfolder, unfolded.settings).values * factor
                    for inputs, factor in self._varied(layout, nominal, name, systematic)
                ]
                shifts[name] = (ends[0] - ends[1]) / 2 if len(ends) == 2 else ends[0] - unfolded.values
                if len(lost := np.flatnonzero(np.isnan(shifts[name]))):
                    raise InputError(f"its simulation has no events in {unfolded.binning.listing(lost + 1)}")
        predicted = nominal.response.generated[1:-1]
        if not normalisation.is_absolute(analysis.named("simulation")[0]):
            predicted = predicted * unfolded.values.sum() / predicted.sum()
        has_truth = not any(
            ("no truth", name) in normalisation.tally.facts for name in analysis.named("data")
        )
        return Spectrum(
            quantity="events",
            unit="",
            binning=unfolded.binning,
            points=cross_section.bin_centres(unfolded.binning, analysis.phase_space, self.beams),
            values=unfolded.values,
            covariances={
                name: matrix for name, matrix in unfolded.covariances.items() if name not in unfolded.shifts
            },
            shifts=shifts,
            simulation=predicted,
            truth=layout.generated(self._observed(signal_only=True)) if has_truth else None,
        )

    def _varied(
        self, layout: Layout, nominal: Inputs, name: str, systematic: Systematic
    ) -> list[tuple[Inputs, float]]:
        """The inputs for up and perhaps down, each with the factor that keeps the nominal luminosity."""
        if systematic.kind == "generator":
            return [(self._inputs(layout, samples=systematic.samples), 1.0)]
        if systematic.kind not in ("background", "luminosity"):
            return [(self._inputs(layout, label), 1.0) for label in labels(name, systematic)]
        varied = []
        for scale in 1 + np.array([1, -1]) * (systematic.size or 0):
            scaled = {
                sample: Counts(counts.values * scale, counts.variances * scale**2)
                for sample, counts in nominal.backgrounds.items()
                if sample in (systematic.samples or nominal.backgrounds)
            }
            inputs = nominal._replace(backgrounds=nominal.backgrounds | scaled)
            varied.append((inputs, 2 - scale if systematic.kind == "luminosity" else 1.0))
        return varied

    def _cross_sections(self, events: Spectrum, notes: list[str]) -> tuple[Spectrum | None, ...]:
        luminosity, analysis = self.normalisation.luminosity, self.normalisation.analysis
        if luminosity is None:
            return None, None, None
        measured = cross_section.differential(events, luminosity)
        simulation = analysis.named("simulation")
        model, region = analysis.cross_section.model, self.normalisation.phase_space
        corrections = Corrections(
            default_f2(self.beams) if model == "allm97" else model, self.beams, region, True
        )
        if not corrections.applies_to(events.binning):
            return measured, None, None
        radiative = self.normalisation.is_radiative
        if radiative is None:
            notes.append(
                "No Born-level or reduced cross section: the simulation does not say whether it radiates. "
                "Map true_e_gamma, or set radiation under [cross_section]."
            )
            return measured, None, None
        if radiative and any(analysis.samples[name].truth_definition != "hadronic" for name in simulation):
            notes.append(
                "No Born-level or reduced cross section: these need the truth at the hadronic vertex."
            )
            return measured, None, None
        corrections = replace(corrections, radiative=radiative)
        reduced = corrections.reduced(measured) if set(events.binning.names) == {"x", "q2"} else None
        return measured, corrections.born(measured), reduced


def _unfold(inputs: Inputs, method: Any, options: Mapping[str, Any]) -> Unfolded:
    backgrounds = {f"background {name}": Background(counts) for name, counts in inputs.backgrounds.items()}
    return unfold(inputs.measured, inputs.response, method, backgrounds=backgrounds, **options)
