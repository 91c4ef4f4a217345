"""How particle-level bins map to detector-level bins."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .arrays import Floats, Integers, Mask, quotient
from .binning import Binning
from .errors import InputError, about
from .matrices import Matrix, any_filled, compact, dense, gram, scaled, scaled_both_ways

if TYPE_CHECKING:
    import hist

Axes = str | int | Sequence[str | int]


class Counts(NamedTuple):
    """A histogram as plain arrays over the flat index of a binning, flow bins included.

    Attributes:
        values: Sums of weights.
        variances: Sums of squared weights.

    Example:
        >>> events = np.array([0.0, 40.0, 10.0, 0.0])  # two bins
        >>> disfw.Counts(events, events).values.sum()
        np.float64(50.0)
    """

    values: Floats
    variances: Floats


@dataclass(frozen=True, eq=False)
class SparseCounts:
    """The cells of a large response. They read like `Counts`, and become arrays only if they are read so."""

    sparse: Counts  # of two CSR arrays

    @cached_property
    def values(self) -> Floats:
        return _read_only(self.sparse.values)

    @cached_property
    def variances(self) -> Floats:
        return _read_only(self.sparse.variances)

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: int) -> Floats:
        return np.asarray(getattr(self, Counts._fields[index]))

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.values, self.variances))


def _read_only(cells: Matrix) -> Floats:
    """A dense copy that refuses changes, since they would not reach the response."""
    array = dense(cells)
    array.flags.writeable = False
    return array


def stored(cells: Counts | SparseCounts) -> Counts:
    """The cells as they are kept: dense or sparse matrices."""
    return cells.sparse if isinstance(cells, SparseCounts) else cells


def flat_counts(
    spectrum: "Counts | hist.Hist[Any]", binning: Binning, *, errors_known: bool = False
) -> Counts:
    """A histogram or Counts, checked against a binning, over that binning's flat index."""
    if isinstance(spectrum, Counts):
        counts = Counts(*(np.asarray(array, dtype=np.float64) for array in spectrum))
    else:
        from . import histograms

        histogram = histograms.contents(spectrum, errors_known=errors_known)
        counts = Counts(*histograms.flatten(histogram, [histograms.matching(histogram, binning)]))
        histograms.refuse_densities(*counts, binning)
    _check(counts, binning)
    return counts


def _check(counts: Counts | SparseCounts, *binnings: Binning) -> None:
    if isinstance(counts, SparseCounts) and all(math.isfinite(abs(part).sum()) for part in counts.sparse):
        return  # a run's own sums, whose shape and signs are right
    shape = tuple([len(binning) + 2 for binning in binnings])
    if counts.values.shape != shape or counts.variances.shape != shape:
        raise InputError(f"expected the shape {shape}, flow bins included, not {counts.values.shape}")
    values, variances = counts
    if math.isfinite(np.vdot(values, variances)) and variances.min() >= 0:  # one pass finds NaN or infinity
        return
    bad = np.nonzero(~(np.isfinite(values) & np.isfinite(variances) & (variances >= 0)))
    if not len(bad[0]):
        raise InputError("its contents are too large to work with; check the event weights")
    where = " from ".join(b.listing(np.unique(index)) for b, index in zip(binnings, bad, strict=True))
    raise InputError(f"NaN, infinity or a negative variance in {where}; check the event weights")


