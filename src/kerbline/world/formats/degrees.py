"""Telling degrees from metres, and projecting them."""

from dataclasses import replace

import numpy as np
from pyproj import Proj

from kerbline.errors import InputError
from kerbline.world.trace import Trace

# A degree is about 100 km, so a vehicle seems thousands of times too slow if it is read as a metre.
SLOWER_THAN_REPORTED = 1e-3
LARGEST_CITY_DEGREES = 2.0
FASTEST_DEGREES_S = 0.01


def holds_degrees(trace: Trace, mean_speed_m_s: float, declared: bool) -> bool:
    """Medians are used throughout, so that a stray sample cannot pass degrees off as metres.

    Reported speeds outrank a declaration: SUMO writes metres in spite of `--fcd-output.geo` when
    its network has no projection.
    """
    if np.median(in_range(trace.xy_m)) == 0:
        return False
    same_vehicle = np.diff(trace.vehicle) == 0
    steps = np.hypot(*np.diff(trace.xy_m, axis=0)[same_vehicle].T)
    speeds = (steps / np.diff(trace.time_s)[same_vehicle])[steps > 0]
    if speeds.size and mean_speed_m_s > 0:
        return bool(np.median(speeds) < SLOWER_THAN_REPORTED * mean_speed_m_s)
    if speeds.size and np.median(speeds) > FASTEST_DEGREES_S:
        return False
    if declared:
        return True
    if not speeds.size and np.ptp(trace.xy_m, axis=0).max() > LARGEST_CITY_DEGREES:
        return False
    raise InputError(
        "x and y may be degrees or metres, and the file has no speeds that would tell. "
        "Set traffic.coordinates (for `kerbline trace`, --coordinates) to degrees or metres."
    )


def project(trace: Trace) -> Trace:
    """From longitude and latitude to metres east and north of a sample in the traffic's midst."""
    if (stray := np.flatnonzero(~in_range(trace.xy_m))).size:
        raise InputError(f"x and y are degrees, but {trace.describe(stray[0])}.")
    projection = projection_about(trace.xy_m)
    return replace(trace, xy_m=to_metres(projection, trace.xy_m), projection=projection)


def projection_about(places: np.ndarray) -> Proj:
    longitude, latitude = np.quantile(places, 0.5, axis=0, method="lower")
    return Proj(proj="aeqd", lon_0=longitude, lat_0=latitude, ellps="WGS84")


def to_metres(projection: Proj, places: np.ndarray) -> np.ndarray:
    return np.stack(projection(*places.T), axis=1)


def could_be(places: np.ndarray) -> bool:
    """Whether these would be places in one city, if they were degrees."""
    return bool(in_range(places).all() and np.ptp(places, axis=0).max() <= LARGEST_CITY_DEGREES)


def in_range(places: np.ndarray) -> np.ndarray:
    return (np.abs(places[:, 0]) <= 180) & (np.abs(places[:, 1]) <= 90)
