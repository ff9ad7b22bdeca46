"""What a bay's sensor reports: whether it is taken, and the stays in a log of its events."""

import re

import numpy as np
import polars as pl

from kerbline.errors import InputError
from kerbline.world.config import StayTable
from kerbline.world.formats.fields import key
from kerbline.world.formats.table import Table

OCCUPIED = {"present", "occupied", "parked", "true", "yes", "t", "y", "1"}
VACANT = {"notpresent", "absent", "unoccupied", "vacant", "empty", "free", "false", "no", "f", "n"}
ARRIVES = {"arrival", "arrive", "arrived", "entry", "enter", "in"}
LEAVES = {"vacated", "vacate", "departure", "depart", "departed", "exit", "leave", "left", "out"}
# One bay's arrivals seldom follow each other. Those of two bays that share a number often do.
MOST_REPEATED_SHARE, FEWEST_REPEATED = 0.25, 20

Found = tuple[np.ndarray, dict[str, int]]  # durations, and rows that gave none, by reason


def is_taken(cells: pl.Series, options: StayTable) -> pl.Series:
    """True where a cell says that the bay is taken, false where it is free, and otherwise null."""
    free = {_word(options.vacant_value)} if options.vacant_value else VACANT | LEAVES | {"0"}
    taken = {_word(options.occupied_value)} if options.occupied_value else OCCUPIED | ARRIVES
    meanings = dict.fromkeys(free, False) | dict.fromkeys(taken, True)
    seen = {cell: meanings.get(_word(cell)) for cell in cells.drop_nulls().unique()}
    return cells.replace_strict(seen, default=None, return_dtype=pl.Boolean)


def stays_in_log(table: Table, rows: pl.DataFrame, options: StayTable) -> Found:
    """A stay is an arrival whose bay's next arrival or departure is a departure."""
    place = ["lot", "bay"] if "lot" in rows.columns and rows["lot"].count() else ["bay"]
    rows = rows.with_columns(
        pl.col(place).str.normalize("NFKC"), arrives=is_taken(rows["event"], options)
    )
    # A row with neither a time nor a known event is a note, such as a footer.
    rows = rows.filter(pl.any_horizontal(pl.col("time", "arrives").is_not_null()))
    _check_understood(table, rows, options)
    known = rows.drop_nulls("arrives")
    if (events := known.drop_nulls([*place, "time"])).is_empty():
        raise InputError("none of its arrivals and departures has a bay and a time.")
    ordered = _in_order(events, place)
    again = (pl.col("arrives") & pl.col("arrives").shift().over(place)).fill_null(False)
    states = [cell for cell in events["event"].unique() if _word(cell) in OCCUPIED]
    ordered = ordered.filter(~(again & pl.col("event").is_in(states)))
    repeated, arrivals = ordered.select(again=again.sum(), all=pl.col("arrives").sum()).row(0)
    if "lot" not in place and repeated > max(MOST_REPEATED_SHARE * arrivals, FEWEST_REPEATED):
        raise InputError(
            f"{repeated:,} of its {arrivals:,} arrivals are at a bay that is taken. If lots share "
            "bay numbers, set lot_column (--lot-column); if not, set it to the bay's column."
        )
    paired = pl.col("arrives") & ~pl.col("arrives").shift(-1).over(place)
    duration_s = ordered.select((-pl.col("time").diff(-1)).filter(paired)).to_series().to_numpy()
    return duration_s, {
        "other events": rows.height - known.height,
        "events without a place or a time": known.height - events.height,
        "unpaired events": events.height - 2 * len(duration_s),
    }


def _check_understood(table: Table, rows: pl.DataFrame, options: StayTable) -> None:
    """Other events are passed over, unless they may well be arrivals or departures."""
    advice = "occupied_value and vacant_value (--occupied-value, --vacant-value)"
    if rows["arrives"].drop_nulls().n_unique() < 2:
        seen = ", ".join(map(repr, rows["event"].drop_nulls().unique().sort().head(8))) or "blank"
        raise InputError(
            f"it lacks arrivals or departures: its events are {seen}. "
            f"Say which is which with {advice}."
        )
    if not (options.occupied_value and options.vacant_value):
        table.refuse(
            rows,
            pl.col("arrives").is_null() & pl.col("event").str.contains("(?i)arriv|vacat|depart"),
            "the event {event!r:.60} may be an arrival or a departure. Rename it, or name the two "
            f"events that count with {advice}",
        )


def _in_order(events: pl.DataFrame, place: list[str]) -> pl.DataFrame:
    """An arrival and a departure at one instant: a change of car, or in a free bay a brief stay."""
    events = events.unique([*place, "time", "arrives"]).sort(*place, "time")
    alone = pl.when(pl.struct(*place, "time").is_unique()).then("arrives")
    events = events.with_columns(alone=alone).with_columns(
        was_taken=pl.coalesce(
            pl.col("alone").forward_fill().over(place),
            ~pl.col("alone").backward_fill().over(place),
            False,
        )
    )
    return events.sort(*place, "time", pl.col("arrives") == pl.col("was_taken"))


def _word(cell: str) -> str:
    return key(re.sub(r"\.0$", "", cell))
