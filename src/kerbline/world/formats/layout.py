"""Finding the separator and the header of a table that is stored as text."""

import csv
import re
from collections.abc import Callable
from typing import NamedTuple

from kerbline.errors import InputError

SPACES = " "
SEPARATORS = (",", ";", "\t", "|", SPACES)
LINES_SEARCHED = 50
VALUE = re.compile(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?|\d+[-/.]\w+[-/.]\d+([ T][\d:.]+)?|(?i:nan)")


class Layout(NamedTuple):
    separator: str
    header: list[str] | None
    width: int
    skipped: int  # lines above the first row
    first_row: tuple[str, ...] = ()  # of a table with no header


def split(line: str, separator: str) -> list[str]:
    line = " ".join(line.removeprefix("#").split()) if separator == SPACES else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def find_layout(start: str, is_known: Callable[[str], bool]) -> Layout:
    """The header is the line with most known names. Failing that, it is just above the values."""
    if not start.strip():
        raise InputError("it is empty.")
    if start.count("\0") > 3:
        raise InputError(
            "it is neither text nor Parquet. Save a workbook as CSV, unpack a zip, or end a gzip "
            "file's name in .gz."
        )
    lines = start.split("\n")[:LINES_SEARCHED]
    marks = [mark for mark in SEPARATORS if mark in start] or [","]
    splits = {mark: [split(line, mark) for line in lines] for mark in marks}
    values = {
        mark: [sum(bool(VALUE.fullmatch(cell)) for cell in row) for row in rows]
        for mark, rows in splits.items()
    }
    separator = max(marks, key=lambda mark: _fit(splits[mark], values[mark], is_known))
    rows, counts = splits[separator], values[separator]
    known = [len({cell for cell in row if is_known(cell)}) for row in rows]
    if max(known) >= 2:
        at = known.index(max(known))
        below = [len(row) for row in rows[at + 1 :] if row]
        if separator == SPACES and below and max(below) < len(rows[at]):
            raise InputError(
                f"line {at + 1} has {len(rows[at])} names, but the rows have {max(below)} cells. "
                "Spaces separate its columns, so write each name as one word."
            )
        return Layout(separator, rows[at], len(rows[at]), at + 1)
    first = next((at for at, count in enumerate(counts) if 2 * count > max(counts)), len(rows))
    filled = [at for row in rows[first : first + 1] for at, cell in enumerate(row) if cell]
    width = max(filled, default=-1) + 1
    for at in reversed(range(first)):
        if not counts[at] and sum(map(bool, rows[at])) >= max(width - 1, 1):
            return Layout(separator, rows[at], len(rows[at]), at + 1)
    return Layout(separator, None, width, first, tuple(rows[first]) if width else ())


def _fit(
    rows: list[list[str]], values: list[int], is_known: Callable[[str], bool]
) -> tuple[int, float]:
    """How well a separator cuts lines into names or, failing those, into values."""
    widths = [len(row) for row in rows if any(row)] or [0]
    usual = max(set(widths), key=widths.count)
    names = max((sum(map(is_known, row)) for row in rows if len(row) == usual), default=0)
    return (names, 0.0) if names >= 2 else (0, sum(values) / len(widths))
