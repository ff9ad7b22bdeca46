"""Traces in tables: any with the usual names, and the layouts of well-known data sets."""

import re
from collections.abc import Iterator

import polars as pl

from kerbline.errors import InputError
from kerbline.world.config import Coordinates, TraceTable
from kerbline.world.formats import apolloscape, ngsim, recordings
from kerbline.world.formats.fields import DATE, POSITION, TIME, VEHICLE, Field
from kerbline.world.formats.positions import find_position
from kerbline.world.formats.samples import Samples
from kerbline.world.formats.table import Column, Table

SPEED = Field(
    "text", "vehicle_speed speed velocity", dict.fromkeys(("ms", "mps", "kmh", "mph"), 1.0)
)
KIND = Field("text", "agent_type object_type")
LANE, EDGE = Field("text", "vehicle_lane lane"), Field("text", "vehicle_edge edge")
CASE = Field("text", "case_id")
FIELDS = (VEHICLE, TIME, DATE, *POSITION, *ngsim.FIELDS, *apolloscape.FIELDS.values())


def read_tracks(
    table: Table, samples: Samples, coordinates: Coordinates, options: TraceTable, name: str | None
) -> None:
    """`name` is that of the vehicle, should a file in a folder have no column for it."""
    named = options.vehicle_column or options.time_column or options.x_column or options.y_column
    if ngsim.is_ngsim(table, options):
        chunks = ngsim.read_ngsim(table, samples, options)
    elif not named and _is_t_drive(table):
        chunks = _t_drive(table, samples)
    elif not named and apolloscape.columns_of(table):
        chunks = _apolloscape(table, samples)
    else:
        chunks = _any_table(table, samples, coordinates, options, name)
    for rows in chunks:
        walks = _walks(rows)
        samples.counts["passed_over"] += int(walks.sum())
        rows = rows.filter(~walks)
        if "speed" in rows.columns:
            speed = pl.col("speed").str.replace(",", ".").cast(pl.Float64, strict=False)
            rows = rows.with_columns(speed)
        # A row with only a time is how SUMO writes a step with no vehicles.
        rows = rows.filter(pl.any_horizontal(pl.col("vehicle", "x", "y").is_not_null()))
        complete = rows.drop_nulls(["vehicle", "time", "x", "y"])
        samples.counts["incomplete"] += rows.height - complete.height
        samples.add(complete)


def _walks(rows: pl.DataFrame) -> pl.Series:
    """In SUMO's own tables only the lane tells: a person has an edge in its place."""
    if "kind" in rows.columns:
        return rows["kind"].str.contains("(?i)pedestrian|person").fill_null(False)
    if {"lane", "edge"} <= set(rows.columns) and rows["lane"].count():
        return rows["lane"].is_null() & rows["edge"].is_not_null()
    return pl.repeat(False, rows.height, eager=True)


def _any_table(
    table: Table, samples: Samples, coordinates: Coordinates, options: TraceTable, name: str | None
) -> Iterator[pl.DataFrame]:
    if "vehicleid" not in table.keys and {"personlane", "containerlane"} & set(table.keys):
        # SUMO names the columns after whatever moves first.
        table.keys = [re.sub("^(person|container)", "vehicle", word) for word in table.keys]
    vehicle = table.find(VEHICLE, options.vehicle_column)
    time = table.find_time(options.time_column, options.time_unit)
    if not time or not (vehicle or name):
        missing = "time" if not time else "vehicle"
        raise InputError(
            f"it has no column for the {missing}. {table.listing()} Give its name or number as "
            f"traffic.table.{missing}_column (--{missing}-column)."
        )
    x, y, in_degrees = find_position(table, options, prefer_degrees=coordinates != "metres")
    samples.begin("table", in_degrees, x.scale or 1.0)
    hints = {"speed": table.find(SPEED), "kind": table.find(KIND)}
    if edge := table.find(EDGE):
        hints |= {"edge": edge, "lane": table.find(LANE)}
    columns = {"vehicle": vehicle, "time": time, "x": x, "y": y, **hints}
    if vehicle and (case := table.find(CASE)):
        yield recordings.cases_in_turn(table.read(case=case, **columns))
        return
    for rows in table.chunks(**columns):
        yield rows if vehicle else rows.with_columns(vehicle=pl.lit(name))


def _apolloscape(table: Table, samples: Samples) -> Iterator[pl.DataFrame]:
    samples.begin("ApolloScape", in_degrees=False)
    objects = apolloscape.read_recording(table)
    vehicles = objects.filter(pl.col("kind").is_in(apolloscape.VEHICLES))
    samples.counts["passed_over"] += objects.height - vehicles.height
    time = pl.col("frame") * apolloscape.FRAME_S
    yield vehicles.select(vehicle=pl.col("object").cast(pl.String), time=time, x="x_m", y="y_m")


def _t_drive(table: Table, samples: Samples) -> Iterator[pl.DataFrame]:
    samples.begin("T-Drive")
    samples.suggests_degrees = True
    kinds = {"vehicle": "text", "time": "time", "x": "number", "y": "number"}
    return table.chunks(**{name: Column(at, kinds[name]) for at, name in enumerate(kinds)})


def _is_t_drive(table: Table) -> bool:
    return not table.has_header and table.width == 4 and ":" in table.source.first_row[1]
