"""What every reader of traces fills: positions in the order read, held compactly."""

from array import array
from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl

from kerbline.errors import InputError
from kerbline.world.formats.times import settle_dates

MOST_SAMPLES = 50_000_000
BETWEEN_RECORDINGS_S = 1.0
CLASHING_SHARE = 1e-3


class Samples:
    def __init__(self) -> None:
        self.formats: set[str] = set()
        self.in_degrees: bool | None = None  # None unless a header or a format settles it
        self.suggests_degrees = False
        self.unit_m = 1.0
        self._speeds = np.zeros(2)  # the sum of those reported, and their number
        self.counts: Counter[str] = Counter()
        self.files: list[tuple[str, int]] = []  # each one's name, and its first sample
        self.numbers: dict[str, int] = {}
        self._vehicle, self._xy = array("i"), array("d")
        self._times: list[pl.DataFrame] = []

    def __len__(self) -> int:
        return len(self._vehicle)

    @property
    def mean_speed_m_s(self) -> float:
        return float(self._speeds[0] / max(self._speeds[1], 1))

    def begin(self, format_: str, in_degrees: bool | None = None, unit_m: float = 1.0) -> None:
        if len(self) and (self.in_degrees, self.unit_m) != (in_degrees, unit_m):
            raise InputError("its coordinates are not in the units of the folder's other files.")
        self.formats.add(format_)
        self.in_degrees, self.unit_m = in_degrees, unit_m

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
            self._speeds += speed.sum(), speed.count()

    def take(self, date_order: str) -> tuple[list[str], list[np.ndarray]]:
        """Names, and the columns vehicle, time and position. No copy is kept, to spare memory."""
        times = settle_dates(pl.concat(self._times, how="diagonal"), date_order)
        time_s = times["time"].to_numpy(writable=True)
        vehicle, xy = np.frombuffer(self._vehicle, np.intc), np.frombuffer(self._xy).reshape(-1, 2)
        self._vehicle, self._xy, self._times = array("i"), array("d"), []
        names = list(self.numbers)
        if len(self.files) > 1 and (
            "ApolloScape" in self.formats or _clash(self.files, vehicle, time_s, xy)
        ):
            names = _play_in_turn(self.files, names, vehicle, time_s)
            self.counts["recordings"] = len(self.files)
        return names, [vehicle, time_s, xy]


def _spans(files: list[tuple[str, int]], samples: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise([*(first for _, first in files), samples])]


def _clash(
    files: list[tuple[str, int]], vehicle: np.ndarray, time_s: np.ndarray, xy: np.ndarray
) -> bool:
    """Whether files put one vehicle in two places at once, as separate recordings do."""
    spans = _spans(files, len(vehicle))
    if sum(len(np.unique(vehicle[span])) for span in spans) == vehicle.max() + 1:
        return False
    order = np.lexsort((time_s, vehicle))
    at = np.flatnonzero((np.diff(vehicle[order]) == 0) & (np.diff(time_s[order]) == 0))
    pairs = order[at], order[at + 1]
    one, other = (np.searchsorted([span.stop for span in spans], rows, "right") for rows in pairs)
    clashes = (one != other) & (xy[pairs[0]] != xy[pairs[1]]).any(axis=1)
    return bool(clashes.sum() > CLASHING_SHARE * len(vehicle))


def _play_in_turn(
    files: list[tuple[str, int]], names: list[str], vehicle: np.ndarray, time_s: np.ndarray
) -> list[str]:
    """Give each file vehicles of its own, and start it after the one before."""
    renamed: list[str] = []
    start_s = 0.0
    for (file, _), span in zip(files, _spans(files, len(vehicle)), strict=True):
        numbers, local = np.unique(vehicle[span], return_inverse=True)
        vehicle[span] = local + len(renamed)
        renamed += [f"{file}/{names[number]}" for number in numbers]
        time_s[span] += start_s - time_s[span].min()
        start_s = np.ceil(time_s[span].max()) + BETWEEN_RECORDINGS_S
    return renamed
