"""Vehicles' positions over time, whatever file or simulation they came from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int
from pyproj import Proj

FARTHEST_M = 1e8
FASTEST_M_S = 100.0
LONGEST_GAP_INTERVALS = 3.5


@dataclass(frozen=True)
class Trace:
    """Samples sorted by vehicle, then time. Positions are float64 metres."""

    names: list[str]
    vehicle: Int[np.ndarray, "samples"]
    time_s: Float[np.ndarray, "samples"]
    xy_m: Float[np.ndarray, "samples 2"]
    projection: Proj | None = None  # from longitude and latitude, if the source held degrees
    unit_m: float = 1.0  # the source's unit of length, if it did not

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
        steps = np.diff(self.time_s)[np.diff(self.vehicle) == 0]
        return float(np.median(steps)) if steps.size else 0.0

    @cached_property
    def continues(self) -> Bool[np.ndarray, "samples"]:
        """Whether a straight line may join a sample to the next: never across a gap or a jump."""
        step_s = np.diff(self.time_s)
        step_m = np.hypot(*np.diff(self.xy_m, axis=0).T)
        joined = (
            (np.diff(self.vehicle) == 0)
            & (step_s <= LONGEST_GAP_INTERVALS * self.interval_s)
            & (step_m <= FASTEST_M_S * np.maximum(step_s, 1.0))
        )
        return np.append(joined, False)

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
