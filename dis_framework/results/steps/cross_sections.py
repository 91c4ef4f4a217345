"""Step 5: from unfolded counts to the differential, Born-level and reduced cross sections.

The Born level and the bin-centre correction follow H1, Eur. Phys. J. C 63 (2009) 625.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...measure.spectra.covariances import Covariances, MatrixSource, diagonal, picking
from ...measure.spectra.cross_section import differential, limits
from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats, Integers, Mask
from ...model.binning import Binning
from ...physics.integration import integrals
from ...physics.invariants import hadronic_mass
from ...physics.theory import Prediction
from ..sums.born_level import BornLevel
from ..sums.born_sample import FEWEST_EVENTS
from ..sums.conditions import Conditions

BORN_STATISTICS = "radiative correction"
LEAST_FACTOR = 0.5  # to the Born level


@dataclass(frozen=True, eq=False)
class Conversion:
    """The factors from counts to cross sections, for each of a measurement's bins. None where there are none.

    Attributes:
        binning: The measurement's particle-level bins.
        points: Where each bin's value is quoted.
        to_born: From the differential cross section to the Born level.
        born_statistics: The relative variances of those factors, if a Born sample gave them.
        theory: The model of the cross section.
        predicted_born: The theory's Born-level cross section, over each bin's size.
        predicted_reduced: The theory's σ_r at each point.
        tests: The bins that may be reported, by the reason against the others.
        description: What the Born level is corrected for.
        notes: Why there is no Born level.
    """

    binning: Binning
    points: Floats
    to_born: Floats | None = None
    born_statistics: MatrixSource | None = None
    theory: Prediction | None = None
    predicted_born: Floats | None = None
    predicted_reduced: Floats | None = None
    tests: Mapping[str, Mask] = field(default_factory=dict)
    description: str = ""
    notes: tuple[str, ...] = ()

    def rows(self, binning: Binning) -> Integers:
        """The places of some of the measurement's bins among all."""
        return self.binning.index(*binning.centres.T) - 1


class CrossSections(NamedTuple):
    """The cross sections that a measurement has, and the theory's predictions by quantity."""

    differential: Spectrum | None = None
    born: Spectrum | None = None
    reduced: Spectrum | None = None
    predictions: Mapping[str, Floats] = {}


def conversion_of(
    binning: Binning, points: Floats, conditions: Conditions, born_level: BornLevel | str | None
) -> Conversion:
    """The factors for all of a measurement's bins. `born_level` is the way there, or what stands in it."""
    if not isinstance(born_level, BornLevel):
        notes = (f"No Born-level or reduced cross section: {born_level}.",) if born_level else ()
        return Conversion(binning, points, notes=notes)
    theory, sample, current = born_level.theory, born_level.sample, conditions.current or "neutral"
    tests: dict[str, Mask] = {}
    to_born = born_statistics = predicted_born = predicted_reduced = None

    if theory is not None:
        x, q2, y, w = limits(binning, conditions.phase_space).values()
        both = integrals(
            theory, conditions.beams, x, q2, y, born_level.radiates, born_level.alpha_runs, current, w
        )
        born, observed = (np.where(part > 0, part, np.nan) for part in both)
        to_born, predicted_born = born / observed, born / binning.sizes
        if set(binning.names) == {"x", "q2"}:
            predicted_reduced = _reduced_at(points, binning, conditions, theory)
    if sample is not None:
        to_born = sample.factors
        born_statistics = MatrixSource(BORN_STATISTICS, diagonal(sample.relative_variances))
        tests[f"the Born sample has under {FEWEST_EVENTS} effective events there"] = to_born > 0
    assert to_born is not None

    needs_theory = sample is None or predicted_reduced is not None or conditions.is_projection
    if theory is not None and predicted_born is not None and needs_theory:
        tests[f"they reach beyond the range of {theory.name}"] = predicted_born > 0
    tests["most events are there only through radiation"] = to_born >= LEAST_FACTOR
    if predicted_reduced is not None:
        tests["their point lies outside the phase space"] = predicted_reduced > 0

    description = _corrections(born_level)
    if theory is not None and needs_theory:
        role = "The projected values lie on" if conditions.is_projection else "Model:"
        description += f" {role} {theory.name}."
    return Conversion(
        binning,
        points,
        to_born,
        born_statistics,
        theory,
        predicted_born,
        predicted_reduced,
        tests,
        description,
    )


def _reduced_at(points: Floats, binning: Binning, conditions: Conditions, theory: Prediction) -> Floats:
    """The theory's σ_r. It is NaN outside the phase space, of which the data say nothing."""
    beams = conditions.beams
    x, q2 = (points[:, binning.names.index(axis)] for axis in ("x", "q2"))
    y = q2 / (x * beams.s)
    w = hadronic_mass(x, q2, beams)
    ranges = zip((x, q2, y, w), limits(binning, conditions.phase_space).values(), strict=True)
    inside = np.all([(ends[:, 0] <= at) & (at <= ends[:, 1]) for at, ends in ranges], axis=0)
    return np.where(inside, theory.reduced(x, q2, beams, conditions.current or "neutral"), np.nan)


def _corrections(born_level: BornLevel) -> str:
    effects = []
    if born_level.sample is not None:
        effects.append(f"radiation by the Born sample {', '.join(born_level.sample.names)}")
    elif born_level.radiates:
        effects.append("leading-log radiation off the lepton beam")
    if born_level.alpha_runs:
        effects.append("the running of α")
    return f"Corrected for {' and for '.join(effects)}." if effects else "The events need no correction."


def cross_sections(counts: Spectrum, conversion: Conversion, conditions: Conditions) -> CrossSections:
    """The cross sections in some of the measurement's bins."""
    if conditions.luminosity is None:
        return CrossSections()
    measured = differential(counts, conditions.luminosity)
    if conversion.to_born is None:
        return CrossSections(measured)

    rows = conversion.rows(counts.binning)
    to_born = conversion.to_born[rows]
    born = measured.converted("born", measured.unit, to_born)
    if conversion.born_statistics is not None:
        born = _with_relative_errors(born, conversion.born_statistics, rows, apart=conditions.is_projection)
    if conversion.theory is None or conversion.predicted_born is None:
        return CrossSections(measured, born)

    predicted = conversion.predicted_born[rows]
    predictions = {"born": predicted, "differential": predicted / to_born}
    predictions["events"] = predictions["differential"] * counts.binning.sizes * conditions.luminosity
    if conditions.is_projection:  # it keeps its relative errors, and loses the simulation's noise
        on_theory = born * (predicted / born.values)
        born = replace(on_theory, simulation=born.simulation, truth=None, theory=conversion.theory.name)
    if conversion.predicted_reduced is None:
        return CrossSections(measured, born, None, predictions)

    # The theory at the point, times measured over theory in the whole bin.
    predictions["reduced"] = conversion.predicted_reduced[rows]
    reduced = born.converted("reduced", "", predictions["reduced"] / predicted)
    return CrossSections(measured, born, replace(reduced, cells=born.binning), predictions)


def _with_relative_errors(spectrum: Spectrum, source: MatrixSource, rows: Integers, apart: bool) -> Spectrum:
    slopes = diagonal(spectrum.values) @ picking(rows, source.size)
    kind = "apart" if apart else "covariances"
    errors: Any = Covariances({**getattr(spectrum, kind).jacobians, source: slopes})
    return replace(spectrum, **{kind: errors})
