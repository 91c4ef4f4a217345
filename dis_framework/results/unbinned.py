"""Unfolding an unbinned measurement with its systematics, and cross sections from the weights."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..config.unbinned import UnbinnedMeasurement
from ..fill.slices import generators
from ..measure import cross_section
from ..measure.event_checks import Recovery
from ..measure.event_errors import Map, solve
from ..measure.event_histograms import even_binning, histogram_terms
from ..measure.event_storage import Arrays, restored, stored
from ..measure.event_unfolding import checked_unfolder, unfold_problem
from ..measure.spectrum import Spectrum
from ..measure.unfolded_events import UnfoldedEvents, are_names
from ..model.arrays import Floats
from ..model.binning import Binning
from ..model.errors import about
from ..model.event_problem import EventProblem
from ..plugin.registry import name_of
from ..plugin.systematic import side_labels
from .cross_sections import CrossSections
from .evaluation import data_set, luminosities
from .event_tables import EventTables
from .reach import phase_space
from .weighting import Weighting

NO_Q2_BINS = Binning.grid(y=[0, 1])  # later bins cannot be relied on to keep within the simulation's reach


def _by_other_generator(unfolder: Callable[..., Any], nominal: UnfoldedEvents, other: EventProblem) -> Floats:
    """Unfold with the other simulation, then give ours the true distribution that this finds."""
    found, ours = other.weights * solve(unfolder, other).factors, nominal.problem
    transfer = replace(
        ours,
        measured_names=ours.true_names,
        data=other.truth[other.fiducial],
        data_weights=found[other.fiducial],
        reco=ours.truth,
        selected=ours.fiducial,
        weights=nominal.weights,
        backgrounds={},
    )
    return nominal.weights * solve(unfolder, transfer).factors


def fitted(weighting: Weighting, measurement: str, map: Map = map) -> Arrays:
    """The weights and all their variations, in the form in which a result stores them."""
    run, tables = weighting.run, EventTables(weighting, measurement)
    unfolding = run.analysis.unbinned[tables.name].unfolding
    sides = {name: side_labels(name, variations) for name, variations in run.variations.items()}
    backgrounds = bool(run.analysis.named("background"))
    shifts = {
        label: tables.shifted(label, side)
        for labelled in sides.values()
        for label, side in labelled.items()
        if side.change or side.scales or (backgrounds and side.luminosity != 1)
    }
    with about(f"unbinned.{tables.name}"):
        unfolded = unfold_problem(tables.problem, unfolding.method, unfolding.options, shifts, map)
        variations = {name: weights for name, weights in unfolded.variations.items() if name not in shifts}
        for name, labelled in sides.items():
            varied = []
            for label, side in labelled.items():
                (weights,) = unfolded.variations.get(label, [unfolded.weights])
                if side.response:
                    unfolder = unfolded.solution.repeat or unfolded.unfolder
                    with about(f"systematic {name}"):
                        weights = _by_other_generator(unfolder, unfolded, tables.alternative(side.response))
                varied.append(weights * side.factor * (2 - side.luminosity))
            variations[name] = tuple(varied)
        return stored(unfolded, variations)


def _unfold_again(settings: UnbinnedMeasurement, problem: EventProblem) -> Any:
    return checked_unfolder(settings.unfolding.method, settings.unfolding.options)(problem)


@dataclass(frozen=True, eq=False, repr=False)
class UnbinnedOutcome(UnfoldedEvents):
    """An analysis's unbinned measurement. It is an `UnfoldedEvents` whose spectra are cross sections."""

    tables: EventTables = field(kw_only=True)

    @classmethod
    def of(cls, weighting: Weighting, name: str, fit: Arrays) -> "UnbinnedOutcome":
        run, tables = weighting.run, EventTables(weighting, name)
        settings = run.analysis.unbinned[name]
        solution, statistics, variations = restored(fit, tables.problem)
        return cls(
            name_of(settings.unfolding.method),
            {**settings.unfolding.options, **solution.settings},
            tables.problem,
            solution,
            partial(_unfold_again, settings),
            lambda: statistics,
            lambda: variations,
            run.quantities,
            tables=tables,
        )

    @property
    def luminosity(self) -> float | None:
        """In pb⁻¹."""
        return self.tables.weighting.luminosity

    @property
    def phase_space(self) -> cross_section.Region:
        """What the fiducial events obey."""
        return phase_space(self.tables.weighting.run, self.tables.name, NO_Q2_BINS)

    def _known_truth(self, binning: Binning) -> Floats | None:
        """Of simulated data."""
        run, table = self.tables.weighting.run, self.tables.observed[0]
        definitions = {
            r.origin.truth_definition for r in (*run.observed_records, *run.with_role("simulation"))
        }
        if "truth" not in table or len(definitions) > 1:
            return None
        values = table["truth"][:, [self.problem.true_names.index(name) for name in binning.names]]
        return np.asarray(
            histogram_terms(binning, values.astype(float), table["fiducial"]) @ table["weight nominal"]
        )

    def events(self, values: Any, edges: Any = None) -> Spectrum:
        """As `spectrum`, in numbers of events."""
        weighting, name = self.tables.weighting, self.tables.name
        run, spectrum = weighting.run, super().spectrum(values, edges)
        apart = [n for n, sides in run.variations.items() if not sides[0].correlated]
        by_name = (edges is None or are_names(values)) and {*spectrum.binning.names} <= {
            *self.problem.true_names
        }
        scale = 1 / self.problem.scale if weighting.is_absolute else 1
        return replace(
            spectrum,
            covariances={**spectrum.covariances, **{n: np.diag(spectrum.shifts[n] ** 2) for n in apart}},
            shifts={n: shift for n, shift in spectrum.shifts.items() if n not in apart},
            sides={n: sides for n, sides in spectrum.sides.items() if n not in apart},
            points=cross_section.bin_centres(spectrum.binning, self.phase_space, run.beams),
            simulation=scale * spectrum.simulation,
            truth=self._known_truth(spectrum.binning) if by_name else None,
            beams=run.beams,
            current=CrossSections(weighting, name, run.analysis.methods_of(name)[0]).current,
            phase_space=self.phase_space,
            data_set=data_set(run),
            luminosities=luminosities(run),
        )

    def spectrum(self, values: Any, edges: Any = None) -> Spectrum:
        """The bin-averaged cross section, or the events if the luminosity is not known.

        The arguments are those of `UnfoldedEvents.spectrum`.
        """
        events = self.events(values, edges)
        return events if self.luminosity is None else cross_section.differential(events, self.luminosity)

    @cached_property
    def spectra(self) -> dict[str, Spectrum]:
        """Those that the analysis names, or else each observable in about equally filled bins."""
        problem = self.problem
        binnings = self.tables.weighting.analysis.unbinned[self.tables.name].spectra or {
            name: even_binning(name, values[problem.fiducial], problem.weights[problem.fiducial], self.labels)
            for name, values in zip(problem.true_names, problem.truth.T, strict=True)
        }
        return {name: self.spectrum(binning) for name, binning in binnings.items()}

    def alternative(self) -> Recovery | None:
        """`second_generator` for the analysis's first alternative simulation, if it has one."""
        run = self.tables.weighting.run
        others = generators(run.analysis, run.variations)[1:]
        return self._recovery(self.problem, self.tables.alternative(others[0])) if others else None
