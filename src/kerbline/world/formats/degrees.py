"""Telling degrees from metres, and projecting them."""

from dataclasses import replace

import numpy as np
from pyproj import Proj

from kerbline.errors import InputError
from kerbline.world.trace import Trace

# A degree is about 100 km, so a vehicle seems thousands of times too slow if it is read as a metre.
SLOWER_THAN_REPORTED = 1e-3
LONGEST_STEP_DEGREES = 0.1


def could_be_degrees(trace: Trace) -> bool:
    return bool((np.abs(trace.xy_m) <= (180, 90)).all())


def holds_degrees(trace: Trace, mean_speed_m_s: float) -> bool:
    """Judge by how far vehicles move, against the speeds that the file reports, if it does."""
    same_vehicle = np.diff(trace.vehicle) == 0
    if not could_be_degrees(trace) or not same_vehicle.any():
        return False
    steps = np.hypot(*np.diff(trace.xy_m, axis=0)[same_vehicle].T)
    if mean_speed_m_s > 0:
        speed = steps.sum() / np.diff(trace.time_s)[same_vehicle].sum()
        return bool(speed < SLOWER_THAN_REPORTED * mean_speed_m_s)
    if np.quantile(steps, 0.99) < LONGEST_STEP_DEGREES:
        raise InputError(
            "x and y may be degrees or metres, and the file has no speeds that would tell. "
            "Set traffic.coordinates (for `kerbline trace`, --coordinates) to degrees or metres."
        )
    return False


def project(trace: Trace) -> Trace:
    """From longitude and latitude to metres east and north of a sample in the traffic's midst."""
    if not could_be_degrees(trace):
        raise InputError("x and y should be degrees, but some are not a longitude and latitude.")
    longitude, latitude = np.quantile(trace.xy_m, 0.5, axis=0, method="lower")
    projection = Proj(proj="aeqd", lon_0=longitude, lat_0=latitude, ellps="WGS84")
    return replace(trace, xy_m=np.stack(projection(*trace.xy_m.T), axis=1), projection=projection)
