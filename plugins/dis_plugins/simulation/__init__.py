"""The built-in generators and detectors."""

from dis_framework import Factories, Lazy, hookimpl


@hookimpl
def disfw_generators() -> Factories:
    return {"lo": Lazy(f"{__name__}.leading_order:LeadingOrder")}


@hookimpl
def disfw_detectors() -> Factories:
    return {
        "perfect": Lazy(f"{__name__}.gaussian:Perfect"),
        "zeus-gaussian": Lazy(f"{__name__}.gaussian:GaussianDetector"),
    }
