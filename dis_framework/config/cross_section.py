"""How an analysis goes from events to the Born level."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ..measure.spectra.cross_section import chosen_points
from ..model.arrays import Floats
from ..model.errors import about, unknown
from ..physics.structure import Current
from ..physics.theory import Prediction
from ..plugin.theories import theory
from ..support.settings import Settings
from .measurement import Measurement

DEFAULT_MODELS = {"neutral": "allm97", "charged": "herapdf2.0"}
MAX_POINTS = 10_000


def _listed(given: Any) -> Any:
    return given.tolist() if hasattr(given, "tolist") else given


Values = Annotated[list[float], BeforeValidator(_listed), Field(max_length=MAX_POINTS)]


class CrossSection(Settings):
    """The table `[cross_section]`.

    Attributes:
        model: Whatever `disfw.theory` takes. In charged current, "herapdf2.0" stands in for "allm97".
        points: By measurement and axis, the values at which bins are quoted.
        current: That of the simulation, if its events do not say.
        radiation: That of the simulation, if its events do not say.
        running_alpha: Whether α runs in simulated data whose files do not say.
        born_alpha: Whether α in a Born sample from files is the "same" as in the simulation, or is "fixed"
            although it runs there.
    """

    model: Any = DEFAULT_MODELS["neutral"]
    points: dict[str, dict[str, Values]] = {}
    current: Current | None = None
    radiation: Literal["leading-log", "none"] | None = None
    running_alpha: bool | None = None
    born_alpha: Literal["same", "fixed"] | None = None

    def theory(self, current: Current) -> Prediction:
        with about("cross_section.model"):
            return theory(DEFAULT_MODELS[current] if self.model == DEFAULT_MODELS["neutral"] else self.model)

    def points_of(self, measurements: Mapping[str, Measurement]) -> dict[str, Floats]:
        """For each bin of the measurements that have any."""
        found = {}
        for name, values in self.points.items():
            if name not in measurements:
                raise unknown("measurement in cross_section.points:", name, measurements)
            with about(f"cross_section.points.{name}"):
                found[name] = chosen_points(measurements[name].true_bins, values)
        return found

    def check(self, measurements: Mapping[str, Measurement]) -> None:
        """Before any work. A stored result opens without this, and so without its theory."""
        self.theory("neutral")
        self.points_of(measurements)
