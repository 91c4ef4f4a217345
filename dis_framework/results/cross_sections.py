"""Which cross sections a measurement gets, given what its events are, and what a theory expects of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..fill.output import found
from ..fill.slices import GENERAL, NOMINAL
from ..measure.comparison import Comparison, compare
from ..measure.covariances import Covariances, diagonal
from ..measure.cross_section import WHOLE, Region, bin_centres, differential, is_inclusive, limits
from ..measure.spectrum import Spectrum
from ..model.arrays import Floats, Integers, Mask
from ..model.binning import Binning
from ..physics.integration import Integrals, integrals
from ..physics.structure import Current
from ..physics.theory import Prediction
from .born_sample import FEWEST_EVENTS, BornSample
from .ingredients import Ingredients
from .radiation import alpha_runs, mismatch, simulation_radiates
from .reach import phase_space
from .recorded import Recorded
from .weighting import Weighting

BORN_STATISTICS = "radiative correction"
LEAST_FACTOR = 0.5


@dataclass(frozen=True, eq=False)
class CrossSections:
    """Turns the unfolded events of a measurement into its differential, Born and reduced cross sections.

    Everything is worked out once, for all the measurement's bins; a spectrum takes its own rows.
    """

    weighting: Weighting
    name: str
    method: str

    @property
    def _run(self) -> Recorded:
        return self.weighting.run

    @property
    def _bins(self) -> Binning:
        return self._run.analysis.measurements[self.name].truth

    @cached_property
    def _phase_space(self) -> Region:
        return phase_space(self._run, self.name)

    def _rows(self, binning: Binning) -> Integers:
        return self._bins.index(*binning.centres.T) - 1

    @cached_property
    def current(self) -> Current | None:
        """As stated or recorded; else neutral if most selected events have a lepton, and else unknown."""
        records = self._run.with_role("simulation")
        if stated := self._run.analysis.cross_section.current or records[0].origin.current:
            return stated
        with_lepton = selected = 0.0
        for record in records:
            flows = found(record.sums, "cut_flow", NOMINAL, self.method)
            flow = flows.get(self.name) or flows[GENERAL]
            with_lepton += flow["selected"].by_label()["with lepton"]
            selected += flow["events"].along("step")[0, -1]
        return "neutral" if with_lepton >= selected / 2 else None

    @cached_property
    def theory(self) -> Prediction:
        return self._run.analysis.cross_section.theory(self.current or "neutral")

    @cached_property
    def _born_sample(self) -> BornSample | None:
        ingredients = Ingredients(self.weighting, self.name, self.method)
        return BornSample(ingredients) if self._run.with_role("born") else None

    @cached_property
    def _inclusive(self) -> bool:
        per_event = not self._run.analysis.measurements[self.name].counts_entries
        redefined = {*self._bins.names, *self._phase_space} & self._run.analysis.observables.keys()
        return per_event and not redefined and is_inclusive(self._bins, self._phase_space)

    @property
    def _wanted(self) -> bool:
        return self.weighting.luminosity is not None and (self._inclusive or self._born_sample is not None)

    @cached_property
    def _obstacle(self) -> str | None:
        run, sample = self._run, self._born_sample
        if self.current is None:
            return (
                "most selected events have no lepton. "
                'Set current = "charged" or "neutral" under [cross_section]'
            )
        if reason := mismatch(run):
            return reason
        if sample is not None:
            return sample.obstacle or (sample.unknown_alpha if self.current == "neutral" else None)
        if simulation_radiates(run) and run.with_role("simulation")[0].origin.truth_definition != "hadronic":
            return 'these need the truth at the hadronic vertex, or a sample with role = "born"'
        return None

    @property
    def _has_born(self) -> bool:
        return self._wanted and not self._obstacle

    @property
    def _has_reduced(self) -> bool:
        return self._has_born and self._inclusive and set(self._bins.names) == {"x", "q2"}

    @property
    def notes(self) -> list[str]:
        reason = self._obstacle if self._wanted else self._beyond_the_theory
        return [f"No Born-level or reduced cross section: {reason}."] if reason else []

    @property
    def _beyond_the_theory(self) -> str | None:
        """Why bins in the event's kinematics, for which one expects a Born level, have none."""
        if self.weighting.luminosity is None or self._run.analysis.measurements[self.name].counts_entries:
            return None
        if not set(self._bins.names) <= WHOLE.keys():
            return None
        if others := sorted(
            self._phase_space.keys() - (WHOLE.keys() - self._run.analysis.observables.keys())
        ):
            return (
                f"a theory cannot cut on {' or '.join(others)}. Keep the phase space to x, y, q2 and w, "
                'or add a sample with role = "born"'
            )
        return "a theory needs a lower limit of q2 under [phase_space], and the standard w"

    @cached_property
    def _integrals(self) -> Integrals:
        """NaN where the theory has no cross section."""
        run = self._run
        effects = bool(simulation_radiates(run)), alpha_runs(run, "data"), self.current or "neutral"
        x, q2, y, w = limits(self._bins, self._phase_space).values()
        parts = integrals(self.theory, run.beams, x, q2, y, *effects, w)
        return Integrals(*(np.where(part > 0, part, np.nan) for part in parts))

    @cached_property
    def _to_born(self) -> Floats:
        if self._born_sample is not None:
            return self._born_sample.factors(has_alpha=self.current == "neutral")
        return self._integrals.born / self._integrals.observed

    @cached_property
    def _points(self) -> Floats:
        analysis, centres = self._run.analysis, bin_centres(self._bins, self._phase_space, self._run.beams)
        chosen = analysis.cross_section.points_of(analysis.measurements).get(self.name, centres)
        return np.where(np.isnan(chosen), centres, chosen)

    @cached_property
    def _reduced_at_points(self) -> Floats:
        """The theory's. NaN outside the phase space, of which the data say nothing."""
        x, q2 = (self._points[:, self._bins.names.index(axis)] for axis in ("x", "q2"))
        beams = self._run.beams
        w = np.sqrt(np.maximum(beams.hadron_type.mass**2 + q2 * (1 - x) / x, 0))
        ranges = zip(
            (x, q2, q2 / (x * beams.s), w), limits(self._bins, self._phase_space).values(), strict=True
        )
        inside = np.all([(ends[:, 0] <= at) & (at <= ends[:, 1]) for at, ends in ranges], axis=0)
        return np.where(
            inside, self.theory.reduced(x, q2, self._run.beams, self.current or "neutral"), np.nan
        )

    def points(self, binning: Binning) -> Floats:
        return self._points[self._rows(binning)]

    def tests(self, binning: Binning) -> dict[str, Mask]:
        """The bins that may be reported, by the reason against the others."""
        if not self._has_born:
            return {}
        tests = {}
        if self._born_sample is not None:
            tests[f"the Born sample has under {FEWEST_EVENTS} effective events there"] = self._to_born > 0
        if self._born_sample is None or self._has_reduced or self._lies_on_theory:
            tests[f"they reach beyond the range of {self.theory.name}"] = self._integrals.born > 0
        tests["most events are there only through radiation"] = self._to_born >= LEAST_FACTOR
        if self._has_reduced:
            tests["their point lies outside the phase space"] = self._reduced_at_points > 0
        return {reason: passed[self._rows(binning)] for reason, passed in tests.items()}

    def of(self, events: Spectrum) -> tuple[Spectrum | None, Spectrum | None, Spectrum | None]:
        """The differential, Born and reduced cross sections, or None for each that is not to be had."""
        if (luminosity := self.weighting.luminosity) is None:
            return None, None, None
        measured, rows = differential(events, luminosity), self._rows(events.binning)
        if not self._has_born:
            return measured, None, None
        born = measured.converted("born", measured.unit, self._to_born[rows])
        if self._born_sample is not None:
            born = self._with_statistics(born, self._born_sample.relative_variances[rows])
        if self._lies_on_theory:
            born = self._on_theory(born, self._integrals.born[rows] / events.binning.sizes)
        if not self._has_reduced:
            return measured, born, None
        # The theory at the point, times measured over theory in the whole bin.
        centring = self._reduced_at_points * self._bins.sizes / self._integrals.born
        return measured, born, born.converted("reduced", "", centring[rows])

    @property
    def _lies_on_theory(self) -> bool:
        return self._run.analysis.projection is not None and self._inclusive

    def _on_theory(self, born: Spectrum, predicted: Floats) -> Spectrum:
        """A projection keeps its relative errors, and loses the simulation's noise."""
        moved = born * (predicted / born.values)
        return replace(moved, simulation=born.simulation, truth=None, theory=self.theory.name)

    def _with_statistics(self, born: Spectrum, relative_variances: Floats) -> Spectrum:
        part = "covariances" if self._run.analysis.projection is None else "apart"
        terms = getattr(born, part), {BORN_STATISTICS: np.diag(relative_variances * born.values**2)}
        both = Covariances.mapped((term, diagonal(np.ones(len(born.values)))) for term in terms)
        return replace(born, **{part: both})  # type: ignore[arg-type]

    def comparison(self, spectrum: Spectrum) -> Comparison | None:
        """The theory beside any of the four spectra, with its χ². None where it predicts nothing."""
        if not self._has_born or not self._inclusive:
            return None
        born = self._integrals.born / self._bins.sizes
        if spectrum.quantity == "reduced":
            expected = self._reduced_at_points
        elif spectrum.quantity == "events":
            expected = born / self._to_born * self._bins.sizes * (self.weighting.luminosity or 0)
        else:
            expected = born if spectrum.quantity == "born" else born / self._to_born
        expected = expected[self._rows(spectrum.binning)]
        spectrum = replace(spectrum, apart={})  # a projection is drawn with the theory too
        return compare(spectrum, expected) if (np.isfinite(expected) & (spectrum.errors > 0)).any() else None

    def describe(self) -> str:
        """What the Born level and the reduced cross section are corrected for."""
        run, effects = self._run, []
        if self._born_sample is not None:
            effects.append(f"radiation by the Born sample {', '.join(run.analysis.named('born'))}")
        elif simulation_radiates(run):
            effects.append("leading-log radiation off the lepton beam")
        if self.current == "neutral" and alpha_runs(run, "data"):
            effects.append("the running of α")
        corrected = (
            f"Corrected for {' and for '.join(effects)}" if effects else "The events need no correction"
        )
        if self._lies_on_theory:
            return f"{corrected}. The projected values lie on {self.theory.name}."
        uses_theory = self._born_sample is None or self._has_reduced
        return f"{corrected}. Model: {self.theory.name}." if uses_theory else f"{corrected}."
