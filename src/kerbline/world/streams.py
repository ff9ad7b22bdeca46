"""Independent random streams from one seed."""

from enum import IntEnum

import jax
from jaxtyping import PRNGKeyArray


class Purpose(IntEnum):
    TRAINING = 0
    TUNING = 1
    HELD_OUT = 2
    POLICY = 3
    LIMITS = 4


def stream(seed: int, purpose: Purpose) -> PRNGKeyArray:
    # On a CPU, Philox compiles several times faster than JAX's default generator.
    return jax.random.fold_in(jax.random.key(seed, impl="philox4x32"), purpose.value)
