"""From a run's sums to its result. `evaluation.evaluate` shows the steps in their order."""
