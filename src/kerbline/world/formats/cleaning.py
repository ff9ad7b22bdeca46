"""From samples as read to a trace: sorted, in metres, and rid of duplicates and outliers."""

from dataclasses import replace

import numpy as np

from kerbline.errors import InputError
from kerbline.world.config import Coordinates, TraceTable
from kerbline.world.formats import degrees
from kerbline.world.formats.samples import Samples
from kerbline.world.trace import FARTHEST_M, Trace

NEAREST_OUTLIER_M = 10_000.0
OUTLIER_RADII = 5  # of the circle that holds three samples in four
LOST_M = 1_000_000.0
SAMPLES_FOR_STATISTICS = 1_000_000


def clean(samples: Samples, coordinates: Coordinates, options: TraceTable) -> Trace:
    """The arrays in `columns` are replaced one by one, so that memory never holds two of each."""
    if not (read := len(samples)):
        raise InputError("it holds no vehicle with a time and a position.")
    names, columns = samples.take(options.date_order)
    # SUMO's own order stands. In other files, the order of rows must change nothing.
    as_written = samples.formats == {"SUMO FCD"}
    if not as_written:
        names = _in_order_of_arrival(names, *columns[:2])
    _sort_without_duplicates(columns, as_written)
    distinct = len(columns[0])
    _check_finite(Trace(names, *columns))
    in_degrees = {"auto": samples.in_degrees, "degrees": True, "metres": False}[coordinates]
    mean_speed_m_s = samples.mean_speed_m_s
    if mean_speed_m_s and not as_written and options.time_unit == "auto":
        _check_pace(Trace(names, *columns).usual_speed_m_s() / mean_speed_m_s)
    if in_degrees is None:
        in_degrees = degrees.holds_degrees(
            Trace(names, *columns), mean_speed_m_s, samples.suggests_degrees
        )
    projection = None
    if in_degrees:
        _keep(columns, degrees.on_earth(Trace(names, *columns)))
        projection = degrees.projection_about(columns[2])
        degrees.project_in_place(projection, columns[2])
    _keep(columns, ~_outliers(Trace(names, *columns)))
    trace = _without_unused_names(Trace(names, *columns, projection, samples.unit_m))
    counts = {"duplicates": read - distinct, "outliers": distinct - len(trace.time_s)}
    return replace(trace, format=", ".join(sorted(samples.formats)), counts=counts | samples.counts)


def _keep(columns: list[np.ndarray], rows: np.ndarray) -> None:
    if rows.dtype != bool or not rows.all():
        for at in range(len(columns)):
            columns[at] = columns[at][rows]


def _in_order_of_arrival(names: list[str], vehicle: np.ndarray, time_s: np.ndarray) -> list[str]:
    """Renumber the vehicles, because those with low numbers are seated first."""
    first_s = np.full(len(names), np.inf)
    np.minimum.at(first_s, vehicle, time_s)
    order = sorted(range(len(names)), key=lambda number: (first_s[number], names[number]))
    vehicle[:] = np.argsort(order).astype(vehicle.dtype)[vehicle]
    return [names[number] for number in order]


def _sort_without_duplicates(columns: list[np.ndarray], keep_first: bool) -> None:
    """Of one vehicle's samples at one time, keep the first or else the westernmost."""
    _keep(columns, np.lexsort((columns[1], columns[0])))
    vehicle, time_s, xy = columns
    repeats = np.append(False, (vehicle[1:] == vehicle[:-1]) & (time_s[1:] == time_s[:-1]))
    if not keep_first and repeats.any():
        tied = np.flatnonzero(repeats | np.roll(repeats, -1))
        xy[tied] = xy[tied[np.lexsort((xy[tied, 1], xy[tied, 0], time_s[tied], vehicle[tied]))]]
        elsewhere = repeats[tied][1:] & (xy[tied[1:]] != xy[tied[:-1]]).any(axis=1)
        if elsewhere.sum() > len(vehicle) / 3:
            raise InputError(
                "its vehicles are often in several places at one time. Have the times been "
                "rounded, or is the wrong column read? See vehicle_column and time_column "
                "(--vehicle-column, --time-column)."
            )
    del vehicle, time_s, xy
    _keep(columns, ~repeats)


def _check_finite(trace: Trace) -> None:
    sound = (trace.xy_m <= FARTHEST_M) & (trace.xy_m >= -FARTHEST_M)
    if (wild := np.flatnonzero(~sound.all(axis=1))).size:
        raise InputError(f"{trace.describe(wild[0])}.")


def _check_pace(measured_per_reported: float) -> None:
    """Degrees would make vehicles slower still."""
    if 1e-4 < measured_per_reported < 1e-2:
        raise InputError(
            f"its vehicles move {1 / measured_per_reported:,.0f} times slower than its speeds say. "
            "Set time_unit (--time-unit), perhaps to ms, or length_unit (--length-unit)."
        )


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
