"""How well an unfolder does on a response: closure, bias, coverage and model dependence.

`events` is the expected number of measured events. The pseudo-data are folded through the very response
that unfolds them, so its statistical error plays no part, and the errors here leave it out.
For such tests see L. Brenner et al., Int. J. Mod. Phys. A 35 (2020) 2050145.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model.arrays import Floats
from ..model.binning import Binning
from ..model.errors import InputError, about
from ..model.response import Counts, Response
from .binned.problems import as_response, require_same_bins
from .binned.unfolded import Unfolded
from .binned.unfolding import check_toys, unfold

Options = Mapping[str, Any] | None
MAX_EVENTS = 1e15


@dataclass(frozen=True, eq=False)
class Closure:
    """One set of pseudo-data, unfolded. Arrays run over the regular bins, with NaN where not measured."""

    binning: Binning
    truth: Floats
    simulation: Floats  # the spectrum that the unfolder starts from, at the same total
    values: Floats
    errors: Floats
    chi2: float  # against the truth, with correlations
    ndf: int
    p_value: float


@dataclass(frozen=True, eq=False)
class Bias:
    """Unfolded minus true for pseudo-data without noise, beside the errors that real data would get."""

    binning: Binning
    truth: Floats
    bias: Floats
    errors: Floats
    noise: Floats  # how far the bias is uncertain, from the statistics of two different simulations


@dataclass(frozen=True, eq=False)
class Coverage:
    """How often the error bars hold the truth, by bin."""

    binning: Binning
    truth: Floats
    coverage: Floats  # the share of toys with the truth inside value ± error; 0.683 is the aim
    pull_mean: Floats
    pull_width: Floats
    mean_error: Floats
    toys: int
    failures: int  # toys that the method refused; they count as not covered


@dataclass(frozen=True, eq=False)
class ModelDependence:
    """The biases of two simulations when each is unfolded with the other's response."""

    second_by_first: Bias  # the second simulation as data, unfolded with the first one's response
    first_by_second: Bias


def tilted_truth(response: Response, events: float, tilt: float = 0.3) -> Floats:
    """The simulation's spectrum, by flat index, reweighted from 1 − tilt to 1 + tilt across the bins."""
    if not 0 < events <= MAX_EVENTS:
        raise InputError(f"a study needs a positive number of events, at most {MAX_EVENTS:g}, not {events}")
    if not -1 < tilt < 1:
        raise InputError(f"tilt must be between -1 and 1, not {tilt}")
    truth = response.truth
    places = zip(truth.edges, truth.centres.T, strict=True)
    ranks = np.sum(
        [np.interp(centres, edges, np.linspace(0, 1, len(edges))) for edges, centres in places], axis=0
    )
    slope = np.interp(ranks, [ranks.min(), ranks.max()], [-1, 1])
    slope = np.pad(slope, 1, "edge" if truth.ndim == 1 else "constant")
    spectrum = response.normalisation * (1 + tilt * slope)
    return np.asarray(spectrum * events / (response.compact @ spectrum[response.columns]).sum())


def closure(
    response: Response,
    method: Any = "tikhonov",
    options: Options = None,
    events: float = 1e5,
    seed: int = 0,
    *,
    tilt: float = 0.3,
) -> Closure:
    """Unfold pseudo-data from a reweighted truth.

    Args:
        response: It both makes and unfolds the pseudo-data.
        method: The unfolder, as for `unfold`.
        options: The unfolder's.
        events: How many are expected to be measured.
        seed: Of the pseudo-data.
        tilt: The truth is reweighted from 1 − tilt to 1 + tilt across the bins.

    Example:
        >>> from dis_framework.measure import unfolding_studies as studies
        >>> bins, cells = disfw.Binning.grid(x=[0, 1, 2]), np.pad([[8e5, 2e5], [2e5, 8e5]], 1)
        >>> response = disfw.Response(bins, bins, disfw.Counts(cells, cells), disfw.Counts(*np.zeros((2, 4))))
        >>> studies.closure(response, events=1e4).truth.round()
        array([3500., 6500.])
    """
    return _closure(*_tilted_toy(response, method, options, events, seed, tilt), events)


def regularisation_bias(
    response: Response,
    method: Any = "tikhonov",
    options: Options = None,
    events: float = 1e5,
    seed: int = 0,
    *,
    tilt: float = 0.3,
) -> Bias:
    """The bias on a reweighted truth, at the regularisation that the method picks for pseudo-data.

    The arguments are those of `closure`.
    """
    return _bias(*_tilted_toy(response, method, options, events, seed, tilt))


def closure_and_bias(
    response: Response, method: Any, options: Options, events: float, seed: int
) -> tuple[Closure, Bias]:
    """`closure` and `regularisation_bias` for the price of one unfolding."""
    toy = _tilted_toy(response, method, options, events, seed, 0.3)
    return _closure(*toy, events), _bias(*toy)


