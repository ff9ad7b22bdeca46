"""Fixed places from a table: roadside units, hovering sites and parking bays."""

from pathlib import Path

import numpy as np
import polars as pl
from jaxtyping import Float

from kerbline.errors import InputError
from kerbline.world.city import City
from kerbline.world.config import SiteTable
from kerbline.world.formats import degrees
from kerbline.world.formats.fields import POSITION, Field
from kerbline.world.formats.files import blaming, existing
from kerbline.world.formats.positions import find_position
from kerbline.world.formats.table import Table
from kerbline.world.trace import FARTHEST_M, Trace

MOST_SITES = 1_000_000
NEAR_TRACE_M = 20_000.0
BAYS = Field("number", "bay_count bays number_of_bays num_bays spaces parking_spaces")

Sites = Float[np.ndarray, "sites 2"]


def sites_in_area(
    path: str | Path,
    trace: Trace | None,
    city: City,
    table: SiteTable | None = None,
    beside: str | Path | None = None,
) -> Sites:
    """Those inside the city's area, counted from its south-west corner as its vehicles are.

    With no trace, the middle of sites in degrees is put at the area's centre. To keep two
    tables in step, read the second `beside` the first, whose middle is then the one used.
    """
    sites_m = read_sites(path, trace, table, city.side_m / 2, beside) - city.corner_m
    outside_m = np.hypot(*(sites_m - sites_m.clip(0, city.side_m)).T)
    if outside_m.min() > 0:
        raise InputError(
            f"No site of {path} is in the {city.side_m:g} m square around "
            f"({city.facts['centre_x']:.7g}, {city.facts['centre_y']:.7g}); the nearest is "
            f"{outside_m.min():,.0f} m outside. Change traffic.area_centre or traffic.area_side_m."
        )
    return sites_m[outside_m == 0]


def read_sites(
    path: str | Path,
    trace: Trace | None,
    table: SiteTable | None = None,
    middle_m: float = 0.0,
    beside: str | Path | None = None,
) -> Sites:
    """In the trace's metres and the table's order. A row with a count of bays is repeated.

    With no trace, the middle of sites in degrees is put at `middle_m` on both axes.
    """
    options = table or SiteTable()
    path = existing("table of sites", path)
    with blaming(f"Cannot use the sites {path}"):
        xy, in_degrees = _as_written(path, trace, options)
        if trace is None:
            if in_degrees:
                first, alike = _as_written(Path(beside or path).expanduser(), None, options)
                degrees.project_in_place(degrees.projection_about(first if alike else xy), xy)
                xy += middle_m
            return xy
        if in_degrees != bool(trace.projection):
            raise InputError(
                "they are in degrees, but the trace is in metres from an unknown origin. Give x "
                "and y as the trace does, or use a trace in degrees (SUMO: --fcd-output.geo)."
                if in_degrees
                else "they are in metres, but the trace is in degrees. Give longitude and latitude."
            )
        if trace.projection:
            degrees.project_in_place(trace.projection, xy)
        away_m = np.hypot(*(xy - xy.clip(trace.xy_m.min(axis=0), trace.xy_m.max(axis=0))).T)
        if away_m.min() > NEAR_TRACE_M:
            raise InputError(
                f"the nearest is {away_m.min() / 1000:,.0f} km from the trace, so they are of "
                "another place or in another frame."
            )
        return xy


def _as_written(path: Path, trace: Trace | None, options: SiteTable) -> tuple[Sites, bool]:
    """Metres or degrees, and whether it is degrees."""
    table = Table.open(path, (*POSITION, BAYS), options)
    traced_in_degrees = bool(trace and trace.projection)
    x, y, in_degrees = find_position(table, options, prefer_degrees=traced_in_degrees)
    rows = table.read(x=x, y=y, count=table.find(BAYS, options.count_column))
    table.refuse(rows, pl.any_horizontal(pl.all().is_null()), "a position or a count is missing")
    table.refuse(
        rows, pl.any_horizontal(pl.col("x", "y").abs() > FARTHEST_M), "({x}, {y}) is too far"
    )
    xy = rows.select("x", "y").to_numpy()
    if options.coordinates != "auto":
        in_degrees = options.coordinates == "degrees"
    elif in_degrees is None:
        in_degrees = traced_in_degrees and bool(degrees.in_range(xy).all())
        if not in_degrees and degrees.look_like(xy):
            raise InputError("x and y may be degrees or metres. Set coordinates to one of those.")
    if in_degrees:
        table.refuse(
            rows, pl.Series(~degrees.in_range(xy)), "({x}, {y}) is no longitude and latitude"
        )
    elif trace and not x.scale:
        xy = xy * trace.unit_m
    if "count" not in rows.columns:
        rows = rows.with_columns(count=1.0)
    count = pl.col("count")
    table.refuse(rows, (count < 0) | (count % 1 != 0), "{count:g} is not a number of bays")
    if not 0 < rows["count"].sum() <= MOST_SITES:
        raise InputError(f"it holds {rows['count'].sum():,.0f}; there must be 1 to {MOST_SITES:,}.")
    return np.repeat(xy, rows["count"].cast(pl.Int64).to_numpy(), axis=0), in_degrees
