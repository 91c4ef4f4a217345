"""What a measurement gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..config.plugged import Unfolding
from ..measure.binned.layout import MergedBins
from ..measure.binned.purity import BinQuality
from ..measure.binned.unfolded import Unfolded
from ..measure.spectra.comparison import Comparison, compare
from ..measure.spectra.spectrum import Spectrum
from ..model.arrays import Floats, Mask
from ..model.response import Counts, Response
from ..physics.theory import Prediction
from ..support.printing import tagged

BEST = "best"  # in place of a method's label
MAX_MATRIX_BINS = 1000  # above, the report and the summary leave out what needs whole matrices
POOR_FIT = 1e-4  # a p-value


class Prior(NamedTuple):
    """What an error assumes of the truth in each unfolded bin, in counts: a Gaussian."""

    centre: Floats
    width: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Spectra:
    """The spectra of a measurement, from events to the reduced cross section. A truth has no more."""

    events: Spectrum
    differential: Spectrum | None
    born: Spectrum | None
    reduced: Spectrum | None
    notes: tuple[str, ...]
    multiplicity: Spectrum | None = field(default=None, kw_only=True)
    asymmetries: Mapping[str, Spectrum] = field(default_factory=dict, kw_only=True)
    g1: Spectrum | None = field(default=None, kw_only=True)
    theory: Prediction | None = field(default=None, kw_only=True)
    predictions: Mapping[str, Floats] = field(default_factory=dict, kw_only=True)
    corrections: str = field(default="", kw_only=True)

    @property
    def spectra(self) -> list[Spectrum]:
        """The spectra that the measurement has, from the counts to the most fully corrected."""
        return [
            s
            for s in (self.events, self.differential, self.born, self.reduced, self.multiplicity)
            if s is not None
        ]

    @property
    def spectrum(self) -> Spectrum:
        """The last of `spectra`, which is the most fully corrected."""
        return self.spectra[-1]

    @property
    def spin_spectra(self) -> dict[str, Spectrum]:
        """The `asymmetries`, and then "g1" if there is one."""
        return {**self.asymmetries, **({"g1": self.g1} if self.g1 else {})}

    def comparison(self, spectrum: Spectrum) -> Comparison | None:
        """The theory beside one of `spectra`, with its χ². None where it predicts nothing."""
        predicted = self.predictions.get(spectrum.quantity)
        if predicted is None or not (np.isfinite(predicted) & (spectrum.errors > 0)).any():
            return None
        return compare(replace(spectrum, apart={}), predicted)  # a projection is drawn with the theory too

    def plot(self, *arguments: Any, **options: Any) -> Any:
        """Draw `spectrum`; see `Spectrum.plot`."""
        return self.spectrum.plot(*arguments, **options)

    def __repr__(self) -> str:
        amplitudes = (f"\n{each.name}\n{each!r}" for each in self.spin_spectra.values())
        return "\n".join([repr(self.spectrum), *amplitudes, *self.notes])

    def _repr_html_(self) -> str:
        tables = (each._repr_html_() for each in (self.spectrum, *self.spin_spectra.values()))
        return "".join(tables) + tagged("div", self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class Reported(Spectra):
    """Spectra that were unfolded, with what chose their bins."""

    quality: BinQuality
    reported: Mask
    expected_errors: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Outcome(Reported):
    """One measurement by one method.

    Attributes:
        events: Unfolded events per reported bin.
        differential: The cross section over each bin's size; None without a luminosity.
        born: The same at the Born level, or None; `notes` says why.
        reduced: σ_r, for bins in x and Q².
        multiplicity: Entries per DIS event, for a measurement with `per_event`; else None.
        asymmetries: The amplitude of each modulation that the measurement lists, by its name.
        g1: The structure function, for a measurement of events with "LL" and `depolarisation`; else None.
        quality: Purity, stability and acceptance of every unfolded bin.
        reported: Which unfolded bins the spectra hold.
        expected_errors: The relative total error of `spectrum` that the simulation expects in each bin.
        notes: What is left out, and why.
        theory: The model of the cross section, if it predicts these bins.
        predictions: The theory's values, by the quantity of each spectrum.
        corrections: What the Born level is corrected for, in words.
        response: As it was unfolded, after any reweighting.
        measured: The data at detector level.
        backgrounds: By sample.
        alternative: The response of the other generator, if there is one.
        unfolding: The unfolder and its options.
        unfolded: All unfolded bins, with the unfolder's diagnostics. If events are counted, its errors are
            the unfolder's own, which take `response` as given. Publish those of the spectra.
        merged: The bins that were joined to others or left unused, as the simulation fills them too thinly.
        priors: By source of error, the `centre` and `width` that it assumes of the truth in `unfolded`.
        is_spread: Whether `measured` and `response` hold shares of events, whose bins are then correlated.

    Example:
        >>> samples = {"mc": {"simulate": {"events": 5000, "q2_min": 200}}}
        >>> bins = {"x": {"truth": {"x": [0.005, 0.03, 0.3]}}}
        >>> analysis = disfw.Analysis(beams="27.6x920", methods=["da"], samples=samples, measurements=bins)
        >>> outcome = disfw.run(analysis)["x", "da"]
        >>> outcome.spectrum.quantity, outcome.spectrum.unit
        ('born', 'pb')
    """

    response: Response
    measured: Counts
    backgrounds: Mapping[str, Counts]
    alternative: Response | None
    unfolding: Unfolding
    unfolded: Unfolded
    merged: MergedBins
    priors: Mapping[str, Prior]
    is_spread: bool = False

    @property
    def fits_poorly(self) -> bool:
        """Whether the refolded result is far from the data."""
        p_value = self.unfolded.refolded.p_value
        return p_value is not None and p_value < POOR_FIT


@dataclass(frozen=True, eq=False, repr=False)
class Best(Reported):
    """Each bin by a method with about the least expected error. `methods` names it for each."""

    methods: tuple[str, ...]
