"""Which columns of a table hold positions."""

from typing import NamedTuple

from kerbline.errors import InputError
from kerbline.world.config import PlaceTable
from kerbline.world.formats.fields import LATITUDE, LONGITUDE, X, Y
from kerbline.world.formats.table import Column, Table


class Position(NamedTuple):
    x: Column
    y: Column
    in_degrees: bool | None  # None if the header does not say


def find_position(table: Table, options: PlaceTable, prefer_degrees: bool) -> Position:
    """A table may have both x and y, and longitude and latitude."""
    longitude, latitude = table.find(LONGITUDE), table.find(LATITUDE)
    unit = options.length_unit
    x, y = table.find(X, options.x_column, unit), table.find(Y, options.y_column, unit)
    named = options.x_column or options.y_column
    if longitude and latitude and not (x and y and (named or not prefer_degrees)):
        return Position(longitude, latitude, True)
    if not (x and y):
        raise InputError(
            f"it has no x and y, or longitude and latitude. {table.listing()} "
            "Name them with x_column and y_column (--x-column, --y-column)."
        )
    if latitude and x.at == latitude.at:
        raise InputError("x_column (--x-column) names the latitude. It should be the longitude.")
    if longitude and x.at == longitude.at:
        return Position(longitude, y._replace(scale=None), True)
    return Position(x, y, False if x.scale or y.scale else None)
