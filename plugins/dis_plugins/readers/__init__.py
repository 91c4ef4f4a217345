"""The built-in readers."""

from dis_framework import Factories, Lazy, hookimpl


@hookimpl
def disfw_readers() -> Factories:
    return {"native": Lazy(f"{__name__}.native:NativeReader"), "flat": Lazy(f"{__name__}.flat:FlatReader")}
