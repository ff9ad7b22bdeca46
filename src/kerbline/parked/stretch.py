"""A period of a city's traffic, from which episodes are cut."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from kerbline.errors import InputError
from kerbline.parked.district import District
from kerbline.parked.scenario import Scenario
from kerbline.world.city import City
from kerbline.world.fleet import Fleet

ROUNDING = 1e-6


class Window(NamedTuple):
    vehicle: Int[np.ndarray, "slots seats"]
    xy_m: Float[np.ndarray, "slots seats 2"]
    tasks: Float[np.ndarray, "3 slots seats"] | None  # bits, cycles and deadlines, if from a file


class Stretch(NamedTuple):
    fleet: Fleet
    district: District
    tasks: pl.DataFrame | None  # timed from the stretch's start, with vehicles by number

    def window(self, scenario: Scenario, start: float) -> Window:
        """An episode and one slot more. `start` runs from 0, the earliest, to 1."""
        fleet, time_s = self.fleet, np.arange(scenario.slots + 1) * scenario.slot_s
        frames = math.ceil(scenario.episode_s / fleet.frame_s - ROUNDING)
        first = int(start * (len(fleet.occupant) - frames + 1))
        passed = np.minimum(time_s / fleet.frame_s + ROUNDING, frames - 1).astype(int)
        frame, since_s = first + passed, time_s - passed * fleet.frame_s
        xy_m = fleet.xy_m[frame] + fleet.velocity_m_s[frame] * since_s[:, None, None]
        vehicle, tasks = fleet.occupant[frame], None
        if self.tasks is not None:
            tasks = _by_slot(self.tasks, vehicle, first * fleet.frame_s, scenario.slot_s)
        return Window(vehicle, xy_m.astype(np.float32), tasks)


def stretches(city: City, district: District, tasks: pl.DataFrame | None) -> list[Stretch]:
    """For training, and held out."""
    fleets = {"training": city.training, "held_out": city.held_out}
    return [
        Stretch(fleet, district, None if tasks is None else _during(tasks, city, name, fleet))
        for name, fleet in fleets.items()
    ]


def _during(tasks: pl.DataFrame, city: City, name: str, fleet: Fleet) -> pl.DataFrame:
    from_s, numbers = city.facts[f"{name}_from_s"], range(len(city.names))
    own = tasks.with_columns(
        pl.col("time_s") - from_s,
        pl.col("vehicle").replace_strict(city.names, numbers, default=None),
    ).filter(pl.col("time_s").is_between(0, fleet.duration_s, "left"))
    own = own.drop_nulls()
    if not np.isin(own["vehicle"], fleet.occupant).any():
        raise InputError(
            f"tasks.tasks_file has no task of a user in seconds {from_s:.10g} to "
            f"{from_s + fleet.duration_s:.10g}, the {name.replace('_', '-')} stretch. It must "
            f"use the traffic's clock and names, such as {city.names[0]!r}."
        )
    return own


def _by_slot(tasks: pl.DataFrame, vehicle: np.ndarray, from_s: float, slot_s: float) -> np.ndarray:
    """One user's tasks in one slot become one task, with the earliest deadline."""
    merged = (
        tasks.with_columns(slot=((pl.col("time_s") - from_s) / slot_s + ROUNDING).floor().cast(int))
        .filter(pl.col("slot").is_between(0, len(vehicle) - 1))
        .group_by("slot", "vehicle")
        .agg(pl.sum("size_bits", "cycles"), pl.min("deadline_s"))
    )
    slot = merged["slot"].to_numpy()
    row, seat = np.nonzero(vehicle[slot] == merged["vehicle"].to_numpy()[:, None])
    table = np.zeros((3, *vehicle.shape), np.float32)
    table[:, slot[row], seat] = merged.drop("slot", "vehicle").to_numpy()[row].T
    return table
