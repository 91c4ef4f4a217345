"""What each kind of plugin does. All of them travel to workers, so they must pickle."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from ..model.arrays import Floats, Keys
from ..model.beams import Beams
from ..model.event_file import EventFile
from ..model.events import Events
from ..model.kinematics import Kinematics
from ..model.learned import Learned
from ..model.origin import Origin
from ..model.problem import Problem
from ..model.quantity import Quantity
from ..model.side import Side
from ..model.solution import Solution

if TYPE_CHECKING:  # they bring numba, which a stored result does not need
    from ..model.event_problem import EventProblem, EventSolution

Progress = Callable[[int, int], None]  # steps done, steps in all


class Reconstruction(Protocol):
    def __call__(self, measured: Side, /) -> Kinematics:
        """One row per event, in order, each independent of the other events."""


@runtime_checkable
class Learner(Protocol):
    """A method that learns from simulation."""

    def learn(self, simulation: Events, seed: int, progress: Progress) -> Learned:
        """Train on events that all have a valid truth."""

    def restore(self, learned: Learned, beams: Beams) -> Reconstruction:
        """The trained method, from plain data alone."""


@runtime_checkable
class Remembering(Protocol):
    """A trained method that knows its training events."""

    def has_seen(self, keys: Keys) -> bool:
        """Whether a whole sample with these keys overlaps them."""


@runtime_checkable
class Exportable(Protocol):
    """A trained method that ONNX can hold."""

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto`, from the measured columns to the results."""


class Observable(Protocol):
    def __call__(self, kinematics: Kinematics, side: Side, /) -> Floats:
        """A value per event, from a method's result and the measured side or from the truth."""


@runtime_checkable
class Described(Protocol):
    """An observable that gives its unit and label."""

    @property
    def quantity(self) -> Quantity: ...


@runtime_checkable
class Explained(Protocol):
    """A method that gives the units and labels of its extras."""

    @property
    def quantities(self) -> Mapping[str, Quantity]: ...


@runtime_checkable
class SelfSufficient(Protocol):
    """A learner that can do without training if given other options."""

    @property
    def without_training(self) -> str:
        """How, as the end of a message: "name the detector to assume"."""


@runtime_checkable
class Defined(Protocol):
    """A collection that says what it counts, for captions and HEPData."""

    @property
    def definition(self) -> str: ...


class Unfolder(Protocol):
    def __call__(self, problem: Problem, /) -> Floats | Solution:
        """One value per column of `problem.matrix`. The same problem always gives the same values."""


class UnbinnedUnfolder(Protocol):
    def __call__(self, problem: "EventProblem", /) -> "Floats | EventSolution":
        """One weight per simulated event, such that they describe the data."""


class Source(Protocol):
    """An opened file. It holds no file handle."""

    @property
    def beams(self) -> Beams: ...

    @property
    def origin(self) -> Origin: ...

    def split(self, size: int) -> list[tuple[int, int]]:
        """Ranges of about `size` events, in any unit, that together hold every event once."""

    def read(self, start: int, stop: int) -> Iterator[Events]:
        """The events of one range, in order, in batches of bounded memory."""


@runtime_checkable
class Assembling(Protocol):
    """A source that works out its events from a table's particles, so that no column can stand for them."""

    @property
    def assembles(self) -> bool: ...


class Reader(Protocol):
    def __call__(self, file: EventFile, /) -> Source | None:
        """Open the file, or return None if it has another format."""


@runtime_checkable
class CatchAll(Protocol):
    """A reader that takes almost any file, and is therefore asked after all others."""

    @property
    def catch_all(self) -> bool: ...


class Generator(Protocol):
    @property
    def block_size(self) -> int:
        """How many events share one seed."""

    def __call__(self, beams: Beams, count: int, seed: int, /) -> Events:
        """Events as the `perfect` detector sees them, with their truth and cross section."""


@runtime_checkable
class Bounded(Protocol):
    """A generator with a cut in Q², by which slices are stitched."""

    @property
    def q2_min(self) -> float: ...


@runtime_checkable
class Capped(Protocol):
    """A generator with an upper cut in Q²."""

    @property
    def q2_max(self) -> float | None: ...


class Detector(Protocol):
    def __call__(self, events: Events, seed: int, /) -> Events:
        """Generator-level events with a new measured side, its random numbers drawn from `events.key`."""


@runtime_checkable
class Identifying(Protocol):
    """A detector that knows whether it tells any pions, kaons and protons apart."""

    @property
    def identifies_hadrons(self) -> bool: ...


@runtime_checkable
class Ideal(Protocol):
    """A detector that changes nothing, so that another may still act on its events."""

    @property
    def ideal(self) -> bool: ...
