"""The result of a run, and its file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from ..config import measurement, unbinned
from ..model.errors import InputError, about, require
from ..support.files import PathLike
from .beside import Beside, beside
from .checks import unsimulated_bins
from .checks.finding import findings_of
from .evaluated import EvaluatedRun
from .summary import as_html, as_text, summary
from .sums import control_regions
from .sums.storage import read_run, write_run

RESULT_FILE = "result.npz"
REDOABLE = (
    "title",
    "unfolding",
    "reweight",
    "smooth_shifts",
    "cross_section",
    "studies",
    "projection",
    "accept",
)


@dataclass(frozen=True, eq=False, repr=False)
class Result(EvaluatedRun):
    """What a run gives. `result["x", "da"]` is the measurement x by the method da.

    It holds raw sums and settings. Unfolding and cross sections follow from those when you first ask.

    Attributes:
        analysis: The settings.
        beams: Those of all samples.
        skipped: The files that were left out in whole or in part, with the reason.
        findings: What the checks found, each with its `name` and `message`, whether accepted or not.
        versions: Of Python, the main libraries and every plugin.
        reused: What `run` took from an earlier run in its folder. With "sums", it read no events.
        provenance: The date, the input files' checksums and the analysis file's commit.

    Example:
        >>> samples = {"mc": {"simulate": {"events": 5000, "q2_min": 200}, "detector": "zeus-gaussian"}}
        >>> bins = {"x": {"truth": {"x": [0.005, 0.03, 0.3]}}}
        >>> settings = {"beams": "27.6x920", "samples": samples, "measurements": bins}
        >>> result = disfw.run(disfw.Analysis(methods=["el", "da"], **settings))
        >>> len(result["x", "best"].spectrum.values), result.cut_flow("mc", "da")[0].events
        (2, 5000)
    """

    def redo(self, **changes: Any) -> Self:
        """The same sums with other settings, of those that need no events.

        Args:
            **changes: `unfolding`, `reweight`, `smooth_shifts`, `cross_section`, `projection`, `accept`,
                `title` or `studies`. For every measurement, `min_purity`, `max_error` or `report`; for some,
                `measurements={name: {...}}`. `unbinned={name: {...}}` takes `unfolding`, `spectra` and
                `replicas`.
        """
        own, without_bins = changes.pop("measurements", {}), changes.pop("unbinned", {})
        for name in changes:
            require("setting that needs no events:", name, (*REDOABLE, *measurement.REDOABLE))
        for given, known, keys in (
            (own, self.analysis.measurements, measurement.REDOABLE),
            (without_bins, self.analysis.unbinned, unbinned.REDOABLE),
        ):
            for name, settings in given.items():
                require("measurement", name, known)
                for key in settings:
                    require("setting that needs no events:", key, keys)
        changes["unbinned"] = {
            n: dict(s) | without_bins.get(n, {}) for n, s in self.analysis.unbinned.items()
        }
        common = {key: changes.pop(key) for key in changes.keys() - {*REDOABLE, "unbinned"}}
        common |= {"unfolding": None} if "unfolding" in changes else {}
        measurements = {
            name: dict(settings) | common | own.get(name, {})
            for name, settings in self.analysis.measurements.items()
        }
        if isinstance(changes.get("cross_section"), Mapping):  # its other keys stay
            changes["cross_section"] = dict(self.analysis.cross_section) | dict(changes["cross_section"])
        analysis = self.analysis.replace(measurements=measurements, **changes)
        if analysis.has_pseudo_data and not self.with_role("simulation")[0].has_pseudo_data:
            raise InputError("projection: this run kept no pseudo-data, so it needs one")
        fits = {
            name: fit for name, fit in self._fits.items() if "unfolding" not in without_bins.get(name, {})
        }
        provenance = self.provenance
        if provenance and provenance.commit and analysis.to_dict() != self.analysis.to_dict():
            provenance = replace(provenance, modified=True)
        result = replace(self, analysis=analysis, stored_fits=fits, provenance=provenance)
        if analysis.projection == self.analysis.projection or self.is_refused:
            return result
        # The errors of fitted backgrounds follow the luminosity.
        return replace(
            result, variations={**self.variations, **control_regions.systematics(result.weighting)}
        )

    def beside(self, name: str) -> Beside:
        """A measurement with every prediction of it: their `spectra` and their `comparisons`, by label."""
        return beside(self, name)

    def save(self, path: PathLike) -> None:
        """Write one NumPy archive, which `load_result` reads."""
        write_run(path, self, self.fits())

    def __repr__(self) -> str:
        return as_text(summary(self))

    def _repr_html_(self) -> str:
        return as_html(summary(self))


def result_file(path: PathLike) -> Path:
    return Path(path) / RESULT_FILE if Path(path).is_dir() else Path(path)


def load_result(path: PathLike, **changes: Any) -> Result:
    """Read a stored result, of this release or an earlier one.

    Args:
        path: A run's output folder, or its result.npz.
        **changes: Those of `Result.redo`.

    Example:
        >>> samples = {"mc": {"simulate": {"events": 1000, "q2_min": 200}}}
        >>> disfw.run(disfw.Analysis(beams="27.6x920", methods=["da"], samples=samples)).save("result.npz")
        >>> disfw.load_result("result.npz", title="Again").analysis.title
        'Again'
    """
    file = result_file(path)
    with about(file):
        fields = read_run(file)
    result = Result(**fields)
    if "findings" not in fields:  # this check waited for the unfolding then, and all others had passed
        result = replace(
            result, findings=findings_of(result.weighting, {"unsimulated_bins": unsimulated_bins.check})
        )
    return result.redo(**changes) if changes else result
