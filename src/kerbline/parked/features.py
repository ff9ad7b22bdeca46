"""What the networks see. Nearly all are ratios, so that one network suits any number of users."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from kerbline.parked import beliefs, cost, env, offloading
from kerbline.parked.beliefs import Places
from kerbline.parked.committing import Burden
from kerbline.parked.env import Observation
from kerbline.parked.offloading import CAR, RSU, Backlog, Routes, Seats, Sides
from kerbline.parked.scenario import Scenario
from kerbline.parked.scene import Tasks

OF_TASK, OF_SPLIT, OF_USER, OF_OPTION = 11, 9, 5, 4
TINY = 1e-9
AIRTIME_SPREAD = 0.3  # of one link, as a share of what is expected


class View(NamedTuple):
    """The part of an observation that the networks use, which is all that the replay keeps."""

    tasks: Tasks
    routes: Routes
    backlog: Backlog
    users: Places
    allowed: Seats  # the largest epsilon that each user could be granted
    unspent: Seats
    foreseen: Burden
    of_tasks: Float[Array, "seats features"]
    sharing: Sides  # how many tasks are at the same server


def view(scenario: Scenario, seen: Observation) -> View:
    tasks, routes = seen.scene.tasks, seen.routes
    sharing = _together(scenario, tasks, routes, jnp.ones_like(routes.air_s))
    return View(
        *(tasks, routes, seen.backlog, seen.users),
        allowed=env.granted(scenario, seen, jnp.full_like(seen.unspent, jnp.inf)),
        unspent=seen.unspent,
        foreseen=seen.plan.foreseen,
        of_tasks=_of_tasks(scenario, seen, sharing),
        sharing=sharing,
    )


def of_splits(scenario: Scenario, seen: View, split: Seats) -> Float[Array, "seats features"]:
    """What the planner expects of these splits, and which way each would rather move."""
    tasks, routes, weights = seen.tasks, seen.routes, scenario.cost
    served = offloading.serve(scenario, routes, seen.backlog, split)
    (rsu_s, car_s), whole_s = served.finish_s, routes.air_s + routes.cpu_s
    doubt_s = spread_s(scenario, seen, split)
    car_is_last = jax.nn.sigmoid(1.7 * (car_s - rsu_s) / doubt_s)  # near the normal distribution
    waiting = _together(scenario, tasks, routes, jnp.stack([1 - car_is_last, car_is_last]))
    price = weights.per_s * waiting * whole_s + weights.per_j * routes.energy_j
    pull = (price[CAR] - price[RSU]) / (weights.per_s * seen.sharing[CAR] * whole_s[CAR] + TINY)

    def at_the_car(values: Seats) -> Seats:
        return _together(scenario, tasks, routes, values[None])[CAR]

    free = split * (1 - split) + 0.02  # to move either way
    return _columns(
        tasks,
        2 * split - 1,
        4 * (car_s - rsu_s) / (car_s + rsu_s + TINY),
        4 * pull,
        8 * (pull - at_the_car(free * pull) / at_the_car(free)),
        2 * car_is_last - 1,
        4 * car_is_last * (1 - car_is_last),
        AIRTIME_SPREAD * (1 - split) * routes.air_s[CAR] / doubt_s,
        jnp.maximum(rsu_s, car_s) / (tasks.deadline_s + TINY),
        (served.energy_j[CAR] / scenario.tasks.energy_limit_j - 0.8).clip(0) * 5,
    )


def spread_s(scenario: Scenario, seen: View, split: Seats) -> Seats:
    """Roughly how wrong the planner may be about the gap between a task's two finishing times."""
    air_s = offloading.shares(seen.routes, split) * seen.routes.air_s
    return AIRTIME_SPREAD * jnp.sqrt(
        jnp.add(*_together(scenario, seen.tasks, seen.routes, air_s**2))
    )


def of_users(
    scenario: Scenario, seen: View, variance_m2: Seats, unspent: Seats
) -> Float[Array, "seats features"]:
    """What a report would be worth depends on the doubt, the budget, the place and the load."""
    off_centre = jnp.abs(2 * seen.users.xy_m / scenario.traffic.area_side_m - 1)
    load = seen.tasks.number / scenario.rsu.count / 25
    usual = (seen.tasks.present * seen.users.variance_m2).sum() / seen.tasks.number
    return jnp.stack(
        [
            4 * _doubt(scenario, variance_m2) - 3,
            4 * _doubt(scenario, variance_m2 - usual),
            2 * jnp.exp(-unspent / scenario.privacy.epsilon / 5),
            jnp.add(*off_centre.T),
            jnp.full_like(unspent, jnp.log1p(load)),
        ],
        axis=1,
    )


def of_options(scenario: Scenario, foreseen: Burden) -> Float[Array, "sizes blocks features"]:
    sizes, blocks = foreseen.delay_s.shape
    size, block = jnp.meshgrid(
        jnp.linspace(-1, 1, sizes), jnp.linspace(-1, 1, blocks), indexing="ij"
    )
    costs = cost.of_records(scenario, foreseen) + TINY
    for_energy = scenario.cost.per_j * foreseen.energy_j / costs
    return jnp.stack([size, block, costs.min() / costs, for_energy], axis=-1)


def _of_tasks(
    scenario: Scenario, seen: Observation, sharing: Sides
) -> Float[Array, "seats features"]:
    tasks, routes, weights = seen.scene.tasks, seen.routes, scenario.cost
    whole_s = routes.air_s + routes.cpu_s + TINY
    total_s = _together(scenario, tasks, routes, whole_s)
    saved = weights.per_j * (routes.energy_j[RSU] - routes.energy_j[CAR])
    return _columns(
        tasks,
        jnp.log(total_s[CAR] / total_s[RSU]),
        jnp.log(whole_s[CAR] / whole_s[RSU]) - 1,
        *jnp.log(whole_s * sharing / total_s),
        *(1 / sharing),
        saved / (weights.per_s * whole_s[CAR] * sharing[CAR] + TINY),
        routes.air_s[CAR] / whole_s[CAR],
        routes.energy_j[CAR] / scenario.tasks.energy_limit_j,
        1 / (1 / total_s[CAR] + 1 / total_s[RSU]) / (tasks.deadline_s + TINY),
        _doubt(scenario, seen.users.variance_m2),
    )


def _together(scenario: Scenario, tasks: Tasks, routes: Routes, values: Sides) -> Sides:
    """For each task and side, the sum over all the tasks at that server."""
    return offloading.pooled(scenario, routes, tasks.present[None] * values)[routes.server] + TINY


def _doubt(scenario: Scenario, variance_m2: Seats) -> Seats:
    """1 for a user that could be anywhere."""
    return variance_m2 / beliefs.anywhere(scenario, ()).variance_m2


def _columns(tasks: Tasks, *columns: Seats) -> Float[Array, "seats features"]:
    return jnp.where(tasks.present[:, None], jnp.stack(columns, axis=1).clip(-5, 5), 0.0)
