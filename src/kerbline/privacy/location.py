"""The two-dimensional Laplace mechanism, as pure JAX functions for simulation.

Positions have shape (..., 2). Epsilon is per 100 m, and is one number or one for each position.
It may be traced; if it is infinite, there is no noise.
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
from kerbline.privacy.scale import UNIT_M, scale_m

Positions = Float[Array, "*cars 2"]
Cost = Callable[[Positions], Float[Array, ""]]


def perturb(position_m: ArrayLike, epsilon: ArrayLike, *, key: PRNGKeyArray) -> Positions:
    """One noisy report of each position. The key gives the noise away: this is for simulation."""
    position_m = jnp.asarray(position_m)
    if not isinstance(position_m, jax.core.Tracer) and not np.isfinite(position_m).all():
        raise InputError("position_m must be finite, but holds NaN or infinity.")
    noise = jax.random.laplace(key, position_m.shape)
    return position_m + noise * _scales_m(epsilon, position_m)


def cheapest_of(
    position_m: ArrayLike, epsilon: ArrayLike, cost: Cost, draws: int, *, key: PRNGKeyArray
) -> Positions:
    """The cheapest of several draws that share epsilon. `cost` must not use true positions."""

    def shared(position_m: ArrayLike, epsilon: ArrayLike, *, key: PRNGKeyArray) -> Positions:
        return perturb(position_m, _checked(epsilon) / draws, key=key)

    return cheapest_of_printed(position_m, epsilon, cost, draws, key=key, mechanism=shared)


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
    if draws < 1:
        raise InputError(f"draws must be at least 1, not {draws}.")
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
    epsilon = epsilon_of_printed(_checked(epsilon), side_m)
    return perturb(position_m, epsilon, key=key).clip(0, side_m)


def kl_divergence(a_m: ArrayLike, b_m: ArrayLike, epsilon: ArrayLike) -> Float[Array, "*cars"]:
    """In nats, between the reports of two positions. Clipping to a box around both keeps it."""
    apart_m = jnp.abs(jnp.subtract(a_m, b_m))
    t = apart_m / _scales_m(epsilon, apart_m)
    return (t + jnp.expm1(-t)).sum(-1)


def error_quantile_m(probability: float, epsilon: float) -> float:
    """The distance from the true position within which this share of reports falls."""
    if not 0 < probability < 1:
        raise InputError(f"probability must lie between 0 and 1, not {probability}.")

    def beyond(radius: float) -> float:
        def along(angle: float) -> float:
            decay = math.cos(angle) + math.sin(angle)
            return (1 + radius * decay) * math.exp(-radius * decay) / decay**2

        return integrate.quad(along, 0, math.pi / 2)[0]

    radius = optimize.brentq(lambda radius: 1 - beyond(radius) - probability, 0, 50)
    return radius * scale_m(_checked(epsilon))


def _scales_m(epsilon: ArrayLike, position_m: Array) -> Positions:
    if position_m.shape[-1:] != (2,):
        raise InputError(f"position_m must have shape (..., 2), not {position_m.shape}.")
    return jnp.broadcast_to(scale_m(jnp.asarray(_checked(epsilon)))[..., None], position_m.shape)


def _checked(epsilon: Any) -> Any:
    if not isinstance(epsilon, jax.core.Tracer) and not np.all(np.asarray(epsilon) > 0):
        raise InputError(f"epsilon must be above 0, not {np.min(epsilon):g}.")
    return epsilon
