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
    if np.median(_in_range(trace)) == 0:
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
    if (stray := np.flatnonzero(~_in_range(trace))).size:
        raise InputError(f"x and y are degrees, but {trace.describe(stray[0])}.")
    longitude, latitude = np.quantile(trace.xy_m, 0.5, axis=0, method="lower")
    projection = Proj(proj="aeqd", lon_0=longitude, lat_0=latitude, ellps="WGS84")
    return replace(trace, xy_m=np.stack(projection(*trace.xy_m.T), axis=1), projection=projection)


def _in_range(trace: Trace) -> np.ndarray:
    return (np.abs(trace.xy_m[:, 0]) <= 180) & (np.abs(trace.xy_m[:, 1]) <= 90)
