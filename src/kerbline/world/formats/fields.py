"""The usual names of columns, and their units."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
    **{"us": 1e-6, "ns": 1e-9, "days": 86_400.0},
}
METRES = {
    **dict.fromkeys(("m", "metres", "meters"), 1.0),
    **dict.fromkeys(("ft", "feet"), 0.3048),
    **{"km": 1000.0, "cm": 0.01},
}
DEGREES = dict.fromkeys(("deg", "degrees", "dd", "wgs84"), 1.0)


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """What is left of a name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


class Field(NamedTuple):
    """A quantity, with its usual names, best first. A name may end in a unit, as in `x (ft)`."""

    kind: Literal["text", "number", "time"]
    names: str
    units: Mapping[str, float] = {}

    def scale_of(self, header: str) -> float | None:
        """The size of the unit that is the last word of any header."""
        words = re.findall(r"[kK]i?B|MiB|[A-Z]?[a-z]+|[A-Z]+", header)
        return self.units.get(words[-1].lower()) if len(words) > 1 else None

    def spellings(self) -> Iterator[tuple[str, float | None]]:
        """Each name as a key, and the size of the unit that it ends in."""
        for name in map(key, self.names.split()):
            yield name, None
            yield from ((name + unit, scale) for unit, scale in self.units.items())


VEHICLE = Field(
    "text",
    "vehicle_id vehicle veh_id veh track_id taxi_id taxi car_id car cab_id bus_id object_id "
    "agent_id node_id node trajectory_id trip_id device_id driver_id user_id vehicle_name "
    "vehicle_no vehicle_number vid plate id track name",
)
TIME = Field(
    "time",
    "timestep_time timestamp date_time time t ts time_utc timestamp_utc utc gps_time unix_time "
    "epoch sim_time simulation_time event_time event_date_time event_timestamp recorded_at "
    "timestep seconds date event_date",
    SECONDS,
)
DATE = Field("text", "date event_date")
X = Field(
    "number", "x vehicle_x pos_x position_x x_pos x_position x_center x_coord easting east", METRES
)
Y = Field(
    "number",
    "y vehicle_y pos_y position_y y_pos y_position y_center y_coord northing north",
    METRES,
)
LONGITUDE = Field("number", "longitude lon lng long gps_longitude gps_lon vehicle_lon", DEGREES)
LATITUDE = Field("number", "latitude lat gps_latitude gps_lat vehicle_lat", DEGREES)
POSITION = (X, Y, LONGITUDE, LATITUDE)
