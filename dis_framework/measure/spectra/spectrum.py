"""A measured quantity with all its uncertainties, and arithmetic that carries them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from ...model.arrays import Floats, Integers, Mask, quotient
from ...model.beams import Beams, as_beams
from ...model.binning import Binning
from ...model.errors import InputError, unknown
from ...model.quantity import unit_per
from ...support.plotting import draw
from ...support.printing import aligned, html_rows, tagged
from .covariances import Covariances, diagonal, picking
from .derivation import derived, linear
from .marginals import densities_of, slice_at, summed_over
from .rows import aligned_rows, checked_column, labelled, named_row, row_text
from .shift_noise import ShiftNoise, unsmoothed

if TYPE_CHECKING:
    import hist
    from matplotlib.axes import Axes

STATISTICAL = "data"
STATISTICAL_CONSTANT = "stat const"  # xFitter's name for one that does not follow the value
PRINTED_ROWS = 60
MAX_POINTS = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum:
    """Values in bins or at points with their uncertainties: a result of ours, or a published table.

    `+`, `-`, `*` and `/` work with numbers, arrays and spectra on the same rows, to first order in the
    errors. Systematics of one name are correlated. So are the `covariances` of two spectra of one run, as
    the events that they share imply. Those of different runs or tables are not.

    Attributes:
        quantity: "events", "differential", "born", "reduced", or what arithmetic or a table made of it.
        unit: Such as "pb/GeV^2".
        binning: The bins. Those of a table of points have no width.
        points: Of shape (rows, axes): where each value is drawn and, if reduced, where it applies.
        values: One per row.
        covariances: By source. "data" is the statistical one, and uncorrelated systematics are diagonal.
        shifts: The signed change for one sigma of each correlated systematic.
        simulation: What the simulation predicts, scaled to the data if it has no absolute scale; else NaN.
        truth: That of simulated data, or None.
        sides: The signed changes for one sigma up and down, of those `shifts` that have both.
        shift_noise: What arithmetic needs to carry `shift_errors` along.
        apart: Covariances that the total leaves out.
        beams: None if unknown, or if spectra of different beams went in.
        current: "neutral", "charged" or None if unknown.
        phase_space: Limits that the events obey beside the bins', by quantity.
        name: For legends and tables.
        data_set: The same in spectra that were measured from the same events; else "".
        additive: The sources whose size does not follow the value, as xFitter's `:A` marks them.
        luminosities: The `shifts` that are a luminosity, with the beams whose it is. Those of different
            beams are independent, whatever their names.
        theory: The name of the theory on which a projection's values lie; else "".
        weight: The label of the quantity by which each entry is weighted; else "".
        means: Each bin's mean true x, Q² and value along each axis, as the simulation has them.
        densities: The axes along which the values add up, each with whether they are divided by its width.
            None leaves that to the `quantity`.
        unreported: The bins that hold events and yet have no row, or None.
        cells: The bins around the points of σ_r, for figures of what arithmetic makes of it; else None.
        accepted: The findings of checks that the user overruled.
        simulated: What went in that is no real data: "pseudo-data", "projection", "simulation" or "theory".
        columns: What else a table had in each row, such as y.
        header: What else its file said, to be written back.
        notes: What its reader left out or filled in. They are printed below the table.

    Example:
        >>> a = disfw.Spectrum.at_points({"x": [0.1, 0.2]}, [4, 2], 0.1).with_systematic("luminosity", 0.02)
        >>> b = disfw.Spectrum.at_points({"x": [0.1, 0.2]}, [2, 2], 0.1).with_systematic("luminosity", 0.02)
        >>> a / b
        x        ratio  statistical   total
        x = 0.1      2        0.112   0.112
        x = 0.2      1       0.0707  0.0707
    """

    quantity: str
    unit: str
    binning: Binning
    points: Floats
    values: Floats
    covariances: Mapping[str, Floats]
    shifts: Mapping[str, Floats]
    simulation: Floats
    truth: Floats | None
    sides: Mapping[str, tuple[Floats, Floats]] = field(default_factory=dict)
    apart: Mapping[str, Floats] = field(default_factory=dict)
    beams: Beams | None = None
    current: Literal["neutral", "charged"] | None = None
    phase_space: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    name: str = ""
    data_set: str = ""
    additive: frozenset[str] = frozenset()
    luminosities: Mapping[str, Beams] = field(default_factory=dict)
    theory: str = ""
    weight: str = ""
    means: Mapping[str, Floats] = field(default_factory=dict)
    densities: Mapping[str, bool] | None = None
    unreported: Binning | None = None
    accepted: frozenset[str] = frozenset()
    columns: Mapping[str, Floats] = field(default_factory=dict)
    header: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    shift_noise: Mapping[str, ShiftNoise] = field(default_factory=dict)
    cells: Binning | None = None
    simulated: frozenset[str] = frozenset()

    __array_ufunc__ = None  # so that `array * spectrum` is ours to do

    def __post_init__(self) -> None:
        for name in ("covariances", "apart"):
            object.__setattr__(self, name, Covariances.of(getattr(self, name)))

    @classmethod
    def at_points(
        cls,
        points: Mapping[str, ArrayLike],
        values: ArrayLike,
        statistical: ArrayLike,
        uncorrelated: Mapping[str, ArrayLike] | None = None,
        shifts: Mapping[str, ArrayLike] | None = None,
        *,
        quantity: str = "value",
        unit: str = "",
        beams: Beams | str | None = None,
        **attributes: Any,
    ) -> Self:
        """A spectrum from a table's columns. All errors are absolute.

        Args:
            points: Each axis's values by name, such as "x" and "q2".
            values: One per row.
            statistical: The errors.
            uncorrelated: Systematic errors by name.
            shifts: Correlated systematics by name, with their signs.
            quantity: Say "reduced" for σ_r, or "born" for d²σ/dx dQ², to compare with a theory.
            unit: That of the values.
            beams: Such as "27.5x920,e+".
            **attributes: Others, such as `name` and `current`.

        Example:
            >>> disfw.Spectrum.at_points({"x": [0.1, 0.2]}, [4, 2], [0.3, 0.1], {"noise": [0.4, 0]}).errors
            array([0.5, 0.1])
        """
        if np.ndim(values) != 1 or not 0 < (count := np.size(values)) <= (MAX_POINTS if points else 1):
            raise InputError(f"a table needs an axis and one column of 1 to {MAX_POINTS:,} values")
        columns = [checked_column(name, column, count) for name, column in points.items()]
        at = np.reshape(columns, (len(points), count)).T
        if STATISTICAL in (uncorrelated or {}):
            raise InputError(f"{STATISTICAL!r} names the statistical error; give the systematic another name")
        errors = {STATISTICAL: statistical, **(uncorrelated or {})}
        return cls(
            quantity=quantity,
            unit=unit,
            binning=Binning(tuple(points), at, at),
            points=at,
            values=checked_column("the value", values, count),
            covariances={
                name: diagonal(checked_column(name, each, count) ** 2) for name, each in errors.items()
            },
            shifts={name: checked_column(name, each, count) for name, each in (shifts or {}).items()},
            simulation=np.full(count, np.nan),
            truth=None,
            beams=as_beams(beams),
            **attributes,
        )

    @property
    def covariance(self) -> Floats:
        """The total."""
        return np.asarray(sum(self.covariances.values(), self.shift_matrix.T @ self.shift_matrix))

    @property
    def shift_matrix(self) -> Floats:
        """The `shifts` as an array of shape (systematics, rows)."""
        return np.array(list(self.shifts.values())).reshape(-1, len(self.values))

    @property
    def shift_errors(self) -> dict[str, Floats]:
        """Each shift's own noise from the simulation's statistics, before any smoothing, if it is known."""
        return {name: self.shift_noise[name].errors for name in self.shifts if name in self.shift_noise}

    @property
    def errors(self) -> Floats:
        """The total."""
        variances = Covariances.of(self.covariances).summed_variances(len(self.values))
        return np.asarray(np.sqrt(variances + (self.shift_matrix**2).sum(axis=0)))

    @property
    def statistical_errors(self) -> Floats:
        """The errors from the statistics of the data alone."""
        names = STATISTICAL, STATISTICAL_CONSTANT
        return np.sqrt(Covariances.of(self.covariances).summed_variances(len(self.values), names))

    @property
    def median_relative_error(self) -> float:
        """The median of error over value. It is infinite in a bin that is not positive, if unweighted."""
        sizes = abs(self.values) if self.weight else self.values
        return float(np.median(quotient(self.errors, sizes.clip(0), np.inf)))

    @property
    def extent(self) -> Binning:
        """Where the values apply: in the bins or, for a reduced cross section, at the points."""
        at_points = replace(self.binning, lower=self.points, upper=self.points)
        return at_points if self.quantity == "reduced" else self.binning

    @property
    def hist(self) -> "hist.Hist[Any]":
        """The values with their total variances. A table of points has one axis, of row numbers."""
        binning = self.binning
        if not binning.ndim or not binning.sizes.all():
            binning = Binning.grid(row=np.arange(len(binning) + 1) + 1)
        rows = np.lexsort(binning.lower.T) if binning.is_grid else np.arange(len(binning))
        return binning.select(rows).to_hist(self.values[rows], self.errors[rows] ** 2, with_names=True)

    def at(self, axis: str) -> Floats:
        """The points along one axis, as in `spectrum.select(spectrum.at("q2") > 10)`."""
        if axis not in self.binning.names:
            raise unknown("axis", axis, self.binning.names)
        return self.points[:, self.binning.names.index(axis)]

    def select(self, keep: Mask | Integers) -> Self:
        """Some rows, by a mask or by their numbers from 0."""
        return linear(
            [(self, picking(keep, len(self.values)))],
            binning=self.binning.select(keep),
            points=self.points[keep],
            unreported=None,
            columns={name: column[keep] for name, column in self.columns.items()},
            header=self.header,
        )

    def where(self, **values: float | str) -> Self:
        """The rows at one value of some axes, without those axes, as in `where(species="K+")`.

        On an axis of bins the value chooses the bin that holds it, and the numbers stay as they are.
        """
        for axis, value in values.items():
            self = slice_at(self, axis, value)
        return self

    def integrate(self, *axes: str) -> Self:
        """The sum over some axes, with the bins' widths where the values are divided by them.

        A sum that would need a bin which is not reported is left out, with a note.
        """
        for axis in axes:
            self = summed_over(self, axis)
        return self

    def matching(self, other: "Spectrum") -> Self:
        """The rows that another spectrum has too."""
        own, others = labelled([self.extent, other.extent])
        if not (shared := np.isin(own, others)).any():
            raise InputError(f"the other spectrum has neither {named_row(self.extent, 0)} nor any other")
        return self.select(shared)

    def converted(self, quantity: str, unit: str, factors: Floats) -> Self:
        """Another quantity that is this one times a known factor per row."""
        slopes = diagonal(np.ones(len(self.values)) * factors)
        densities = self.densities if quantity == self.quantity else None
        changes = {"columns": self.columns, "means": self.means, "densities": densities}
        return linear([(self, slopes)], quantity=quantity, unit=unit, **changes)

    def with_systematic(self, name: str, size: ArrayLike) -> Self:
        """A copy with a further correlated systematic. Its size is relative, for all rows or for each."""
        if name in self.shifts:
            raise InputError(f"the spectrum already has the systematic {name!r}")
        return replace(
            self, shifts={**self.shifts, name: self.values * checked_column(name, size, len(self.values))}
        )

    def renamed(self, names: Mapping[str, str]) -> Self:
        """A copy with other names for some systematics, which decides what they are correlated with."""
        for name in names.keys() - self.shifts.keys():
            raise unknown("systematic", name, self.shifts)
        new = {name: names.get(name, name) for name in self.shifts}
        if len(set(new.values())) < len(new):
            raise InputError("two systematics of one spectrum would have the same name")
        return replace(
            self,
            shifts={new[name]: shift for name, shift in self.shifts.items()},
            sides={new[name]: sides for name, sides in self.sides.items()},
            shift_noise={new[name]: noise for name, noise in self.shift_noise.items() if name in new},
            additive=frozenset(new.get(name, name) for name in self.additive),
            luminosities={name: beams for name, beams in self.luminosities.items() if name not in names},
        )

    def with_named_luminosities(self, known: Sequence[Beams] = ()) -> Self:
        """A copy with the beams in each luminosity's name, as the first of `known` that agrees has them."""
        names = {}
        for name, beams in self.luminosities.items():
            spelling = next((other for other in known if other.agrees_with(beams)), beams)
            names[name] = f"{name.removesuffix(f' ({beams})')} ({spelling})", spelling
        renamed = self.renamed({old: new for old, (new, _) in names.items()})
        return replace(renamed, luminosities=dict(names.values()))

    def normalised(self) -> Self:
        """The shape, such as (1/σ) dσ/dx, which integrates to one over these bins."""
        sizes = self.extent.sizes
        if not sizes.all() or self.quantity not in ("events", "differential", "born", "normalised"):
            raise InputError(f"only events and cross sections in bins can be normalised, not {self.title}")
        if np.isinf(sizes).any():
            raise InputError(f"{named_row(self.extent, int(sizes.argmax()))} has no width; select the others")
        shares = np.ones(len(sizes)) if self.quantity == "events" else sizes
        if not (total := self.values @ shares) > 0:
            raise InputError(f"the spectrum sums to {total:.3g}, so it cannot be normalised")
        slopes = (np.diag(shares) - np.outer(self.values * shares, shares) / total) / (total * sizes[:, None])
        return derived(
            [(self, slopes)],
            lambda values: values * shares / (values @ shares) / sizes,
            quantity="normalised",
            means=self.means,
            densities=None,
            unit=unit_per("", self.binning.quantities),
        )

    def plot(self, ax: "Axes | None" = None, prediction: Any = None, **style: Any) -> "Axes":
        """Draw the values with their statistical and total errors, and return the Axes.

        Bins in three or more axes make a matrix of panels in x and Q², with species side by side.

        Args:
            ax: Where to draw; by default a new figure.
            prediction: A theory or one number per row, drawn as a line. By default the truth or simulation.
            **style: For matplotlib's `errorbar`.
        """
        sizes = self.extent.sizes
        if self.binning.ndim > 2 and sizes.all() and np.isfinite(sizes).all():
            size = (16, 13) if self.binning.ndim > 4 else (11, 7)
            return draw("matrix:plot_matrix", ax, self, prediction, size=size, **style)
        return draw("spectrum:plot_spectrum", ax, self, prediction, **style)

    def __add__(self, other: "Spectrum | ArrayLike") -> Self:
        return self._sum(other, 1)

    def __sub__(self, other: "Spectrum | ArrayLike") -> Self:
        return self._sum(other, -1)

    def __neg__(self) -> Self:
        return self * -1

    def __rsub__(self, other: ArrayLike) -> Self:
        return -self + other

    def __mul__(self, other: "Spectrum | ArrayLike") -> Self:
        if not isinstance(other, Spectrum):
            return self.converted(
                self.quantity, self.unit, checked_column("the factor", other, len(self.values))
            )
        aligned = self._aligned(other)
        terms = [(self, diagonal(aligned.values)), (aligned, diagonal(self.values))]
        unit = " ".join(filter(None, [self.unit, other.unit]))
        product = derived(
            terms, np.multiply, quantity="product", unit=unit, densities={}, binning=self.extent
        )
        return unsmoothed(product)

    def __truediv__(self, other: "Spectrum | ArrayLike") -> Self:
        if not isinstance(other, Spectrum):
            return self * self._inverse(checked_column("the divisor", other, len(self.values)))
        aligned = self._aligned(other)
        inverse = self._inverse(aligned.values)
        terms = [
            (self, diagonal(inverse)),
            (aligned, diagonal(-self.values * inverse**2)),
        ]
        unit = self.unit if not other.unit else f"{self.unit or 1}/({other.unit})" * (self.unit != other.unit)
        ratio = derived(terms, np.divide, quantity="ratio", unit=unit, densities={}, binning=self.extent)
        return unsmoothed(ratio)

    __radd__, __rmul__ = __add__, __mul__

    def _sum(self, other: "Spectrum | ArrayLike", sign: int) -> Self:
        ones = diagonal(np.ones(len(self.values)))
        if not isinstance(other, Spectrum):
            offset = sign * checked_column("the number added", other, len(self.values))
            return derived([(self, ones)], lambda values: values + offset)
        if self.unit != other.unit:
            raise InputError(f"{self.title} and {other.title} cannot be added or subtracted")
        changes: dict[str, Any] = {"quantity": "sum" if sign > 0 else "difference", "binning": self.extent}
        changes["densities"] = densities_of(self) if densities_of(self) == densities_of(other) else {}
        same = sign > 0 and self.quantity == other.quantity
        terms = [(self, ones), (self._aligned(other), sign * ones)]
        return unsmoothed(linear(terms, **({} if same else changes)))

    def require_known_correlation(self, other: "Spectrum") -> None:
        """Refuse another measurement of the same events, unless its covariance with this one is known."""
        same = self.data_set and self.data_set == other.data_set
        if same and not Covariances.of(self.covariances).is_correlation_known(other.covariances):
            raise InputError(
                "two spectra were measured from the same events, and how they are correlated is not known. "
                "Make both binned measurements of one run, listed under correlate if it has many. If their "
                "selections share no event, say so with dataclasses.replace(spectrum, data_set='')"
            )

    def _aligned(self, other: "Spectrum") -> Self:
        self.require_known_correlation(other)
        return cast(Self, other.select(aligned_rows(self.extent, other.extent)))

    def _inverse(self, divisor: Floats) -> Floats:
        if len(zero := np.flatnonzero(divisor == 0)):
            raise InputError(f"the divisor is zero in {named_row(self.extent, zero[0])}; select the others")
        return 1 / divisor

    @property
    def title(self) -> str:
        """The quantity with its unit."""
        return f"{self.quantity} [{self.unit}]" if self.unit else self.quantity

    def _table(self) -> list[list[str]]:
        count, statistical, total = len(self.values), self.statistical_errors, self.errors
        rows = [
            [row_text(self.binning, i), f"{self.values[i]:.6g}", f"{statistical[i]:.3g}", f"{total[i]:.3g}"]
            for i in range(min(count, PRINTED_ROWS))
        ]
        rest = [[f"and {count - len(rows)} more", "", "", ""]] * (count > len(rows))
        return [[", ".join(self.binning.names), self.title, "statistical", "total"], *rows, *rest]

    def __repr__(self) -> str:
        return "\n".join([*aligned(self._table()), *self.notes])

    def _repr_html_(self) -> str:
        header, *rows = self._table()
        caption = ", ".join(str(part) for part in (self.name, self.beams, *self.notes) if part)
        return f"<table>{tagged('caption', [caption])}{html_rows(header, rows)}</table>"


def by_name(spectra: Mapping[str, Spectrum]) -> list[tuple[str, Spectrum]]:
    """What an export was given in place of a result."""
    pairs = list(spectra.items()) if isinstance(spectra, Mapping) else []
    if not pairs or not all(isinstance(name, str) and isinstance(each, Spectrum) for name, each in pairs):
        raise InputError("give a run's result, or spectra by name, as in {'ratio': a / b}")
    return pairs
