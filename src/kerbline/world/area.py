"""The square area: where it lies, and the stretches of a trace that cross it.

A large trace is taken a part at a time, so that this needs little memory beside the trace's own.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from kerbline.world.trace import FASTEST_M_S, STEPS_AT_ONCE, Trace

CELLS_PER_SIDE = 50
MARGIN_M = 5 * FASTEST_M_S  # beyond this, a vehicle was not in the area a frame ago


class Crossings(NamedTuple):
    """Vehicles at frame boundaries, in order of track and time."""

    vehicle: Int[np.ndarray, "rows"]
    frame: Int[np.ndarray, "rows"]
    xy_m: Float[np.ndarray, "rows 2"]  # from the area's corner
    is_user: Bool[np.ndarray, "rows"]  # it is inside, and the next row is its next frame


def busiest_corner(trace: Trace, side_m: float) -> Float[np.ndarray, "2"]:
    """The south-west corner of the square that holds most samples, to a fiftieth of its side."""
    cell_m = side_m / CELLS_PER_SIDE
    low_m = trace.xy_m.min(axis=0)
    parts_m = np.array_split(trace.xy_m, 1 + len(trace.xy_m) // STEPS_AT_ONCE)
    rows = int((trace.xy_m[:, 1].max() - low_m[1]) // cell_m) + 1
    cells = (((part_m - low_m) // cell_m).astype(np.int64) @ [rows, 1] for part_m in parts_m)
    seen, times = np.hstack([np.unique(part, return_counts=True) for part in cells])
    occupied, cell = np.unique(seen, return_inverse=True)
    counts = np.bincount(cell, times)
    columns, row = np.divmod(occupied, rows)
    # Only occupied cells are visited, so a far outlier costs nothing.
    most, best = 0, (0, 0)
    for west in np.unique(columns):
        strip = slice(*np.searchsorted(columns, [west, west + CELLS_PER_SIDE]))
        order = np.argsort(row[strip])
        souths, before = row[strip][order], np.append(0, np.cumsum(counts[strip][order]))
        held = before[np.searchsorted(souths, souths + CELLS_PER_SIDE)] - before[:-1]
        if held.max() > most:
            most, best = held.max(), (west, souths[held.argmax()])
    # Traffic that fills only part of the square is centred in it.
    inside = (m[_inside(m - low_m - np.array(best) * cell_m, side_m)] for m in parts_m)
    ends_m = np.vstack([(m.min(axis=0), m.max(axis=0)) for m in inside if len(m)])
    return (ends_m.min(axis=0) + ends_m.max(axis=0) - side_m) / 2


def crossings(trace: Trace, corner_m: np.ndarray, side_m: float, frame_s: float) -> Crossings:
    firsts = np.unique(np.searchsorted(trace.vehicle, trace.vehicle[::STEPS_AT_ONCE]))
    parts = (slice(*ends) for ends in pairwise([*firsts, len(trace.vehicle)]))
    found = [_resample(trace, part, corner_m, side_m, frame_s) for part in parts]
    return Crossings(*map(np.concatenate, zip(*found, strict=True)))


def _resample(
    trace: Trace, part: slice, corner_m: np.ndarray, side_m: float, frame_s: float
) -> Crossings:
    """`part` holds whole vehicles."""
    given_m, continues = trace.xy_m[part], trace.continues[part]
    at = np.round((trace.time_s[part] - trace.time_s.min()) / frame_s, 4)
    first = np.ceil(at).astype(int)
    covered = np.where(continues, np.roll(first, -1) - first, at == first)
    ends_m = given_m - corner_m, given_m[np.arange(len(at)) + continues] - corner_m
    near = (np.maximum(*ends_m) >= -MARGIN_M) & (np.minimum(*ends_m) <= side_m + MARGIN_M)
    covered *= near.all(axis=1)

    sample = np.repeat(np.arange(len(at)), covered)
    frame = first[sample] + np.arange(len(sample)) - np.repeat(covered.cumsum() - covered, covered)
    following = sample + continues[sample]
    share = (frame - at[sample]) / np.maximum(at[following] - at[sample], 1e-9)
    xy_m = given_m[sample] + share[:, None] * (given_m[following] - given_m[sample]) - corner_m
    track = np.cumsum(np.append(0, ~continues[:-1]))[sample]
    moves_on = (np.diff(track, append=-1) == 0) & (np.diff(frame, append=0) == 1)
    is_user = moves_on & _inside(xy_m, side_m)
    kept = is_user | np.roll(is_user, 1)
    vehicle = trace.vehicle[part][sample[kept]]
    return Crossings(vehicle, frame[kept].astype(np.int32), xy_m[kept], is_user[kept])


def _inside(xy_m: np.ndarray, side_m: float) -> np.ndarray:
    return (xy_m.min(axis=1) >= 0) & (xy_m.max(axis=1) <= side_m)
