"""The paper's own equations, for `parked-paper`. docs/papers/parked.md states the reading."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from kerbline.parked import offloading
from kerbline.parked.beliefs import Places
from kerbline.parked.offloading import Routes, Seats
from kerbline.parked.scenario import Cost, Scenario
from kerbline.parked.scene import Scene, Tasks
from kerbline.world.radio import watts


def routes(scenario: Scenario, scene: Scene, users: Places, to_cars: Array) -> Routes:
    """Eqs. 13-16: the slowest server sets the time, and every server is charged the whole part."""
    every = offloading.servers(scenario, scene, scene.cars.places)
    rows = jax.tree.map(lambda servers: servers[:, None], every)
    tasks, users = jax.tree.map(lambda seats: seats[None], (scene.tasks, users))
    air_s, cpu_s, energy_j = offloading.offers(scenario, tasks, users, rows)
    rsus = jnp.arange(len(air_s)) < scenario.rsu.count
    sides = jnp.stack([rsus, ~rsus & jnp.append(rsus[: scenario.rsu.count], scene.cars.present)])
    slowest = jnp.where(sides[..., None], (air_s + cpu_s)[None], -1.0).argmax(axis=1)
    air_s, cpu_s = (jnp.take_along_axis(table, slowest, axis=0) for table in (air_s, cpu_s))
    own = jnp.arange(scenario.queues).reshape(2, -1)
    return Routes(own, air_s, cpu_s, sides @ energy_j, to_cars)


def hotstuff(
    scenario: Scenario,
    bit_s: Float[Array, "nodes"],
    cpu_hz: Float[Array, "nodes"],
    capacitance_f: float,
    replica: Bool[Array, "nodes"],
    block_records: Array,
) -> tuple[Array, Array]:
    """Eqs. 17-23 and 25-26: the delay and energy of one block. Node 0 is the primary."""
    sigma, theta = scenario.consensus.signature_cycles, scenario.printed.mac_cycles
    checking = block_records * (sigma + theta)
    votes = (2 * (replica.sum() // 3) + 1) * theta
    # New-view, prepare, then pre-commit, commit and decide.
    primary = (checking + sigma + votes) + (sigma + theta) + 3 * (2 * sigma + votes)
    others = (sigma + theta) + (checking + 2 * sigma + 2 * theta) + 2 * (2 * sigma + 2 * theta)
    cycles = (replica * others).at[0].set(primary)
    copy_s = replica * bit_s * block_records * (8.0 * scenario.consensus.record_bytes)
    delay_s = primary / cpu_hz[0] + (replica * others / cpu_hz).max() + 8 * copy_s.max()
    compute_j = (capacitance_f * cpu_hz**2 * cycles).sum()
    return delay_s, compute_j + 8 * copy_s.sum() * watts(scenario.links.power_dbm)


def delay_s(tasks: Tasks, finish_s: Seats) -> Seats:
    """Eqs. 31-32: the makespan, divided by the number of users."""
    return jnp.broadcast_to(finish_s.max() / tasks.number, finish_s.shape)


def reward(weights: Cost, energy_j: Array, delay_s: Array, divergence: Array) -> Array:
    """Eq. 38. Eq. 37 is the same function of the energy and delay of consensus alone."""

    def squashed(value: Array) -> Array:
        return 1 - jnp.log1p(value) / jnp.log(2 + value)

    return (
        weights.energy_weight * squashed(energy_j)
        + weights.delay_weight * squashed(delay_s)
        + weights.privacy_weight * (1 - divergence)
    )
