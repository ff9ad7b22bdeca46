"""Perceptrons that act on the last axis."""

from itertools import pairwise

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

SMALL = 0.03  # outputs start near zero


class Dense(eqx.Module):
    """A linear layer over the last axis."""

    weight: Float[Array, "inputs outputs"]
    bias: Float[Array, "outputs"]

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0, *, key: PRNGKeyArray) -> None:
        self.weight = jax.random.normal(key, (inputs, outputs)) * (gain / inputs**0.5)
        self.bias = jnp.zeros(outputs)

    def __call__(self, inputs: Float[Array, "*rows inputs"]) -> Float[Array, "*rows outputs"]:
        outputs = inputs @ self.weight
        return outputs + jnp.broadcast_to(self.bias, outputs.shape)


class Head(eqx.Module):
    """A perceptron. `shared` is added to the first hidden layer of every row."""

    layers: list[Dense]

    def __init__(
        self, inputs: int, hidden: tuple[int, ...], outputs: int, *, key: PRNGKeyArray
    ) -> None:
        *keys, last_key = jax.random.split(key, len(hidden) + 1)
        sizes = zip(pairwise((inputs, *hidden)), keys, strict=True)
        self.layers = [Dense(*size, key=key) for size, key in sizes]
        self.layers.append(Dense(hidden[-1], outputs, SMALL, key=last_key))

    def __call__(self, inputs: Array, shared: Array | float = 0.0) -> Array:
        signal = self.layers[0](inputs) + shared
        for layer in self.layers[1:]:
            signal = layer(jax.nn.relu(signal))
        return signal
