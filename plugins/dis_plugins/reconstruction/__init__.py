"""The built-in reconstruction methods."""

from dis_framework import Factories, Lazy, hookimpl

CLASSICAL = {
    "el": "Electron",
    "jb": "JacquetBlondel",
    "da": "DoubleAngle",
    "sigma": "Sigma",
    "esigma": "ElectronSigma",
    "mixed": "Mixed",
    "isigma": "IndependentSigma",
    "ida": "IndependentDoubleAngle",
}


@hookimpl
def disfw_reconstructions() -> Factories:
    return {name: Lazy(f"{__name__}.classical:{method}") for name, method in CLASSICAL.items()} | {
        "kf": Lazy(f"{__name__}.fit:kinematic_fit"),
        "dnn": Lazy(f"{__name__}.network:NetworkLearner"),
        "onnx": Lazy(f"{__name__}.network.onnx_model:OnnxModel"),
    }
