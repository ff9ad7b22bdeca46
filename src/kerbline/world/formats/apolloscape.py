"""ApolloScape's trajectories: ten columns, two frames a second, a recording a file."""

from pathlib import Path

import polars as pl

from kerbline.errors import InputError
from kerbline.world.formats.fields import Field
from kerbline.world.formats.files import blaming, existing, files_in
from kerbline.world.formats.table import Column, Table

FRAME_S = 0.5
VEHICLES = (1, 2, 4)  # small, large and two-wheeled; 3 is a pedestrian and 5 anything else
FIELDS = {
    "frame": Field("number", "frame frame_id"),
    "object": Field("number", "object object_id"),
    "kind": Field("number", "type object_type kind"),
    "x_m": Field("number", "x position_x x_m"),
    "y_m": Field("number", "y position_y y_m"),
    "z_m": Field("number", "z position_z z_m"),
    "length_m": Field("number", "length object_length length_m"),
    "width_m": Field("number", "width object_width width_m"),
    "height_m": Field("number", "height object_height height_m"),
    "heading_rad": Field("number", "heading heading_rad"),
}
WHOLE = ("frame", "object", "kind")


def is_apolloscape(path: Path) -> bool:
    """Whether the file, or a folder's first file, has ApolloScape's ten columns."""
    try:
        with blaming(str(path)):
            return columns_of(Table.open(files_in(path)[0], FIELDS.values())) is not None
    except InputError:
        return False


def read_apolloscape(path: Path) -> pl.DataFrame:
    """A file or a folder, sorted by recording, frame and object. A recording is a file's stem."""
    files = files_in(existing("input", path))
    if len({file.stem for file in files}) < len(files):
        raise InputError(f"Two files in {path} have the same name but for the extension.")
    recordings = []
    for file in files:
        with blaming(f"Cannot use {file}"):
            rows = read_recording(Table.open(file, FIELDS.values()))
        recordings.append(rows.select(pl.lit(file.stem).alias("recording"), pl.all()))
    return pl.concat(recordings).sort("recording", "frame", "object")


def columns_of(table: Table) -> dict[str, Column | None] | None:
    if table.has_header:
        named = {name: table.find(field) for name, field in FIELDS.items()}
        return named if all(named.values()) else None
    if table.width != len(FIELDS):
        return None
    return {name: Column(at, "number") for at, name in enumerate(FIELDS)}


def read_recording(table: Table) -> pl.DataFrame:
    if not (columns := columns_of(table)):
        raise InputError(
            f"{table.source.place(0)}: ApolloScape rows have 10 columns (frame, object, type, x, "
            f"y, z, length, width, height, heading). {table.listing()}"
        )
    rows = table.read(**columns)
    missing = pl.any_horizontal(pl.all().is_null())
    table.refuse(rows, missing, "it needs 10 numbers, but one is missing or NaN")
    table.refuse(rows, pl.any_horizontal(pl.col(*FIELDS).abs() > 1e15), "a number is beyond 1e15")
    for name in WHOLE:
        table.refuse(rows, pl.col(name) % 1 != 0, f"the {name} {{{name}}} is not a whole number")
    rows = rows.cast(dict.fromkeys(WHOLE, pl.Int64)).unique(
        list(FIELDS), keep="first", maintain_order=True
    )
    table.refuse(rows, ~pl.col("kind").is_between(1, 5), "the type {kind} is not one of 1 to 5")
    repeated = ~pl.struct("frame", "object").is_first_distinct()
    table.refuse(rows, repeated, "object {object} is in frame {frame} twice, with other values")
    return rows.drop("row", "z_m", "height_m")
