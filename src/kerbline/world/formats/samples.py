"""What every reader of traces fills: positions in the order read, held compactly."""

from array import array
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from kerbline.errors import InputError
from kerbline.world.formats.times import settle_dates
from kerbline.world.trace import Trace

MOST_SAMPLES = 50_000_000


@dataclass
class Draft:
    """A trace being cleaned. Its arrays are replaced in turn, so memory never holds two of each."""

    names: list[str]
    vehicle: np.ndarray
    time_s: np.ndarray
    xy: np.ndarray

    @property
    def trace(self) -> Trace:
        return Trace(self.names, self.vehicle, self.time_s, self.xy)

    def keep(self, rows: np.ndarray) -> None:
        """`rows` is a mask or an order."""
        if rows.dtype != bool or not rows.all():
            self.xy = self.xy[rows]
            self.time_s = self.time_s[rows]
            self.vehicle = self.vehicle[rows]


class Samples:
    def __init__(self) -> None:
        self.format = ""
        self.in_degrees: bool | None = None  # None unless a header or a format settles it
        self.suggests_degrees = False
        self.unit_m = 1.0
        self._speeds = np.zeros(2)  # the sum of those reported, and their number
        self.counts: Counter[str] = Counter(incomplete=0, passed_over=0)
        self.files: list[tuple[str, slice]] = []  # of a folder: each one's name and samples
        self.numbers: dict[str, int] = {}
        self._vehicle, self._xy = array("i"), array("d")
        self._times: list[pl.DataFrame] = []

    def __len__(self) -> int:
        return len(self._vehicle)

    @property
    def mean_speed_m_s(self) -> float:
        return float(self._speeds[0] / max(self._speeds[1], 1))

    def begin(self, format_: str, in_degrees: bool | None = None, unit_m: float = 1.0) -> None:
        if len(self) and self.format != format_:
            raise InputError(f"it is read as {format_}, but the files before it as {self.format}.")
        if len(self) and (self.in_degrees, self.unit_m) != (in_degrees, unit_m):
            raise InputError("its coordinates are not in the units of the folder's other files.")
        self.format, self.in_degrees, self.unit_m = format_, in_degrees, unit_m

    def add(self, rows: pl.DataFrame) -> None:
        """Columns: vehicle, x, y, time, and perhaps speed and the time's other reading."""
        if len(self) + rows.height > MOST_SAMPLES:
            raise InputError(f"it has more than {MOST_SAMPLES:,} samples, which is the limit.")
        if rows.is_empty():
            return
        names = rows["vehicle"].unique(maintain_order=True).to_list()
        numbers = np.array([self.numbers.setdefault(name, len(self.numbers)) for name in names])
        vehicle = numbers[rows["vehicle"].cast(pl.Enum(names)).to_physical().to_numpy()]
        self._vehicle.frombytes(vehicle.astype(np.intc).tobytes())
        self._xy.frombytes(rows.select("x", "y").to_numpy().tobytes())
        self._times.append(rows.select("^time.*$"))
        if "speed" in rows.columns:
            speed = rows["speed"].fill_nan(None).abs()
            self._speeds += np.array([speed.sum(), speed.count()])

    def take(self, date_order: str) -> Draft:
        """Hand over the samples. No copy is kept, to spare memory."""
        times = settle_dates(pl.concat(self._times, how="diagonal"), date_order)
        vehicle, xy = np.frombuffer(self._vehicle, np.intc), np.frombuffer(self._xy).reshape(-1, 2)
        self._vehicle, self._xy, self._times = array("i"), array("d"), []
        return Draft(list(self.numbers), vehicle, times["time"].to_numpy(writable=True), xy)
