"""SUMO's floating-car data (`--fcd-output`), streamed.

The XML parser reads the whole file but for vehicles' lines as SUMO itself writes them. Those are
nearly all of it, so Polars takes them in bulk, and the parser sees a stand-in for each run of them.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from kerbline.errors import InputError
from kerbline.world.formats import markup
from kerbline.world.formats.samples import Samples

# SUMO repeats its options in a comment, which is the only place that says x and y are degrees.
GEO_OPTION = re.compile(r'<fcd-output\.geo\s+value="(true|1|yes|on|x|t)"', re.IGNORECASE)
TEXT, NUMBER = r"[ -~&&[^\x22&<]]", r"-?[0-9]+(?:\.[0-9]+)?"
PLAIN_LINE = rf'^[ \t]*<vehicle id="{TEXT}*" x="{NUMBER}" y="{NUMBER}"( [a-zA-Z]+="{TEXT}*")*/>\r?$'
SPEEDS_A_BLOCK = 2000
STAND_IN = "kerbline-lines"
COLUMNS = {"vehicle": pl.String, "x": pl.Float64, "y": pl.Float64, "speed": pl.Float64}


def read_fcd(path: Path, samples: Samples) -> None:
    """Vehicles only: persons and containers are passed over."""
    samples.begin("SUMO FCD")
    reader, before = _Reader(samples), len(samples)
    root = markup.parse(path, reader.element, reader.comment, reader.shortened)
    if len(samples) == before:
        found = "vehicle" if reader.time_s is not None else "timestep"
        raise InputError(
            f"it has no <{found}> element, so it holds no vehicles (its root is <{root}>; "
            "SUMO's --fcd-output writes <fcd-export>)."
        )


class _Reader:
    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self.time_s: float | None = None
        self.plain = pl.DataFrame(schema=COLUMNS)  # the plain lines of the present block
        self.parsed: list[tuple[str, float, float, float]] = []  # and its other vehicles
        self.runs: list[tuple[int, int, float]] = []  # first row of those two, rows and time
        self.blocks = 0

    def shortened(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The parser reads each block between one `yield` and the next."""
        for self.blocks, block in enumerate(blocks):
            yield self._take_plain_lines(block)
            self._store()

    def element(self, name: str, fields: dict[str, str]) -> None:
        if name == "timestep":
            self.time_s = markup.seconds(fields["time"])
        elif self.time_s is None:
            return
        elif name == "vehicle":
            self.runs.append((self.plain.height + len(self.parsed), 1, self.time_s))
            x, y, speed = float(fields["x"]), float(fields["y"]), float(fields.get("speed", 0))
            self.parsed.append((fields["id"], x, y, speed))
        elif name == STAND_IN:
            if int(fields["block"]) != self.blocks:
                raise ValueError("a comment or an element before it is too long")
            self.runs.append((int(fields["first"]), int(fields["rows"]), self.time_s))
        elif name in ("person", "container"):
            self.samples.counts["passed_over"] += 1

    def comment(self, text: str) -> None:
        self.samples.suggests_degrees |= bool(GEO_OPTION.search(text))

    def _take_plain_lines(self, block: bytes) -> bytes:
        """Every line stays, if only as a blank one, so that errors name the right line."""
        lines = pl.Series([block.decode("latin-1")]).str.split("\n")[0]
        is_plain = lines.str.contains(PLAIN_LINE)
        self.plain = _fields(lines.filter(is_plain))
        edges = np.flatnonzero(np.diff(is_plain.to_numpy(), prepend=False, append=False))
        first, rows = edges[::2], edges[1::2] - edges[::2]
        stand_ins = [
            f'<{STAND_IN} block="{self.blocks}" first="{end - count}" rows="{count}"/>'
            for end, count in zip(rows.cumsum().tolist(), rows.tolist(), strict=True)
        ]
        rest = lines.set(is_plain, "").scatter(first, pl.Series(stand_ins, dtype=pl.String))
        return rest.str.join("\n").item().encode("latin-1")

    def _store(self) -> None:
        if self.runs:
            first, rows, time_s = map(np.array, zip(*self.runs, strict=True))
            row = np.arange(rows.sum()) + np.repeat(first - (rows.cumsum() - rows), rows)
            found = pl.concat([self.plain, pl.DataFrame(self.parsed, COLUMNS, orient="row")])
            self.samples.add(found[row].with_columns(time=np.repeat(time_s, rows)))
        self.parsed, self.runs = [], []


def _fields(lines: pl.Series) -> pl.DataFrame:
    """Speeds serve only to tell degrees from metres, for which a few are enough."""
    cells = lines.str.split_exact('"', 5).struct.unnest()
    speed = lines.head(SPEEDS_A_BLOCK).str.extract(rf' speed="({NUMBER})"')
    speed = speed.extend_constant(None, len(lines) - len(speed))
    found = cells.select(vehicle="field_1", x="field_3", y="field_5", speed=speed)
    return found.cast(pl.Schema(COLUMNS))
