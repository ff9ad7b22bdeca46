"""A user's own tasks: when, from which vehicle, how large, how much work and by when."""

import math
import re
from pathlib import Path

import polars as pl

from kerbline.errors import InputError
from kerbline.world.config import TaskTable
from kerbline.world.formats.fields import SECONDS, TIME, VEHICLE, Field
from kerbline.world.formats.files import blaming, existing
from kerbline.world.formats.table import Column, Table

BITS = {
    **{"bit": 1.0, "bits": 1.0, "kbit": 1e3, "kbits": 1e3, "mbit": 1e6, "mbits": 1e6},
    **{"byte": 8.0, "bytes": 8.0, "kbyte": 8e3, "kbytes": 8e3, "mbyte": 8e6, "mbytes": 8e6},
    **{"kib": 8.0 * 2**10, "mib": 8.0 * 2**20, "kb": math.nan, "mb": math.nan},  # bits or bytes?
}
SMALLEST_BITS = 100  # sizes below this, with no unit, are likelier to be megabits or megabytes
ARRIVAL = Field("time", f"arrival_time arrival release_time created_at {TIME.names}", SECONDS)
SIZE = Field("number", "size task_size data_size input_size data", BITS)
MULTIPLES = {
    **dict.fromkeys(("m", "mcycles", "megacycles", "millions"), 1e6),
    **dict.fromkeys(("g", "gcycles", "gigacycles", "billions"), 1e9),
}
CYCLES = Field("number", "cycles cpu_cycles task_cycles work workload", MULTIPLES)
CYCLES_PER_BIT = Field("number", "cycles_per_bit")
DEADLINE = Field("time", "deadline max_delay max_latency time_limit due", SECONDS)
FIELDS = (ARRIVAL, VEHICLE, SIZE, CYCLES, CYCLES_PER_BIT, DEADLINE)


def read_tasks(path: str | Path, table: TaskTable | None = None) -> pl.DataFrame:
    """Sorted columns time_s (on the trace's clock), vehicle, size_bits, cycles and deadline_s.

    `deadline_s` is the time allowed, also where the file gives the moment by which a task is due.
    """
    path, options = existing("table of tasks", path), table or TaskTable()
    with blaming(f"Cannot use the tasks {path}"):
        found = Table.open(path, FIELDS, options)
        columns = _columns(found, options)
        rows = found.read(**columns)
        found.refuse(rows, pl.any_horizontal(pl.all().is_null()), "a value is missing")
        if not found.find(CYCLES, options.cycles_column):
            rows = rows.with_columns(pl.col("cycles") * pl.col("size"))
        rows = rows.with_columns(deadline=_time_allowed_s())
        for name in ("size", "cycles", "deadline"):
            unsound = ~pl.col(name).is_between(0, 1e15, "right")
            found.refuse(rows, unsound, f"{name} is {{{name}:g}}; it must be above 0, up to 1e15")
        _check_guesses(found, columns, rows, options)
    tasks = rows.select("time", "vehicle", "size", "cycles", "deadline").sort(pl.all())
    return tasks.rename({"time": "time_s", "size": "size_bits", "deadline": "deadline_s"})


def _columns(table: Table, options: TaskTable) -> dict[str, Column]:
    columns = {
        "time": table.find_time(options.time_column, options.time_unit, ARRIVAL),
        "vehicle": table.find(VEHICLE, options.vehicle_column),
        "size": _in_bits(table, table.find(SIZE, options.size_column, options.size_unit)),
        "cycles": table.find(CYCLES, options.cycles_column) or table.find(CYCLES_PER_BIT),
        "deadline": table.find(DEADLINE, options.deadline_column, options.deadline_unit),
    }
    if missing := next((name for name, column in columns.items() if not column), None):
        raise InputError(
            f"it has no column for the {missing}. {table.listing()} Name it with {missing}_column."
        )
    return {name: column for name, column in columns.items() if column}


def _time_allowed_s() -> pl.Expr:
    """Deadlines are moments on the clock if they follow their arrivals, and move with them."""
    time, deadline = pl.col("time"), pl.col("deadline")
    left_s = deadline - time
    are_moments = (
        ((left_s > 0).mean() > 0.9)
        & (left_s.median() < time.max())
        & (left_s.std(ddof=0) <= deadline.std(ddof=0) + 1e-6)
    )
    return pl.when(are_moments).then(left_s.round(6)).otherwise(deadline)


def _check_guesses(
    table: Table, columns: dict[str, Column], rows: pl.DataFrame, options: TaskTable
) -> None:
    """The defaults that a table is likely not to have meant."""
    if not columns["size"].scale and (rows["size"] < SMALLEST_BITS).all():
        raise InputError(
            f"sizes such as {rows['size'][0]:g} are too small to be bits. Set size_unit, such as "
            "mbit or mbyte."
        )
    is_id = not options.vehicle_column and table.keys[columns["vehicle"].at] == "id"
    if is_id and rows["vehicle"].n_unique() == rows.height > 1:
        raise InputError(
            "its column 'id' may number the tasks or the vehicles. Set vehicle_column."
        )


def _in_bits(table: Table, size: Column | None) -> Column | None:
    """kB and MB are bytes only where the header's letter case can be trusted."""
    if not size or not math.isnan(size.scale or 0):
        return size
    header = table.names[size.at]
    if header.isupper() or not (unit := re.search(r"([kKM])B\W*$", header)):
        raise InputError(
            f"{header!r} may be in bits or bytes. Set size_unit, such as mbit or mbyte."
        )
    return size._replace(scale=BITS[f"{unit[1].lower()}byte"])
