"""From traffic settings to the users of one area, divided in time for training and evaluation."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from kerbline.errors import InputError
from kerbline.world.area import busiest_corner
from kerbline.world.config import Traffic
from kerbline.world.fleet import EMPTY, Fleet, seat_vehicles
from kerbline.world.trace import Trace
from kerbline.world.traffic import simulate_grid


@dataclass(frozen=True)
class City:
    training: Fleet
    held_out: Fleet  # follows the training stretch, and shares no frame with it
    names: list[str]
    facts: dict[str, float]
    corner_m: Float[np.ndarray, "2"]  # the area's south-west corner, in the trace's metres
    side_m: float

    @property
    def longest_episode_s(self) -> float:
        return min(self.training.duration_s, self.held_out.duration_s)


def built_in_city(traffic: Traffic, seed: int) -> City:
    rng = np.random.default_rng(seed)
    trace = simulate_grid(traffic.grid, traffic.vehicles, traffic.area_side_m, rng)
    return _divide(traffic, trace, np.zeros(2))


def traced_city(traffic: Traffic, trace: Trace) -> City:
    if not trace.continues.any():
        raise InputError(
            "No vehicle in the trace has two consecutive samples, so none moves. If a table's "
            "rows are numbered in a column called id, set traffic.table.vehicle_column."
        )
    return _divide(traffic, trace, area_corner(traffic, trace))


def area_corner(traffic: Traffic, trace: Trace) -> Float[np.ndarray, "2"]:
    """The area is the busiest square, unless the settings name its centre."""
    if traffic.area_centre is None:
        return busiest_corner(trace, traffic.area_side_m)
    centre_m = trace.to_metres(np.array(traffic.area_centre))
    if not np.isfinite(centre_m).all():
        raise InputError("The trace is in degrees: give area_centre as longitude and latitude.")
    return centre_m - traffic.area_side_m / 2


def _divide(traffic: Traffic, trace: Trace, corner_m: np.ndarray) -> City:
    fleet, visitors = seat_vehicles(trace, corner_m, traffic.area_side_m, traffic.vehicles)
    centre = trace.as_written(corner_m + traffic.area_side_m / 2)
    area = f"The {traffic.area_side_m:g} m square around ({centre[0]:.7g}, {centre[1]:.7g})"
    if not visitors:
        low, high = (trace.as_written(end(trace.xy_m, axis=0)) for end in (np.min, np.max))
        raise InputError(
            f"{area} holds no vehicles. The trace runs from ({low[0]:.7g}, {low[1]:.7g}) to "
            f"({high[0]:.7g}, {high[1]:.7g}): choose traffic.area_centre within that."
        )
    # The area may fill late or empty early; only the time in between is divided.
    first, last = np.flatnonzero(fleet.in_area)[[0, -1]]
    frames = last + 1 - first
    cut = first + math.floor(frames * (1 - traffic.held_out_fraction) + 1e-6)
    seated = fleet.occupant[first : last + 1] != EMPTY
    users = len(np.unique(fleet.occupant[fleet.occupant != EMPTY]))
    start_s = trace.time_s.min()
    facts = {
        "centre_x": centre[0],
        "centre_y": centre[1],
        "training_from_s": start_s + first * fleet.frame_s,
        "held_out_from_s": start_s + cut * fleet.frame_s,
        "held_out_to_s": start_s + (last + 1) * fleet.frame_s,
        "vehicles_in_area": visitors,
        "vehicles_left_out": visitors - users,
        "mean_in_area": fleet.in_area.sum() / frames,
        "mean_users": seated.sum() / frames,
    }
    training, held_out = fleet.between(first, cut), fleet.between(cut, last + 1)
    facts = {name: float(value) for name, value in (facts | trace.counts).items()}
    return City(training, held_out, trace.names, facts, corner_m, traffic.area_side_m)
