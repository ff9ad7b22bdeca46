"""The users of a square area, as fixed-size arrays.

A vehicle that enters the area takes a free seat and holds it until it leaves. Arrays have one
column a seat, so their shapes stay fixed while vehicles come and go.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from kerbline.errors import InputError
from kerbline.world.area import crossings
from kerbline.world.trace import Trace

EMPTY = -1
MOST_SEAT_FRAMES = 50_000_000


class SeatedTasks(NamedTuple):
    """A user's own tasks, sorted by seat and then by arrival."""

    first: Int[np.ndarray, "frames+1 seats"]  # each seat's first task in or after each frame
    window: Int[np.ndarray, "most"]  # 0, 1, ...: one more than a seat's tasks in any episode
    sender: Int[np.ndarray, "tasks"]  # an index into the trace's names
    frame: Int[np.ndarray, "tasks"]
    offset_s: Float[np.ndarray, "tasks"]  # into that frame
    deadline_s: Float[np.ndarray, "tasks"]
    size_bits: Float[np.ndarray, "tasks"]
    cycles: Float[np.ndarray, "tasks"]


class Fleet(NamedTuple):
    """During a frame, each seated vehicle moves in a straight line.

    Positions count from the area's south-west corner, so that float32 holds them precisely.
    """

    occupant: Int[np.ndarray, "frames seats"]  # an index into the trace's names, or EMPTY
    xy_m: Float[np.ndarray, "frames seats 2"]
    velocity_m_s: Float[np.ndarray, "frames seats 2"]
    in_area: Int[np.ndarray, "frames"]  # vehicles, seated or not
    frame_s: float
    tasks: SeatedTasks | None = None  # None where tasks are generated

    @property
    def duration_s(self) -> float:
        return len(self.occupant) * self.frame_s

    def offered_per_s(self, generated_per_vehicle_s: float) -> float:
        """Tasks a second, on average."""
        if self.tasks is not None:
            return len(self.tasks.frame) / self.duration_s
        return float((self.occupant != EMPTY).sum(axis=1).mean()) * generated_per_vehicle_s

    def between(self, first: int, last: int) -> "Fleet":
        occupant, xy_m, velocity_m_s, in_area = (column[first:last] for column in self[:4])
        return Fleet(occupant, xy_m, velocity_m_s, in_area, self.frame_s)


def seat_vehicles(
    trace: Trace, corner_m: np.ndarray, side_m: float, seats: int
) -> tuple[Fleet, int]:
    """The area's fleet, and how many vehicles were in the area at some time."""
    frame_s = round(float(np.clip(trace.interval_s, 0.1, 1.0)), 6)
    frames = int(trace.duration_s / frame_s + 1e-6)
    if frames * seats > MOST_SEAT_FRAMES:
        raise InputError(
            f"The trace spans {trace.duration_s:,.0f} s; with {seats} vehicles the limit is "
            f"{MOST_SEAT_FRAMES / seats * frame_s:,.0f} s. Cut it, or check its times."
        )
    vehicle, frame, xy_m, is_user = crossings(trace, corner_m, side_m, frame_s)
    rows = np.flatnonzero(is_user)
    rows = rows[np.argsort(frame[rows], kind="stable")]
    bounds = np.searchsorted(frame[rows], np.arange(frames + 1))

    seated = np.full((frames, seats), EMPTY)
    held, has_a_seat = np.full(seats, EMPTY), np.zeros_like(is_user)
    for now, (first, last) in enumerate(pairwise(bounds)):
        if first == last:
            continue
        here = rows[first:last]
        # A track's next frame is the next row, so a vehicle that stays holds its row plus one.
        stays = (held != EMPTY) & is_user[held + 1]
        held = np.where(stays, held + 1, EMPTY)
        has_a_seat[held[stays]] = True
        free, waiting = np.flatnonzero(~stays), here[~has_a_seat[here]]
        held[free[: len(waiting)]] = waiting[: len(free)]
        seated[now] = held

    taken = seated != EMPTY
    start_m, velocity = np.zeros((2, frames, seats, 2), np.float32)
    start_m[taken] = xy_m[seated[taken]]
    velocity[taken] = (xy_m[seated[taken] + 1] - xy_m[seated[taken]]) / frame_s
    occupant = np.full((frames, seats), EMPTY, np.int32)
    occupant[taken] = vehicle[seated[taken]]
    fleet = Fleet(occupant, start_m, velocity, np.diff(bounds), frame_s)
    return fleet, len(np.unique(vehicle[rows]))
