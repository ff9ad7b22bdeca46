"""The one reader of tables. It takes them as people save them, and gives clean columns."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, Self

import polars as pl

from kerbline.errors import InputError
from kerbline.world.config import TableOptions
from kerbline.world.formats.files import first_bytes, open_bytes
from kerbline.world.formats.numbers import decimal_mark, to_numbers
from kerbline.world.formats.sources import FrameSource, TextSource
from kerbline.world.formats.times import MONTH_FIRST, settle_dates, to_seconds

MOST_ROWS = 50_000_000
BLANKS = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none", r"\n"]
SECONDS = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e-3, "milliseconds": 1e-3}
SECONDS |= {"us": 1e-6, "ns": 1e-9, "min": 60.0, "mins": 60.0, "minutes": 60.0}
SECONDS |= {"h": 3600.0, "hours": 3600.0, "days": 86_400.0}


class Field(NamedTuple):
    """A quantity, with its usual names, best first. A name may end in a unit, as in `x (ft)`."""

    kind: Literal["text", "number", "time"]
    names: str
    units: Mapping[str, float] = {}


class Column(NamedTuple):
    at: int
    kind: str
    scale: float | None = None  # to SI units, if the header or the user gave the unit
    date_at: int | None = None  # where the date is, if this column holds only the time of day


def key(name: str) -> str:
    """What is left of a name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


class Table:
    def __init__(self, source: FrameSource | TextSource, options: TableOptions) -> None:
        self.source, self.options = source, options
        self.width, self.has_header = source.width, source.header is not None
        self.names = source.header or [f"column {at + 1}" for at in range(source.width)]
        self.keys = [key(name) for name in self.names]

    @classmethod
    def open(cls, path: Path, fields: Iterable[Field], options: TableOptions | None = None) -> Self:
        """`fields`, and the columns that `options` name, show which line is the header."""
        options = options or TableOptions()
        if path.is_dir():
            raise InputError("it is a folder. Name one file.")
        if first_bytes(path) == b"PAR1":
            with _readable(), open_bytes(path) as file:
                packed = path.suffix.lower() == ".gz"
                parquet = pl.scan_parquet(file.read() if packed else path, glob=False)
                return cls(FrameSource(parquet), options)
        known = {name for field in fields for name, _ in _spellings(field)}
        known |= {key(name) for setting, name in options if setting.endswith("_column") and name}
        with _readable():
            return cls(TextSource(path, lambda cell: key(cell) in known), options)

    def find(self, field: Field, named: str | None = None) -> Column | None:
        """The column with one of the field's names, or the one that the user named or numbered."""
        if named is None:
            found = (pair for pair in _spellings(field) if pair[0] in self.keys)
            name, scale = next(found, (None, None))
        elif key(named) in self.keys:
            name = key(named)
            scale = field.units.get(key(re.split(r"[\W_]+", named.strip(" )]"))[-1]))
        elif named.isdecimal() and 1 <= int(named) <= self.width:
            return Column(int(named) - 1, field.kind)
        else:
            raise InputError(f"it has no column {named!r}. {self.listing()}")
        if name is not None and self.keys.count(name) > 1:
            twice = self.names[self.keys.index(name)]
            raise InputError(f"it has several columns called {twice!r}. Rename all but one.")
        return None if name is None else Column(self.keys.index(name), field.kind, scale)

    def listing(self) -> str:
        if not self.has_header:
            return f"It has {self.width} columns and no header."
        return f"Its columns are: {', '.join(repr(name[:40]) for name in self.names[:30])}."

    def read(self, **columns: Column | None) -> pl.DataFrame:
        """The columns under the given names, and `row`. Blank cells are null; blank rows go."""
        return settle_dates(
            pl.concat(self.chunks(**columns), how="diagonal"), self.options.date_order
        )

    def chunks(self, **columns: Column | None) -> Iterator[pl.DataFrame]:
        """As `read`, in pieces, and with dates that `settle_dates` has yet to settle."""
        chosen = {name: column for name, column in columns.items() if column is not None}
        wanted = {at for c in chosen.values() for at in (c.at, c.date_at) if at is not None}
        rows, kept, mark = 0, 0, self.options.decimal
        with _readable():
            for cells in self.source.chunks(sorted(wanted)):
                cells, rows = cells.with_row_index("row", rows), rows + cells.height
                if rows > MOST_ROWS:
                    raise InputError(f"it has more than {MOST_ROWS:,} rows, which is the limit.")
                cells = cells.filter(~self._is_filler(cells))
                numeric = [cells[str(c.at)] for c in chosen.values() if c.kind != "text"]
                text = [column for column in numeric if column.dtype == pl.String]
                if text and self.options.decimal == "auto" and mark != "comma":
                    mark = decimal_mark(pl.concat(text), self.source.separator)
                converted = [
                    series
                    for name, column in chosen.items()
                    for series in self._convert(cells, name, column, mark)
                ]
                kept += cells.height
                yield pl.DataFrame([cells["row"], *converted])
        if not kept:
            raise InputError("it has no rows of data.")

    def refuse(self, frame: pl.DataFrame, wrong: pl.Expr | pl.Series, cause: str) -> None:
        """Name the first row of `frame` that is wrong. `cause` may quote its cells as {name}."""
        if (rows := frame.filter(wrong)).height:
            first = rows.sort("row").row(0, named=True)
            raise InputError(f"{self.source.place(first['row'])}: {cause.format_map(first)}.")

    def _is_filler(self, cells: pl.DataFrame) -> pl.Expr:
        """A blank row, or the header again where files were joined end to end."""
        return pl.all_horizontal(
            pl.col(at).str.strip_chars("\ufeff \t").is_in(["", self.names[int(at)]]).fill_null(True)
            if cells[at].dtype == pl.String
            else pl.col(at).is_null()
            for at in cells.columns[1:]
        )

    def _convert(
        self, cells: pl.DataFrame, name: str, column: Column, mark: str
    ) -> list[pl.Series]:
        written = cells[str(column.at)]
        if column.kind == "text":
            text = written.cast(pl.String).str.strip_chars().str.strip_chars('"')
            return [text.replace("", None).alias(name)]
        if column.date_at is not None:
            written = cells[str(column.date_at)].cast(pl.String) + " " + written.cast(pl.String)
        if written.dtype == pl.Duration:
            return [(written.dt.total_microseconds() / 1e6).alias(name)]
        if written.dtype.is_temporal() or written.dtype == pl.Categorical:
            written = written.cast(pl.String)
        value = other = to_numbers(written, mark).fill_nan(None) * (column.scale or 1.0)
        if written.dtype == pl.String and value.null_count() > written.null_count():
            blank = written.str.strip_chars().str.to_lowercase().is_in(BLANKS).fill_null(True)
            if column.kind == "time" and (value.is_null() & ~blank).any():
                value, other = to_seconds(written.set(blank, None))
            wrong = value.is_null() & ~blank
        else:
            wrong = value.is_infinite()
        found = pl.DataFrame({"row": cells["row"], "cell": written}).with_columns(
            header=pl.lit(self.names[column.at][:40])
        )
        self.refuse(
            found,
            wrong | value.is_infinite(),
            "{header!r} holds {cell!r:.60}, which is not a " + column.kind,
        )
        if value.equals(other):
            return [value.alias(name)]
        return [value.alias(name), other.alias(name + MONTH_FIRST)]


def _spellings(field: Field) -> Iterator[tuple[str, float | None]]:
    for name in map(key, field.names.split()):
        yield name, None
        yield from ((name + unit, scale) for unit, scale in field.units.items())


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, csv.Error) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"it is not a well-formed table ({cause[:200]}).") from None
