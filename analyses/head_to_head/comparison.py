"""All methods on one sample."""

from itertools import pairwise

import numpy as np

import dis_framework as disfw
from dis_framework.model.randomness import uniform

CLASSICAL = ("el", "jb", "da", "sigma", "esigma", "mixed", "isigma", "ida")
LEARNED = ("kf", "dnn")
METHODS = CLASSICAL + LEARNED
KINEMATICS = ("x", "y", "q2")
MIN_EVENTS = 50
MARGIN = 1.25  # above the generator's cut in Q², which a trained method would otherwise profit from
RADIATED_SHARES = (0, 0.01, 0.1, 0.3, 1)  # of the lepton beam's energy


class Comparison:
    """Half the events train. Of the others, those with a lepton and hadrons are compared."""

    def __init__(self, events, seed=1):
        if np.ptp(events.weight) or events.truth is None or "e_gamma" not in events.truth:
            raise disfw.InputError("this comparison needs unweighted events with truth and true_e_gamma")
        self.caption = f"{events.beams}: {events.origin.description}"
        is_training = uniform(events.key, seed) < 0.5
        models = {method: disfw.train(events[is_training], method, seed=seed) for method in LEARNED}
        above_cut = events.true_kinematics.q2 > MARGIN * events.origin.q2_range[0]
        self.events = events[~is_training & above_cut & disfw.reconstruct(events, "sigma").valid]
        self.found = {
            method: disfw.reconstruct(self.events, models.get(method, method)) for method in METHODS
        }

        truth = self.events.truth
        self.bins = disfw.Binning.grid(x=_edges(truth["x"]), q2=_edges(truth["q2"]))
        index = self.bins.index(truth["x"], truth["q2"])
        self._members = [np.flatnonzero(index == number + 1) for number in range(len(self.bins))]
        radiated = truth["e_gamma"] / events.beams.e0
        self.radiation_classes = {
            f"{100 * low:g}–{100 * high:g}%": np.flatnonzero((radiated >= low) & (radiated < high))
            for low, high in pairwise(RADIATED_SHARES)
        }

    def valid_share(self, method):
        return self.found[method].valid.mean()

    def error(self, method, name, members=slice(None)):
        """The |ln(measured/true)| that 68% of the events stay within. Bias and failures count."""
        ratios = getattr(self.found[method], name)[members] / self.events.truth[name][members]
        if len(ratios) < MIN_EVENTS:
            return np.nan
        return np.quantile(
            np.where(np.isnan(ratios), np.inf, np.abs(np.log(ratios))), 0.6827, method="inverted_cdf"
        )

    def plane(self, method, name):
        """The error by bin, with a row for each bin of Q²."""
        errors = [self.error(method, name, members) for members in self._members]
        return np.reshape(errors, (-1, len(self.bins.edges[0]) - 1))

    def winners(self, name, methods):
        """In each bin with enough events, the place in METHODS of the best among these."""
        planes = np.array([self.plane(method, name) for method in methods])
        places = np.array([METHODS.index(method) for method in methods])
        best = planes.round(9).argmin(axis=0)  # of equal formulas, the first
        return np.ma.masked_where(np.isnan(planes[0]), places[best])


def _edges(values, per_decade=4):
    low, high = per_decade * np.log10([values.min(), values.max()])
    return 10 ** (np.arange(np.floor(low), np.floor(high) + 2) / per_decade)
