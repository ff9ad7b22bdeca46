"""From samples as read to a trace: sorted, in metres, and rid of duplicates and outliers."""

from dataclasses import replace

import numpy as np

from kerbline.errors import InputError
from kerbline.world.config import Coordinates, TraceTable
from kerbline.world.formats import degrees, pace, recordings
from kerbline.world.formats.samples import Draft, Samples
from kerbline.world.trace import FARTHEST_M, Trace

NEAREST_OUTLIER_M = 10_000.0
OUTLIER_RADII = 5  # of the circle that holds three samples in four
LOST_M = 1_000_000.0  # beyond this, even a vehicle that moves is an outlier
SAMPLES_FOR_STATISTICS = 1_000_000


def clean(samples: Samples, coordinates: Coordinates, options: TraceTable) -> Trace:
    if not (read := len(samples)):
        raise InputError("it holds no vehicle with a time and a position.")
    draft, files = samples.take(options.date_order), samples.files
    if len(files) > 1 and (samples.format == "ApolloScape" or recordings.clash(draft, files)):
        recordings.play_in_turn(draft, files)
        samples.counts["recordings"] = len(files)
    # SUMO's own order stands. In other files, the order of rows must change nothing.
    from_sumo = samples.format == "SUMO FCD"
    if not from_sumo:
        _number_by_arrival(draft)
    draft.keep(np.lexsort((draft.time_s, draft.vehicle)))
    draft.keep(~_duplicates(draft, keep_first=from_sumo))
    distinct = len(draft.time_s)
    _check_finite(draft.trace)

    has_units = from_sumo or options.time_unit != "auto" or options.length_unit != "auto"
    in_degrees = samples.in_degrees if coordinates == "auto" else coordinates == "degrees"
    if in_degrees is None:
        if not has_units:
            pace.check_against_speeds(draft.trace, samples.mean_speed_m_s)
        hints = samples.mean_speed_m_s, samples.suggests_degrees
        in_degrees = degrees.holds_degrees(draft.trace, *hints)
    projection = None
    if in_degrees:
        draft.keep(degrees.on_earth(draft.trace))
        projection = degrees.projection_about(draft.xy)
        degrees.project_in_place(projection, draft.xy)
    draft.keep(~_outliers(draft.trace))
    if not has_units:
        pace.check(draft.trace, samples.mean_speed_m_s)
    counts = {"duplicates": read - distinct, "outliers": distinct - len(draft.time_s)}
    return replace(
        _without_unused_names(draft.trace),
        projection=projection,
        unit_m=samples.unit_m,
        format=samples.format,
        counts=counts | samples.counts,
    )


def _number_by_arrival(draft: Draft) -> None:
    """Vehicles with low numbers are seated first."""
    names, first_s = draft.names, np.full(len(draft.names), np.inf)
    np.minimum.at(first_s, draft.vehicle, draft.time_s)
    order = sorted(range(len(names)), key=lambda number: (first_s[number], names[number]))
    draft.vehicle = np.argsort(order).astype(np.intc)[draft.vehicle]
    draft.names = [names[number] for number in order]


def _duplicates(draft: Draft, keep_first: bool) -> np.ndarray:
    """All of one vehicle's samples at one time but the first, or else but the westernmost."""
    vehicle, time_s, xy = draft.vehicle, draft.time_s, draft.xy
    repeats = np.append(False, (vehicle[1:] == vehicle[:-1]) & (time_s[1:] == time_s[:-1]))
    if not keep_first:
        tied = np.flatnonzero(repeats | np.roll(repeats, -1))
        xy[tied] = xy[tied[np.lexsort((xy[tied, 1], xy[tied, 0], time_s[tied], vehicle[tied]))]]
        elsewhere = repeats[tied][1:] & (xy[tied[1:]] != xy[tied[:-1]]).any(axis=1)
        if elsewhere.sum() > len(vehicle) / 3:
            raise InputError(
                "its vehicles are often in several places at one time. Have the times been "
                "rounded, or is the wrong column read? See vehicle_column and time_column "
                "(--vehicle-column, --time-column)."
            )
    return repeats


def _check_finite(trace: Trace) -> None:
    sound = (trace.xy_m <= FARTHEST_M) & (trace.xy_m >= -FARTHEST_M)
    if (wild := np.flatnonzero(~sound.all(axis=1))).size:
        raise InputError(f"{trace.describe(wild[0])}.")


def _outliers(trace: Trace) -> np.ndarray:
    """Samples far from the traffic, unless their vehicle is seen to drive there."""
    some_m = trace.xy_m[:: 1 + len(trace.xy_m) // SAMPLES_FOR_STATISTICS]
    x_m, y_m = np.quantile(some_m, 0.5, axis=0, method="lower")
    radius_m = np.quantile(np.hypot(some_m[:, 0] - x_m, some_m[:, 1] - y_m), 0.75, method="lower")
    away_m = trace.xy_m[:, 0] - x_m
    np.hypot(away_m, trace.xy_m[:, 1] - y_m, out=away_m)
    far = away_m > max(NEAREST_OUTLIER_M, OUTLIER_RADII * radius_m)
    if (rows := np.flatnonzero(far & (away_m < LOST_M))).size:
        del away_m
        joined = trace.continues[rows]
        track = np.cumsum(np.append(0, ~joined[:-1] | (np.diff(rows) > 1)))
        moves = (trace.xy_m[rows + joined] != trace.xy_m[rows]).any(axis=1)
        far[rows] = ~np.isin(track, track[moves | trace.continues[rows - 1] & ~far[rows - 1]])
    return far


def _without_unused_names(trace: Trace) -> Trace:
    first = np.append(True, trace.vehicle[1:] != trace.vehicle[:-1])
    names = [trace.names[number] for number in trace.vehicle[first]]
    return replace(trace, names=names, vehicle=np.cumsum(first, dtype=np.intc) - 1)
