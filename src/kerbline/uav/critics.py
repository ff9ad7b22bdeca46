"""The critics, and how the reward is divided among the tasks.

One slot changes the return very little, so a critic that is handed raw shares learns their effect
slowly. These critics are handed the queues as the action would leave them, and add what the slot
itself is known to earn and cost.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from kerbline.uav import env, features
from kerbline.uav.config import Network, Scenario
from kerbline.uav.env import Observation, Seats
from kerbline.uav.features import Choice, View
from kerbline.uav.networks import TaskNetwork

UAV_DISCOUNT = 0.7  # on the price of a cycle, so that moving work to the UAV pays at first
FUTURE_SCALE = 3.0
COST_SCALE = 10.0


def reward_parts(
    scenario: Scenario, price: Array, seen: Observation, share: Seats, on_time: Bool[Array, "seats"]
) -> Float[Array, "seats+1"]:
    """Eq. 25, with a part for each task and one for the system.

    A task pays `price` for a mean task's cycles, and the system receives the payment, so the total
    is unchanged but for a constant. Without this, a critic sees the task that it saves but hardly
    the one that this displaces, and the actor drifts to serving whichever is nearly late.
    """
    per_slot = price * scenario.rsu.cpu_hz * scenario.slot_s / scenario.mean_task_cycles
    on_uav = UAV_DISCOUNT / scenario.rsu_speed_up * (seen.stage == env.UAV_CPU)
    paid = per_slot * share * ((seen.stage == env.RSU_CPU) + on_uav)
    return jnp.append(on_time - paid, paid.sum() - per_slot)


def excess(scenario: Scenario, energy_j: Float[Array, "3"]) -> Float[Array, ""]:
    """Eq. 26, as the fraction by which the slot's power exceeds the budget."""
    return energy_j.sum() / scenario.allowance_j - 1


class Critics(eqx.Module):
    networks: list[TaskNetwork]
    price: Float[Array, ""]
    scenario: Scenario

    def __init__(
        self,
        scenario: Scenario,
        network: Network,
        attend: bool,
        count: int,
        price: Array,
        *,
        key: PRNGKeyArray,
    ) -> None:
        keys = jax.random.split(key, count)
        self.networks = [TaskNetwork(network, attend, 1, 2, key=key) for key in keys]
        self.price, self.scenario = price, scenario

    def __call__(self, view: View, flat: Float[Array, "actions"]) -> list[Float[Array, "values"]]:
        scenario, seen = self.scenario, view.seen
        choice = Choice.unpack(flat, len(seen.stage))
        action = features.decode(scenario, view, choice)
        move_m, flown_m = _flight(scenario, seen, choice)
        alone_s = env.serve(scenario, seen, action, seen.alone_s, scenario.rsu_speed_up)
        alone_s *= _slowing(scenario, seen, move_m)
        stage = env.stage_of(alone_s)
        waiting = view.queues.viable & (stage != env.IDLE)
        after = features.describe(scenario, alone_s, seen.left_s - scenario.slot_s, stage, waiting)

        price = jax.lax.stop_gradient(self.price)
        earned = reward_parts(scenario, price, seen, action.share, view.queues.viable & ~waiting)
        spent = excess(scenario, env.energy(scenario, seen, action.share, flown_m))

        def values(network: TaskNetwork) -> Float[Array, "values"]:
            (tasks,), overall = network(after, view.graph)
            later = jnp.append(tasks * waiting, overall * jnp.array([FUTURE_SCALE, COST_SCALE]))
            return jnp.append(earned, spent) + later

        return [values(network) for network in self.networks]


def _flight(scenario: Scenario, seen: Observation, choice: Choice) -> tuple[Array, Array]:
    """The chosen site's move and distance, with the gradient of a softmax over the sites."""
    logits = features.site_logits(seen, choice)
    soft = jax.nn.softmax(logits)
    chosen = jax.nn.one_hot(jnp.argmax(logits), len(logits)) + (soft - jax.lax.stop_gradient(soft))
    moves_m = jax.vmap(env.flight_m, (None, None, 0))(
        scenario, seen.uav_xy_m, jnp.arange(len(logits))
    )
    return (chosen[:, None] * moves_m).sum(axis=0), (
        chosen * jnp.linalg.norm(moves_m, axis=1)
    ).sum()


def _slowing(scenario: Scenario, seen: Observation, move_m: Array) -> Float[Array, "stages seats"]:
    """The factor by which a move stretches each stage's time."""

    def stretch(snr: Array, x_m: Array, y_m: Array) -> Array:
        def squared_m2(uav_m: Array) -> Array:
            return (x_m - uav_m[0]) ** 2 + (y_m - uav_m[1]) ** 2 + scenario.uav.altitude_m**2

        snr = jnp.maximum(snr, 1e-9)
        moved_snr = snr * squared_m2(seen.uav_xy_m) / squared_m2(seen.uav_xy_m + move_m)
        return jnp.log1p(snr) / jnp.log1p(moved_snr)

    upload = stretch(seen.uplink_snr, *seen.vehicle_xy_m.T)
    backhaul = stretch(seen.backhaul_snr, *jnp.array(scenario.rsu_xy_m))
    same = jnp.ones_like(upload)
    return jnp.stack([upload, same, backhaul * same, same])
