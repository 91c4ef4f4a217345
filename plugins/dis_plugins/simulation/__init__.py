"""The built-in generators and detectors."""

from dis_framework import Factories, Lazy, hookimpl


@hookimpl
def disfw_generators() -> Factories:
    return {
        "lo": Lazy(f"{__name__}.leading_order:LeadingOrder"),
        "pythia": Lazy(f"{__name__}.pythia:Pythia"),
        "pythia-photoproduction": Lazy(f"{__name__}.pythia:Photoproduction"),
    }


@hookimpl
def disfw_detectors() -> Factories:
    return {
        "perfect": Lazy(f"{__name__}.gaussian:Perfect"),
        "zeus-gaussian": Lazy(f"{__name__}.gaussian:GaussianDetector"),
        "h1": Lazy(f"{__name__}.detectors:h1"),
        "zeus": Lazy(f"{__name__}.detectors:zeus"),
        "epic": Lazy(f"{__name__}.detectors:epic"),
        "clas12": Lazy(f"{__name__}.detectors:clas12"),
        "file": Lazy(f"{__name__}.detectors:from_file"),
        "*.toml": Lazy(f"{__name__}.detectors:from_file"),
    }
