"""From simulated events to the paper's unfoldings."""

from dataclasses import dataclass

import numpy as np

import dis_framework as disfw
from dis_framework.model.randomness import uniform
from dis_plugins.observables.breit import OneJettiness
from dis_plugins.observables.inclusive import Delta

RANGES = {"log10_x": (-2.5, -0.3), "log10_y": (-2.3, -0.2), "tau1b": (0.0, 1.0)}
WIDTHS = {"log10_x": "sigma_ln_x", "log10_y": "sigma_ln_y", "tau1b": "sigma_tau1b"}
METHODS = ("el", "sigma", "isigma", "kf", "dnn")
TRAINING_SHARE = 0.4
PSEUDO_DATA = 100_000  # or a third of the events that are left, if that is fewer
WIDTH_CLASSES = 3


@dataclass(frozen=True)
class Sample:
    """Each observable's values, and any predicted widths, by method and for the truth."""

    values: dict[str, dict[str, np.ndarray]]

    def __len__(self):
        return len(self.values["truth"]["tau1b"])

    def __getitem__(self, which):
        return Sample({key: {name: v[which] for name, v in own.items()} for key, own in self.values.items()})

    def true_spectrum(self, observable):
        return np.histogram(self.values["truth"][observable], 10, RANGES[observable])[0]

    def measured(self, method, bins):
        index = self._index(method, bins)
        return _counts(index[index >= 0], len(bins) + 2)

    def response(self, method, observable, bins):
        """An event that the method cannot do, or puts outside the range, is a miss."""
        truth = disfw.Binning.grid(**{observable: np.linspace(*RANGES[observable], 11)})
        row, column = self._index(method, bins), self._index("truth", truth)
        found = row >= 0
        shape = len(bins) + 2, len(truth) + 2
        migrations = _counts(np.ravel_multi_index((row[found], column[found]), shape), shape)
        return disfw.Response(bins, truth, migrations, _counts(column[~found], shape[1]))

    def _index(self, method, bins):
        return bins.index(*(self.values[method][name] for name in bins.names))


def _counts(index, shape):
    counts = np.bincount(index, minlength=np.prod(shape)).reshape(shape).astype(float)
    return disfw.Counts(counts, counts)


def selected(events):
    """The paper's true Q² > 220 GeV² and 45 < E − p_z < 62 GeV."""
    if np.ptp(events.weight):
        raise disfw.InputError("this study needs unweighted events")
    delta = Delta()(None, events.measured)
    return events[(events.true_kinematics.q2 > 220) & (delta > 45) & (delta < 62)]


def observed(events, models):
    """Every method's observables. τ₁ᵇ is the network's own output, and the particle sum for the others."""
    values = {"truth": _observables(events.true_kinematics, events.truth)}
    for method in METHODS:
        values[method] = _observables(disfw.reconstruct(events, models.get(method, method)), events.measured)
    return Sample(values)


def _observables(kinematics, side):
    tau = kinematics.extras["tau1b"] if "tau1b" in kinematics.extras else OneJettiness()(kinematics, side)
    # An empty current hemisphere puts τ₁ᵇ at 1 and the proton's mass just above: both belong in the last bin.
    values = {
        "log10_x": np.log10(kinematics.x),
        "log10_y": np.log10(kinematics.y),
        "tau1b": tau.clip(0, 0.999),
    }
    return values | {name: kinematics.extras[name] for name in WIDTHS.values() if name in kinematics.extras}


def prepared(default, vincia, seed):
    """Pseudo-data and response events of the default shower, and Vincia's. None of them trained a method."""
    default, vincia = selected(default), selected(vincia)
    is_training = uniform(default.key, seed) < TRAINING_SHARE
    training = default[is_training]
    models = {
        "kf": disfw.train(training, "kf", seed=seed),
        "dnn": disfw.train(training, "dnn", seed=seed, observables=["tau1b"]),
    }
    rest = observed(default[~is_training], models)
    size = min(PSEUDO_DATA, len(rest) // 3)
    return rest[:size], rest[size:], observed(vincia, models)


def detector_bins(observable, count=20):
    return disfw.Binning.grid(**{observable: np.linspace(*RANGES[observable], count + 1)})


def bins_with_width(simulation, method, observable):
    """Each detector-level bin split into equally filled classes of the predicted width."""
    plain, own = detector_bins(observable), simulation.values[method]
    index, widths = plain.index(own[observable]), own[WIDTHS[observable]]
    levels = np.arange(1, WIDTH_CLASSES) / WIDTH_CLASSES
    classes = [
        [0, *(np.quantile(inside, levels) if len(inside) >= 100 else ()), 1e3]
        for inside in (widths[index == number] for number in range(1, len(plain) + 1))
    ]
    return disfw.Binning.ragged(WIDTHS[observable], classes, observable, plain.edges[0])


def unfolded(data, simulation, method, observable, tau, bins=None):
    """With TUnfold's defaults, as in the paper."""
    bins = bins or detector_bins(observable)
    response = simulation.response(method, observable, bins)
    return disfw.unfold(data.measured(method, bins), response, "tikhonov", tau=tau)


def statistical_errors(result):
    return np.sqrt(result.covariances["data"].diagonal())
