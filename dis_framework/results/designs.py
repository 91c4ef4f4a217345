"""The results of several detectors on the same events, and their errors side by side."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..measure.spectra.rows import labelled
from ..measure.spectra.spectrum import Spectrum
from ..model.arrays import Floats, quotient
from ..model.binning import Binning
from ..model.errors import InputError, require
from ..support.plotting import draw
from ..support.printing import aligned, html_rows, tagged
from .outcome import Spectra
from .result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HEADER = ("design", "bins", "statistical", "ratio", "total", "ratio")


class DesignErrors(NamedTuple):
    """Relative errors by design, in the bins of the first one. They are NaN where a design has no value."""

    binning: Binning
    statistical: dict[str, Floats]
    total: dict[str, Floats]


def _compared_errors(outcome: Spectra) -> Floats:
    """The statistical errors and the total ones, as two rows."""
    if amplitudes := outcome.asymmetries.values():
        variances = [[each.statistical_errors**2, each.errors**2] for each in amplitudes]
        return np.asarray(np.mean(variances, axis=0) ** 0.5)
    spectrum = outcome.spectrum
    return quotient([spectrum.statistical_errors, spectrum.errors], abs(spectrum.values), np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class DesignScan:
    """What `scan` gives. `scan["name"]` is a design's `Result`, and printing it shows the median errors.

    Attributes:
        results: By design. The first is the one that the others are compared with.

    Example:
        >>> samples = {"mc": {"simulate": {"events": 5000, "q2_min": 200}}}
        >>> bins = {"x": {"truth": {"x": [0.005, 0.03, 0.3]}}}
        >>> analysis = disfw.Analysis(beams="27.6x920", methods=["da"], samples=samples, measurements=bins)
        >>> disfw.DesignScan({"perfect": disfw.run(analysis)}).errors("x").total["perfect"].shape
        (2,)
    """

    results: Mapping[str, Result]

    def __getitem__(self, design: str) -> Result:
        require("design", design, self.results)
        return self.results[design]

    def _outcomes(self, measurement: str, method: str | None) -> dict[str, Spectra]:
        outcomes = {}
        for design, result in self.results.items():
            reporting = result.outcomes(measurement)
            is_empty = method in result.analysis.methods_of(measurement) and method not in reporting
            if reporting and not is_empty:
                outcomes[design] = result[measurement, method or result.leading(measurement)]
        return outcomes

    def spectra(self, measurement: str, method: str | None = None) -> dict[str, Spectrum]:
        """By each design that has a bin to report. Without a method, "best" if there are several."""
        return {design: outcome.spectrum for design, outcome in self._outcomes(measurement, method).items()}

    def errors(self, measurement: str, method: str | None = None) -> DesignErrors:
        """The relative errors of the `spectra`: `statistical` and `total` by design, in one `binning`.

        For a measurement of asymmetries they are the absolute errors of its amplitudes, as their r.m.s.
        """
        if not (outcomes := self._outcomes(measurement, method)):
            raise InputError(f"measurement {measurement}: no design has a bin to report")
        binnings = [outcome.spectrum.binning for outcome in outcomes.values()]
        errors, count = DesignErrors(binnings[0], {}, {}), len(binnings[0])
        for (design, outcome), places in zip(outcomes.items(), labelled(binnings), strict=True):
            placed, is_shared = np.full((2, count), np.nan), places < count
            placed[:, places[is_shared]] = _compared_errors(outcome)[:, is_shared]
            errors.statistical[design], errors.total[design] = placed
        return errors

    def plot(self, measurement: str, method: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw each design's statistical and total errors over those of the first, and return the Axes."""
        return draw("designs:plot_designs", ax, self.errors(measurement, method), size=(11, 7))

    @property
    def measurements(self) -> list[str]:
        """The binned ones in which some design has a bin to report."""
        first = next(iter(self.results.values()))
        return [name for name in first.analysis.measurements if self.spectra(name)]

    def _table(self, measurement: str) -> tuple[str, list[list[str]]]:
        """A caption and rows. Medians over each design's own bins would reward one that loses the worst."""
        spectra, errors = self.spectra(measurement), self.errors(measurement)
        shared = np.isfinite(list(errors.total.values())).all(axis=0)
        first, rows = next(iter(spectra)), []
        for design in self.results:
            row = [design, str(len(spectra[design].values) if design in spectra else 0)]
            for kind in (errors.statistical, errors.total):
                if design in spectra and shared.any():
                    own, reference = kind[design][shared], kind[first][shared]
                    row += [f"{100 * np.median(own):#.3g}%", f"{np.median(own / reference):.3f}"]
                else:
                    row += ["", ""]
            rows.append(row)
        has_amplitudes = self.results[first].analysis.measurements[measurement].asymmetries
        what = "median errors of the amplitudes" if has_amplitudes else "median errors"
        caption = f"{measurement}: {what}, and median ratios to {first}, in {shared.sum()} shared bins"
        return caption, rows

    def __repr__(self) -> str:
        tables = map(self._table, self.measurements)
        texts = ["\n".join([caption, *aligned([HEADER, *rows])]) for caption, rows in tables]
        return "\n\n".join(texts) or "No design has a bin to report."

    def _repr_html_(self) -> str:
        tables = map(self._table, self.measurements)
        return "".join(
            f"<table>{tagged('caption', [text])}{html_rows(HEADER, rows)}</table>" for text, rows in tables
        )
