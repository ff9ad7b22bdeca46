"""The commands that say what a user's file holds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kerbline.cli.printing import AsJson, print_facts
from kerbline.errors import InputError

if TYPE_CHECKING:
    from kerbline.settings import Settings

MAP_FORMATS = (".png", ".pdf", ".svg")

# The settings check these words. They are not imported here, so that --help stays quick.
Column = Annotated[str | None, typer.Option(metavar="NAME", help="Its name, or its number.")]
Coordinates = Annotated[str, typer.Option(metavar="KIND", help="Of x and y: metres or degrees.")]
TimeUnit = Annotated[
    str, typer.Option(metavar="UNIT", help="Of plain numbers: s, ms, us, ns, min, h or days.")
]
LengthUnit = Annotated[str, typer.Option(metavar="UNIT", help="Of x and y: m, ft, km or cm.")]
DateOrder = Annotated[
    str, typer.Option(metavar="ORDER", help="Of 03/04/2025: day-first or month-first.")
]
Decimal = Annotated[str, typer.Option(metavar="MARK", help="The decimal mark: point or comma.")]


def trace(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="A trace, a folder of them, or a .sumocfg.")],
    as_json: AsJson = False,
    picture: Annotated[
        Path | None,
        typer.Option("--map", metavar="FILE", help="Draw it and its area, as PNG, PDF or SVG."),
    ] = None,
    area_side_m: Annotated[
        float | None, typer.Option(help="For the map. Default: as in a run.")
    ] = None,
    area_centre: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="X Y", help="For the map. Default: the busiest square's."),
    ] = None,
    coordinates: Coordinates = "auto",
    reader: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="Your own function to read it.")
    ] = None,
    vehicle_column: Column = None,
    time_column: Column = None,
    x_column: Column = None,
    y_column: Column = None,
    time_unit: TimeUnit = "auto",
    length_unit: LengthUnit = "auto",
    date_order: DateOrder = "auto",
    decimal: Decimal = "auto",
) -> None:
    """Say what a trace holds, and draw it."""
    from kerbline.world.config import TraceTable, Traffic, validated

    table = validated(TraceTable, **_given(context, TraceTable))
    traffic = validated(Traffic, **_given(context, Traffic), table=table)
    if picture and picture.suffix.lower() not in MAP_FORMATS:
        raise InputError(f"The name of the map must end in {', '.join(MAP_FORMATS)}: {picture}.")
    from kerbline.world.formats import read_trace

    read = read_trace(path, traffic.coordinates, table=traffic.table, reader=reader)
    facts = read.summary() | read.details()
    if picture:
        from kerbline.world.city import area_corner
        from kerbline.world.map import draw_map

        corner_m, side_m = area_corner(traffic, read), traffic.area_side_m
        draw_map(read, corner_m, side_m, picture)
        facts["area_centre"] = read.as_written(corner_m + side_m / 2).round(6).tolist()
    print_facts(facts, as_json)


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
    from kerbline.world.config import StayTable, validated

    table = validated(StayTable, **_given(context, StayTable))
    from kerbline.world.formats.parking import read_stays

    stays = read_stays(path, table)
    print_facts(stays.summary() | {"dropped_as": stays.reasons}, as_json)


def _given(context: typer.Context, settings: "type[Settings]") -> dict[str, Any]:
    """The options that were given, and have the names of these settings."""
    given = {name: context.params.get(name) for name in settings.model_fields}
    return {name: value for name, value in given.items() if value is not None}
