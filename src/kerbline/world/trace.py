"""Vehicles' positions over time, whatever file or simulation they came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from pyproj import Proj

FARTHEST_M = 1e8
FASTEST_M_S = 100.0
LONGEST_GAP_INTERVALS = 3.5
LONGEST_LINE_M = 2000.0
STEPS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Trace:
    """Samples sorted by vehicle, then time. Positions are float64 metres."""

    names: list[str]
    vehicle: Int[np.ndarray, "samples"]
    time_s: Float[np.ndarray, "samples"]
    xy_m: Float[np.ndarray, "samples 2"]
    projection: Proj | None = None  # from longitude and latitude, if the source held degrees
    unit_m: float = 1.0  # the source's unit of length, if it did not
    format: str = "built-in"
    counts: dict[str, int] = field(default_factory=dict)  # of what the reader left out

    @classmethod
    def from_samples(
        cls, names: list[str], vehicle: np.ndarray, time_s: np.ndarray, xy_m: np.ndarray
    ) -> Self:
        """Sort the samples, keeping the first of any that repeat a vehicle and a time."""
        order = np.lexsort((time_s, vehicle))
        repeated = (np.diff(vehicle[order]) == 0) & (np.diff(time_s[order]) == 0)
        order = order[np.append(True, ~repeated)]
        return cls(names, vehicle[order], time_s[order], xy_m[order])

    @property
    def duration_s(self) -> float:
        return float(np.ptp(self.time_s))

    @cached_property
    def interval_s(self) -> float:
        """The usual time between two samples of one vehicle; 0 if no vehicle has two."""
        return _median([step_s[own] for own, step_s, _ in self._steps()])

    def usual_speed_m_s(self) -> float:
        """Of vehicles while they move; 0 if none does."""
        moves = ((own & (step_m > 0), step_s, step_m) for own, step_s, step_m in self._steps())
        return _median([step_m[moving] / step_s[moving] for moving, step_s, step_m in moves])

    def mean_speed_m_s(self) -> float:
        """Over the steps that straight lines join; 0 if there are none."""
        total = np.zeros(2)
        for (_, step_s, step_m), (own, gap, jump) in zip(
            self._steps(), self._breaks(), strict=True
        ):
            joined = own & ~gap & ~jump
            total += step_m[joined].sum(), step_s[joined].sum()
        return float(total[0] / total[1]) if total[1] else 0.0

    @cached_property
    def continues(self) -> Bool[np.ndarray, "samples"]:
        """Whether a straight line may join a sample to the next: never across a gap or a jump."""
        joined = [own & ~gap & ~jump for own, gap, jump in self._breaks()]
        return np.concatenate([*joined, [False]])

    def _breaks(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for own, step_s, step_m in self._steps():
            gap = own & (step_s > LONGEST_GAP_INTERVALS * self.interval_s)
            reach_m = np.minimum(FASTEST_M_S * np.maximum(step_s, 1.0), LONGEST_LINE_M)
            yield own, gap, own & ~gap & (step_m > reach_m)

    def _steps(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """To the next sample: whether it is the same vehicle's, the time and the distance."""
        for first in range(0, len(self.time_s), STEPS_AT_ONCE):
            part = slice(first, first + STEPS_AT_ONCE + 1)
            step_m = np.hypot(*np.diff(self.xy_m[part], axis=0).T)
            yield np.diff(self.vehicle[part]) == 0, np.diff(self.time_s[part]), step_m

    def to_metres(self, xy: Float[np.ndarray, "2"]) -> Float[np.ndarray, "2"]:
        """From the coordinates of the trace's file."""
        return np.array(self.projection(*xy)) if self.projection else xy * self.unit_m

    def as_written(self, xy_m: Float[np.ndarray, "2"]) -> Float[np.ndarray, "2"]:
        """In the coordinates of the trace's file."""
        if self.projection:
            return np.array(self.projection(xy_m[0], xy_m[1], inverse=True))
        return xy_m / self.unit_m

    def describe(self, sample: int) -> str:
        name, (x, y) = self.names[self.vehicle[sample]], self.xy_m[sample]
        return f"vehicle {name!r} is at ({x}, {y}) at {self.time_s[sample]:g} s"

    def summary(self) -> dict[str, float]:
        width_m, height_m = np.ptp(self.xy_m, axis=0)
        return {
            "vehicles": len(self.names),
            "samples": len(self.time_s),
            "duration_s": round(self.duration_s, 6),
            "width_m": round(float(width_m), 2),
            "height_m": round(float(height_m), 2),
        }

    def details(self) -> dict[str, Any]:
        """How the source was understood, and what was left out or left unjoined."""
        gaps, jumps = np.sum([(gap.sum(), jump.sum()) for _, gap, jump in self._breaks()], axis=0)
        lengths = {1.0: "metres", 0.3048: "feet"}.get(self.unit_m, f"units of {self.unit_m:g} m")
        return {
            "format": self.format,
            "coordinates": "degrees" if self.projection else lengths,
            "start_s": round(float(self.time_s.min()), 6),
            "interval_s": round(self.interval_s, 6),
            "gaps": int(gaps),
            "jumps": int(jumps),
            **self.counts,
        }


def _median(parts: list[np.ndarray]) -> float:
    values = np.concatenate(parts)
    return float(np.median(values, overwrite_input=True)) if values.size else 0.0
