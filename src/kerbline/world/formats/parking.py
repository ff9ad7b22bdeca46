"""How long cars stay parked: from a table of stays, a log of events or SUMO's stop output."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from jaxtyping import Float

from kerbline.errors import InputError
from kerbline.world.config import StayTable
from kerbline.world.formats import markup
from kerbline.world.formats.fields import SECONDS, TIME, Field, key
from kerbline.world.formats.files import blaming, existing
from kerbline.world.formats.table import Column, Table

ARRIVAL = Field(
    "time",
    "arrival_time arrival arrived arrived_at arrive_time start_time start started entry_time entry "
    "time_in in_time check_in session_start stopinfo_started",
    SECONDS,
)
DEPARTURE = Field(
    "time",
    "departure_time departure departed departed_at depart_time end_time end ended exit_time exit "
    "time_out out_time check_out session_end stopinfo_ended",
    SECONDS,
)
DURATION = Field("time", "duration stay dwell dwell_time parking_duration stay_duration", SECONDS)
STATUS = Field(
    "text",
    "vehicle_present present occupied is_occupied occupancy_status occupancy status "
    "status_description bay_status stopinfo_parking",
)
BUS_STOP = Field("text", "stopinfo_bus_stop")
EVENT = Field("text", "event event_type event_name event_description")
CHANGE = Field("text", f"{EVENT.names} action {STATUS.names} state type")
LOT = Field("text", "lot lot_code lot_id lot_number car_park car_park_id")
BAY = Field(
    "text", "bay bay_id bay_number bay_no bay_code space space_id spot spot_id sensor_id device_id"
)
FIELDS = (ARRIVAL, DEPARTURE, DURATION, CHANGE, LOT, BAY, TIME)

OCCUPIED = ["present", "occupied", "parked", "true", "yes", "t", "y", "1"]
VACANT = [
    "notpresent",
    "absent",
    "unoccupied",
    "vacant",
    "empty",
    "free",
    "false",
    "no",
    "f",
    "n",
    "0",
]
ARRIVES = ["arrival", "arrive", "arrived", "entry", "enter", "in"]
LEAVES = ["vacated", "vacate", "departure", "depart", "departed", "exit", "leave", "left", "out"]

Found = tuple[np.ndarray, dict[str, int]]  # durations, and rows that gave none, by reason


@dataclass(frozen=True)
class Stays:
    duration_s: Float[np.ndarray, "stays"]  # sorted, so that the order of rows changes nothing
    reasons: dict[str, int]  # why rows gave no stay

    @property
    def dropped(self) -> int:
        return sum(self.reasons.values())

    def summary(self) -> dict[str, float]:
        return {
            "stays": len(self.duration_s),
            "median_stay_s": round(float(np.median(self.duration_s)), 3),
            "dropped": self.dropped,
        }


def read_stays(path: str | Path, table: StayTable | None = None) -> Stays:
    """Vacancies and bus stops are never stays."""
    path = existing("parking file", path)
    with blaming(f"Cannot use the parking file {path}"):
        if path.is_file() and markup.is_xml(path):
            duration_s, reasons = _from_stops(path)
        else:
            duration_s, reasons = _from_table(path, table or StayTable())
        reasons["without a length"] = int((~(duration_s > 0)).sum())
        reasons = {reason: count for reason, count in reasons.items() if count}
        if not (duration_s > 0).any():
            found = ", ".join(f"{reason}: {count:,}" for reason, count in reasons.items())
            raise InputError(f"it holds no parking stays (rows dropped: {found}).")
    return Stays(np.sort(duration_s[duration_s > 0].round(3)), reasons)


def _from_stops(path: Path) -> Found:
    durations_s: list[float] = []
    reasons: Counter[str] = Counter()

    def element(name: str, stop: dict[str, str]) -> None:
        if name != "stopinfo":
            return
        if "busStop" in stop or "trainStop" in stop:
            reasons["bus stops"] += 1
        elif "parkingArea" not in stop and key(stop["parking"]) not in OCCUPIED:
            reasons["halts on the road"] += 1
        elif (ended_s := markup.seconds(stop["ended"])) < 0:
            reasons["unfinished"] += 1
        else:
            durations_s.append(ended_s - markup.seconds(stop["started"]))

    root = markup.parse(path, element)
    if not durations_s and not reasons:
        raise InputError(
            f"it has no <stopinfo> element, so it holds no stays (its root is <{root}>; SUMO's "
            "--stop-output writes <stops>)."
        )
    return np.array(durations_s), dict(reasons)


def _from_table(path: Path, options: StayTable) -> Found:
    table, unit = Table.open(path, FIELDS, options), options.time_unit
    place = {"lot": table.find(LOT, options.lot_column), "bay": table.find(BAY, options.bay_column)}
    if not options.event_column:
        arrival = table.find(ARRIVAL, options.arrival_column, unit)
        departure = table.find(DEPARTURE, options.departure_column, unit)
        if arrival and departure and not options.duration_column:
            # Durations beside timestamps are often rounded.
            return _from_rows(table, options, arrival=arrival, departure=departure, **place)
        duration = table.find(DURATION, options.duration_column, unit)
        if duration and (options.duration_column or not table.find(EVENT)):
            return _from_rows(table, options, duration=duration._replace(scale=duration.scale or 1))
    event, time = (
        table.find(CHANGE, options.event_column or options.status_column),
        table.find_time(options.time_column, unit),
    )
    if event and time and place["bay"]:
        return _from_events(table.read(event=event, time=time, **place), options)
    raise InputError(
        "it holds no stays, which need an arrival and a departure, a duration, or a bay, an event "
        f"and a time. {table.listing()} Name them with arrival_column and departure_column, or "
        "bay_column, event_column and time_column (--arrival-column and so on)."
    )


def _from_rows(table: Table, options: StayTable, **columns: Column | None) -> Found:
    rows = table.read(
        status=table.find(STATUS, options.status_column), stop=table.find(BUS_STOP), **columns
    )
    kept = {}
    if "stop" in rows.columns:
        kept["bus stops"] = pl.col("stop").is_null()
    if "status" in rows.columns:
        occupied, vacant = _meanings("status", options)
        if not options.occupied_value:
            table.refuse(
                rows,
                ~occupied & ~vacant,
                "the status {status!r} may or may not be a vacancy. Say which status means a "
                "parked car with occupied_value (--occupied-value)",
            )
        kept["vacancies"] = occupied
    elif options.occupied_value:
        raise InputError(
            "it has no status for occupied_value. Set status_column (--status-column)."
        )
    if "bay" in rows.columns:
        kept["repeats"] = pl.struct(pl.exclude("row")).is_first_distinct() | pl.col("bay").is_null()
    reasons = {}
    for reason, keep in kept.items():
        before, rows = rows.height, rows.filter(keep)
        reasons[reason] = before - rows.height
    duration_s = (
        rows["duration"] if "duration" in rows.columns else rows["departure"] - rows["arrival"]
    )
    return duration_s.to_numpy(), reasons


def _from_events(rows: pl.DataFrame, options: StayTable) -> Found:
    """A stay is an arrival whose bay's next arrival or departure is a departure."""
    place = [name for name in ("lot", "bay") if name in rows.columns]
    arrives, leaves = _meanings("event", options)
    events = rows.filter(arrives | leaves).drop_nulls(["bay", "time"]).with_columns(arrives=arrives)
    if events["arrives"].n_unique() < 2:
        seen = ", ".join(map(repr, rows["event"].drop_nulls().unique().sort().head(8)))
        raise InputError(
            f"it lacks arrivals or departures: its events are {seen}. Say which is which with "
            "occupied_value and vacant_value (--occupied-value, --vacant-value)."
        )
    # At one instant, one car leaves before the next arrives.
    ordered = events.unique([*place, "time", "arrives"]).sort(*place, "time", "arrives")
    still_there = _key_of("event").is_in(OCCUPIED) & pl.col("arrives").shift().over(place)
    ordered = ordered.filter(~still_there.fill_null(False))
    paired = pl.col("arrives") & ~pl.col("arrives").shift(-1).over(place)
    duration_s = ordered.select((-pl.col("time").diff(-1)).filter(paired)).to_series().to_numpy()
    return duration_s, {
        "other events": rows.height - events.height,
        "unpaired events": events.height - 2 * len(duration_s),
    }


def _meanings(column: str, options: StayTable) -> tuple[pl.Expr, pl.Expr]:
    """Whether a cell says that the bay is taken, and whether it says that the bay is free."""
    occupied = [key(options.occupied_value)] if options.occupied_value else OCCUPIED + ARRIVES
    vacant = [key(options.vacant_value)] if options.vacant_value else VACANT + LEAVES
    return _key_of(column).is_in(occupied), _key_of(column).is_in(vacant)


def _key_of(column: str) -> pl.Expr:
    return pl.col(column).str.to_lowercase().str.replace_all(r"\.0$|[\W_]", "")
