"""NGSIM's trajectories: feet, and ten frames a second. Its CSV has a header; its text has none."""

import math
import re
from collections.abc import Iterator

import polars as pl

from kerbline.errors import InputError
from kerbline.world.config import TraceTable
from kerbline.world.formats.fields import METRES, SECONDS, VEHICLE, Field, key
from kerbline.world.formats.samples import Samples
from kerbline.world.formats.table import Column, Table

FRAME_S = 0.1
FRAME = Field("number", "frame_id")
TIME = Field("number", "global_time frame_id")
X, Y = Field("number", "global_x local_x"), Field("number", "global_y local_y")
SPEED, LOCATION = Field("text", "v_vel"), Field("text", "location")
FIELDS = (TIME, X, Y)
TEXT_WIDTHS = (18, 24, 25)  # of motorways, of streets, and of the CSV without its header
TEXT_COLUMNS = {"vehicle": 0, "frame": 1, "time": 3, "x": 6, "y": 7}


def is_ngsim(table: Table, options: TraceTable) -> bool:
    """Unless the options name a time or a position that is not one of NGSIM's own."""
    named = options.time_column, options.x_column, options.y_column
    if not table.has_header:
        return (
            not (any(named) or options.vehicle_column)
            and table.width in TEXT_WIDTHS
            and bool(re.fullmatch(r"\d{10,}", table.source.first_row[TEXT_COLUMNS["time"]]))
        )
    has_vehicle = "vehicleid" in table.keys or (
        "globaltime" in table.keys and table.find(VEHICLE, options.vehicle_column) is not None
    )
    return has_vehicle and all(
        key(name) in dict(field.spellings()) if name else table.find(field)
        for field, name in zip(FIELDS, named, strict=True)
    )


def read_ngsim(table: Table, samples: Samples, options: TraceTable) -> Iterator[pl.DataFrame]:
    """In feet, unless the options say that the file has been converted."""
    unit_m = METRES.get(options.length_unit, METRES["ft"])
    samples.begin("NGSIM", False, unit_m)
    columns = _columns(table, options)
    unit_s = FRAME_S if columns["time"] == columns["frame"] else SECONDS.get(options.time_unit)
    locations: set[str] = set()
    for rows in table.chunks(**columns, speed=table.find(SPEED), location=table.find(LOCATION)):
        if "location" in rows.columns:
            locations.update(map(key, rows["location"].drop_nulls().unique()))
        if len(locations) > 1:
            raise InputError(f"it holds several locations, {sorted(locations)}. Keep one of them.")
        unit_s = unit_s or _unit_s(rows)
        yield rows.with_columns(pl.col("time") * unit_s, pl.col("x", "y") * unit_m)


def _columns(table: Table, options: TraceTable) -> dict[str, Column | None]:
    if not table.has_header:
        return {
            name: Column(at, "text" if name == "vehicle" else "number")
            for name, at in TEXT_COLUMNS.items()
        }
    return {
        "vehicle": table.find(VEHICLE, options.vehicle_column),
        "frame": table.find(FRAME),
        "time": table.find(TIME, options.time_column),
        "x": table.find(X, options.x_column),
        "y": table.find(Y, options.y_column),
    }


def _unit_s(rows: pl.DataFrame) -> float:
    """Of Global_Time: milliseconds, unless the frames show that a copy has been converted."""
    if "frame" not in rows.columns:
        return SECONDS["ms"]
    ticks = (pl.col("time").diff() / pl.col("frame").diff()).over("vehicle").abs()
    per_frame = rows.select(ticks.filter(ticks.is_finite()).median()).item()
    if per_frame is None:
        return SECONDS["ms"]
    if not per_frame:
        raise InputError(
            "its Global_Time has been rounded, as spreadsheets do. "
            "Set time_column (--time-column) to Frame_ID."
        )
    return 1000.0 ** round(math.log(FRAME_S / per_frame, 1000))
