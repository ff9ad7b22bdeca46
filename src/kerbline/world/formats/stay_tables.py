"""Parking in a table, whose rows are stays or events."""

from pathlib import Path

import polars as pl

from kerbline.errors import InputError
from kerbline.world.config import StayTable
from kerbline.world.formats.bays import Found, is_taken, stays_in_log
from kerbline.world.formats.fields import SECONDS, TIME, Field
from kerbline.world.formats.table import Column, Table


def _moment(stems: str, others: str) -> Field:
    """A date alone is the last resort."""
    times = (f"{s}_time {s} {s}_datetime {s}_timestamp {s}_at" for s in stems.split())
    dates = (f"{stem}_date" for stem in stems.split())
    return Field("time", " ".join([*times, others, *dates]), SECONDS)


ARRIVAL = _moment(
    "arrival arrived arrive start started entry check_in session_start",
    "time_in in_time stopinfo_started",
)
DEPARTURE = _moment(
    "departure departed depart end ended exit check_out session_end",
    "time_out out_time stopinfo_ended",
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
LOT = Field(
    "text", "lot lot_code lot_id lot_number lot_name parking_lot car_park car_park_id garage zone"
)
BAY = Field(
    "text", "bay bay_id bay_number bay_no bay_code space space_id spot spot_id sensor_id device_id"
)
FIELDS = (ARRIVAL, DEPARTURE, DURATION, CHANGE, LOT, BAY, TIME)


def stays_in_table(path: Path, options: StayTable) -> Found:
    table, unit = Table.open(path, FIELDS, options), options.time_unit
    place = {"lot": table.find(LOT, options.lot_column), "bay": table.find(BAY, options.bay_column)}
    if not options.event_column:
        arrival = table.find(ARRIVAL, options.arrival_column, unit)
        departure = table.find(DEPARTURE, options.departure_column, unit)
        if arrival and departure and not options.duration_column:
            # Durations beside timestamps are often rounded.
            return _from_rows(table, options, **_span(table, arrival, departure), **place)
        duration = table.find(DURATION, options.duration_column, unit)
        if duration and (options.duration_column or not table.find(EVENT)):
            return _from_rows(table, options, duration=duration._replace(scale=duration.scale or 1))
    event = table.find(CHANGE, options.event_column or options.status_column)
    time = table.find_time(options.time_column, unit)
    if event and time and place["bay"]:
        return stays_in_log(table, table.read(event=event, time=time, **place), options)
    raise InputError(
        "it holds no stays, which need an arrival and a departure, a duration, or a bay, an event "
        f"and a time. {table.listing()} Name them with arrival_column and departure_column, or "
        "bay_column, event_column and time_column (--arrival-column and so on)."
    )


def _span(table: Table, arrival: Column, departure: Column) -> dict[str, Column]:
    """Each end takes its own date, if both have one. If not, times of day must show as such."""
    dated = {"arrival": table.dated(arrival), "departure": table.dated(departure)}
    if all(column.date_at is not None for column in dated.values()):
        return dated
    return {"arrival": arrival, "departure": departure, "written": Column(departure.at, "text")}


def _from_rows(table: Table, options: StayTable, **columns: Column | None) -> Found:
    status = table.find(STATUS, options.status_column)
    if options.occupied_value and not status:
        raise InputError(
            "it has no status for occupied_value. Set status_column (--status-column)."
        )
    rows = table.read(status=status, stop=table.find(BUS_STOP), **columns)
    # A row with neither a time nor a status is a note, such as a footer.
    told = pl.col("^(arrival|departure|duration|status)$").is_not_null()
    rows, kept = rows.filter(pl.any_horizontal(told)), {}
    if "stop" in rows.columns:
        kept["bus stops"] = pl.col("stop").is_null()
    if status:
        rows = rows.with_columns(taken=is_taken(rows["status"], options))
        if not options.occupied_value:
            table.refuse(
                rows,
                pl.col("taken").is_null() & pl.col("status").is_not_null(),
                "the status {status!r} may or may not be a vacancy. Say which status means a "
                "parked car with occupied_value (--occupied-value)",
            )
        kept |= {"without a status": pl.col("status").is_not_null(), "vacancies": pl.col("taken")}
    if "bay" in rows.columns:
        stay = pl.struct(pl.exclude("row", "status", "written"))
        kept["repeats"] = stay.is_first_distinct() | pl.col("bay").is_null()
    reasons = {}
    for reason, keep in kept.items():
        before, rows = rows.height, rows.filter(keep)
        reasons[reason] = before - rows.height
    return rows.select(_duration_s(rows.columns)).to_series().to_numpy(), reasons


def _duration_s(columns: list[str]) -> pl.Expr:
    if "duration" in columns:
        return pl.col("duration")
    span_s, day_s = pl.col("departure") - pl.col("arrival"), SECONDS["days"]
    if "written" not in columns:
        return span_s
    is_clock = pl.col("written").str.contains(r"^\d\d?:\d\d(:[\d.,]+)?\D*$")
    return pl.when(is_clock & (span_s < 0)).then(span_s % day_s).otherwise(span_s)  # overnight
