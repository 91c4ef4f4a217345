"""Everything that follows from a run's sums, worked out when it is first asked for."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import hist
import numpy as np

from ..fill.output import found
from ..fill.slices import GENERAL, NOMINAL
from ..measure.resolution import Resolution
from ..methods.quantities import KINEMATIC
from ..model.errors import InputError, about, unknown
from ..model.response import Response
from .best import best_of
from .controls import Control, controls
from .evaluation import Evaluation, NothingToReport
from .ingredients import Ingredients
from .outcome import Best, Outcome
from .recorded import Recorded
from .weighting import Weighting

if TYPE_CHECKING:  # these load numba, which a result with only bins does without
    from ..measure.event_errors import Map
    from .unbinned import UnbinnedOutcome

BEST = "best"
Arrays = Mapping[str, Any]


class Step(NamedTuple):
    """A row of a cut flow: what is left after it, with the files' own weights."""

    name: str
    events: int
    sum_of_weights: float


def require(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise unknown(what, name, known)


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Recorded):
    stored_fits: Mapping[str, Arrays] = field(default_factory=dict)  # of unbinned measurements

    @cached_property
    def weighting(self) -> Weighting:
        return Weighting(self)

    @property
    def luminosity(self) -> float | None:
        """In pb⁻¹."""
        return self.weighting.luminosity

    @property
    def is_pseudo_data(self) -> bool:
        """Whether the simulation stands in for data, by a part of it or as a projection."""
        return not self.analysis.named("data")

    @cached_property
    def evaluations(self) -> dict[str, dict[str, Evaluation]]:
        return {
            name: {
                m: Evaluation(Ingredients(self.weighting, name, m)) for m in self.analysis.methods_of(name)
            }
            for name in self.analysis.measurements
        }

    @cached_property
    def _settled(self) -> dict[tuple[str, str], Outcome | Best | str]:
        """By measurement and method: the outcome, or why there is none."""
        return {}

    def _evaluation(self, name: str, method: str) -> Evaluation:
        require("measurement", name, self.evaluations)
        require("method", method, self.evaluations[name])
        return self.evaluations[name][method]

    def _settle(self, name: str, method: str) -> Outcome | Best | str:
        if (name, method) not in self._settled:
            require("measurement", name, self.evaluations)
            combined = method == BEST and BEST not in self.evaluations[name]
            evaluation = None if combined else self._evaluation(name, method)
            with nullcontext() if combined else about(f"measurement {name} by {method}"):
                try:
                    self._settled[name, method] = (
                        self._best(name) if evaluation is None else evaluation.outcome
                    )
                except NothingToReport as error:
                    self._settled[name, method] = str(error)
        return self._settled[name, method]

    def _has_overlaps(self, name: str) -> bool:
        return found(self.with_role("simulation")[0].sums, "overlaps", NOMINAL, name) is not None

    def _best(self, name: str) -> Best:
        evaluations = [self.evaluations[name][method] for method in self.outcomes(name)]
        if not evaluations:
            raise NothingToReport("no method has a bin to report")
        if len(evaluations) > 1 and not self._has_overlaps(name):
            raise InputError(
                f"measurement {name}: its sums do not say how the methods are correlated; run it again"
            )
        return best_of(evaluations)

    def fits(self, map: "Map" = map) -> dict[str, Arrays]:
        """The weights of every unbinned measurement, as they are stored. `map` runs any bootstrap."""
        for name in self.analysis.unbinned:
            if name not in self._fits:
                from .unbinned import fitted

                self._fits[name] = fitted(self.weighting, name, map)
        return self._fits

    @cached_property
    def _fits(self) -> dict[str, Arrays]:
        return dict(self.stored_fits)

    @cached_property
    def unbinned(self) -> dict[str, "UnbinnedOutcome"]:
        """By name. Each makes any spectrum of its observables, with no events read."""
        if not (fits := self.fits()):
            return {}
        from .unbinned import UnbinnedOutcome

        return {name: UnbinnedOutcome.of(self.weighting, name, fits[name]) for name in self.analysis.unbinned}

    def __getitem__(self, key: tuple[str, str] | str) -> Any:
        """The `Outcome` of a measurement and a method, or of "best"; or an unbinned one by its name."""
        if isinstance(key, str) and key in self.analysis.unbinned:
            return self.unbinned[key]
        if not isinstance(key, tuple) or len(key) != 2:
            raise InputError('name a measurement and a method, as in result["x", "da"]')
        if isinstance(outcome := self._settle(*key), str):
            raise InputError(f"measurement {key[0]} by {key[1]}: {outcome}")
        return outcome

    def outcomes(self, name: str) -> dict[str, Outcome]:
        """A measurement by each method that has a bin to report."""
        require("measurement", name, self.evaluations)
        settled = {method: self._settle(name, method) for method in self.evaluations[name]}
        return {method: outcome for method, outcome in settled.items() if isinstance(outcome, Outcome)}

    @property
    def measurements(self) -> dict[str, dict[str, Outcome]]:
        """By measurement and method, without "best"."""
        return {name: outcomes for name in self.evaluations if (outcomes := self.outcomes(name))}

    @property
    def unreported(self) -> dict[tuple[str, str], str]:
        """The measurements and methods that have no bin to report, with the reason."""
        settled = {(n, m): self._settle(n, m) for n, methods in self.evaluations.items() for m in methods}
        return {key: reason for key, reason in settled.items() if isinstance(reason, str)}

    def leading_method(self, name: str) -> str:
        """The single method with the least median expected error, among those with about the most bins."""
        errors = {method: outcome.expected_errors for method, outcome in self.outcomes(name).items()}
        if not errors:
            raise InputError(f"measurement {name}: no method has a bin to report")
        rivals = [
            m for m, expected in errors.items() if len(expected) >= 0.9 * max(map(len, errors.values()))
        ]
        return min(rivals, key=lambda method: float(np.median(errors[method])))

    def leading(self, name: str) -> str:
        """What to publish of a measurement: "best" if it has several methods."""
        several = len(self.outcomes(name)) > 1 and self._has_overlaps(name)
        return BEST if several else self.leading_method(name)

    def response(self, name: str, method: str) -> Response:
        """A measurement's response as simulated, before any reweighting."""
        return self._evaluation(name, method).ingredients.placed.response()

    def histogram(
        self, filler: str, *key: str, samples: str = "simulation", variation: str = NOMINAL
    ) -> hist.Hist[Any]:
        """A filler's histogram, stitched and weighted to the luminosity.

        Args:
            filler: Its name under `fillers`, or that of a built-in one.
            *key: As the filler declared it.
            samples: A role, or a sample's name. "data" gives the pseudo-data if there are no others.
            variation: Such as "energy:up", for a filler that is varied.
        """
        names = self.analysis.named(samples) or [samples]
        varied = {
            label
            for record in self.records.values()
            for label, sums in record.sums.get(filler, {}).items()
            if found(sums, *key) is not None
        }
        require("variation of this histogram:", variation, {NOMINAL, *varied})
        if samples == "data":
            sums = self.weighting.observed(filler, *key)
        else:
            require("sample or role", names[0], self.analysis.samples)
            sums = self.weighting.summed(names, filler, *key, variation=variation)
        if sums is None:
            raise InputError(f"the filler {filler} has filled no histogram {key} for {samples}")
        return sums.to_hist()

    def cut_flow(self, sample: str, method: str, measurement: str | None = None) -> list[Step]:
        """Every event of a sample, from the file to the last cut, and perhaps through a measurement's own."""
        analysis = self.analysis
        require("sample", sample, [name for name, s in analysis.samples.items() if s.role != "born"])
        require(
            "method", method, analysis.labels if measurement is None else analysis.methods_of(measurement)
        )
        table = np.zeros((2, 3 + len(cuts := analysis.cuts(method, measurement))))
        for record in self.records_of([sample]):
            flows = found(record.sums, "cut_flow", NOMINAL, method)
            flow = flows.get(measurement) or flows[GENERAL]
            table[:, 0] += record.totals["read"], record.totals["weight"]
            table[:, 1:] += [flow[what].along("step")[0] for what in ("events", "weights")]
        dropped = analysis.samples[sample].without_truth == "drop"
        names = ["read", "with truth, and " * dropped + "not used for training", "reconstructed"]
        names += [cut.describe(name) for name, cut in cuts]
        steps = [Step(name, int(n), float(weight)) for name, n, weight in zip(names, *table, strict=True)]
        return steps if steps[1].events < steps[0].events else [steps[0], *steps[2:]]

    def outside_training(self, sample: str, method: str) -> int | None:
        """How many selected events have an input beyond the training's range; None if nothing was trained."""
        key = ("cut_flow", NOMINAL, method, GENERAL, "selected")
        among = [found(record.sums, *key).by_label() for record in self.records_of([sample])]
        return sum(int(each["outside training"]) for each in among) if among[0]["range known"] else None

    def resolution(self, method: str, name: str) -> Resolution:
        """For x, y or q2, on the simulated events that fill the responses."""
        require("method", method, self.analysis.labels)
        require("quantity", name, KINEMATIC)
        ratio, migration = (
            self.histogram("resolution", method, name, what) for what in ("ratio", "migration")
        )
        return Resolution(ratio.project("true", "ratio"), migration.project("true", "measured"))

    def controls(self, method: str, without: str | None = None) -> dict[str, Control]:
        """Data, simulation and backgrounds after a method's selection, by quantity.

        Args:
            method: Whose selection and quantities to take.
            without: A quantity whose cuts are left out. Only what `controls` names is then given.
        """
        require("method", method, self.analysis.labels)
        return controls(self.weighting, method, without)