@dataclass(frozen=True, eq=False, repr=False)
class Response:
    """Simulated events by flat detector-level index i and particle-level index j.

    Make one with `from_hist` or `from_roounfold`.

    Attributes:
        reco: The detector-level bins.
        truth: The particle-level bins.
        migrations: [i, j], the selected events.
        misses: [j], the events that were not selected.
        fakes: [i, j], selected events from outside the measured phase space, under the particle-level bin
            that they lie closest to. They scale with that bin but are no part of its content.
        measure_flow: Unless it is set, the detector-level flow rows count as misses, as in TUnfold.

    Example:
        >>> import hist
        >>> migrations = hist.Hist.new.Reg(2, 0, 2, name="reco").Reg(2, 0, 2, name="truth").Double()
        >>> migrations = migrations.fill(reco=[0.5, 1.5, 1.5, 9], truth=[0.5, 0.5, 1.5, 1.5])
        >>> disfw.Response.from_hist(migrations).matrix
        array([[0.5, 0. ],
               [0.5, 0.5]])
    """

    reco: Binning
    truth: Binning
    migrations: Counts | SparseCounts
    misses: Counts
    fakes: Counts | SparseCounts | None = None
    measure_flow: bool = False

    @classmethod
    def from_hist(
        cls,
        histogram: "hist.Hist[Any]",
        reco: Axes = "reco",
        truth: Axes = "truth",
        *,
        generated: "hist.Hist[Any] | None" = None,
        reconstructed: "hist.Hist[Any] | None" = None,
        measure_flow: bool = False,
    ) -> Self:
        """From a histogram of migrations, given the name or number of each level's axis or axes.

        As in TUnfold, the detector-level flow bins hold the misses and the particle-level ones the fakes.
        As in RooUnfold, whatever `generated` or `reconstructed` holds beyond the migrations is more of them.

        Args:
            histogram: Simulated events, as counts or with their errors stored, which may be zero.
            reco: The detector-level axis or axes.
            truth: The particle-level axis or axes.
            generated: All generated events, if the histogram lacks the misses.
            reconstructed: All reconstructed events, if the histogram lacks the fakes.
            measure_flow: Whether the detector-level flow bins are measured, and so hold no misses.
        """
        from . import histograms

        with about("response"):
            cells = histograms.contents(histogram)
            places, count = [histograms.positions(cells, axes) for axes in (reco, truth)], len(cells.axes)
            if sorted(places[0] + places[1]) != list(range(count)) or not all(places):
                raise InputError(f"reco= and truth= must name each of its {count} axes once")
            reco_bins = histograms.binning_of(cells, places[0], "reco")
            truth_bins = histograms.binning_of(cells, places[1], "truth")
            migrations = Counts(*histograms.flatten(cells, places))
            _check(migrations, reco_bins, truth_bins)
        misses = Counts(np.zeros(len(truth_bins) + 2), np.zeros(len(truth_bins) + 2))
        if generated is not None:
            with about("generated"):
                misses = _beyond(generated, truth_bins, migrations, axis=0)
        if reconstructed is not None:
            with about("reconstructed"):
                fakes = _beyond(reconstructed, reco_bins, migrations, axis=1)
            for part, column in zip(migrations, fakes, strict=True):
                part[:, 0] += column
        return cls(reco_bins, truth_bins, migrations, misses, measure_flow=measure_flow)

    @classmethod
    def from_roounfold(cls, stored: Any) -> Self:
        """From a `RooUnfoldResponse` of one to three dimensions, with its misses and fakes.

        Args:
            stored: The object as uproot reads it, such as `uproot.open("response.root")["response"]`.
                If it was set to `UseOverflow`, the detector-level flow bins are measured.
        """
        from .roounfold import histograms_of

        with about("response"):
            migrations, generated, reconstructed, overflow = histograms_of(stored)
        places = range(migrations.ndim)
        reco, truth = places[: reconstructed.ndim], places[reconstructed.ndim :]
        return cls.from_hist(
            migrations, reco, truth, generated=generated, reconstructed=reconstructed, measure_flow=overflow
        )

    @property
    def hist(self) -> "hist.Hist[Any]":
        """The migrations, on axes reco_* and truth_*. Unless it is measured, the underflow has the misses."""
        from .flat_index import unflatten

        values, variances = (np.array(cells, dtype=np.float64) for cells in self.migrations)
        if not self.measure_flow:
            values[0] += self.misses.values
            variances[0] += self.misses.variances
        return unflatten([self.reco.axes("reco"), self.truth.axes("truth")], values, variances)

    def __repr__(self) -> str:
        return f"<Response: {len(self.reco)} detector-level × {len(self.truth)} particle-level bins>"

    @cached_property
    def generated(self) -> Floats:
        """The simulation's particle-level spectrum."""
        return np.asarray(self.misses.values + stored(self.migrations).values.sum(axis=0))

    @property
    def selected(self) -> Counts:
        """Migrations and fakes together: everything that the detector level sees."""
        if self.fakes is None:
            return Counts(*self.migrations)
        return Counts(*(own + fake for own, fake in zip(self.migrations, self.fakes, strict=True)))

    @cached_property
    def normalisation(self) -> Floats:
        """What each column is divided by: `generated`, or the column's sum where it holds only fakes."""
        if self.fakes is None:
            return self.generated
        return np.where(self.generated != 0, self.generated, stored(self.fakes).values.sum(axis=0))

    @property
    def _parts(self) -> list[Matrix]:
        return [stored(part).values for part in (self.migrations, self.fakes) if part is not None]

    @property
    def probabilities(self) -> Floats:
        """A[i, j], the selected events in bin i per event generated in bin j, over both flat indices."""
        return quotient(dense(sum(self._parts)), self.normalisation)

    def fold(self, spectrum: Floats) -> Floats:
        """The detector-level spectrum that a particle-level one gives, both over their flat index."""
        return np.asarray(sum(cells @ quotient(spectrum, self.normalisation) for cells in self._parts))

    @cached_property
    def filled(self) -> Mask:
        """By flat index, the detector-level bins that the simulation fills."""
        return np.asarray(sum(any_filled(cells, axis=1) for cells in self._parts), dtype=bool)

    @cached_property
    def rows(self) -> Integers:
        """The flat indices of the measured bins: the regular ones, and filled flow bins if asked for."""
        return np.arange(self._row_range.start, self._row_range.stop)

    @cached_property
    def _row_range(self) -> slice:
        under, over = self.filled[[0, -1]].tolist() if self.measure_flow else (False, False)
        return slice(1 - under, len(self.reco) + 1 + over)

    @cached_property
    def columns(self) -> Integers:
        """The flat indices of the unknowns: the particle-level bins that reach a measured bin."""
        if self.fakes is None:
            return self.measurable.nonzero()[0]
        has_fakes = any_filled(stored(self.fakes).values[self._row_range], axis=0)
        return np.flatnonzero(self.measurable | (has_fakes & (self.normalisation != 0)))

    @cached_property
    def measurable(self) -> Mask:
        """By flat index, the unknowns whose own events are seen, and not only their fakes."""
        seen = any_filled(stored(self.migrations).values[self._row_range], axis=0)
        return np.asarray(seen & (self.generated != 0))

    @cached_property
    def lost(self) -> Counts:
        """By flat index, the events that reach no measured bin."""
        start, stop = self._row_range.start, self._row_range.stop
        sums = []
        for missed, cells in zip(self.misses, stored(self.migrations), strict=True):
            unmeasured_rows = *dense(cells[:start]), *dense(cells[stop:])
            sums.append(sum(unmeasured_rows, missed))
        return Counts(*sums)

    @property
    def efficiency(self) -> Floats:
        """By flat index, the share of generated events that reach a measured bin; NaN without any."""
        return 1 - quotient(self.lost.values, self.generated, np.nan)

    def restrict(self, cells: Matrix) -> Matrix:
        """The measured rows and unknown columns of a matrix over both flat indices."""
        return compact(cells[self._row_range], self.columns)

    def probabilities_in(self, other: "Response") -> Matrix:
        """`probabilities` for the measured bins and the unknowns of a response with the same binnings."""
        first, *rest = map(other.restrict, self._parts)
        return scaled(sum(rest, first), quotient(1, self.normalisation[other.columns]))

    def check(self) -> None:
        """Refuse wrong shapes, NaN and emptiness."""
        _check(self.migrations, self.reco, self.truth)
        _check(self.misses, self.truth)
        if self.fakes is not None:
            _check(self.fakes, self.reco, self.truth)
        if not self.measurable[1:-1].any():
            everything = self.truth.listing(range(1, len(self.truth) + 1))
            raise InputError(f"it is empty: no event of {everything} reaches a detector-level bin")

    @cached_property
    def compact(self) -> Matrix:
        """`matrix`, but sparse if it is large and mostly empty."""
        with about("response"):
            self.check()
        return self.probabilities_in(self)

    @property
    def matrix(self) -> Floats:
        """`probabilities` for the measured bins and the unknowns."""
        return dense(self.compact)

    @cached_property
    def inseparable(self) -> Integers:
        """The flat indices of regular bins whose detector-level image is a combination of the others'."""
        regular = slice(
            int(self.columns[0] == 0), len(self.columns) - int(self.columns[-1] > len(self.truth))
        )
        return self.columns[regular][_dependent(gram(self.compact[:, regular]))]


