"""Where a table's cells come from: delimited text, Parquet or memory. Each gives them in chunks."""

import csv
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from kerbline.errors import InputError
from kerbline.world.formats.files import first_text, open_text
from kerbline.world.formats.layout import SPACES, find_layout

MOST_ROWS = 50_000_000
CHUNK_CHARACTERS = 1 << 23
CHUNK_ROWS = 1 << 20


class FrameSource:
    separator = None
    first_row: tuple[str, ...] = ()

    def __init__(self, frame: pl.LazyFrame) -> None:
        self.frame = frame
        self.header: list[str] | None = frame.collect_schema().names()
        self.width = len(self.header)

    def chunks(self, columns: list[int]) -> Iterator[pl.DataFrame]:
        """Columns are named by their index."""
        chosen = self.frame.select(pl.nth(column).alias(str(column)) for column in columns)
        _check_length(rows := self.frame.select(pl.len()).collect().item())
        for first in range(0, rows, CHUNK_ROWS):
            yield chosen.slice(first, CHUNK_ROWS).collect()

    def place(self, row: int) -> str:
        return f"row {row + 1}"


class TextSource:
    def __init__(self, path: Path, is_known: Callable[[str], bool]) -> None:
        self.path = path
        layout = find_layout(first_text(path), is_known)
        self.separator, self.header, self.width, self.skipped, self.first_row = layout

    def chunks(self, columns: list[int]) -> Iterator[pl.DataFrame]:
        """Columns are named by their index. A blank line is a row of nulls."""
        # One spare column shows up rows with too many cells, whose values would be shifted.
        names = self.separator.join(map(str, range(self.width + 1)))
        rows = 0
        for block in self._blocks():
            chunk = pl.read_csv(
                f"{names}\n{block}".encode(),
                separator=self.separator,
                columns=[*map(str, columns), str(self.width)],
                infer_schema=False,
                truncate_ragged_lines=True,
            )
            if (long := chunk[str(self.width)].str.strip_chars().ne("").arg_true()).len():
                raise InputError(f"{self.place(rows + long[0])} has more than {self.width} cells.")
            _check_length(rows := rows + chunk.height)
            yield chunk.drop(str(self.width))

    def place(self, row: int) -> str:
        """Quoted cells may span lines, so the rows above are read again."""
        with open_text(self.path) as file:
            rows = csv.reader(islice(file, self.skipped, None), delimiter=self.separator)
            for _ in islice(rows, row):
                pass
            return f"line {self.skipped + rows.line_num + 1}"

    def _blocks(self) -> Iterator[str]:
        """Whole rows of text, a few megabytes at a time."""
        with open_text(self.path) as file:
            for _ in range(self.skipped):
                file.readline(CHUNK_CHARACTERS)
            while block := file.read(CHUNK_CHARACTERS):
                block += (rest := file.readline(CHUNK_CHARACTERS))
                if len(rest) == CHUNK_CHARACTERS:
                    raise InputError(f"a line is longer than {CHUNK_CHARACTERS:,} characters.")
                if block.count('"') % 2:
                    for line in islice(file, 1000):
                        block += line
                        if line.count('"') % 2:
                            break
                    else:
                        raise InputError('a quotation mark (") is never closed. Is it cut off?')
                if self.separator == SPACES:
                    block = pl.Series([block]).str.replace_all(r"[ \t]+", " ")[0]
                    block = block.replace("\n ", "\n").removeprefix(" ")
                yield block


def _check_length(rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"it has more than {MOST_ROWS:,} rows, which is the limit.")
