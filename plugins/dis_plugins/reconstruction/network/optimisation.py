"""Gradient descent: the only module that imports JAX."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from dis_framework import InputError

from .layers import Layers, forward
from .presets import Preset

ONE_SIGMA = math.erf(math.sqrt(0.5))
WIDTH_SHARE = 0.3  # of the loss
MIN_STEPS = 32  # in an epoch; a small sample gets small batches


class Examples(NamedTuple):
    inputs: Any
    targets: Any
    weights: Any  # one for each target


def _loss(layers: Layers, examples: Examples, preset: Preset) -> Any:
    outputs = forward(jnp, layers, preset.activations(len(layers) - 1), examples.inputs)
    count = examples.targets.shape[1]
    residuals = outputs[:, :count] - examples.targets
    delta: Any = preset.huber_delta
    loss = jnp.zeros(())
    if preset.predicts_width:
        log_widths = outputs[:, count:]
        delta = jnp.clip(delta * jnp.exp(jax.lax.stop_gradient(log_widths)), 1e-3, 5)
        # The pinball loss is least at a quantile, so the width covers 68% whatever the tails are.
        excess = jnp.log(jnp.abs(jax.lax.stop_gradient(residuals)) + 1e-6) - log_widths
        loss = WIDTH_SHARE * jnp.maximum(ONE_SIGMA * excess, (ONE_SIGMA - 1) * excess)
    # Huber's gradient with the value |residual|, so that epochs with different δ can be compared.
    huber = optax.huber_loss(residuals, delta=delta) / delta
    loss += huber + jax.lax.stop_gradient(jnp.abs(residuals) - huber)
    return jnp.mean(examples.weights * loss)


def _optimiser(preset: Preset, steps: Any) -> Any:
    def learning_rate(step: Any) -> Any:
        done = (step + 1) / steps
        return preset.learning_rate * jnp.minimum(20 * done, 1) * jnp.cos(0.5 * jnp.pi * done) ** 2

    if preset.optimiser == "muon":
        return optax.contrib.muon(learning_rate, beta=0.9)
    return optax.adam(learning_rate)


@partial(jax.jit, static_argnames="preset")
def _start(layers: Layers, preset: Preset) -> Any:
    return _optimiser(preset, 1).init(layers)


@partial(jax.jit, static_argnames="preset")
def _epoch(
    layers: Layers, state: Any, batches: Examples, held_out: Examples, steps: int, preset: Preset
) -> Any:
    optimiser = _optimiser(preset, steps)

    def step(carried: Any, batch: Examples) -> Any:
        layers, state = carried
        loss, gradients = jax.value_and_grad(_loss)(layers, batch, preset)
        updates, state = optimiser.update(gradients, state, layers)
        return (optax.apply_updates(layers, updates), state), loss

    (layers, state), losses = jax.lax.scan(step, (layers, state), batches)
    return layers, state, losses.mean(), _loss(layers, held_out, preset)


def _initial(sizes: list[int], rng: np.random.Generator) -> Layers:
    """Outputs start near zero, which is the first estimate."""
    gains = [1.0] * (len(sizes) - 2) + [0.1]
    return [
        (rng.normal(0, gain / math.sqrt(rows), (rows, columns)).astype("f4"), np.zeros(columns, "f4"))
        for gain, (rows, columns) in zip(gains, pairwise(sizes), strict=True)
    ]


def descend(
    sizes: list[int],
    training: Examples,
    validation: Examples,
    preset: Preset,
    patience: int,
    seed: int,
    progress: Callable[[int, int], None],
) -> tuple[Layers, dict[str, list[float]]]:
    """The layers of the epoch with the least validation loss, and both loss curves."""
    rng = np.random.default_rng(seed)
    count = len(training.inputs)
    batches = max(count // preset.batch_size, MIN_STEPS)
    layers = _initial(sizes, rng)
    state, best = _start(layers, preset), layers
    history: dict[str, list[float]] = {"training": [], "validation": []}
    for epoch in range(preset.epochs):
        progress(epoch, preset.epochs)
        order = rng.permutation(count)[: count - count % batches].reshape(batches, -1)
        shuffled = Examples(*(array[order] for array in training))
        layers, state, *losses = _epoch(layers, state, shuffled, validation, batches * preset.epochs, preset)
        if not np.isfinite(losses).all():
            raise InputError(f"the loss is not finite in epoch {epoch + 1}; lower the learning_rate")
        for curve, loss in zip(history.values(), losses, strict=True):
            curve.append(float(loss))
        since_best = epoch - int(np.argmin(history["validation"]))
        if since_best == 0:
            best = layers
        elif since_best >= patience:
            break
    progress(preset.epochs, preset.epochs)
    return [(np.asarray(weights, float), np.asarray(biases, float)) for weights, biases in best], history
