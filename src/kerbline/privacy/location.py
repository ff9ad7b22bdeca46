"""The two-dimensional Laplace mechanism, as pure JAX functions for simulation.

Epsilon is per 100 m: no report is more than exp(epsilon * d / 100 m) times as likely from one
position as from another d metres away, in any direction. Positions have shape (..., 2), and
epsilon is one number or one for each position. It may be traced; if infinite, it adds no noise.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from scipy import integrate, optimize

from kerbline.errors import InputError

UNIT_M = 100.0

Positions = Float[Array, "*cars 2"]
Cost = Callable[[Positions], Float[Array, ""]]


def scale_m(epsilon: Any) -> Any:
    """The Laplace scale of each axis.

    A step along the diagonal moves the two axes by sqrt(2) times its length in all, so the scale
    is that much wider than 100 m / epsilon.
    """
    if not isinstance(epsilon, jax.core.Tracer) and not np.all(np.asarray(epsilon) > 0):
        raise InputError(f"epsilon must be above 0, not {np.min(epsilon):g}.")
    return math.sqrt(2) * UNIT_M / epsilon


def perturb(position_m: ArrayLike, epsilon: ArrayLike, *, key: PRNGKeyArray) -> Positions:
    """One noisy report of each position. The key gives the noise away: this is for simulation."""
    position_m = jnp.asarray(position_m)
    noise = jax.random.laplace(key, position_m.shape)
    return position_m + noise * _scales_m(epsilon, position_m)


def cheapest_of(
    position_m: ArrayLike, epsilon: ArrayLike, cost: Cost, draws: int, *, key: PRNGKeyArray
) -> Positions:
    """The cheapest of several draws that share epsilon. `cost` must not use true positions."""
    return cheapest_of_printed(position_m, epsilon / draws, cost, draws, key=key)


def cheapest_of_printed(
    position_m: ArrayLike,
    epsilon: ArrayLike,
    cost: Cost,
    draws: int,
    *,
    key: PRNGKeyArray,
    mechanism: Callable[..., Positions] = perturb,
) -> Positions:
    """The paper's Algorithm 1. Every draw gets all of epsilon, so it spends `draws` times that."""
    keys = jax.random.split(key, draws)
    reports_m = jax.vmap(lambda key: mechanism(position_m, epsilon, key=key))(keys)
    return reports_m[jnp.argmin(jax.vmap(cost)(reports_m))]


def epsilon_of_printed(epsilon: Any, side_m: float) -> Any:
    """The paper's epsilon, which spans a whole square from corner to corner, per 100 m."""
    return epsilon * UNIT_M / (math.sqrt(2) * side_m)


def perturb_printed(
    position_m: ArrayLike, epsilon: ArrayLike, side_m: float, *, key: PRNGKeyArray
) -> Positions:
    """The paper's eq. 8: noise of scale 2 * side / epsilon, clipped to the square [0, side]."""
    return perturb(position_m, epsilon_of_printed(epsilon, side_m), key=key).clip(0, side_m)


def kl_divergence(a_m: ArrayLike, b_m: ArrayLike, epsilon: ArrayLike) -> Float[Array, "*cars"]:
    """In nats, between the reports of two positions. Clipping to a box around both keeps it."""
    apart_m = jnp.abs(jnp.subtract(a_m, b_m))
    t = apart_m / _scales_m(epsilon, apart_m)
    return (t + jnp.expm1(-t)).sum(-1)


def error_quantile_m(probability: float, epsilon: float) -> float:
    """The distance from the true position within which this share of reports falls."""

    def beyond(radius: float) -> float:
        def along(angle: float) -> float:
            decay = math.cos(angle) + math.sin(angle)
            return (1 + radius * decay) * math.exp(-radius * decay) / decay**2

        return integrate.quad(along, 0, math.pi / 2)[0]

    return scale_m(epsilon) * optimize.brentq(lambda r: 1 - beyond(r) - probability, 0, 50)


def _scales_m(epsilon: ArrayLike, position_m: Array) -> Positions:
    return jnp.broadcast_to(jnp.asarray(scale_m(epsilon))[..., None], position_m.shape)
