"""Clock times and dates, as seconds. Dates count from 1970; one with no zone is taken as UTC."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import polars as pl

from kerbline.errors import InputError

# Whether 03/04 is in March or April may show only in a later row or file. Until then a second
# column, whose name ends in this, holds the other reading. NaN there or in the first is no date.
MONTH_FIRST = " if the month is first"
MOMENT = (
    r"(?i)^(?<date>.*?)[t\s,_]*(?:(?<days>\d+):)??(?:(?<hour>\d+):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-6]\d(?:[.,]\d+)?))?\s*(?:(?<half>[ap])\.?m\.?)?\s*(?:z|utc|gmt)?"
    r"(?:(?<sign>[-+])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)?)?$"
)
RESPELLINGS = {
    r"^(.* )(\d+:\d\d:\d\d(?: UTC| GMT| [-+]\d{4})?) (\d{4})$": "$1$3 $2",  # C's: the year last
    r"^(\d{8})T(\d\d)(\d\d)(\d\d)": "$1 $2:$3:$4",  # ISO 8601 without punctuation
    r"^(\d+) days?,? ": "$1:",  # a duration, from Python or pandas
}
CLEAR_DATES = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
DOTTED = re.compile(r"\d\d?\. ?\d+\. ?\d+\.?")  # by custom, these have the day first
NOISE = re.compile(r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(at|of)\b")


def from_numbers(numbers: pl.Series) -> pl.Series:
    """Numbers with no unit are seconds, unless their size shows them to be dates."""
    values = numbers.drop_nulls().to_numpy()
    middle = np.median(values) if values.size else 0.0
    if 1.9e13 < middle < 2.2e13 or 1.9e11 < middle < 2.2e11:  # with seconds, or without
        digits = numbers.cast(pl.Int64, strict=False).cast(pl.String).str.pad_end(14, "0")
        return digits.str.to_datetime("%Y%m%d%H%M%S", strict=False).dt.epoch("us") / 1e6
    for per_second in (1e9, 1e6, 1e3):
        if middle > 5e8 * per_second:  # after 1985
            return numbers / per_second
    if (
        30_000 < middle < 60_000
        and np.ptp(values) < 1000
        and not np.allclose(values, values.round(3), rtol=0, atol=1e-7)
    ):
        raise InputError(
            f"times such as {values[0]} may be seconds or a spreadsheet's days. "
            "Set time_unit (--time-unit) to s or days."
        )
    return numbers


def to_seconds(
    cells: pl.Series, dates: pl.Series | None, order: str
) -> tuple[pl.Series, pl.Series]:
    """The readings with the day first and with the month first. Null is no time in either."""
    if dates is not None:
        cells = (dates + " " + cells).zip_with(cells.str.contains(r"^\d+:").fill_null(False), cells)
    iso = cells.str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False, time_unit="us")
    if iso.null_count() == cells.null_count() and iso.dt.year().ge(1000).all():
        return (iso.dt.epoch("us") / 1e6,) * 2
    for pattern, plain in RESPELLINGS.items():
        cells = cells.str.replace(pattern, plain)
    parts = cells.str.extract_groups(MOMENT).struct.unnest()
    days = parts["date"].drop_nulls().unique().to_list()
    if order == "auto":
        _check_year_is_last(days)
    clock_s = parts.select(_clock_s()).to_series()
    day_first, month_first = (
        clock_s
        + parts["date"].replace_strict(
            days, [_midnight_s(day, order)[reading] for day in days], return_dtype=pl.Float64
        )
        for reading in (0, 1)
    )
    return day_first, month_first


def settle_dates(frame: pl.DataFrame, order: str) -> pl.DataFrame:
    """Keep one reading of each date. Readings that differ by a constant give the same results."""
    names = [name.removesuffix(MONTH_FIRST) for name in frame.columns if name.endswith(MONTH_FIRST)]
    if not names:
        return frame
    readings = {
        "day-first": frame.select(names),
        "month-first": frame.select(pl.coalesce(n + MONTH_FIRST, n).alias(n) for n in names),
    }
    joined = {key: pl.concat(reading.get_columns()) for key, reading in readings.items()}
    possible = [
        key for key in readings if order in ("auto", key) and not joined[key].is_nan().any()
    ]
    if not possible:
        raise InputError(
            "some of its dates have the day first and some the month."
            if order == "auto"
            else f"some of its dates cannot be {order}, as date_order (--date-order) says."
        )
    shifts = (joined["day-first"] - joined["month-first"]).drop_nulls().round()
    if len(possible) > 1 and shifts.n_unique() > 1:
        example = datetime.fromtimestamp(
            joined["day-first"].drop_nulls().filter(shifts != 0)[0], UTC
        )
        raise InputError(
            f"dates such as {example:%d/%m/%Y} may have the day or the month first. "
            "Set date_order (--date-order) to day-first or month-first."
        )
    return frame.with_columns(readings[possible[0]]).drop(name + MONTH_FIRST for name in names)


def _check_year_is_last(days: list[str]) -> None:
    """24/03/01 and 24/03/02 are likelier to be a day apart than a year."""
    short = [found for day in days if (found := re.fullmatch(r"(\d\d)\D\d\d\D(\d\d)", day))]
    if len({day[1] for day in short}) == 1 < len({day[2] for day in short}):
        raise InputError(
            f"dates such as {min(day[0] for day in short)} may have the year first. If so, write "
            "it in full; if not, set date_order (--date-order)."
        )


def _clock_s() -> pl.Expr:
    def part(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    afternoon = pl.col("half").str.to_lowercase() == "p"
    hour = (part("hour") % 12 + 12 * afternoon).fill_null(part("hour"))
    zone_s = 3600 * part("zone_hours") + 60 * part("zone_minutes")
    clock_s = 86_400 * part("days") + 3600 * hour + 60 * part("minute") + part("second")
    return pl.when((pl.col("date") != "") | pl.col("hour").is_not_null()).then(
        clock_s - pl.when(pl.col("sign") == "-").then(-zone_s).otherwise(zone_s)
    )


@lru_cache(maxsize=10_000)
def _midnight_s(written: str, order: str) -> tuple[float, float] | tuple[None, None]:
    if not written:
        return 0.0, 0.0
    words = re.findall(r"\d+|[^\W\d_]+", NOISE.sub("", written))
    date = " ".join(word if word.isdigit() else word[:3] for word in words)
    day_first = _parsed(date, *CLEAR_DATES, "%d %m %Y", "%d %m %y")
    month_first = _parsed(date, *CLEAR_DATES, "%m %d %Y", "%m %d %y")
    if math.isnan(day_first) and math.isnan(month_first):
        return None, None
    if order == "auto" and DOTTED.fullmatch(written):
        if math.isnan(day_first):
            raise InputError(f"if {written} has the month first, set date_order (--date-order).")
        return day_first, day_first
    return day_first, month_first


def _parsed(date: str, *patterns: str) -> float:
    for pattern in patterns:
        with suppress(ValueError):
            return datetime.strptime(date, pattern).replace(tzinfo=UTC).timestamp()
    return math.nan
