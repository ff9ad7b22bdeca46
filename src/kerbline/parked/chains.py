"""Consensus throughout an episode, for every committee size and block size that could be chosen.

It has its own channel and its own core, so no split changes it and it can be worked out ahead.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kerbline.parked import beliefs, committee
from kerbline.parked.beliefs import Places
from kerbline.parked.committing import Burden, Nodes, burden
from kerbline.parked.protocols import faults
from kerbline.parked.scenario import FEWEST_NODES, Scenario
from kerbline.parked.scene import CarSecrets, Scene

FEWEST_CARS = {"dual-chain": FEWEST_NODES, "single-chain": 1, "rsu-only": float("inf")}


class Plan(NamedTuple):
    """What the planner works out from reports. All but `to_cars` is held between elections."""

    to_cars: Bool[Array, "*slots"]  # false while all work must go to the roadside units
    electing: Bool[Array, "*slots"]
    ranking: Int[Array, "*slots candidates"]  # members come first, and the first leads
    members: Int[Array, "*slots sizes"]  # what each size comes to; 0 if there is no committee
    foreseen: Burden  # as a mean over the epoch, with the risk of a stall


class Consensus(NamedTuple):
    """What really happens."""

    burden: Burden  # with no stall
    stall_s: Float[Array, "*slots sizes"]  # the wait for the next epoch, if stalled
    expected_stall_s: Float[Array, "*slots sizes"]  # given who has left, but not who is faulty

    @property
    def charged(self) -> Burden:
        """Stalls are rare and dear. Charging their chance keeps the mean and spares the noise."""
        return self.burden._replace(delay_s=self.burden.delay_s + self.expected_stall_s[..., None])


@jax.jit
def tabulate(scenario: Scenario, scene: Scene, secrets: CarSecrets) -> tuple[Plan, Consensus]:
    plan, elected = _plan(scenario, scene)
    slot, epoch_slots = jnp.arange(len(elected)), scenario.consensus.epoch_slots
    departures = (~scene.cars.stayed).cumsum(axis=0)
    left, faulty = (
        jnp.take_along_axis(flags, plan.ranking, axis=1)
        for flags in (departures > departures[elected], secrets.faulty)
    )
    wait_s = ((epoch_slots - slot % epoch_slots) * scenario.slot_s)[:, None]
    down = jnp.take_along_axis((left | faulty).cumsum(axis=1), plan.members - 1, axis=1)
    stalled = (plan.members > 0) & (down > faults(plan.members)) & (not scenario.printed.enabled)
    risk = jax.vmap(partial(_risk, scenario))(~left, plan.members)

    # In the printed model, radio waves travel between the reported positions.
    cars = scene.cars.places if scenario.printed.enabled else beliefs.exactly(secrets.xy_m)
    burdens = jax.vmap(partial(_burdens, scenario))(scene, cars, plan.ranking, plan.members)
    return plan, Consensus(burdens, stalled * wait_s, risk * wait_s)


def _plan(scenario: Scenario, scene: Scene) -> tuple[Plan, Int[Array, "slots"]]:
    """A committee is elected as an epoch begins, and as soon as cars become enough or too few."""
    consensus, present = scenario.consensus, scene.cars.present.sum(axis=1)
    slot, to_cars = jnp.arange(len(present)), present >= FEWEST_CARS[scenario.architecture]
    electing = (slot % consensus.epoch_slots == 0) | (to_cars != jnp.roll(to_cars, 1))
    elected = jax.lax.cummax(slot * electing)
    scene = jax.tree.map(lambda slots: slots[elected], scene)

    ranking = jax.vmap(partial(committee.rank, scenario))(scene.cars)
    members = jnp.minimum(jnp.array([consensus.committee_sizes]), present[elected, None])
    members *= to_cars[:, None] & (scenario.architecture == "dual-chain")
    delay_s, energy_j = jax.vmap(partial(_burdens, scenario))(
        scene, scene.cars.places, ranking, members
    )
    wait_s = (consensus.epoch_slots + 1) * scenario.slot_s / 2
    # Weighted by the wait that remains, a third of the epoch's departures count.
    expected_stay_s = jnp.take_along_axis(scene.cars.expected_stay_s, ranking, axis=1)
    risk = jax.vmap(partial(_risk, scenario))(jnp.exp(-2 / 3 * wait_s / expected_stay_s), members)
    foreseen = Burden(delay_s + wait_s * risk[..., None], energy_j)
    return Plan(to_cars, electing, ranking, members, foreseen), elected


def _risk(scenario: Scenario, stays: Float[Array, "candidates"], members: Array) -> Array:
    """The chance of a stall, given each member's chance of still being there."""
    down = 1 - stays * (1 - scenario.consensus.failure_probability)
    return committee.stall_risk(down)[members - 1] * (members > 0) * (not scenario.printed.enabled)


def _burdens(
    scenario: Scenario, scene: Scene, cars: Places, ranking: Array, members: Int[Array, "sizes"]
) -> Burden:
    """A record goes on the sub-chain, if there is one, and then on the main chain (eqs. 28-29)."""

    def by_block(nodes: Nodes, size: Array) -> Burden:
        blocks = jnp.array(scenario.consensus.block_records)
        return jax.vmap(partial(burden, scenario, nodes, size, scene.tasks.number))(blocks)

    rsus = Nodes(beliefs.exactly(scene.rsus_m), scene.rsus_hz, scenario.rsu.capacitance_f)
    main = by_block(rsus, jnp.asarray(scenario.rsu.count))
    if scenario.architecture != "dual-chain":
        return jax.tree.map(lambda part: jnp.tile(part, (len(members), 1)), main)
    parked = Nodes(cars.at(ranking), scene.cars.cpu_hz[ranking], scenario.parking.capacitance_f)
    sub = jax.vmap(partial(by_block, parked))(members)
    return jax.tree.map(lambda a, b: jnp.where(members[:, None] > 0, a, 0.0) + b[None], sub, main)
