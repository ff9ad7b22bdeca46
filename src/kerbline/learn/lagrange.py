"""The Lagrange multiplier of one constraint.

Projected ascent alone overshoots and oscillates. A proportional term damps it (Stooke, Achiam and
Abbeel, 2020).
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from kerbline.learn.config import Training

SMOOTHING = 0.025


class Multiplier(NamedTuple):
    value: Float[Array, ""]
    integral: Float[Array, ""]
    excess: Float[Array, ""]  # a running mean of the cost less its limit


def init(training: Training) -> Multiplier:
    start = training.multiplier_start
    return Multiplier(jnp.float32(start), jnp.float32(start), jnp.float32(0))


def update(training: Training, multiplier: Multiplier, excess: Float[Array, ""]) -> Multiplier:
    """`excess` must come from the present policy: replayed costs lag behind it."""
    excess = multiplier.excess + SMOOTHING * (excess - multiplier.excess)
    integral = jnp.maximum(multiplier.integral + training.multiplier_rate * excess, 0.0)
    value = jnp.maximum(integral + training.multiplier_gain * excess, 0.0)
    return Multiplier(value, integral, excess)
