"""Eq. 32 in three parts: a task's own work, its record on the chains, and its user's report."""

import jax.numpy as jnp
from jaxtyping import Array

from kerbline.parked import printed
from kerbline.parked.committing import Burden
from kerbline.parked.offloading import Seats, Served
from kerbline.parked.scenario import LEAST_EPSILON, Scenario
from kerbline.parked.scene import Tasks
from kerbline.privacy import location


def delay_s(scenario: Scenario, tasks: Tasks, served: Served) -> Seats:
    finish_s = tasks.present * jnp.maximum(*served.finish_s)
    return (
        tasks.present * printed.delay_s(tasks, finish_s) if scenario.printed.enabled else finish_s
    )


def excess(scenario: Scenario, tasks: Tasks, served: Served) -> Seats:
    """How far eqs. 33-34 are broken, in units of the cost's scales."""
    late_s = jnp.maximum(jnp.maximum(*served.finish_s) - tasks.deadline_s, 0.0)
    over_j = jnp.add(*jnp.maximum(served.energy_j - scenario.tasks.energy_limit_j, 0.0))
    scales = scenario.cost
    return tasks.present * (late_s / scales.delay_scale_s + over_j / scales.energy_scale_j)


def of_tasks(scenario: Scenario, tasks: Tasks, served: Served) -> Seats:
    weights = scenario.cost
    return (
        weights.per_s * delay_s(scenario, tasks, served)
        + weights.per_j * jnp.add(*served.energy_j)
        + weights.violation_weight * excess(scenario, tasks, served)
    )


def of_records(scenario: Scenario, burden: Burden) -> Array:
    return scenario.cost.per_s * burden.delay_s + scenario.cost.per_j * burden.energy_j


def divergence(scenario: Scenario, epsilon: Seats) -> Seats:
    """Eq. 11, between places 100 m apart. In the printed model they are opposite corners."""
    apart_m, safe = jnp.array([[location.UNIT_M, 0.0]]), jnp.maximum(epsilon, LEAST_EPSILON)
    if scenario.printed.enabled:
        side_m = scenario.traffic.area_side_m
        apart_m, safe = jnp.full((1, 2), side_m), location.epsilon_of_printed(safe, side_m)
    return (epsilon > 0) * location.kl_divergence(jnp.zeros((len(epsilon), 2)), apart_m, safe)


def of_reports(scenario: Scenario, epsilon: Seats) -> Seats:
    weights = scenario.cost
    return weights.privacy_weight * divergence(scenario, epsilon) / weights.privacy_scale_nats
