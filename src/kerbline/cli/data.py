"""The commands that say what a user's file holds."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from kerbline.errors import InputError
from kerbline.settings import Settings
from kerbline.world import config
from kerbline.world.config import StayTable, Traffic, validated

MAP_FORMATS = (".png", ".pdf", ".svg")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Column = Annotated[str | None, typer.Option(metavar="NAME", help="Its name, or its number.")]
TimeUnit = Annotated[config.TimeUnit, typer.Option(help="Of times that are plain numbers.")]
DateOrder = Annotated[config.DateOrder, typer.Option(help="Of dates such as 03/04/2025.")]
Decimal = Annotated[config.DecimalMark, typer.Option(help="The decimal mark.")]


def trace(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="A trace, a folder of them, or a .sumocfg.")],
    as_json: AsJson = False,
    picture: Annotated[
        Path | None,
        typer.Option("--map", metavar="FILE", help="Draw it and its area, as PNG, PDF or SVG."),
    ] = None,
    area_side_m: Annotated[float, typer.Option(help="For the map.")] = Traffic().area_side_m,
    area_centre: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="X Y", help="For the map. Default: the busiest square's."),
    ] = None,
    coordinates: Annotated[config.Coordinates, typer.Option(help="What x and y hold.")] = "auto",
    reader: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="Your own function to read it.")
    ] = None,
    vehicle_column: Column = None,
    time_column: Column = None,
    x_column: Column = None,
    y_column: Column = None,
    time_unit: TimeUnit = "auto",
    length_unit: Annotated[config.LengthUnit, typer.Option(help="Of x and y.")] = "auto",
    date_order: DateOrder = "auto",
    decimal: Decimal = "auto",
) -> None:
    """Say what a trace holds, and draw it."""
    table = _given(context, config.TraceTable)
    traffic = validated(Traffic, **_given(context, Traffic), table=table)
    if picture and picture.suffix.lower() not in MAP_FORMATS:
        raise InputError(f"The name of the map must end in {', '.join(MAP_FORMATS)}: {picture}.")
    from kerbline.world.formats import read_trace

    read = read_trace(path, coordinates, table=traffic.table, reader=reader)
    facts = read.summary() | read.details()
    if picture:
        from kerbline.world.city import area_corner
        from kerbline.world.map import draw_map

        corner_m = area_corner(traffic, read)
        draw_map(read, corner_m, area_side_m, picture)
        facts["area_centre"] = read.as_written(corner_m + area_side_m / 2).round(6).tolist()
    _show(facts, as_json)


def parking(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="Stays, a log of events, or SUMO's stop output.")],
    as_json: AsJson = False,
    arrival_column: Column = None,
    departure_column: Column = None,
    duration_column: Column = None,
    status_column: Column = None,
    lot_column: Column = None,
    bay_column: Column = None,
    event_column: Column = None,
    time_column: Column = None,
    occupied_value: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The status or event of a parked car.")
    ] = None,
    vacant_value: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The event of a car's leaving.")
    ] = None,
    time_unit: TimeUnit = "auto",
    date_order: DateOrder = "auto",
    decimal: Decimal = "auto",
) -> None:
    """Say which parking stays a file holds."""
    table = validated(StayTable, **_given(context, StayTable))
    from kerbline.world.formats.parking import read_stays

    stays = read_stays(path, table)
    _show(stays.summary() | {"dropped_as": stays.reasons}, as_json)


def _given(context: typer.Context, settings: type[Settings]) -> dict[str, Any]:
    """The options that have the names of these settings."""
    return {name: value for name, value in context.params.items() if name in settings.model_fields}


def _show(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(facts))
        return
    for name, value in facts.items():
        if isinstance(value, dict):
            value = ", ".join(f"{reason} {count}" for reason, count in value.items()) or "-"
        print(f"{name:15}{value}")
