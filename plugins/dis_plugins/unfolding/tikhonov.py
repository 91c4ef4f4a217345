"""Tikhonov-regularised least squares, as in TUnfold: S. Schmitt, JINST 7 (2012) T10003."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from dis_framework import Floats, InputError, Problem, Solution

from .least_squares import Fit, Normal
from .regularisation import Kind, check_tau, damping, operator

MAX_POINTS = 1_000


@dataclass(frozen=True)
class Tikhonov:
    """Least squares. With a tau, or a way to choose one, the defaults are those of TUnfoldDensity.

    With tau="auto", only modes that the data cannot measure are damped, and their bias is in the error.
    """

    tau: float | Literal["auto", "lcurve", "rho_avg", "sure"] = "auto"
    regularisation: Kind = "curvature"
    area: bool = True
    density: bool = True
    spacing: bool = True
    bias_scale: float = 0.0  # x₀ as a multiple of the simulation's spectrum
    bias: list[float] | None = None  # or x₀ itself, for each regular bin
    weights: Literal["observed", "expected"] = "observed"
    points: int = 30
    tau_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        check_tau(self.tau)
        if self.tau == "auto" and (given := [k for k, v in vars(self).items() if v != getattr(Tikhonov, k)]):
            raise InputError(f"{given[0]} needs a tau: a number, 'lcurve', 'rho_avg' or 'sure'")
        if not 8 <= self.points <= MAX_POINTS:
            raise InputError(f"a scan takes 8 to {MAX_POINTS:,} points, not {self.points:,}")
        if self.tau_range and not 0 < self.tau_range[0] < self.tau_range[1] < 1e100:
            raise InputError(f"tau_range must be two rising, positive numbers, not {self.tau_range}")
        if self.bias is not None and self.bias_scale:
            raise InputError("give either bias or bias_scale")
        if not np.isfinite([self.bias_scale, *(self.bias or [])]).all():
            raise InputError("bias and bias_scale must be finite")

    def __call__(self, problem: Problem) -> Solution:
        if self.tau == "auto":
            return _damped(problem)
        fit = self._fit(problem)
        if isinstance(self.tau, str):
            from .scans import choose_tau

            tau, scan = choose_tau(fit, self.tau, self.points, self.tau_range)
        else:
            tau, scan = self.tau, None
        return replace(fit.solve(tau), repeat=partial(self._values, tau), settings={"tau": tau}, scan=scan)

    def _fit(self, problem: Problem) -> Fit:
        variances = problem.variances if self.weights == "observed" else problem.expected_variances
        penalty = operator(problem, self.regularisation, self.density, self.spacing)
        return Fit(Normal.of(problem, variances, correlated=True), penalty, self._centre(problem), self.area)

    def _values(self, tau: float, problem: Problem) -> Floats:
        return self._fit(problem).values(tau)

    def _centre(self, problem: Problem) -> Floats:
        if self.bias is None:
            return self.bias_scale * problem.generated
        if len(self.bias) != len(problem.truth):
            raise InputError(f"bias has {len(self.bias)} values for {len(problem.truth)} particle-level bins")
        return np.pad(np.array(self.bias, dtype=np.float64), 1)[problem.columns]


def _damped(problem: Problem) -> Solution:
    normal = Normal.of(problem, problem.expected_variances)
    penalty = damping(problem, normal.information)
    solution = Fit(normal, penalty, problem.pilot, area=False).solve(1.0)
    assert solution.stationary is not None
    del normal  # a large one fills much of the memory
    influence = solution.stationary[0] @ -penalty.T @ penalty
    influence.flat[:: len(influence) + 1] += 1
    return replace(
        solution,
        influence=influence,
        pulled_towards=problem.pilot if len(penalty) else None,
        repeat=partial(_damped_values, penalty),
        tau=None if len(penalty) else 0.0,
        details={"damped_modes": len(penalty)},
    )


def _damped_values(penalty: Floats, problem: Problem) -> Floats:
    """The pilot follows the inputs, so that a systematic moves the damped modes too."""
    return Fit(Normal.of(problem, problem.expected_variances), penalty, problem.pilot, area=False).values(1.0)
