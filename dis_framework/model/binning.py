"""Bins in one or more observables: even, uneven or ragged."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, Integers, Mask
from .errors import InputError
from .quantity import Quantity, standard_quantity
from .species import SPECIES, value_text

if TYPE_CHECKING:
    import hist

MAX_BINS = 10_000
MAX_GRID_CELLS = 10_000_000


Search = Callable[[Floats, Floats], Integers]


def _search(edges: Floats, values: Floats) -> Integers:
    return np.searchsorted(edges, values, side="right")


def checked_edges(name: str, edges: ArrayLike) -> Floats:
    array = np.asarray(edges, dtype=np.float64)
    if array.ndim != 1 or len(array) < 2 or not np.isfinite(array).all():
        raise InputError(f"the bins of {name} need two or more finite edges")
    if len(falls := np.flatnonzero(np.diff(array) <= 0)):
        raise InputError(
            f"the bin edges of {name} must rise: {array[falls[0] + 1]:g} follows {array[falls[0]]:g}"
        )
    return array


def _check_count(count: int) -> None:
    if not 0 < count <= MAX_BINS:
        remedy = "; use fewer, or measure each range on its own" if count else ""
        raise InputError(f"a binning needs between 1 and {MAX_BINS:,} bins, not {count:,}{remedy}")


@dataclass(frozen=True, eq=False, repr=False)
class Binning:
    """Boxes that do not overlap, as `lower` and `upper` corners of shape (bins, dimensions).

    The flat index is 0 for underflow, 1 to n for the bins and n + 1 for overflow. In a grid the first
    axis runs fastest. With several dimensions, everything outside the bins counts as underflow.

    Attributes:
        names: The observable along each axis.
        lower: The lower edges of each bin.
        upper: Its upper edges.
        declared: The units and labels of names that are not standard.
        categories: The axes of whole numbers, such as a charge. Each value has a box of width one around it.

    Example:
        >>> binning = disfw.Binning.grid(x=[0.01, 0.1, 1], q2=[10, 100, 1000])
        >>> binning.index(np.array([0.5, 0.05]), np.array([20.0, 5.0]))
        array([2, 0])
        >>> binning.describe(2)
        '0.1 ≤ x < 1, 10 ≤ q2 < 100'
    """

    names: tuple[str, ...]
    lower: Floats
    upper: Floats
    declared: Mapping[str, Quantity] = field(default_factory=dict)
    categories: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        _check_count(len(self.lower))

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        """The unit and label of each axis."""
        return tuple(map(self.quantity, self.names))

    def quantity(self, name: str) -> Quantity:
        """The unit and label of an axis, or of another quantity of the same analysis."""
        known = self.declared.get(name) or standard_quantity(name)
        return replace(known, unit="") if name in self.categories else known

    @property
    def continuous(self) -> list[int]:
        """The numbers of the axes that are no categories."""
        return [axis for axis, name in enumerate(self.names) if name not in self.categories]

    @classmethod
    def grid(cls, **edges: ArrayLike) -> Self:
        """`Binning.grid(x=[...], q2=[...])`"""
        axes = [checked_edges(name, values) for name, values in edges.items()]
        _check_count(int(np.prod([len(axis) - 1.0 for axis in axes])))

        def corners(ends: list[Floats]) -> Floats:
            return np.stack([mesh.ravel(order="F") for mesh in np.meshgrid(*ends, indexing="ij")], axis=1)

        return cls(tuple(edges), corners([axis[:-1] for axis in axes]), corners([axis[1:] for axis in axes]))

    @classmethod
    def ragged(cls, inner: str, inner_edges: Sequence[ArrayLike], outer: str, outer_edges: ArrayLike) -> Self:
        """Its own edges of `inner` (say x) for each bin of `outer` (say q2)."""
        rows = checked_edges(outer, outer_edges)
        if len(inner_edges) != len(rows) - 1:
            raise InputError(
                f"{inner} has {len(inner_edges)} lists of edges for {len(rows) - 1} bins of {outer}"
            )
        parts = [cls.grid(**{inner: edges, outer: rows[i : i + 2]}) for i, edges in enumerate(inner_edges)]
        return cls((inner, outer), np.vstack([p.lower for p in parts]), np.vstack([p.upper for p in parts]))

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        lower, upper = np.array(stored["lower"], float), np.array(stored["upper"], float)
        return cls(tuple(stored["names"]), lower, upper, categories=frozenset(stored.get("categories", ())))

    def to_dict(self) -> dict[str, Any]:
        boxes = {"names": list(self.names), "lower": self.lower.tolist(), "upper": self.upper.tolist()}
        return {**boxes, "categories": sorted(self.categories)} if self.categories else boxes

    def select(self, keep: Mask | Integers) -> Self:
        return replace(self, lower=self.lower[keep], upper=self.upper[keep])

    def with_category(self, name: str, values: Sequence[int]) -> Self:
        """These bins once for each value of a further axis, which runs slowest."""
        _check_count(len(self) * len(values))
        column = np.repeat(values, len(self))
        return replace(
            self,
            names=(*self.names, name),
            lower=np.c_[np.tile(self.lower, (len(values), 1)), column - 0.5],
            upper=np.c_[np.tile(self.upper, (len(values), 1)), column + 0.5],
            categories=self.categories | {name},
        )

    def projected(self, names: Sequence[str]) -> Self:
        """The same boxes along some of the axes, in this order. Boxes may then repeat."""
        axes = [self.names.index(name) for name in names]
        lower, upper = self.lower[:, axes], self.upper[:, axes]
        return type(self)(tuple(names), lower, upper, self.declared, self.categories & set(names))

    def __len__(self) -> int:
        return len(self.lower)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Binning) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.names, len(self)))

    def __repr__(self) -> str:
        return f"<Binning: {len(self)} bins in {', '.join(self.names)}>"

    @property
    def ndim(self) -> int:
        return len(self.names)

    @cached_property
    def edges(self) -> tuple[Floats, ...]:
        """Along each axis, every edge that any bin has."""
        return tuple(np.union1d(low, high) for low, high in zip(self.lower.T, self.upper.T, strict=True))

    def category_values(self, axis: int) -> Integers:
        """Those of an axis of categories, rising."""
        return np.unique(self.centres[:, axis]).astype(np.int64)

    @cached_property
    def is_grid(self) -> bool:
        counts = [
            len(self.category_values(axis)) if name in self.categories else len(self.edges[axis]) - 1
            for axis, name in enumerate(self.names)
        ]
        return len(self) == int(np.prod(counts))

    @property
    def sizes(self) -> Floats:
        """Each bin's width, or area. It is 0 if any axis has none, even beside an open end."""
        widths = self.upper - self.lower
        return np.asarray(np.prod(np.where(widths.all(axis=1, keepdims=True), widths, 0), axis=1))

    @cached_property
    def is_even(self) -> bool:
        """Whether all bins have one size, to a percent."""
        return bool(self.sizes.max() <= 1.01 * self.sizes.min())

    def is_logarithmic(self, axis: int) -> bool:
        """Whether an axis's edges are nearer even in the logarithm than in the value."""
        edges = self.edges[axis]
        return bool(edges[0] > 0 and np.std(np.log(np.diff(np.log(edges)))) <= np.std(np.log(np.diff(edges))))

    def describe(self, index: int, *, labelled: bool = False) -> str:
        """The bin with this flat index, in the names that a user types or in labels such as Q²."""
        names = [quantity.label for quantity in self.quantities] if labelled else self.names
        if not 1 <= index <= len(self):
            return f"{', '.join(names)} {'underflow' if index == 0 else 'overflow'}"
        ranges = zip(self.names, names, self.lower[index - 1], self.upper[index - 1], strict=True)
        return ", ".join(
            f"{label} = {value_text(name, (low + high) / 2)}"
            if name in self.categories
            else f"{low:.4g} ≤ {label} < {high:.4g}"
            for name, label, low, high in ranges
        )

    def listing(self, indices: Iterable[int], *, labelled: bool = False) -> str:
        """The first few of these bins, in words, for a message."""
        chosen = list(indices)
        rest = f" and {len(chosen) - 6} more" if len(chosen) > 6 else ""
        return ", ".join(f"[{self.describe(index, labelled=labelled)}]" for index in chosen[:6]) + rest

    def note(self, text: str, indices: Integers) -> str:
        """What holds for these bins, with their number and the first few, for a reader."""
        count = f"{len(indices)} bin{'s' * (len(indices) > 1)}"
        return f"{text} ({count}): {self.listing(indices, labelled=True)}."

    @property
    def centres(self) -> Floats:
        return (self.lower + self.upper) / 2

    def neighbours(self, axis: int) -> tuple[Integers, Integers]:
        """The flat index of what lies before and after the middle of each bin's sides along an axis."""
        if self.names[axis] in self.categories:  # nothing is smooth from one category to the next
            return np.full(len(self), len(self) + 1), np.full(len(self), len(self) + 1)
        if self.ndim == 1 and (self.lower[1:] == self.upper[:-1]).all():
            return np.arange(len(self)), np.arange(2, len(self) + 2)
        before, after = self.centres, self.centres
        before[:, axis] = np.nextafter(self.lower[:, axis], -np.inf)
        after[:, axis] = self.upper[:, axis]
        return self.index(*before.T), self.index(*after.T)

    def axes(self, level: str = "", *, with_names: bool = False) -> list[Any]:
        """The hist axes: one per observable for a grid, and otherwise one that counts the bins from 1."""
        import hist

        def named(name: str) -> str:
            return name if level in ("", name) else f"{level}_{name}"

        def own(axis: int, name: str) -> Any:
            if name not in self.categories:
                return hist.axis.Variable(self.edges[axis], name=named(name))
            values = self.category_values(axis).tolist()
            if with_names and name == SPECIES:
                return hist.axis.StrCategory([value_text(name, value) for value in values], name=named(name))
            return hist.axis.IntCategory(values, name=named(name))

        if not self.is_grid:
            return [hist.axis.Integer(1, len(self) + 1, name=named("bin"))]
        return [own(axis, name) for axis, name in enumerate(self.names)]

    def to_hist(
        self, values: ArrayLike, variances: ArrayLike, *, with_names: bool = False
    ) -> "hist.Hist[Any]":
        """A histogram of one number per bin, or per flat index if the flow bins are included.

        Species are PDG codes, which a response can be read back from, or `with_names` such as "K+".
        """
        from .flat_index import unflatten

        contents = [np.asarray(array, dtype=np.float64) for array in (values, variances)]
        if any(array.shape not in ((len(self),), (len(self) + 2,)) for array in contents):
            raise InputError(f"{self!r} takes {len(self)} numbers, or {len(self) + 2} with the flow bins")
        return unflatten(
            [self.axes(with_names=with_names)],
            *(np.pad(a, 1) if len(a) == len(self) else a for a in contents),
        )

    @cached_property
    def _cells(self) -> Integers:
        """The flat index of each cell of the grid of all edges, flow cells included."""
        shape = [len(axis) + 1 for axis in self.edges]
        if np.prod(shape, dtype=float) > MAX_GRID_CELLS:
            raise InputError(f"the edges of {self!r} cut the plane into more than {MAX_GRID_CELLS:,} cells")
        cells = np.zeros(shape, dtype=np.int64)
        first, last = (
            np.array(
                [np.searchsorted(a, ends, side="right") for a, ends in zip(self.edges, c.T, strict=True)]
            )
            for c in (self.lower, self.upper)
        )
        cells[tuple(first)] = np.arange(1, len(self) + 1)
        for wide in np.flatnonzero((last - first > 1).any(axis=0)):
            cells[tuple(map(slice, first[:, wide], last[:, wide]))] = wide + 1
        if self.ndim == 1:
            cells[-1] = len(self) + 1
        for axis, (edges, quantity) in enumerate(zip(self.edges, self.quantities, strict=True)):
            if quantity.ends_at(edges[-1]):
                cells.swapaxes(0, axis)[-1] = cells.swapaxes(0, axis)[-2]
        return cells

    @cached_property
    def _nearest_cells(self) -> Integers:
        if self.ndim == 1:
            return self._cells
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(self._cells == 0, return_distances=False, return_indices=True)
        return np.asarray(self._cells[tuple(nearest)])

    def index(self, *values: Floats, nearest: bool = False, search: Search = _search) -> Integers:
        """The flat index of each event, and −1 where a value is NaN.

        With `nearest`, an event outside the bins of several dimensions gets the closest bin.
        `search` is for a faster `numpy.searchsorted(edges, values, side="right")`.
        """
        cell = tuple(search(edges, column) for edges, column in zip(self.edges, values, strict=True))
        index = (self._nearest_cells if nearest else self._cells)[cell]
        for column in values:
            index[np.isnan(column)] = -1
        return np.asarray(index)

    def enclosing(self, fine: "Binning") -> Integers | None:
        """The flat index of the bin around each bin of `fine`, or None if one of them straddles an edge.

        Axes are matched by name; in binnings of equal dimension but other names, by position.
        """
        if set(self.names) <= set(fine.names):
            axes = [fine.names.index(name) for name in self.names]
        elif self.ndim == fine.ndim:
            axes = list(range(self.ndim))
        else:
            return None
        lower, upper = fine.lower[:, axes], fine.upper[:, axes]
        margin = 1e-4 * (upper - lower)  # edges may have been rounded
        first, last = self.index(*(lower + margin).T), self.index(*(upper - margin).T)
        return first if (first == last).all() else None


@lru_cache(maxsize=16)
def shared_grid(names: tuple[str, ...], edges: tuple[bytes, ...]) -> Binning:
    """`Binning.grid`, built once for the many histograms of a study that have the same axes."""
    binning = Binning.grid(**dict(zip(names, map(np.frombuffer, edges), strict=True)))
    binning.lower.flags.writeable = binning.upper.flags.writeable = False
    return binning
