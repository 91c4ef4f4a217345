"""Unfolding one measurement by one method, with its systematics, and choosing the bins to report."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..config.measurement import Measurement, tiling
from ..config.plugged import Unfolding
from ..fill.slices import generators
from ..measure.layout import MIN_COLUMN_EVENTS
from ..measure.purity import BinQuality, bin_quality
from ..measure.spectrum import Spectrum
from ..measure.unfolded import Unfolded
from ..measure.unfolding import unfold
from ..model.arrays import Floats, Integers, Mask
from ..model.beams import Beams
from ..model.errors import InputError, about
from ..plugin.systematic import Variation, shift_of, side_labels
from .cross_sections import CrossSections
from .ingredients import Ingredients, Inputs
from .multiplicity import Part, multiplicity
from .outcome import Outcome
from .reach import phase_space
from .recorded import Recorded
from .sharing import Share, Sharing

OF_SIMULATION = ("response", "background")  # the sources that a projection shows apart


class NothingToReport(InputError):
    """No bin is left by this method, which need not stop the others."""


class Systematics(NamedTuple):
    shifts: dict[str, Floats]
    sides: dict[str, tuple[Floats, Floats]]
    uncorrelated: dict[str, Floats]


def systematics(run: Recorded, nominal: Floats, varied: Callable[[str, Variation], Floats]) -> Systematics:
    """`varied` gives the values for a variation's other inputs."""
    found = Systematics({}, {}, {})
    for name, variations in run.variations.items():
        changes = []
        for label, side in side_labels(name, variations).items():
            alters_inputs = side.change or side.scales or side.response
            with_backgrounds = side.luminosity != 1 and run.analysis.named("background")
            with about(f"systematic {name}"):
                values = varied(label, side) if alters_inputs or with_backgrounds else nominal
            changes.append(values * side.factor * (2 - side.luminosity) - nominal)
        shift = shift_of(changes, nominal)
        if variations[0].correlated:
            found.shifts[name] = shift
            found.sides.update({name: (changes[0], changes[1])} if len(changes) == 2 else {})
        else:
            found.uncorrelated[name] = shift
    return found


def luminosities(run: Recorded) -> dict[str, Beams]:
    """The correlated systematics that vary the luminosity, each with the run's beams."""
    return {
        name: run.beams
        for name, sides in run.variations.items()
        if sides[0].correlated and any(side.luminosity != 1 for side in sides)
    }


def data_set(run: Recorded) -> str:
    """The same for every spectrum that is measured from these data, or from these expected data."""
    facts = [(r.totals["read"], f"{r.totals['weight']:.9g}") for r in run.observed_records]
    projected = [run.analysis.projection.luminosity] if run.analysis.projection else []
    return f"{zlib.crc32(repr((run.beams, facts, run.fingerprint, *projected)).encode()):08x}"


