"""The full posterior of a single event, from the same kernel as the fit on a much finer grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dis_framework import Events, Floats, InputError, Trained, reconstruct
from dis_framework.model.errors import unknown
from dis_framework.plugin.registry import create, name_of

from .gaussian import PHOTON_PRIORS, GaussianFit, GaussianMode
from .mean import prepare
from .model import measurements
from .nodes import MAX_NODES, NODES, place_columns, weigh
from .trained import TrainedFit

SAMPLES = 200_000
REACH = 12.0
PARAMETERS = ("x", "y", "q2", "e_gamma")


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Equally weighted samples of `x`, `y`, `q2` and `e_gamma`, with the fit's estimate and any truth."""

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


def _photon_cells(fit: GaussianFit | TrainedFit, event: Any) -> tuple[Floats, Floats]:
    """Edges in E_γ/E₀, and the prior mass of each cell but for the model's own term."""
    lowest = fit.e_gamma_min / event["e0"] if isinstance(fit, GaussianMode) else 1e-5
    guess = 1 - (event["guess_e"] + event["guess_h"]) / (2 * event["e0"])
    width = np.sqrt(event["variance_e"] + event["variance_h"]) / (2 * event["e0"])
    spans = [np.geomspace(lowest, 1, 100), np.linspace(0, 1, 150), guess + width * np.linspace(-5, 5, 100)]
    edges = np.unique(np.clip(np.concatenate(spans), lowest, 0.999))
    if not isinstance(fit, GaussianMode):
        edges = np.r_[0, edges]
        return edges, np.diff(edges ** event["beta"])
    (pole, splitting), loss = PHOTON_PRIORS[fit.prior], (edges[1:] + edges[:-1]) / 2
    return edges, np.diff(edges) / loss**pole * (1 + splitting * (1 - loss) ** 2) / (1 + (1 - loss) ** 2)


def posterior(events: Events, index: int, method: Any = "kf", **options: Any) -> Posterior:
    """The posterior of `events[index]`. The method and options are those that `reconstruct` takes."""
    fit = fit_of(method, options)
    if not -len(events) <= index < len(events):
        raise InputError(f"there is no event at index {index} among {len(events):,} events")
    single = events[index % len(events) : index % len(events) + 1]
    found = reconstruct(single, method, **options)
    if not found.valid[0]:
        raise InputError(
            f"the fit cannot do the event at index {index}: it needs a lepton and hadrons that fit"
        )
    model = fit.model
    (event,), (response,) = prepare(model, events.beams, measurements(single.measured)[0])
    edges, masses = _photon_cells(fit, event)

    nodes, rows = np.zeros(1, NODES)[0], []
    place_columns(nodes, MAX_NODES, REACH)
    for middle, mass in zip((edges[1:] + edges[:-1]) / 2, masses, strict=True):
        nodes["row_loss"][0], nodes["row_mass"][0] = middle, mass
        weigh(event, nodes, response, model.hadron_cells, model.prior, 1, MAX_NODES, 0.0, 1.0)
        rows.append(np.array([nodes[name] for name in ("weight", "ln_x", "v", "cell", "loss")]))
    weight, *columns = np.hstack(rows)

    # Draw nodes, and spread them over their cells and over the angle's uncertainty.
    rng = np.random.default_rng(0)
    drawn = rng.choice(len(weight), SAMPLES, p=weight / weight.sum())
    ln_x, v, cell, centre = (column[drawn] for column in columns)
    loss = rng.uniform(edges[:-1][drawn // MAX_NODES], edges[1:][drawn // MAX_NODES])
    step, turn = (
        cell * rng.uniform(-0.5, 0.5, SAMPLES),
        rng.normal(0, event["ln_u_variance_left"] ** 0.5, SAMPLES),
    )
    x = np.minimum(np.exp(ln_x - step + 2 * turn) * (1 - loss) / (1 - centre), 1)
    y = 1 / (1 + np.exp(-v - step))
    samples = (x, y, events.beams.s * (1 - loss) * x * y, events.beams.e0 * loss)
    estimate = (found.x, found.y, found.q2, found.extras["e_gamma"])
    truth: Mapping[str, Floats] = single.truth or {}
    return Posterior(
        dict(zip(PARAMETERS, samples, strict=True)),
        {name: float(column[0]) for name, column in zip(PARAMETERS, estimate, strict=True)},
        {name: float(truth[name][0]) for name in PARAMETERS if name in truth},
    )
