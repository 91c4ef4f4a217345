"""The kinematic fit `kf`: Bayesian inference of x, y and the radiated energy from E, θ, Σ and T."""

from collections.abc import Mapping
from typing import Any, Literal

from dis_framework import InputError
from dis_framework.plugin.detectors import create_detector
from dis_plugins.simulation.gaussian import GaussianDetector

from .gaussian import GaussianMean, GaussianMode, PaperPrior, check_widths
from .single_event import Posterior, posterior
from .trained import FitLearner

__all__ = ["Posterior", "kinematic_fit", "posterior"]


def kinematic_fit(
    detector: str | Mapping[str, Any] | GaussianDetector | None = None,
    estimator: Literal["mean", "mode"] = "mean",
    prior: PaperPrior | None = None,
    e_gamma_min: float | None = None,
) -> GaussianMean | GaussianMode | FitLearner:
    """The kinematic fit, for a Gaussian detector or trained on simulation.

    Args:
        detector: The Gaussian detector to assume. Without one, the fit is to be trained.
        estimator: The posterior's mean, or its mode as in arXiv:2206.04897.
        prior: For the mode: that paper's photon prior, "I" by default.
        e_gamma_min: For the mode: the least radiated energy, 0.1 GeV by default.

    Example:
        >>> events = disfw.simulate(5, "27.5x920", q2_min=400, detector="zeus-gaussian")
        >>> disfw.reconstruct(events, kinematic_fit("zeus-gaussian")).extras["p_isr"].shape
        (5,)
    """
    if estimator == "mean" and (prior is not None or e_gamma_min is not None):
        raise InputError('prior and e_gamma_min belong to the paper\'s fit; add estimator="mode"')
    if detector is None:
        if estimator == "mode":
            raise InputError('estimator="mode" needs a detector to assume, such as detector="zeus-gaussian"')
        return FitLearner()
    assumed = create_detector(detector)
    if not isinstance(assumed, GaussianDetector):
        raise InputError(
            f"the detector {detector!r} has no Gaussian likelihood; assume zeus-gaussian, or train the fit "
            "on events simulated with it (disfw train)"
        )
    check_widths(assumed)
    if estimator == "mean":
        return GaussianMean(assumed)
    return GaussianMode(
        assumed, prior or "I", GaussianMode.e_gamma_min if e_gamma_min is None else e_gamma_min
    )
