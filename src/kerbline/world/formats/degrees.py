"""Telling degrees from metres, and projecting them."""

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
    if max(in_range(trace.xy_m).mean(), in_range(trace.xy_m[:, ::-1]).mean()) < 0.5:
        return False
    speed = trace.usual_speed_m_s()
    if speed and mean_speed_m_s > 0:
        return speed < SLOWER_THAN_REPORTED * mean_speed_m_s
    if speed > FASTEST_DEGREES_S and not look_like(trace.xy_m):
        return False
    if declared:
        return True
    if not speed and not _could_be(trace.xy_m):
        return False
    raise InputError(
        "x and y may be degrees or metres, and the file has no speeds that would tell. "
        "Set traffic.coordinates (for `kerbline trace`, --coordinates) to degrees or metres."
    )


def on_earth(trace: Trace) -> np.ndarray:
    """Which samples are a longitude and a latitude. Receivers write (0, 0) when they have none."""
    sound = in_range(trace.xy_m) & trace.xy_m.any(axis=1)
    if sound.sum() <= (~in_range(trace.xy_m)).sum():
        raise InputError(
            f"x and y should be longitude and latitude, but {trace.describe(int(sound.argmin()))}. "
            "If they are swapped, set x_column and y_column (--x-column, --y-column)."
        )
    return sound


def projection_about(places: np.ndarray) -> Proj:
    """To metres east and north of a point in the midst of these places."""
    longitude, latitude = (np.quantile(column, 0.5, method="lower") for column in places.T)
    return Proj(proj="aeqd", lon_0=longitude, lat_0=latitude, ellps="WGS84")


def project_in_place(projection: Proj, places: np.ndarray) -> None:
    for part in np.array_split(places, 1 + len(places) // 1_000_000):
        part[:, 0], part[:, 1] = projection(*part.T)


def look_like(places: np.ndarray) -> bool:
    """Whether these could be degrees, and are written more finely than metres usually are."""
    return _could_be(places) and bool(np.abs(places - places.round(2)).max() > 1e-9)


def _could_be(places: np.ndarray) -> bool:
    """Whether these would be places in one city, if they were degrees."""
    return bool(in_range(places).all() and np.ptp(places, axis=0).max() <= LARGEST_CITY_DEGREES)


def in_range(places: np.ndarray) -> np.ndarray:
    return (np.abs(places[:, 0]) <= 180) & (np.abs(places[:, 1]) <= 90)
