"""Running a policy over whole episodes, and measuring it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from kerbline.errors import InputError
from kerbline.uav import budget, env
from kerbline.uav.config import OUTCOMES, Scenario
from kerbline.uav.env import Action, Episode, Observation
from kerbline.world.fleet import Fleet
from kerbline.world.radio import watts

Policy = Callable[[Observation], Action]

RUNNING, ON_TIME = -1, env.IDLE
GUARD_NOTICED = 0.01  # of a slot's budget


class Slots(NamedTuple):
    """What happened in each slot of an episode."""

    stage: Int[Array, "slots seats"]  # as the slot began
    ended: Int[Array, "slots seats"]  # an index into OUTCOMES, or RUNNING
    uav_xy_m: Float[Array, "slots 2"]
    energy_j: Float[Array, "slots 3"]
    guard_cut: Bool[Array, "slots"]


class Played(NamedTuple):
    """Each array has a leading axis of episodes."""

    episodes: Episode
    slots: Slots


def roll_out(scenario: Scenario, fleet: Fleet, episode: Episode, policy: Policy) -> Slots:
    def slot(
        carry: tuple[env.State, Observation], _: None
    ) -> tuple[tuple[env.State, Observation], Slots]:
        state, seen = carry
        if isinstance(policy, budget.Guarded):
            action, cut_j = budget.guard(scenario, seen, policy.policy(seen))
        else:
            action, cut_j = policy(seen), jnp.zeros(())
        cut = cut_j > GUARD_NOTICED * scenario.allowance_j
        state, next_seen, outcome = env.step(scenario, fleet, episode, state, seen, action)
        ended = jnp.where(outcome.on_time | outcome.late, outcome.stage, RUNNING)
        stage, ended = seen.stage.astype(jnp.int8), ended.astype(jnp.int8)
        return (state, next_seen), Slots(stage, ended, seen.uav_xy_m, outcome.energy_j, cut)

    return jax.lax.scan(slot, env.reset(scenario, fleet, episode), length=scenario.slots)[1]


@partial(jax.jit, static_argnames=("scenario", "count"))
def play(scenario: Scenario, fleet: Fleet, policy: Policy, count: int, key: PRNGKeyArray) -> Played:
    """`count` episodes, which depend on the key and never on the policy."""

    def one(number: Array) -> Played:
        episode = env.draw_episode(scenario, fleet, key=jax.random.fold_in(key, number))
        return Played(episode, roll_out(scenario, fleet, episode, policy))

    return jax.vmap(one)(jnp.arange(count))


def task_table(scenario: Scenario, fleet: Fleet, names: list[str], played: Played) -> pl.DataFrame:
    """A row for each task. Times count from the start of its episode."""
    ended, schedule = np.asarray(played.slots.ended), jax.device_get(played.episodes.schedule)
    episode, last_slot, seat = np.nonzero(ended != RUNNING)
    if played.episodes.sender is None:
        number = (schedule.arrival_slot[episode, seat] <= last_slot[:, None]).sum(axis=1) - 1
        arrived = schedule.arrival_slot[episode, seat, number]
        first_frame = np.asarray(played.episodes.first_frame)[episode]
        sender = fleet.occupant[env.frame_at(scenario, fleet, first_frame, arrived), seat]
    else:  # none is skipped, and they end in turn
        turn = pl.int_range(pl.len()).over("episode", "seat")
        number = pl.DataFrame({"episode": episode, "seat": seat}).select(turn).to_numpy()[:, 0]
        sender = np.asarray(played.episodes.sender)[episode, seat, number]
    arrival_slot, deadline_slot, size_bits, cycles_per_bit, sensing_bits = (
        np.asarray(table)[episode, seat, number]
        for table in (*schedule, played.episodes.sensing_bits)
    )
    outcome = ended[episode, last_slot, seat]
    delay_s = (last_slot + 1 - arrival_slot) * scenario.slot_s
    table = pl.DataFrame(
        {
            "episode": episode,
            "seat": seat,
            "vehicle": pl.Series(names).gather(sender),
            "arrival_s": arrival_slot * scenario.slot_s,
            "deadline_s": (deadline_slot - arrival_slot) * scenario.slot_s,
            "size_bits": size_bits,
            "sensing_bits": sensing_bits,
            "cycles": (size_bits + sensing_bits) * cycles_per_bit,
            "outcome": pl.Series(OUTCOMES, dtype=pl.Enum(OUTCOMES)).gather(outcome),
            "delay_s": pl.Series(np.where(outcome == ON_TIME, delay_s, np.nan), nan_to_null=True),
        }
    )
    return table.sort("episode", "arrival_s", "seat")


def episode_table(scenario: Scenario, played: Played) -> pl.DataFrame:
    slots = jax.device_get(played.slots)
    transmit_j, compute_j, flight_j = slots.energy_j.sum(axis=1, dtype=np.float64).T
    uploading_s = (slots.stage == env.UPLOAD).sum(axis=(1, 2)) * scenario.slot_s
    return pl.DataFrame(
        {
            "transmit_j": transmit_j,
            "compute_j": compute_j,
            "flight_j": flight_j,
            "hover_j": scenario.uav.hover_power_w * scenario.slots * scenario.slot_s,
            "vehicles_transmit_j": uploading_s * watts(scenario.links.vehicle_power_dbm),  # eq. 16
            "budget_kept": transmit_j + compute_j + flight_j
            <= scenario.allowance_j * scenario.slots,
            "guard_cut_rate": slots.guard_cut.mean(axis=1),
        }
    ).with_row_index("episode")


def metrics(scenario: Scenario, tasks: pl.DataFrame, episodes: pl.DataFrame) -> dict[str, float]:
    """Delays and energy per task are over the tasks on time, and absent if there were none."""
    if tasks.is_empty():
        raise InputError("No task fell within a held-out episode. Raise evaluation.episodes.")
    delay_s = tasks["delay_s"].drop_nulls().to_numpy()
    energy_j = episodes.select("transmit_j", "compute_j", "flight_j").to_numpy().sum()
    found = {
        "on_time_rate": len(delay_s) / len(tasks),
        "budget_kept_rate": episodes["budget_kept"].to_numpy().mean(),
        "power_mean_w": energy_j / (len(episodes) * scenario.slots * scenario.slot_s),
        "guard_cut_rate": episodes["guard_cut_rate"].to_numpy().mean(),
    }
    if len(delay_s):
        found["delay_mean_s"] = delay_s.mean()
        found["delay_p95_s"] = np.quantile(delay_s, 0.95)
        found["energy_per_task_j"] = energy_j / len(delay_s)
        if scenario.uav.hover_power_w:
            found["hover_per_task_j"] = episodes["hover_j"].to_numpy().sum() / len(delay_s)
    return {name: float(value) for name, value in found.items()}