def _beyond(total: "hist.Hist[Any]", binning: Binning, migrations: Counts, axis: int) -> Counts:
    """What a histogram of all events holds on top of the migrations."""
    whole, part = flat_counts(total, binning), Counts(*(cells.sum(axis=axis) for cells in migrations))
    values, variances = whole.values - part.values, whole.variances - part.variances
    rounding = 1e-6  # of single-precision histograms
    # Negative weights may lower a sum of weights, but never a sum of their squares.
    short = (variances < -rounding * part.variances) & (values < 0)
    # Without errors only the sums can tell, and a published table has few digits.
    short |= (part.variances == 0) & (values < -1e-3 * abs(part.values))
    if short[1:-1].any():
        where = binning.listing(np.flatnonzero(short[1:-1]) + 1)
        raise InputError(f"it has fewer events than the migrations in {where}; fill it with every event")
    more = ~short & (abs(values) > rounding * abs(part.values))
    return Counts(values * more, np.maximum(variances, 0) * more)


def _dependent(products: Floats) -> Mask:
    """Which columns of a matrix are exact combinations of others, from the products of all pairs."""
    from scipy.linalg import eigh, lapack

    none = np.zeros(len(products), dtype=bool)
    factor, failed = lapack.dpotrf(products.T, lower=True)
    if not failed and (factor.diagonal() ** 2 > 1e-10 * products.diagonal()).all():
        return none
    del factor  # a large one fills much of the memory
    cosines = scaled_both_ways(products, products.diagonal() ** -0.5)
    strengths = np.linalg.eigvalsh(cosines)
    null = strengths < 1e-14 * strengths[-1]
    # Strong smearing fades to zero step by step; an exact dependence stands apart from the other modes.
    if not null.any() or strengths[~null][0] < 1e-9 * strengths[-1]:
        return none
    modes = eigh(cosines.T, driver="evd", overwrite_a=True, check_finite=False)[1]
    return np.asarray((modes[:, null] ** 2).sum(axis=1) > 1e-6)
