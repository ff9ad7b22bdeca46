"""The usual names of columns, and their units."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple
from unicodedata import normalize

SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hours"), 3600.0),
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
    return re.sub(r"[\W_]", "", normalize("NFKC", name).casefold())


class Field(NamedTuple):
    """A quantity, with its usual names, best first. A name may end in a unit, as in `x (ft)`."""

    kind: Literal["text", "number", "time"]
    names: str
    units: Mapping[str, float] = {}

    def scale_of(self, header: str) -> float | None:
        """The size of the unit that is the last word of any header."""
        words = re.findall(r"[kK]i?B|MiB|[A-Z]?[a-z]+|[A-Z]+", header)
        return self.units.get(words[-1].lower()) if words and len(header) > 1 else None

    def spellings(self) -> Iterator[tuple[str, float | None]]:
        """Each name as a key, and the size of the unit that it ends in."""
        for name in map(key, self.names.split()):
            yield name, None
            for unit, scale in self.units.items():
                yield from ((name + unit, scale), (f"{name}in{unit}", scale))


VEHICLE = Field(
    "text",
    "vehicle_id vehicle veh_id veh track_id taxi_id taxi car_id car cab_id bus_id object_id "
    "agent_id node_id node trajectory_id trip_id device_id driver_id user_id vehicle_name "
    "vehicle_no vehicle_number taxi_no car_no vid vin plate license_plate licence_plate user "
    "id track name",
)
TIME = Field(
    "time",
    "timestep_time timestamp date_time time t ts time_utc timestamp_utc utc gps_time unix_time "
    "epoch sim_time simulation_time event_time event_date_time event_timestamp recorded_at "
    "timestep seconds date event_date",
    SECONDS,
)
DATE = Field("text", "date event_date")
_AXIS = (
    "{0} vehicle_{0} pos_{0} position_{0} {0}_pos {0}_position {0}_center {0}_coord "
    "{0}_coordinate coord_{0} utm_{0} "
)
X = Field("number", _AXIS.format("x") + "easting east", METRES)
Y = Field("number", _AXIS.format("y") + "northing north", METRES)
_ANGLE = "{0} {1} gps_{0} gps_{1} vehicle_{0} vehicle_{1} position_{0} {2}_deg {2}_degrees "
LONGITUDE = Field("number", _ANGLE.format("longitude", "lon", "x") + "lng long", DEGREES)
LATITUDE = Field("number", _ANGLE.format("latitude", "lat", "y"), DEGREES)
POSITION = (X, Y, LONGITUDE, LATITUDE)
