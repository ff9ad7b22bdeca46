"""Which servers a task goes to, and when they finish it.

A task has two sides: a roadside unit, then a parked car. A server shares its airtime, and then its
CPU, among a slot's parts in proportion to their sizes, so those parts finish together. That keeps
the cost convex in the splits. An empty part is the limit of a small one, and waits like the rest.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from kerbline.parked import beliefs, links
from kerbline.parked.beliefs import Places
from kerbline.parked.scenario import Scenario
from kerbline.parked.scene import Scene, Tasks
from kerbline.world.radio import watts

RSU, CAR = range(2)

Seats = Float[Array, "seats"]
Sides = Float[Array, "2 seats"]


class Servers(NamedTuple):
    """The roadside units, then the parked cars."""

    places: Places
    cpu_hz: Float[Array, "servers"]
    bandwidth_hz: Float[Array, "servers"]
    capacitance_f: Float[Array, "servers"]


class Routes(NamedTuple):
    """What each whole task would take, alone, on each side."""

    server: Int[Array, "2 seats"]
    air_s: Sides
    cpu_s: Sides
    energy_j: Sides
    to_cars: Bool[Array, ""]  # false while all work must go to the roadside units


class Backlog(NamedTuple):
    """When each server will have received, and computed, its earlier work."""

    air_s: Float[Array, "servers"]
    cpu_s: Float[Array, "servers"]


class Served(NamedTuple):
    finish_s: Sides
    energy_j: Sides
    busy: Backlog  # from the start of this slot


def servers(scenario: Scenario, scene: Scene, cars: Places) -> Servers:
    rsu, parking = scenario.rsu, scenario.parking
    roadside = np.arange(rsu.count + parking.bays) < rsu.count
    return Servers(
        jax.tree.map(lambda *both: jnp.concatenate(both), beliefs.exactly(scene.rsus_m), cars),
        jnp.concatenate([scene.rsus_hz, scene.cars.cpu_hz]),
        jnp.where(roadside, rsu.bandwidth_hz, parking.bandwidth_hz),
        jnp.where(roadside, rsu.capacitance_f, parking.capacitance_f),
    )


def offers(
    scenario: Scenario, tasks: Tasks, users: Places, to: Servers
) -> tuple[Array, Array, Array]:
    """The airtime, CPU time and energy of whole tasks. Users broadcast against servers."""
    snr = links.signal_to_noise(
        scenario.links, beliefs.squared_m2(users, to.places), to.bandwidth_hz
    )
    if scenario.printed.interference:
        snr = links.with_interference(snr.T, tasks.present.T).T
    air_s = tasks.size_bits * links.seconds_per_bit(snr, to.bandwidth_hz)
    compute_j = to.capacitance_f * to.cpu_hz**2 * tasks.cycles
    return air_s, tasks.cycles / to.cpu_hz, compute_j + watts(scenario.links.power_dbm) * air_s


def assign(
    scenario: Scenario, scene: Scene, users: Places, backlog: Backlog
) -> Int[Array, "2 seats"]:
    """Each task in turn takes the servers at which half of it would add least cost."""
    rsus, weights = scenario.rsu.count, scenario.cost
    every = servers(scenario, scene, scene.cars.places)
    closed = jnp.append(jnp.zeros(rsus), jnp.where(scene.cars.present, 0.0, jnp.inf))

    def place(queues: tuple[Array, Array], user: tuple[Tasks, Places]) -> tuple[tuple, Array]:
        (load_s, waiting), (task, where) = queues, user
        air_s, cpu_s, energy_j = offers(scenario, task, where, every)
        half_s, half_j = (air_s + cpu_s) / 2, energy_j / 2
        added = weights.per_s * (load_s + (waiting + 1) * half_s) + weights.per_j * half_j + closed
        both = jnp.stack([added[:rsus].argmin(), rsus + added[rsus:].argmin()])
        number = jnp.arange(len(added))
        taken = task.present & ((number == both[RSU]) | (number == both[CAR]))
        return (load_s + taken * half_s, waiting + taken), both

    return jax.lax.scan(place, (backlog.cpu_s, jnp.zeros_like(closed)), (scene.tasks, users))[1].T


def routes(
    scenario: Scenario, scene: Scene, users: Places, cars: Places, server: Array, to_cars: Array
) -> Routes:
    chosen = jax.tree.map(lambda each: each[server], servers(scenario, scene, cars))
    tasks, users = jax.tree.map(lambda seats: seats[None], (scene.tasks, users))
    return Routes(server, *offers(scenario, tasks, users, chosen), to_cars)


def pooled(scenario: Scenario, routes: Routes, values: Sides) -> Float[Array, "servers"]:
    return jnp.zeros(scenario.queues).at[routes.server].add(values, mode="promise_in_bounds")


def shares(routes: Routes, split: Seats) -> Sides:
    split = jnp.where(routes.to_cars, split, 1.0)
    return jnp.stack([split, 1 - split])


def serve(scenario: Scenario, routes: Routes, backlog: Backlog, split: Seats) -> Served:
    share = shares(routes, split)
    air_s = backlog.air_s + pooled(scenario, routes, share * routes.air_s)
    cpu_s = jnp.maximum(air_s, backlog.cpu_s) + pooled(scenario, routes, share * routes.cpu_s)
    used = jnp.stack([True, routes.to_cars])[:, None]
    return Served(used * cpu_s[routes.server], share * routes.energy_j, Backlog(air_s, cpu_s))


def redo(
    scenario: Scenario, routes: Routes, split: Seats, served: Served, leaves_in_s: Array
) -> tuple[Served, Bool[Array, "seats"]]:
    """A part whose car leaves too soon is sent again, to its user's roadside unit."""
    rsu, car = routes.server
    gone_s = leaves_in_s[car - scenario.rsu.count]
    lost = shares(routes, split)[CAR] * (gone_s < served.finish_s[CAR])
    again_s = jnp.zeros(scenario.queues).at[rsu].add(lost * (routes.air_s + routes.cpu_s)[RSU])
    redone_s = jnp.maximum(gone_s, served.finish_s[RSU]) + again_s[rsu]
    finish_s = served.finish_s.at[CAR].set(jnp.where(lost > 0, redone_s, served.finish_s[CAR]))
    energy_j = served.energy_j.at[RSU].add(lost * routes.energy_j[RSU])
    busy = served.busy._replace(cpu_s=served.busy.cpu_s + again_s)
    return Served(finish_s, energy_j, busy), lost > 0


def carried(scenario: Scenario, busy: Backlog, following: Scene) -> Backlog:
    """What is left when the next slot begins.

    Work that has outlived every deadline is dropped, and a car that leaves takes its queue with it.
    """
    if scenario.printed.enabled:
        return jax.tree.map(jnp.zeros_like, busy)
    kept = jnp.append(jnp.ones(scenario.rsu.count), following.cars.stayed)
    longest_s = scenario.tasks.deadline_s[1]
    return Backlog(
        *(kept * (jnp.minimum(end_s, longest_s) - scenario.slot_s).clip(0) for end_s in busy)
    )
