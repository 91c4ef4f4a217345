"""The default: one regularised fit of ln(weight) in smooth functions of the true observables."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from dis_framework import EventProblem, EventSolution, Floats, InputError
from dis_framework.model.event_basis import EventBasis
from dis_framework.model.event_problem import LinearResponse, effective_size

from .matching import Matching, best_mixtures
from .prior import Prior
from .resolution import affordable, resolutions

EVENTS_PER_FUNCTION = 50
MAX_FUNCTIONS = 3000
MAX_STEPS = 40
REVISIONS = 10  # steps after which the mixtures and the prior stay as they are, so that the fit must settle
SETTLED = 0.05  # the square of the last step, in errors, for each parameter
MAX_EXPONENT = 30
# The highest frequency times the resolution. The detector damps the first to 2%. The true functions go on,
# so that the errors hold what it hides.
MEASURED_REACH, TRUE_REACH = 0.9, 1.5


@dataclass(frozen=True)
class Smooth:
    """Matches the data's sums of detector-level functions by least squares, with errors in closed form.

    Attributes:
        functions: The most smooth ones at each level. By default 400, more above 16 observables, and never
            more than one for every 50 selected simulated events. Observables that are finely resolved get
            up to as many again. The time grows with its square.
    """

    functions: int | None = None

    def __post_init__(self) -> None:
        if self.functions is not None and not 2 <= self.functions <= MAX_FUNCTIONS:
            raise InputError(f"functions must be from 2 to {MAX_FUNCTIONS:,}, not {self.functions:,}")

    def _basis(self, values: Floats, weights: Floats, events: float, finest: Floats) -> EventBasis:
        size = min(self.functions or max(400, 25 * values.shape[1]), int(events / EVENTS_PER_FUNCTION))
        return EventBasis.of(values, weights, size, affordable(finest, size))

    def __call__(self, problem: EventProblem) -> EventSolution:
        start = problem.scaled_weights
        events = effective_size(abs(start[problem.selected]))
        true_widths, measured_widths = resolutions(problem)
        true = self._basis(problem.truth, start, events, TRUE_REACH / true_widths)
        measured = self._basis(
            problem.seen, start[problem.selected], events, MEASURED_REACH / measured_widths
        )
        matching = Matching(problem, measured, true)
        noise = (1 / events + 1 / effective_size(problem.signal[1])) ** 0.5
        prior = Prior.of(true, true_widths, noise)
        coefficients, logs = np.zeros(len(true)), np.zeros(len(start))
        residuals = matching.residuals(start)
        for steps in range(1, MAX_STEPS + 1):
            sums = matching.linearised(start * np.exp(logs))
            if steps <= REVISIONS:
                mixtures = best_mixtures(sums)
            slopes = mixtures @ sums.slopes
            measurements = mixtures @ residuals + slopes @ coefficients
            if steps <= REVISIONS:
                prior = prior.adapted(slopes, measurements)
            gain, root = prior.gain(slopes), cholesky(prior.covariance, lower=True)
            resolution, step = gain @ slopes, gain @ measurements - coefficients
            length = _cost(slopes @ step, step, root)  # in errors, squared
            cost, change = _cost(mixtures @ residuals, coefficients, root), true.combined(problem.truth, step)
            while True:  # Gauss–Newton's step, halved until it helps
                tried = np.clip(logs + change, -MAX_EXPONENT, MAX_EXPONENT)
                residuals = matching.residuals(start * np.exp(tried))
                settled = length < SETTLED * resolution.trace()
                if settled or _cost(mixtures @ residuals, coefficients + step, root) < cost:
                    break
                step, change, length = step / 2, change / 2, length / 4
            coefficients, logs = coefficients + step, tried
            if settled:
                break
        else:
            raise InputError(
                f"the fit has not settled in {MAX_STEPS} steps; the simulation is too unlike the data, "
                "so compare them at the detector level first"
            )
        doubt = prior.possible_biases(resolution)
        linear = LinearResponse(matching.measured, true, gain @ mixtures, doubt, float(resolution.trace()))
        details = {"steps": steps, "functions": len(true), "parameters": linear.parameters}
        factors = np.exp(logs)
        if not any(background.scale_error for background in problem.backgrounds.values()):
            # Variances that follow the weights leave the total low, by about a tenth of its error.
            factors *= problem.signal[1].sum() / (start * factors)[problem.selected].sum()
        return EventSolution(problem.scale * factors, linear, details=details)


def _cost(pulls: Floats, coefficients: Floats, root: Floats) -> float:
    """χ² plus the penalty of a prior whose covariance has this Cholesky factor."""
    penalty = solve_triangular(root, coefficients, lower=True, check_finite=False)
    return float(pulls @ pulls + penalty @ penalty)
