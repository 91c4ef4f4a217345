"""The built-in theories."""

from dis_framework import Factories, Lazy, hookimpl


@hookimpl
def disfw_theories() -> Factories:
    return {
        "allm97": Lazy(f"{__name__}.allm:Allm97"),
        "herapdf2.0": Lazy(f"{__name__}.table:herapdf"),
        "lhapdf": Lazy(f"{__name__}.lhapdf:lhapdf"),
    }


@hookimpl
def disfw_polarised_models() -> Factories:
    return {"e155": Lazy(f"{__name__}.e155:E155")}
