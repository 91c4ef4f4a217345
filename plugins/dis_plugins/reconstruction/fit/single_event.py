"""The full posterior of a single event, from the same kernel as the fit on a much finer grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dis_framework import Events, Floats, InputError, Trained, reconstruct
from dis_framework.model.errors import unknown
from dis_framework.plugin.registry import create, name_of

from ..compiled import LANES
from .gaussian import PHOTON_PRIORS, GaussianFit, GaussianMode
from .mean import integrated
from .model import Grid, measurements
from .nodes import LN_X
from .placement import column_offsets, guesses
from .trained import TrainedFit

SAMPLES = 200_000
COLUMNS, REACH = 520, 12.0
PARAMETERS = ("x", "y", "q2", "e_gamma")


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """One event's posterior in `x`, `y`, `q2` and `e_gamma`.

    Attributes:
        samples: Equally weighted values of each; `posterior["x"]` gives them too.
        estimate: What the fit reports.
        truth: The true values, for a simulated event.
    """

    samples: Mapping[str, Floats]
    estimate: Mapping[str, float]
    truth: Mapping[str, float]

    def __getitem__(self, name: str) -> Floats:
        if name not in self.samples:
            raise unknown("parameter", name, self.samples)
        return self.samples[name]

    def interval(self, name: str, level: float = 0.6827) -> tuple[float, float]:
        """The central credible interval."""
        if not 0 < level < 1:
            raise InputError(f"the level is a probability such as 0.95, not {level}")
        low, high = np.quantile(self[name], [(1 - level) / 2, (1 + level) / 2])
        return float(low), float(high)

    def __repr__(self) -> str:
        lines = [f"{'':8}{'estimate':>10}{'mean':>10}{'std':>10}{'68% interval':>22}{'95% interval':>22}"]
        for name, values in self.samples.items():
            numbers = (self.estimate[name], values.mean(), values.std())
            intervals = ("{:.4g} to {:.4g}".format(*self.interval(name, level)) for level in (0.6827, 0.95))
            lines.append(
                f"{name:8}" + "".join([*(f"{n:10.4g}" for n in numbers), *(f"{i:>22}" for i in intervals)])
            )
        return "\n".join(lines)


def fit_of(method: Any, options: Mapping[str, Any]) -> GaussianFit | TrainedFit:
    """The plugin's own object behind a name with options, or behind a trained model."""
    built = create("reconstruction", method, options)
    fit = built.method if isinstance(built, Trained) else built
    if not isinstance(fit, GaussianFit | TrainedFit):
        raise InputError(
            f'{name_of(method)} has no likelihood here; give a trained kf, or "kf" and a detector'
        )
    return fit


def _photon_cells(
    fit: GaussianFit | TrainedFit, event: Mapping[str, float], e0: float
) -> tuple[Floats, Floats]:
    """Edges in E_γ/E₀, and the prior mass of each cell but for the model's own term."""
    lowest = fit.e_gamma_min / e0 if isinstance(fit, GaussianMode) else 1e-5
    guess, width = event["guess_loss"], event["loss_width"]
    spans = [np.geomspace(lowest, 1, 100), np.linspace(0, 1, 150), guess + width * np.linspace(-5, 5, 100)]
    edges = np.unique(np.clip(np.concatenate(spans), lowest, 0.999))
    if not isinstance(fit, GaussianMode):
        edges = np.r_[0, edges]
        return edges, np.diff(edges ** event["beta"])
    (pole, splitting), loss = PHOTON_PRIORS[fit.prior], (edges[1:] + edges[:-1]) / 2
    return edges, np.diff(edges) / loss**pole * (1 + splitting * (1 - loss) ** 2) / (1 + (1 - loss) ** 2)


def posterior(events: Events, index: int, method: Any = "kf", **options: Any) -> Posterior:
    """The whole posterior of one event.

    Args:
        events: The sample.
        index: The event's place in it.
        method: A trained kf, or "kf" with a detector among the options.
        **options: As for `reconstruct`.

    Example:
        >>> events = disfw.simulate(5, "27.5x920", q2_min=400, detector="zeus-gaussian")
        >>> low, high = posterior(events, 0, detector="zeus-gaussian").interval("x")
        >>> 0 < low < high < 1
        True
    """
    fit = fit_of(method, options)
    if not -len(events) <= index < len(events):
        raise InputError(f"there is no event at index {index} among {len(events):,} events")
    single = events[index % len(events) : index % len(events) + 1]
    found = reconstruct(single, method, **options)
    if not found.valid[0]:
        raise InputError(
            f"the fit cannot do the event at index {index}: it needs a lepton and hadrons that fit"
        )
    model, beams = fit.model, events.beams
    # The event fills a tile, and each copy takes some of the rows.
    tile = guesses(model, beams, [column.repeat(LANES) for column in measurements(single.measured)[0]])
    tile |= {"shift": np.zeros(LANES), "zoom": np.ones(LANES)}
    event = {name: float(column.flat[0]) for name, column in tile.items()}
    edges, masses = _photon_cells(fit, event, beams.e0)
    cells = {"loss": (edges[1:] + edges[:-1]) / 2, "mass": masses, "cell": np.diff(edges)}
    rows = {name: np.pad(c, (0, -len(c) % LANES)).reshape(-1, LANES) for name, c in cells.items()}
    columns = column_offsets(Grid(len(masses), COLUMNS, REACH))
    sums, centred, nodes = integrated(model, beams, tile, rows, columns)
    weight = np.nan_to_num(nodes["weight"] * np.exp(sums["level"].astype(float) - np.nanmax(sums["level"])))

    # Draw nodes, and spread them over their cells and over the angle's uncertainty.
    rng = np.random.default_rng(0)
    node, lane = np.divmod(rng.choice(weight.size, SAMPLES, p=weight.ravel() / weight.sum()), LANES)
    row, column = np.divmod(node, COLUMNS)
    centre, middle, width = (centred[name][row, lane] for name in ("loss", "centre", "width"))
    ln_x, v = nodes["values"][node, LN_X, lane], middle + width * columns[column, 0]
    loss = rng.uniform(edges[row * LANES + lane], edges[row * LANES + lane + 1])
    step = width * columns[column, 1] * rng.uniform(-0.5, 0.5, SAMPLES)
    turn = rng.normal(0, event["ln_u_variance_left"] ** 0.5, SAMPLES)
    x = np.minimum(np.exp(ln_x - step + 2 * turn) * (1 - loss) / (1 - centre), 1)
    y = 1 / (1 + np.exp(-v - step))
    samples = (x, y, beams.s * (1 - loss) * x * y, beams.e0 * loss)
    estimate = (found.x, found.y, found.q2, found.extras["e_gamma"])
    truth: Mapping[str, Floats] = single.truth or {}
    return Posterior(
        dict(zip(PARAMETERS, samples, strict=True)),
        {name: float(column[0]) for name, column in zip(PARAMETERS, estimate, strict=True)},
        {name: float(truth[name][0]) for name in PARAMETERS if name in truth},
    )
