"""Giving a user's own tasks to the seats of the vehicles that sent them."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from kerbline.errors import InputError
from kerbline.world.city import City
from kerbline.world.config import Tasks
from kerbline.world.fleet import EMPTY, Fleet, SeatedTasks


def with_tasks(city: City, tasks: pl.DataFrame, episode_s: float) -> City:
    """`tasks` is what `read_tasks` gives. Those of vehicles with no seat just then are left out."""
    senders = pl.DataFrame({"vehicle": city.names}).with_row_index("sender")
    known = tasks.join(senders, on="vehicle", maintain_order="left")
    if known.is_empty():
        raise InputError(
            f"No task's vehicle is in the trace: the tasks name {tasks['vehicle'][0]!r}, and the "
            f"trace {city.names[0]!r}."
        )
    facts, fleets = city.facts, []
    for part, fleet in (("training", city.training), ("held_out", city.held_out)):
        start_s = facts[f"{part}_from_s"]
        if (seated := _seated(fleet, known, start_s)).is_empty():
            first_s, last_s = tasks["time_s"][0], tasks["time_s"][-1]
            raise InputError(
                f"No task comes from a user of the area between seconds {start_s:.10g} and "
                f"{start_s + fleet.duration_s:.10g}, the {part.replace('_', '-')} part of the "
                f"trace. The tasks run from {first_s:.10g} to {last_s:.10g}."
            )
        fleets.append(fleet._replace(tasks=_indexed(fleet, seated, episode_s)))
    used = sum(len(fleet.tasks.frame) for fleet in fleets if fleet.tasks)
    counts = {
        "tasks_used": used,
        "tasks_of_unknown_vehicles": tasks.height - known.height,
        "tasks_without_a_seat": known.height - used,
    }
    return replace(city, training=fleets[0], held_out=fleets[1], facts=facts | counts)


def typical(tasks: SeatedTasks) -> Tasks:
    """Uniform ranges with the same means, that lie within these tasks' own."""

    def around(mean: float, values: np.ndarray) -> tuple[float, float]:
        half = max(min(mean - values.min(), values.max() - mean), 0)
        return float(f"{mean - half:.6g}"), float(f"{mean + half:.6g}")

    cycles_per_bit = tasks.cycles.mean() / tasks.size_bits.mean()
    return Tasks(
        size_bits=around(tasks.size_bits.mean(), tasks.size_bits),
        cycles_per_bit=around(cycles_per_bit, tasks.cycles / tasks.size_bits),
        deadline_s=around(tasks.deadline_s.mean(), tasks.deadline_s),
    )


def _seated(fleet: Fleet, tasks: pl.DataFrame, start_s: float) -> pl.DataFrame:
    frame, seat = np.nonzero(fleet.occupant != EMPTY)
    seats = pl.DataFrame({"frame": frame, "seat": seat, "sender": fleet.occupant[frame, seat]})
    since_s = pl.col("time_s") - start_s
    return (
        tasks.with_columns(
            frame=(since_s / fleet.frame_s + 1e-4).floor().cast(pl.Int64, strict=False)
        )
        .with_columns(offset_s=(since_s - pl.col("frame") * fleet.frame_s).clip(0))
        .join(seats.cast({"sender": pl.UInt32}), on=["frame", "sender"], maintain_order="left")
        .sort("seat", maintain_order=True)
    )


def _indexed(fleet: Fleet, tasks: pl.DataFrame, episode_s: float) -> SeatedTasks:
    frames, seats = fleet.occupant.shape
    order = (tasks["seat"].cast(pl.Int64) * frames + tasks["frame"]).to_numpy()
    first = np.searchsorted(order, np.arange(frames + 1)[:, None] + frames * np.arange(seats))
    span = min(math.ceil(episode_s / fleet.frame_s), frames)
    quantities = ("offset_s", "deadline_s", "size_bits", "cycles")
    return SeatedTasks(
        first.astype(np.int32),
        np.arange((first[span:] - first[:-span]).max() + 1, dtype=np.int32),
        *tasks.select("sender", "frame").cast(pl.Int32).to_numpy().T,
        *tasks.select(quantities).cast(pl.Float32).to_numpy().T,
    )
