"""The built-in unfolding methods."""

from dis_framework import Factories, Lazy, hookimpl


@hookimpl
def disfw_unfolders() -> Factories:
    return {
        "tikhonov": Lazy(f"{__name__}.tikhonov:Tikhonov"),
        "bayes": Lazy(f"{__name__}.bayes:Bayes"),
        "svd": Lazy(f"{__name__}.svd:Svd"),
        "poisson": Lazy(f"{__name__}.poisson:Poisson"),
        "bin-by-bin": Lazy(f"{__name__}.bin_by_bin:BinByBin"),
    }