@dataclass(frozen=True, eq=False)
class Evaluation:
    ingredients: Ingredients

    @property
    def run(self) -> Recorded:
        return self.ingredients.weighting.run

    @property
    def settings(self) -> Measurement:
        return self.ingredients.settings

    @property
    def unfolding(self) -> Unfolding:
        return self.settings.unfolding or self.run.analysis.unfolding

    @cached_property
    def cross_sections(self) -> CrossSections:
        return CrossSections(self.ingredients.weighting, self.ingredients.name, self.ingredients.method)

    def _unfold(self, inputs: Inputs) -> Unfolded:
        method, options = self.unfolding.method, self.unfolding.options
        options |= {"backgrounds": inputs.subtracted, "covariance": inputs.covariance}
        return unfold(inputs.measured, inputs.response, method, **options)

    @cached_property
    def nominal(self) -> Inputs:
        return self.ingredients.inputs()

    @cached_property
    def unfolded(self) -> Unfolded:
        return self._unfold(self.nominal)

    @cached_property
    def jacobian(self) -> Floats:
        """How the data move the result: directly, and through the slopes that the simulation is given."""
        direct, feedback = self.unfolded.jacobian, self.nominal.feedback
        return direct if feedback is None else direct - direct @ feedback[0] @ feedback[1]

    def share(self, unknowns: Integers | None = None) -> Share:
        """Some of the unfolded bins, or all."""
        every = np.arange(len(self.unfolded.binning))
        return Share(self.ingredients, self.unfolded, self.jacobian, every if unknowns is None else unknowns)

    @cached_property
    def denominator(self) -> Part | None:
        """The unfolded events by which a multiplicity is divided."""
        if self.settings.per_event is None:
            return None
        events = Evaluation(replace(self.ingredients, name=self.settings.per_event))
        return Part(events.share(), events.events())

    def _varied(self, label: str, variation: Variation) -> Floats:
        inputs = self.ingredients.inputs(label, variation)
        values = self.unfolded.repeat(inputs.measured, inputs.response, inputs.subtracted)
        if len(lost := np.flatnonzero(np.isnan(values))):
            raise InputError(f"its simulation has no events in {self.unfolded.binning.listing(lost + 1)}")
        return values

    def _covariances(self) -> tuple[Mapping[str, Floats], Mapping[str, Floats]]:
        """Those of the total, and those that are shown apart."""
        covariances = dict(self.unfolded.covariances)
        if self.nominal.feedback is not None:
            carried, rows = self.unfolded.propagation.data_covariance.propagate, self.unfolded.problem.rows
            further = carried(self.jacobian[:, rows]) - carried(self.unfolded.jacobian[:, rows])
            covariances["data"] = covariances["data"] + further
        if self.settings.counts_entries:
            covariances |= self._of_simulated_entries()
        if self.run.analysis.projection is None:
            return covariances, {}
        if "background" not in covariances and (backgrounds := self.ingredients.backgrounds()):
            jacobian, variances = self.unfolded.jacobian, sum(b.variances for b in backgrounds.values())
            covariances["background"] = (jacobian * variances) @ jacobian.T
        return covariances, {name: covariances.pop(name) for name in OF_SIMULATION if name in covariances}

    def _of_simulated_entries(self) -> dict[str, Floats]:
        """The unfolder takes a response's cells as independent, but an event's entries migrate together."""
        models, share, problem = Sharing(self.ingredients).models, self.share(), self.unfolded.problem
        scale = np.interp(self.unfolded.columns, problem.columns, problem.pilot / problem.generated)
        scale = np.maximum(scale, np.median(scale) / 2)  # a bin that fluctuates low is no better known
        found = {"response": models["response"](share, share) * np.outer(scale, scale)}
        return found | (
            {"background": models["background"](share, share)} if self.nominal.backgrounds else {}
        )

    def events(self) -> Spectrum:
        """In every unfolded bin."""
        run, ingredients, unfolded = self.run, self.ingredients, self.unfolded
        found, (covariances, apart) = systematics(run, unfolded.values, self._varied), self._covariances()
        for name in found.uncorrelated.keys() & covariances.keys():
            raise InputError(f"systematics: {name!r} names an error of the unfolding; choose another name")
        predicted = ingredients.placed.normalisation[1:-1]
        if not ingredients.weighting.is_absolute:
            predicted = predicted * unfolded.values.sum() / predicted.sum()
        simulated = run.with_role("simulation")[0].origin.truth_definition
        known = all(r.has_truth and r.origin.truth_definition == simulated for r in run.observed_records)
        truth = ingredients.layout.generated(ingredients.observed_cells(True)).values
        return Spectrum(
            quantity="events",
            unit="",
            binning=unfolded.binning,
            points=self.cross_sections.points(unfolded.binning),
            values=unfolded.values,
            covariances={**covariances, **{n: np.diag(shift**2) for n, shift in found.uncorrelated.items()}},
            shifts=found.shifts,
            simulation=predicted,
            truth=truth if known and truth.any() else None,
            sides=found.sides,
            apart=apart,
            beams=run.beams,
            current=self.cross_sections.current,
            phase_space={**phase_space(run, ingredients.name), **self.settings.entry_cuts},
            data_set=data_set(run),
            luminosities=luminosities(run),
        )

    def _expected_errors(self) -> Floats:
        """Relative and total, from the simulation alone. The systematics are taken to first order."""
        ingredients = self.ingredients
        unfolded, nominal = self._unfold(ingredients.expected_inputs()), ingredients.expected()
        truth = ingredients.scale * ingredients.placed.normalisation[1:-1]
        variances = unfolded.errors**2
        if self.run.variations:
            jacobian = unfolded.jacobian
            found = systematics(
                self.run, truth, lambda *side: truth - jacobian @ (ingredients.expected(*side) - nominal)
            )
            variances += sum(shift**2 for shift in (found.shifts | found.uncorrelated).values())
        return np.asarray(np.sqrt(variances) / abs(truth))

    def _reported(self, quality: BinQuality, expected: Floats, notes: list[str]) -> Mask:
        settings, binning = self.settings, self.ingredients.layout.binnings[1]
        tests = {}
        for name, (low, high) in settings.report.items():
            axis, slack = binning.names.index(name), 1e-9
            inside = binning.lower[:, axis] >= low - slack * abs(low)
            tests[f"they reach beyond the report's {binning.quantities[axis].label}"] = inside & (
                binning.upper[:, axis] <= high + slack * abs(high)
            )
        if settings.min_purity:
            pure = np.minimum(quality.purity, quality.stability) >= settings.min_purity
            tests[f"purity or stability is under {settings.min_purity:g}, or unknown"] = pure
        tests |= self.cross_sections.tests(binning)
        if self.denominator is not None:
            events = self.denominator.share.ingredients
            lacking = events.layout.left_out(events.simulated) - 1
            spanned = tiling(binning, events.layout.truth)
            whole = spanned[:, events.layout.unknowns].any(axis=1) & ~spanned[:, lacking].any(axis=1)
            tests[f"{settings.per_event} does not measure all their events"] = np.asarray(whole)
        tests[f"the expected error is over {100 * settings.max_error:g}%"] = expected <= settings.max_error
        reported = np.ones(len(binning), dtype=bool)
        for reason, passed in tests.items():
            if len(failed := np.flatnonzero(reported & ~passed)):
                notes.append(binning.note(f"Unfolded but not reported, as {reason}", failed + 1))
            if not (reported := reported & passed).any():
                raise NothingToReport(f"no bin is left to report, as {reason}")
        return reported

    @cached_property
    def outcome(self) -> Outcome:
        run, ingredients, notes = self.run, self.ingredients, []
        if len(sparse := ingredients.layout.left_out(ingredients.simulated)):
            text = f"Not unfolded, with under {MIN_COLUMN_EVENTS} effective events simulated and selected"
            notes.append(ingredients.layout.truth.note(text, sparse))
        notes += self.cross_sections.notes
        quality = bin_quality(ingredients.placed.response())
        expected = None if run.analysis.projection else self._expected_errors()
        events = self.events()
        expected = events.errors / abs(events.simulation) if expected is None else expected
        reported = self._reported(quality, expected, notes)
        events, others = events.select(reported), generators(run.analysis, run.variations)[1:]
        other = ingredients.inputs(variation=Variation(response=others[0])).response if others else None
        below = self.denominator
        return Outcome(
            events,
            *self.cross_sections.of(events),
            multiplicity=below
            and multiplicity([Part(self.share(np.flatnonzero(reported)), events)], [below]),
            quality=quality,
            reported=reported,
            expected_errors=expected[reported],
            notes=tuple(notes),
            response=self.nominal.response,
            measured=self.nominal.measured,
            backgrounds=self.nominal.backgrounds,
            alternative=other,
            unfolding=self.unfolding,
            unfolded=self.unfolded,
        )
