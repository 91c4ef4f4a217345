"""The correction to the Born level as HERA took it: one generator without radiation over itself with it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..fill.slices import GENERAL, NOMINAL
from ..measure.cross_section import limits
from ..model.arrays import Floats, effective_events
from ..physics import radiation
from ..physics.couplings import running
from .ingredients import Ingredients, cells_of
from .radiation import alpha_runs
from .reach import q2_reach, stated_phase_space
from .recorded import Recorded

SAME_CUT = 0.01  # the most by which two cuts in Q² may differ
LEPTON_CUT_MARGIN = 1.5  # nearer the cut, its loss changes too quickly across a bin
FEWEST_EVENTS = 10  # effective, in a bin


@dataclass(frozen=True, eq=False)
class BornSample:
    """Its arrays have one number for each particle-level bin of the measurement."""

    ingredients: Ingredients

    @property
    def run(self) -> Recorded:
        return self.ingredients.weighting.run

    @property
    def obstacle(self) -> str | None:
        run, records = self.run, self.run.with_role("born")
        if any(record.radiative for record in records):
            return "the Born sample has hard photons off the beam; generate it without radiation"
        if not self.ingredients.weighting.is_absolute:
            return "the Born sample needs the simulation's cross_section; state it in the sample"
        q2 = limits(self.ingredients.settings.truth, stated_phase_space(run, self.ingredients.name))["q2"]
        ranges = [np.clip(q2_reach(run, role), q2.min(), q2.max()) for role in ("born", "simulation")]
        if not np.allclose(ranges[0], ranges[1], rtol=SAME_CUT):
            born, simulated = (f"{low:g} to {high:g}" for low, high in ranges)
            return (
                f"the Born sample covers Q² from {born} GeV², and the simulation from {simulated}. "
                "Generate both alike, or limit q2 under [phase_space]"
            )
        if self._cut_on_the_lepton and q2.min() < (lowest := LEPTON_CUT_MARGIN * q2_reach(run)[0]):
            return f"the simulation cuts on the lepton's Q². Under [phase_space], keep q2 above {lowest:g}"
        return None

    @property
    def _cut_on_the_lepton(self) -> bool:
        """While the truth is not the lepton's."""
        origin = self.run.with_role("simulation")[0].origin
        return origin.generator_cut == "lepton" and origin.truth_definition != "lepton"

    @property
    def unknown_alpha(self) -> str | None:
        """A generator's switch for radiation may act on α too. Only our own generators record either."""
        says = all(record.origin.radiative is not None for record in self.run.with_role("born"))
        if says or self.run.analysis.cross_section.born_alpha is not None:
            return None
        return (
            "the Born sample does not say whether α runs in it. Under [cross_section] set "
            'born_alpha = "same" if α is as in the simulation, or "fixed" if it runs only there'
        )

    def _generated(self, role: str, *what: str) -> Floats:
        ingredients = replace(self.ingredients, method=GENERAL) if role == "born" else self.ingredients
        cells = cells_of(ingredients.sums(self.run.analysis.named(role), NOMINAL, *what))
        size = len(ingredients.settings.truth) + 3
        return np.array([np.bincount(cells.column, row * cells.inside, size)[1:-2] for row in cells.sums])

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        """Of weights and their squares, without and with radiation. NaN where either has too few."""
        born, radiative = self._generated("born"), self._generated("simulation")
        enough = np.minimum(effective_events(born), effective_events(radiative)) >= FEWEST_EVENTS
        return np.where(enough, born, np.nan), np.where(enough, radiative, np.nan)

    def _mean(self, moment: str) -> Floats:
        return np.asarray(self._generated("born", "position", moment)[0] / self._sums[0][0])

    @property
    def relative_variances(self) -> Floats:
        """The response's own covariance holds the simulation's true content fixed, so that counts here."""
        return np.asarray(sum(squares / weights**2 for weights, squares in self._sums))

    def factors(self, has_alpha: bool) -> Floats:
        """From the data to the Born level with α fixed. NaN where a sample has too few events."""
        run, (born, radiative), q2 = self.run, self._sums, np.exp(self._mean("ln q2"))
        factors = born[0] / radiative[0] * self._share_generated(q2)
        if not has_alpha:
            return np.asarray(factors)
        stated = run.analysis.cross_section.born_alpha
        in_ratio = stated == "fixed" if stated else alpha_runs(run, "simulation") - alpha_runs(run, "born")
        return np.asarray(factors * running(q2) ** (in_ratio - alpha_runs(run, "data")))

    def _share_generated(self, q2: Floats) -> Floats | float:
        """A generator that cuts on the bare lepton's Q² loses the events whose lepton radiates too much."""
        if not self._cut_on_the_lepton:
            return 1.0
        least_kept = np.maximum(q2_reach(self.run)[0] * self._mean("1/q2"), 1e-9)
        return np.asarray(
            radiation.inverse_moments(least_kept, radiation.exponent(q2, self.run.beams.lepton_type.mass))[0]
        )
