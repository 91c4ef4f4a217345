"""A run's sums with all that follows from them, worked out when it is first asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, Self

import hist

from ..config.analysis import ACCEPTABLE
from ..config.measurement import Bins
from ..config.predictions import TRUTH_LABEL, weight_label
from ..fill.slices import NOMINAL
from ..measure.resolution import Resolution
from ..methods.quantities import KINEMATIC
from ..model.errors import InputError, require
from ..model.response import Response
from .evaluation import Outcomes, Task, evaluate
from .outcome import BEST, Best, Outcome, Spectra
from .steps.best import leading_of
from .steps.inputs import set_up
from .sums import distributions
from .sums.agreement import without_tables_of_verdict
from .sums.controls import Control, controls
from .sums.products import Products, products_of
from .sums.run import Finding, RunRecord, Test
from .sums.signs import unfolded_bins
from .sums.storage import Arrays
from .sums.truth import Generated
from .sums.weighting import Weighting
from .tasks import task_of
from .truth import truth_of

if TYPE_CHECKING:  # these load numba, which a result with only bins does without
    from ..measure.unbinned.errors import Map
    from .unbinned import UnbinnedOutcome

EVALUATED = {"_bins", "_products", "_tasks", "_outcomes"}  # what a run remembers of its evaluation


class FailedCheck(InputError):
    """A check stopped the publication. `result` keeps the sums, as for `result.redo(accept=[...])`."""

    result: Any


@dataclass(frozen=True, eq=False, repr=False)
class EvaluatedRun(RunRecord):
    """The part of `Result` that gives numbers."""

    stored_fits: Mapping[str, Arrays] = field(default_factory=dict)  # of unbinned measurements

    @cached_property
    def weighting(self) -> Weighting:
        return Weighting(self)

    @property
    def luminosity(self) -> float | None:
        """The luminosity in pb⁻¹, or None if it is not known."""
        return self.weighting.luminosity

    @property
    def is_absolute(self) -> bool:
        """Whether the simulation predicts how many events the data have."""
        return self.weighting.is_absolute

    @property
    def is_refused(self) -> bool:
        """Whether an exact check failed, so that not even the control plots can be trusted."""
        return any(finding.name not in ACCEPTABLE for finding in self.findings)

    def require_passed(self) -> None:
        """Raise an InputError with the open findings, if there are any."""
        if not (findings := self.open_findings):
            return
        if self.is_refused:
            error = FailedCheck(next(message for name, message in findings if name not in ACCEPTABLE))
        else:
            error = FailedCheck("\n".join(finding.with_way_out for finding in findings))
        error.result = self
        raise error

    def judged_by(self, verdict: Callable[[Self], tuple[list[Test], list[Finding]]]) -> Self:
        """The run with a verdict, which needs the outcomes whatever was found before. Its tables then go."""
        unchecked = replace(self, findings=())
        tests, findings = verdict(unchecked)
        sums = without_tables_of_verdict(self)
        judged = replace(self, sums=sums, verdict=tests, findings=[*self.findings, *findings])
        if not judged.findings:  # otherwise the spectra have to say what was accepted
            vars(judged).update({name: vars(unchecked)[name] for name in vars(unchecked).keys() & EVALUATED})
        return judged

    @cached_property
    def _bins(self) -> dict[str, Bins]:
        return {name: unfolded_bins(self, name) for name in self.analysis.measurements}

    @cached_property
    def _products(self) -> Products:
        return products_of(self.weighting, self._bins)

    @cached_property
    def _tasks(self) -> dict[str, Task]:
        return {}

    @cached_property
    def _outcomes(self) -> dict[str, Outcomes]:
        return {name: {} for name in self.analysis.measurements}

    def task(self, name: str) -> Task:
        """A measurement's sums and settings, as the steps of its evaluation take them."""
        require("measurement", name, self.analysis.measurements)
        if name not in self._tasks:
            self._tasks[name] = task_of(self.weighting, name, self._bins, self._products)
        return self._tasks[name]

    def _outcome(self, name: str, method: str) -> Outcome | Best | str:
        """The outcome, or why there is none."""
        self.require_passed()
        task = self.task(name)
        wanted = [*task.sums, BEST] if method == BEST and BEST not in task.sums else [method]
        require("method", method, [*task.sums, BEST])
        if method not in self._outcomes[name]:
            if len(wanted) > 2 and len(self.outcomes(name)) > 1 and not self._knows_correlations(name):
                raise InputError(
                    f"measurement {name}: its sums do not say how the methods are correlated; run it again"
                )
            self._outcomes[name] = evaluate(task, wanted, self._outcomes[name])
        return self._outcomes[name][method]

    @cached_property
    def _generated(self) -> dict[str, Generated]:
        return {
            label: Generated(self.weighting, own.samples, weight_label(label) if own.weight else NOMINAL)
            for label, own in self.analysis.generated.items()
        }

    @cached_property
    def _truths(self) -> dict[tuple[str, str], Spectra]:
        return {}

    def _truth(self, name: str, label: str) -> Spectra:
        self.require_passed()
        require("measurement", name, self.analysis.measurements)
        require("prediction", label, self._generated)
        if (name, label) not in self._truths:
            self._truths[name, label] = truth_of(self._generated[label], name, label)
        return self._truths[name, label]

    def _knows_correlations(self, name: str) -> bool:
        """Whether the overlaps of the methods were recorded, which format 1 did not do."""
        pairs = combinations(self.analysis.methods_of(name), 2)
        return all(self._products.simulation.has((name, one), (name, other)) for one, other in pairs)

    def fits(self, map: "Map" = map) -> dict[str, Arrays]:
        """The weights of every unbinned measurement, as they are stored. `map` runs any bootstrap."""
        for name in self.analysis.unbinned:
            if name not in self._fits and not self.open_findings:
                from .unbinned import fitted

                self._fits[name] = fitted(self.weighting, name, map)
        return self._fits

    @cached_property
    def _fits(self) -> dict[str, Arrays]:
        return dict(self.stored_fits)

    @cached_property
    def unbinned(self) -> dict[str, "UnbinnedOutcome"]:
        """The unbinned measurements by name. Each makes any spectrum of its observables."""
        self.require_passed()
        if not (fits := self.fits()):
            return {}
        from .unbinned import unbinned_outcome

        return {name: unbinned_outcome(self.weighting, name, fits[name]) for name in self.analysis.unbinned}

    def __getitem__(self, key: tuple[str, str] | str) -> Any:
        """The `Outcome` of a measurement and a method, or of "best"; or an unbinned one by its name.

        With "truth", or the name of a sample or a prediction, it is that generator's particle level.
        """
        if isinstance(key, str) and key in self.analysis.unbinned:
            return self.unbinned[key]
        if not isinstance(key, tuple) or len(key) != 2:
            raise InputError('name a measurement and a method, as in result["x", "da"]')
        if key[1] in self._generated or not self.analysis.methods:
            return self._truth(*key)
        if isinstance(outcome := self._outcome(*key), str):
            raise InputError(f"measurement {key[0]} by {key[1]}: {outcome}")
        return outcome

    def outcomes(self, name: str) -> dict[str, Outcome]:
        """A measurement by each method that has a bin to report."""
        require("measurement", name, self.analysis.measurements)
        every = {method: self._outcome(name, method) for method in self.analysis.methods_of(name)}
        return {method: outcome for method, outcome in every.items() if isinstance(outcome, Outcome)}

    @property
    def measurements(self) -> dict[str, dict[str, Outcome]]:
        """The outcomes by measurement and method, without "best"."""
        self.require_passed()
        return {name: outcomes for name in self.analysis.measurements if (outcomes := self.outcomes(name))}

    @property
    def unreported(self) -> dict[tuple[str, str], str]:
        """The measurements and methods that have no bin to report, with the reason."""
        keys = [
            (name, method) for name in self.analysis.measurements for method in self.analysis.methods_of(name)
        ]
        return {key: reason for key in keys if isinstance(reason := self._outcome(*key), str)}

    def leading_method(self, name: str) -> str:
        """The method with the least median expected error, of those that pass and have about most bins."""
        if not (outcomes := self.outcomes(name)):
            raise InputError(f"measurement {name}: no method has a bin to report")
        return leading_of(outcomes, self.task(name).failing)

    def leading(self, name: str) -> str:
        """What to publish of a measurement: "best" if it has several methods, and "truth" if it has none."""
        if not self.analysis.methods:
            return TRUTH_LABEL
        has_several = len(self.outcomes(name)) > 1 and self._knows_correlations(name)
        return BEST if has_several else self.leading_method(name)

    def chosen(self, method: str | None) -> list[tuple[str, str]]:
        """The binned measurements that an export of one method or generator holds, each with its label."""
        analysis, names = self.analysis, self.analysis.measurements
        if method is None:
            return [
                (name, self.leading(name)) for name in names if self.outcomes(name) or not analysis.methods
            ]
        everywhere = [*analysis.generated, *[BEST] * bool(analysis.methods)]
        used = (label for name in analysis.all_measurements for label in analysis.methods_of(name))
        require("method", method, {*everywhere, *used})
        return [(name, method) for name in names if method in (*analysis.methods_of(name), *everywhere)]

    def chosen_unbinned(self, method: str | None) -> list[str]:
        """The unbinned measurements that such an export holds."""
        analysis = self.analysis
        return [name for name in analysis.unbinned if method in (None, BEST, *analysis.methods_of(name))]

    def response(self, name: str, method: str) -> Response:
        """A measurement's response as simulated, before any reweighting and with each event in one bin."""
        sums = self.task(name).sums
        require("method", method, sums)
        return set_up(sums[method]).whole.response()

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
        return distributions.histogram(self.weighting, filler, *key, samples=samples, variation=variation)

    def cut_flow(self, sample: str, method: str, measurement: str | None = None) -> list[distributions.Step]:
        """Every event of a sample, from the file to the last cut, and perhaps through a measurement's own."""
        analysis = self.analysis
        require(
            "sample",
            sample,
            [name for name, s in analysis.samples.items() if s.role not in ("born", "prediction")],
        )
        require(
            "method", method, analysis.labels if measurement is None else analysis.methods_of(measurement)
        )
        return distributions.cut_flow(self, sample, method, measurement)

    def outside_training(self, sample: str, method: str) -> int | None:
        """How many selected events have an input beyond the training's range; None if nothing was trained."""
        return distributions.outside_training(self, sample, method)

    def resolution(self, method: str, name: str) -> Resolution:
        """The resolution in x, y or q2, on the simulated events that fill the responses."""
        require("method", method, self.analysis.labels)
        require("quantity", name, KINEMATIC)
        return distributions.resolution(self.weighting, method, name)

    def controls(self, method: str, without: str | None = None) -> dict[str, Control]:
        """Data, simulation and backgrounds after a method's selection, by quantity.

        Args:
            method: Whose selection and quantities to take.
            without: A quantity whose cuts are left out. Only what `controls` names is then given.
        """
        require("method", method, self.analysis.labels)
        return controls(self.weighting, method, without)
