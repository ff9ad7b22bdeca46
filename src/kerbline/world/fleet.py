"""The users of a square area, as fixed-size arrays.

A vehicle that enters the area takes a free seat and holds it until it leaves. Arrays have one
column a seat, so their shapes stay fixed while vehicles come and go.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from kerbline.errors import InputError
from kerbline.world.trace import Trace

EMPTY = -1
MOST_SEAT_FRAMES = 50_000_000


class Fleet(NamedTuple):
    """During a frame, each seated vehicle moves in a straight line.

    Positions count from the area's south-west corner, so that float32 holds them precisely.
    """

    occupant: Int[np.ndarray, "frames seats"]  # an index into the trace's names, or EMPTY
    xy_m: Float[np.ndarray, "frames seats 2"]
    velocity_m_s: Float[np.ndarray, "frames seats 2"]
    in_area: Int[np.ndarray, "frames"]  # vehicles, seated or not
    frame_s: float

    @property
    def duration_s(self) -> float:
        return len(self.occupant) * self.frame_s

    def between(self, first: int, last: int) -> "Fleet":
        occupant, xy_m, velocity_m_s, in_area = (column[first:last] for column in self[:4])
        return Fleet(occupant, xy_m, velocity_m_s, in_area, self.frame_s)


def busiest_corner(trace: Trace, side_m: float) -> Float[np.ndarray, "2"]:
    """The south-west corner of the square that holds most samples, to a fiftieth of its side."""
    cells_per_side = 50
    cell_m = side_m / cells_per_side
    low_m = trace.xy_m.min(axis=0)
    column, row = ((trace.xy_m - low_m) // cell_m).astype(np.int64).T
    rows = row.max() + 1
    occupied, counts = np.unique(column * rows + row, return_counts=True)
    columns, row = np.divmod(occupied, rows)
    # Only occupied cells are visited, so a far outlier costs nothing.
    most, best = 0, (0, 0)
    for west in np.unique(columns):
        strip = slice(*np.searchsorted(columns, [west, west + cells_per_side]))
        order = np.argsort(row[strip])
        souths, before = row[strip][order], np.append(0, np.cumsum(counts[strip][order]))
        held = before[np.searchsorted(souths, souths + cells_per_side)] - before[:-1]
        if held.max() > most:
            most, best = held.max(), (west, souths[held.argmax()])
    # Traffic that fills only part of the square is centred in it.
    inside_m = trace.xy_m[_inside(trace.xy_m - low_m - np.array(best) * cell_m, side_m)]
    return (inside_m.min(axis=0) + inside_m.max(axis=0) - side_m) / 2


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
    vehicle, track, frame, xy_m = _resample(trace, frame_s)
    xy_m -= corner_m
    moves_on = np.diff(track) == 0
    rows = np.flatnonzero(moves_on & _inside(xy_m[:-1], side_m))
    rows = rows[np.argsort(frame[rows], kind="stable")]
    bounds = np.searchsorted(frame[rows], np.arange(frames + 1))

    seated = np.full((frames, seats), EMPTY)
    held = np.full(seats, EMPTY)
    for now, (first, last) in enumerate(pairwise(bounds)):
        if first == last:
            continue
        here = rows[first:last]
        # A track's next frame is the next row, so a vehicle that stays holds its row plus one.
        stays = (held != EMPTY) & np.isin(held + 1, here)
        held = np.where(stays, held + 1, EMPTY)
        free, waiting = np.flatnonzero(~stays), here[~np.isin(here, held)]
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


def _inside(xy_m: np.ndarray, side_m: float) -> np.ndarray:
    return (xy_m.min(axis=1) >= 0) & (xy_m.max(axis=1) <= side_m)


def _resample(trace: Trace, frame_s: float) -> tuple[np.ndarray, ...]:
    """Vehicle, unbroken track, frame and position, at each frame boundary that a track covers."""
    at = np.round((trace.time_s - trace.time_s.min()) / frame_s, 4)
    first = np.ceil(at).astype(int)
    covered = np.where(trace.continues, np.roll(first, -1) - first, at == first)
    sample = np.repeat(np.arange(len(at)), covered)
    frame = first[sample] + np.arange(len(sample)) - np.repeat(covered.cumsum() - covered, covered)
    following = sample + trace.continues[sample]
    part = (frame - at[sample]) / np.maximum(at[following] - at[sample], 1e-9)
    xy_m = trace.xy_m[sample] + part[:, None] * (trace.xy_m[following] - trace.xy_m[sample])
    track = np.cumsum(np.append(0, ~trace.continues[:-1]))
    return trace.vehicle[sample], track[sample], frame, xy_m
