"""Where the planner thinks that vehicles are. True positions go in; only reports come out."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from kerbline.parked.scenario import LEAST_EPSILON, Scenario
from kerbline.privacy import location

TYPICAL_SPEED_M_S = 8.0


class Places(NamedTuple):
    xy_m: Float[Array, "*nodes 2"]
    variance_m2: Float[Array, "*nodes"]  # of each axis

    def at(self, index: Any) -> "Places":
        return Places(self.xy_m[index], self.variance_m2[index])


def exactly(xy_m: Float[Array, "*nodes 2"]) -> Places:
    return Places(xy_m, jnp.zeros(xy_m.shape[:-1]))


def anywhere(scenario: Scenario, shape: tuple[int, ...]) -> Places:
    side_m = scenario.traffic.area_side_m
    return Places(jnp.full((*shape, 2), side_m / 2, float), jnp.full(shape, side_m**2 / 12, float))


def squared_m2(first: Places, second: Places) -> Array:
    """The expected square of the distance."""
    east_m, north_m = (first.xy_m[..., axis] - second.xy_m[..., axis] for axis in (0, 1))
    return east_m**2 + north_m**2 + 2 * (first.variance_m2 + second.variance_m2)


def gain(variance_m2: Array, epsilon: Array) -> Array:
    """The weight that a Kalman filter gives a new report, and the share of doubt that it ends."""
    evidence = variance_m2 * epsilon**2
    return evidence / (evidence + 2 * location.scale_m(1.0) ** 2)


def noise_m(shape: tuple[int, ...], *, key: PRNGKeyArray) -> Float[Array, "*nodes 2"]:
    """For an epsilon of 1. It scales inversely, so it can be drawn before epsilon is chosen."""
    return location.perturb(jnp.zeros((*shape, 2)), 1.0, key=key)


def reported(
    scenario: Scenario, before: Places, true_m: Array, noise_m: Array, epsilon: Array
) -> Places:
    """After each vehicle with an epsilon above 0 has sent one report."""
    side_m, safe = scenario.traffic.area_side_m, jnp.maximum(epsilon, LEAST_EPSILON)[..., None]
    if scenario.printed.enabled:  # eq. 8
        report_m = true_m + noise_m / location.epsilon_of_printed(safe, side_m)
        return exactly(report_m.clip(0, side_m))
    report_m, weight = true_m + noise_m / safe, gain(before.variance_m2, epsilon)
    xy_m = before.xy_m + weight[..., None] * (report_m - before.xy_m)
    return Places(xy_m.clip(0, side_m), (1 - weight) * before.variance_m2)


def known(scenario: Scenario, believed: Places, true_m: Array) -> Places:
    """Without privacy, the planner is simply told."""
    exposed = scenario.privacy.exposed > 0
    return jax.tree.map(lambda *both: jnp.where(exposed, *both), exactly(true_m), believed)


def a_slot_later(scenario: Scenario, places: Places, stayed: Bool[Array, "seats"]) -> Places:
    """Moving users are forgotten in about the time that it takes to cross half the area."""
    unknown = anywhere(scenario, stayed.shape)
    memory_s = scenario.traffic.area_side_m / 2 / TYPICAL_SPEED_M_S
    kept = stayed * (1.0 if scenario.printed.enabled else jnp.exp(-scenario.slot_s / memory_s))
    xy_m = unknown.xy_m + kept[:, None] * (places.xy_m - unknown.xy_m)
    return Places(xy_m, kept**2 * places.variance_m2 + (1 - kept**2) * unknown.variance_m2)
