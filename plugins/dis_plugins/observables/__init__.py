"""The built-in observables."""

from dis_framework import Factories, Lazy, hookimpl


@hookimpl
def disfw_observables() -> Factories:
    return {
        "w": Lazy(f"{__name__}.inclusive:HadronicMass"),
        "delta": Lazy(f"{__name__}.inclusive:Delta"),
        "tau1b": Lazy(f"{__name__}.breit:OneJettiness"),
    }
