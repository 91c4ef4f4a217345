"""Neural networks: `dnn`, which learns from simulation, and `onnx`, which runs a model trained elsewhere."""

from .learner import NetworkLearner

__all__ = ["NetworkLearner"]
