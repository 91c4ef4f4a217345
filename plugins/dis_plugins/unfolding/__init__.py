"""The built-in unfolding methods."""

from dis_framework import Factories, Lazy, hookimpl


@hookimpl
def disfw_unfolders() -> Factories:
    return {
        "tikhonov": Lazy(f"{__name__}.tikhonov:Tikhonov"),
    }
