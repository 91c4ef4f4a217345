"""The measured or the true side of events."""

from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

import numpy as np

from .arrays import Floats, Integers
from .beams import Beams
from .columns import standard_measured
from .entries import Entries
from .errors import InputError
from .frame import head_on_particles
from .hadron_sums import FOLLOWERS, following
from .readonly import Columns, Deferred, read_only, settled

T = TypeVar("T")


class Side(Columns):
    """The measured or the true side of events: read-only NumPy columns by name, and perhaps particles.

    One function can serve both sides, since names mean the same on each. The truth's lack the prefix `true_`.

    Attributes:
        beams: The nominal beams.
        count: The number of events.
        is_truth: Whether this is the true side.

    Example:
        >>> events = disfw.simulate(100, "27.6x920", q2_min=200)
        >>> events.measured["lepton_energy"].shape, "q2" in events.truth, events.measured.particles
        ((100,), True, None)
    """

    beams: Beams
    count: int
    is_truth: bool
    _stored: Entries | Deferred[Entries] | None
    _hadrons: Entries | Deferred[Entries] | None
    _decayed: Entries | Deferred[Entries] | None

    def __init__(self, beams: Beams, count: int, columns: Mapping[str, Any], is_truth: bool = False) -> None:
        cells = {name: read_only(column) for name, column in columns.items() if column is not None}
        stored = hadrons = cells.pop("particles", None)
        decayed = cells.pop("decayed_particles", None) if is_truth else None
        self._set(_decayed=None if stored is None else decayed)  # they go with the stable ones
        if is_truth and stored is not None:
            hadrons = Deferred(_true_hadrons, stored, beams)
        self._set(beams=beams, count=count, is_truth=is_truth, _cells=cells, _stored=stored, _hadrons=hadrons)
        self._set(_what="true column" if is_truth else "measured column")

    @property
    def fields(self) -> list[str]:
        """The names of the columns, and of the lists "particles" and "decayed_particles" if there are any."""
        return list(self._all())

    @property
    def particles(self) -> Any:
        """The hadronic final state in the head-on frame, or None: an awkward list per event.

        Its records have px, py, pz and energy, `charge` and `pdg` where known, and vector's behaviours.
        """
        return None if self.hadrons is None else self.hadrons.to_awkward(vectors=True)

    @property
    def hadrons(self) -> Entries | None:
        """`particles` as flat NumPy columns. It is the same object for as long as they are unchanged."""
        return settled(self._hadrons)  # type: ignore[no-any-return]

    @property
    def stable_particles(self) -> Any:
        """On the truth side, the column `true_particles`: every stable particle, in the laboratory."""
        return None if self.stored is None else self.stored.to_awkward(vectors=True)

    @property
    def stored(self) -> Entries | None:
        """`stable_particles` as flat NumPy columns."""
        return settled(self._stored)  # type: ignore[no-any-return]

    @property
    def decayed(self) -> Entries | None:
        """The column `true_decayed_particles`: the generator's decayed hadrons, in the laboratory."""
        return settled(self._decayed)  # type: ignore[no-any-return]

    @property
    def record(self) -> Any:
        """The columns and the stored particles as an awkward record per event."""
        lists = {} if self.stored is None else {"particles": self.stable_particles}
        lists |= {} if self.decayed is None else {"decayed_particles": self.decayed.to_awkward(vectors=True)}
        return awkward_record(dict(self) | lists, self.count)

    def derived(self, function: Callable[[Floats], T], name: str) -> T:
        """`function(self[name])`. A run works it out once for all methods, and for every unvaried column."""
        return function(self[name])

    def _lists(self) -> dict[str, Any]:
        lists = {"particles": self._stored, "decayed_particles": self._decayed}
        return {name: entries for name, entries in lists.items() if entries is not None}

    def _all(self) -> dict[str, Any]:
        return self._cells | self._lists()

    def with_beams(self, beams: Beams) -> Self:
        return self if beams is self.beams else type(self)(beams, self.count, self._all(), self.is_truth)

    def changed(self, columns: dict[str, Any]) -> Self:
        """With checked columns added or replaced; None removes one."""
        if not columns:
            return self
        new = {name: column for name, column in columns.items() if column is not None}
        if not self.is_truth:
            kept = {name: cell for name, cell in self._cells.items() if name not in columns}
            new = standard_measured(new, kept)
        given = {name: None for name in columns if name not in new} | new
        side = type(self)(self.beams, self.count, self._all() | given, self.is_truth)
        if "particles" not in columns:
            side._set(_hadrons=self._hadrons)
        elif "particles" in new and self._stored is not None and not self.is_truth:
            stated = set(columns) | ({"hfs_phi"} if "hfs_pt" in columns else set())
            stated |= {"photon_eta", "photon_phi"} if "photon_energy" in columns else set()
            stated |= {"hfs_sigma", "hfs_pt", "hfs_phi"} if "hfs_px" in columns else set()
            moved = Deferred(following, self, self._stored, new["particles"])
            for name in FOLLOWERS & (self.keys() - stated):
                side._cells[name] = Deferred(dict.get, moved, name, self._cells[name])
        return side

    def of_events(self, rows: slice | Integers, count: int) -> Self:
        """The same side of `count` of the events."""
        lists = {name: Deferred(Entries.of_events, each, rows) for name, each in self._lists().items()}
        return type(self)(self.beams, count, self._rows(rows) | lists, self.is_truth)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.beams, self.count, self._all(), self.is_truth)

    def __repr__(self) -> str:
        return f"<{self._what}s of {self.count:,} events: {', '.join(self.fields)}>"


def _true_hadrons(stable: Entries, beams: Beams) -> Entries:
    if "hadronic" not in stable:
        raise InputError(
            "true_particles does not say which particles are the hadronic final state, and photons off the "
            "lepton cannot be told from others afterwards. Simulate these events again or read the "
            "generator's own file; in a column of your own, add the boolean field 'hadronic'. "
            "truth.stable_particles has all particles, in the laboratory"
        )
    hadrons = stable.select(np.asarray(stable["hadronic"], dtype=bool)).with_columns(hadronic=None)
    return head_on_particles(hadrons, beams)


def awkward_record(columns: Mapping[str, Any], length: int) -> Any:
    import awkward as ak

    contents = [ak.to_layout(column) for column in columns.values()]
    behaviors = (column.behavior for column in columns.values() if isinstance(column, ak.Array))
    records = ak.contents.RecordArray(contents, list(columns), length=length)
    return ak.Array(records, behavior=next(filter(None, behaviors), None))
