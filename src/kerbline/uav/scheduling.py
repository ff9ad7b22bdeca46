"""Ways to divide a slot among tasks. Rules and learners use the same ones.

A task gets no more than it needs to end its stage, and the rest goes to the others: a share that
outlasts its task is wasted (eqs. 11-14).
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from kerbline.uav import env
from kerbline.uav.config import STAGES, Scenario
from kerbline.uav.env import Observation, Seats

FILLING_ROUNDS = 3


def capacities(uav_cpu: ArrayLike) -> Float[Array, "stages"]:
    """Only the UAV's CPU has a reason to keep an idle share: its power grows with the cube."""
    return jnp.ones(len(STAGES)).at[env.UAV_CPU].set(uav_cpu)


def needed_share(scenario: Scenario, seen: Observation) -> Seats:
    return env.servable(seen) * env.present_stage_s(seen) / scenario.slot_s


def in_proportion(
    scenario: Scenario, seen: Observation, weight: Seats, uav_cpu: ArrayLike
) -> Seats:
    """Each stage's capacity, by weight."""
    need = needed_share(scenario, seen)
    stages = env.in_stage(seen.stage).astype(float)
    share = jnp.zeros_like(need)
    for _ in range(FILLING_ROUNDS):
        wanting = jnp.where(share < need, weight, 0.0)
        free = capacities(uav_cpu) - stages @ share
        per_weight = free / (stages @ wanting + 1e-12)
        share = jnp.minimum(share + wanting * (per_weight @ stages), need)
    return share


def in_order(
    scenario: Scenario,
    seen: Observation,
    rank: Seats,
    chosen: Bool[Array, "seats"],
    uav_cpu: ArrayLike,
) -> Seats:
    """Each stage's capacity, to the chosen tasks of lowest rank first."""
    need = needed_share(scenario, seen) * chosen
    behind = jax.vmap(_behind, (None, 0))(rank, jnp.arange(len(rank)))
    behind &= seen.stage[None] == seen.stage[:, None]
    capacity = capacities(uav_cpu) @ env.in_stage(seen.stage)
    return jnp.clip(capacity - need @ behind, 0.0, need)


def places(rank: Seats) -> Int[Array, "seats"]:
    """How many come before each seat. A sort could not share a kernel with the rest of a step."""
    none = jnp.zeros(len(rank), int)
    return jax.lax.fori_loop(0, len(rank), lambda seat, count: count + _behind(rank, seat), none)


def _behind(rank: Seats, seat: Array) -> Bool[Array, "seats"]:
    """The seats that come after this one. The lower seat wins a tie."""
    return jnp.where(seat < jnp.arange(len(rank)), rank[seat] <= rank, rank[seat] < rank)


def slack_s(scenario: Scenario, seen: Observation, uav_cpu: float = 1.0) -> Seats:
    """Time to spare if a task had every resource to itself. A stage takes whole slots."""

    def whole_slots_s(seconds: Array) -> Array:
        return jnp.ceil(seconds / scenario.slot_s * (1 - env.ROUNDING)) * scenario.slot_s

    upload, on_uav, backhaul, on_rsu = whole_slots_s(seen.alone_s / capacities(uav_cpu)[:, None])
    all_on_uav = whole_slots_s(seen.alone_s[env.RSU_CPU] * scenario.rsu_speed_up / uav_cpu)
    undecided = seen.stage == env.UPLOAD
    rest = jnp.where(undecided, jnp.minimum(backhaul + on_rsu, all_on_uav), backhaul + on_rsu)
    return seen.left_s - upload - on_uav - rest


def viable(scenario: Scenario, seen: Observation, uav_cpu: float = 1.0) -> Bool[Array, "seats"]:
    """The tasks that could still be on time."""
    return env.servable(seen) & (slack_s(scenario, seen, uav_cpu) > -scenario.slot_s / 2)
