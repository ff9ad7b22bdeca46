"""The tables and metrics of episodes that were played."""

import jax
import numpy as np
import polars as pl

from kerbline.errors import InputError
from kerbline.uav import env
from kerbline.uav.config import OUTCOMES, Scenario
from kerbline.uav.episode import frame_at
from kerbline.uav.evaluation import ON_TIME, RUNNING, Played
from kerbline.world.fleet import Fleet
from kerbline.world.radio import watts


def task_table(scenario: Scenario, fleet: Fleet, names: list[str], played: Played) -> pl.DataFrame:
    """A row for each task. Times count from the start of its episode."""
    ended, schedule = np.asarray(played.slots.ended), jax.device_get(played.episodes.schedule)
    episode, last_slot, seat = np.nonzero(ended != RUNNING)
    if played.episodes.sender is None:
        number = (schedule.arrival_slot[episode, seat] <= last_slot[:, None]).sum(axis=1) - 1
        arrived = schedule.arrival_slot[episode, seat, number]
        first_frame, slots = np.asarray(played.episodes.first_frame), np.arange(scenario.slots)
        frame = np.asarray(_frames(scenario, fleet, first_frame, slots))
        sender = fleet.occupant[frame[episode, arrived], seat]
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
    slots = played.slots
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


# For every slot and not every task, so that the number of tasks is in no compiled shape.
_frames = jax.jit(jax.vmap(frame_at, (None, None, 0, None)))
