"""The one reader of tables. It takes them as people save them, and gives clean columns."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from kerbline.errors import InputError
from kerbline.world.config import TableOptions
from kerbline.world.formats import times
from kerbline.world.formats.fields import DATE, TIME, Field, key
from kerbline.world.formats.files import is_parquet, open_bytes
from kerbline.world.formats.numbers import decimal_mark, to_numbers
from kerbline.world.formats.sources import FrameSource, TextSource

TOTAL = r"(?i)^\s*((grand )?totals?|sum)\s*:?\s*$"
BLANKS = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none", r"\n"]


class Column(NamedTuple):
    at: int
    kind: str
    scale: float | None = None  # to SI units, if the header or the user gave the unit
    date_at: int | None = None  # where the date is, if this column holds only the time of day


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
        if is_parquet(path):
            with _readable(), open_bytes(path) as file:
                packed = path.suffix.lower() == ".gz"
                parquet = pl.scan_parquet(file.read() if packed else path, glob=False)
                return cls(FrameSource(parquet), options)
        known = {name for field in fields for name, _ in field.spellings()}
        named = [name for setting, name in options if setting.endswith("_column") and name]
        known |= {key(name) for name in named if not name.isdecimal()}
        with _readable():
            return cls(TextSource(path, lambda cell: key(cell) in known), options)

    def find(self, field: Field, named: str | None = None, unit: str = "auto") -> Column | None:
        """The column with one of the field's names, or the one that the user named or numbered."""
        if named is None:
            found = (pair for pair in field.spellings() if pair[0] in self.keys)
            name, scale = next(found, (None, None))
            if name is None:
                return None
        elif key(named) in self.keys:
            name, scale = key(named), field.scale_of(self.names[self.keys.index(key(named))])
        elif named.isdecimal() and 1 <= int(named) <= self.width:
            return Column(int(named) - 1, field.kind, field.units.get(unit))
        else:
            raise InputError(f"it has no column {named!r}. {self.listing()}")
        at = self.names.index(named) if named in self.names else self.keys.index(name)
        if self.keys.count(name) > 1 and self.names.count(named or "") != 1:
            raise InputError(f"it has several columns like {self.names[at]!r}. Rename all but one.")
        return Column(at, field.kind, field.units.get(unit, scale))

    def find_time(self, named: str | None, unit: str, field: Field = TIME) -> Column | None:
        """As `find`, for a time whose date may have a column of its own."""
        time = self.find(field, named, unit)
        return time and self.dated(time, DATE.names)

    def dated(self, time: Column, other_names: str = "") -> Column:
        """The date of `exit_time` is in `exit_date` or, failing that, under one of the names."""
        own = self.keys[time.at].replace("time", "date")
        date = self.find(Field("text", f"{own if own != self.keys[time.at] else ''} {other_names}"))
        return time._replace(date_at=date.at) if date and date.at != time.at else time

    def listing(self) -> str:
        if not self.has_header:
            return f"It has {self.width} columns and no header."
        return f"Its columns are: {', '.join(repr(name[:40]) for name in self.names[:30])}."

    def read(self, **columns: Column | None) -> pl.DataFrame:
        """The columns under the given names, and `row`. Blank cells are null; blank rows go."""
        rows = pl.concat(self.chunks(**columns), how="diagonal")
        return times.settle_dates(rows, self.options.date_order)

    def chunks(self, **columns: Column | None) -> Iterator[pl.DataFrame]:
        """As `read`, in pieces, and with dates that `settle_dates` has yet to settle."""
        chosen = {name: column for name, column in columns.items() if column is not None}
        wanted = {at for c in chosen.values() for at in (c.at, c.date_at) if at is not None}
        rows, kept = 0, 0
        mark: str = self.options.decimal
        with _readable():
            for cells in self.source.chunks(sorted(wanted | {0})):
                cells, rows = cells.with_row_index("row", rows), rows + cells.height
                cells = cells.filter(~self._is_filler(cells, wanted))
                numeric = [cells[str(c.at)] for c in chosen.values() if c.kind != "text"]
                text = [column for column in numeric if column.dtype == pl.String]
                if text and self.options.decimal == "auto" and mark != "comma":
                    mark = decimal_mark(pl.concat(text), self.source.separator)
                converted = [cells["row"]]
                for name, column in chosen.items():
                    readings = self._convert(cells, column, mark)
                    converted += map(pl.Series.alias, readings, (name, name + times.MONTH_FIRST))
                kept += cells.height
                yield pl.DataFrame(converted)
        if not kept:
            raise InputError("it has no rows of data.")

    def refuse(self, frame: pl.DataFrame, wrong: pl.Expr | pl.Series, cause: str) -> None:
        """Name the first row of `frame` that is wrong. `cause` may quote its cells as {name}."""
        if (rows := frame.filter(wrong)).height:
            first = rows.sort("row").row(0, named=True)
            raise InputError(f"{self.source.place(first['row'])}: {cause.format_map(first)}.")

    def _is_filler(self, cells: pl.DataFrame, wanted: set[int]) -> pl.Expr:
        """A blank row, one of totals, or the header again where files were joined end to end."""
        blank = pl.all_horizontal(
            pl.col(str(at)).str.strip_chars("\ufeff \t").is_in(["", self.names[at]]).fill_null(True)
            if cells[str(at)].dtype == pl.String
            else pl.col(str(at)).is_null()
            for at in wanted
        )
        is_text = cells["0"].dtype == pl.String
        return blank | pl.col("0").str.contains(TOTAL).fill_null(False) if is_text else blank

    def _convert(self, cells: pl.DataFrame, column: Column, mark: str) -> list[pl.Series]:
        """One reading, or two of dates that may have the day or the month first."""
        written = cells[str(column.at)]
        if column.kind == "text":
            text = written.cast(pl.String).str.replace_all("\u00a0", " ", literal=True)
            return [text.str.strip_chars(' \t"').replace("", None)]
        if written.dtype == pl.Duration:
            return [written.dt.total_microseconds() / 1e6]
        if not written.dtype.is_numeric():
            written = written.cast(pl.String)
        value = to_numbers(written, mark).fill_nan(None)
        if column.scale:
            value *= column.scale
        elif column.kind == "time":
            value = times.from_numbers(value)
        other = value
        dates = None if column.date_at is None else cells[str(column.date_at)].cast(pl.String)
        if (
            dates is not None
            and dates.n_unique() > 1
            and value.count()
            and value.lt(24_00_00).all()
        ):
            raise InputError("it has dates beside times that are plain numbers. Write HH:MM:SS.")
        if value.null_count() == written.null_count() and not value.is_infinite().any():
            return [value]
        text = written.cast(pl.String).str.strip_chars()
        text = text.set(text.str.to_lowercase().is_in(BLANKS).fill_null(False), None)
        if column.kind == "time" and value.count() < text.count() / 2:
            value, other = times.to_seconds(text, dates, self.options.date_order)
        self.refuse(
            cells.select("row", cell=text, header=pl.lit(self.names[column.at][:40])),
            (value.is_null() & text.is_not_null()) | value.is_infinite(),
            "{header!r} holds {cell!r:.60}, which is not a " + column.kind,
        )
        return [value] if value.equals(other) else [value, other]


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, csv.Error) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"it is not a well-formed table ({cause[:200]}).") from None