def _tilted_toy(
    response: Response, method: Any, options: Options, events: float, seed: int, tilt: float
) -> tuple[Floats, Unfolded]:
    """A tilted truth, and the unfolding of one set of pseudo-data from it."""
    truth = tilted_truth(response, events, tilt)
    return truth, _unfolded_toy(response.fold(truth), response, method, options, _generator(seed))


def _closure(truth: Floats, result: Unfolded, events: float) -> Closure:
    from scipy.special import chdtrc

    errors = _errors(result)
    used = errors > 0
    covariance = np.asarray(sum(result.covariances[name] for name in _sources(result)))[np.ix_(used, used)]
    correlation = covariance / np.outer(errors[used], errors[used]) + 1e-12 * np.eye(len(covariance))
    pulls = (result.values - truth[1:-1])[used] / errors[used]
    chi2 = float(pulls @ np.linalg.solve(correlation, pulls))
    ndf = int(used.sum())
    simulation = tilted_truth(result.response, events, 0)[1:-1]
    p_value = float(chdtrc(ndf, chi2))
    return Closure(result.binning, truth[1:-1], simulation, result.values, errors, chi2, ndf, p_value)


def _bias(truth: Floats, typical: Unfolded) -> Bias:
    folded = typical.response.fold(truth)
    bias = typical.repeat(Counts(folded, abs(folded)), typical.response) - truth[1:-1]
    return Bias(typical.binning, truth[1:-1], bias, _errors(typical), 0 * bias)


def coverage(
    response: Response,
    method: Any = "tikhonov",
    options: Options = None,
    events: float = 1e5,
    seed: int = 0,
    *,
    tilt: float = 0.3,
    toys: int = 200,
) -> Coverage:
    """Unfold many sets of pseudo-data from a reweighted truth, choosing the regularisation anew for each.

    The arguments are those of `closure`, and `toys` is the number of sets.
    """
    check_toys(toys, seed)
    truth = tilted_truth(response, events, tilt)
    random = _generator(seed)
    expected = np.maximum(response.fold(truth), 0)
    deviations, errors, refusals = [], [], []
    fixed_errors = None
    for _ in range(toys):
        try:
            result = _unfolded_toy(expected, response, method, options, random)
        except InputError as error:
            refusals.append(error)
            continue
        if fixed_errors is None and result.propagation.solution.jacobian is None:
            # Toys within toys take too long, so a method without derivatives gets its error once.
            asimov = unfold(Counts(expected, expected), response, method, **(options or {}))
            fixed_errors = _errors(asimov)
        deviations.append(result.values - truth[1:-1])
        errors.append(_errors(result) if fixed_errors is None else fixed_errors)
    if not errors:
        raise refusals[0]
    with np.errstate(divide="ignore", invalid="ignore"):  # a method may give an empty bin no error
        pulls = np.divide(deviations, errors)
        mean, width = pulls.mean(axis=0), pulls.std(axis=0)
    covered = np.where(response.measurable[1:-1], (abs(pulls) <= 1).sum(axis=0) / toys, np.nan)
    return Coverage(
        response.truth, truth[1:-1], covered, mean, width, np.mean(errors, axis=0), toys, len(refusals)
    )


def affordable_toys(response: Response) -> int:
    """How many toys `coverage` does in a few seconds: 200 up to some 300 bins, and never under 20."""
    return int(np.clip(6e9 / len(response.truth) ** 3, 20, 200))


def model_dependence(
    first: Response,
    second: Response,
    method: Any = "tikhonov",
    options: Options = None,
    events: float = 1e5,
    seed: int = 0,
) -> ModelDependence:
    """Unfold each simulation with the response of the other. The other arguments are those of `closure`."""
    with about("the second response"):
        second = as_response(second)
        require_same_bins(second, first)

    def one_way(source: Response, response: Response) -> Bias:
        truth = tilted_truth(source, events, 0)
        folded = np.maximum(source.fold(truth), 0)
        # A bin that this response never fills has no say in the result.
        seen = folded * response.filled
        typical = _unfolded_toy(seen, response, method, options, _generator(seed))
        exact = unfold(Counts(seen, seen), response, method, **typical.settings)
        own = unfold(Counts(folded, folded), source, method, **typical.settings)
        noise = np.sqrt(exact.variances["response"] + own.variances["response"])
        return Bias(response.truth, truth[1:-1], exact.values - truth[1:-1], _errors(typical), noise)

    return ModelDependence(one_way(second, first), one_way(first, second))


def _generator(seed: int) -> np.random.Generator:
    check_toys(2, seed)
    return np.random.default_rng(seed)


def _unfolded_toy(
    expected: Floats, response: Response, method: Any, options: Options, random: np.random.Generator
) -> Unfolded:
    counts = random.poisson(np.maximum(expected, 0)).astype(np.float64)
    return unfold(Counts(counts, counts), response, method, **(options or {}))


def _sources(result: Unfolded) -> list[str]:
    return [name for name in result.covariances if name != "response"]


def _errors(result: Unfolded) -> Floats:
    return np.asarray(np.sqrt(sum(result.variances[name] for name in _sources(result))))
