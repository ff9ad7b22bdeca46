"""Windows: one agent's six frames of history, its neighbours, and its six frames of future.

Each is turned so that the agent travels along x. Points are complex numbers, as in `context`.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Complex, Float, Int
from scipy.spatial import KDTree

from kerbline.federated.data.context import boxes, flow, pairs, tempo

SEEN, AHEAD = 6, 6
KINDS = 5
CONTEXT_FEATURES, NEIGHBOUR_FEATURES = 50, 26
RECENCY = np.array([0.1, 0.2, 0.4, 0.7, 1.0])  # of each step, in the smoothed one
FARTHEST_NEIGHBOUR_M = 200.0
JITTER_M = 0.3


class Windows(NamedTuple):
    """What a network sees and should predict. A step is the movement in one frame."""

    steps_m: Float[np.ndarray, "*windows 5 2"]
    stepped: Bool[np.ndarray, "*windows 5"]  # false before the agent first appears
    pace_m: Float[np.ndarray, "*windows"]  # the smoothed step's length
    context: Float[np.ndarray, "*windows context"]
    neighbours: Float[np.ndarray, "*windows k features"]  # nearest first
    present: Bool[np.ndarray, "*windows k"]
    future_m: Float[np.ndarray, "*windows 6 2"]
    weight: Float[np.ndarray, "*windows 6"]  # in the error; 0 where the future is not known

    def take(self, rows: Any) -> "Windows":
        """By row numbers. Those past the end give the last."""
        return Windows(*(column.take(rows, axis=0, mode="clip") for column in self))


class Placed(NamedTuple):
    windows: Windows
    rows: pl.DataFrame  # each window's last seen frame
    direction: Complex[np.ndarray, "windows"]

    def in_the_world(self, paths_m: Float[np.ndarray, "windows frames 2"]) -> np.ndarray:
        turned = (paths_m[..., 0] + 1j * paths_m[..., 1]) * self.direction[:, None]
        return pairs(turned + _positions(self.rows)[:, None])


def cut(
    rows: pl.DataFrame, ends: Int[np.ndarray, "windows"], k: int, backwards: bool = False
) -> Placed:
    """A window ending at each of the rows `ends`, with `k` neighbours and a weight of 1.

    `backwards` tells the network that the rows' time was reversed.
    """
    at, seen = _same_agent(rows)
    position = _positions(rows)
    path = position[at] - position[:, None]
    steps, stepped = _steps(path[:, :SEEN], seen[:, :SEEN])
    smooth = steps @ RECENCY / np.maximum(stepped @ RECENCY, 1e-9)
    swerve = (steps - smooth[:, None]) * stepped
    heading = np.nan_to_num(np.exp(1j * rows["heading_rad"].to_numpy()))
    direction = np.exp(1j * np.angle(np.where(np.abs(smooth) > 1e-3, smooth, heading)))
    scene = rows.select(pl.struct("recording", "frame").rank("dense")).to_series().to_numpy()
    kind = np.eye(KINDS)[rows["kind"].to_numpy() - 1]

    turn, pace = direction[ends, None].conj(), np.abs(smooth[ends])
    context = [
        kind[ends],
        boxes(rows, at[ends, :SEEN], seen[ends, :SEEN], heading[at[ends, :SEEN]] * turn),
        tempo(scene, swerve * direction.conj()[:, None], stepped, np.abs(smooth))[ends],
        flow(scene, position, smooth, direction, heading, kind[:, :2].sum(axis=1))[ends],
        np.full(len(ends), backwards),
    ]

    near, present = _nearest(position, scene, ends, k)
    apart, their_step = (position[near] - position[ends, None]) * turn, smooth[near] * turn
    distance_m = np.abs(apart)
    neighbours = _side_by_side(
        pairs(apart / np.maximum(distance_m, 1e-6)),
        np.arcsinh(pairs(apart) / 3),
        np.log1p(distance_m) - 2,
        2 * np.exp(-distance_m / 2),
        np.arcsinh(2 * pairs(np.stack([their_step, their_step - pace[:, None]], axis=-1))),
        np.arcsinh(2 * np.abs(their_step)),
        np.arcsinh(pairs(swerve[near, -3:] * turn[..., None]) / JITTER_M),
        pairs((heading[near] * turn) ** 2),
        kind[near],
        (kind[near] * kind[ends, None]).sum(axis=-1),
        stepped[near].mean(axis=-1),
    )
    known = seen[ends, SEEN:]
    windows = Windows(
        pairs(steps[ends] * turn).astype(np.float32),
        stepped[ends],
        pace.astype(np.float32),
        np.column_stack(context).astype(np.float32),
        neighbours * present[..., None],
        present,
        pairs(path[ends, SEEN:] * turn * known).astype(np.float32),
        known.astype(np.float32),
    )
    return Placed(windows, rows[ends], direction[ends])


def with_a_future(rows: pl.DataFrame) -> Int[np.ndarray, "windows"]:
    """The rows whose agent is seen again within six frames."""
    following = pl.col("frame").shift(-1).over("recording", "object", order_by="frame")
    return rows.select(pl.arg_where(following - pl.col("frame") <= AHEAD)).to_series().to_numpy()


def _same_agent(rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its agent's rows from five frames before to six after, and which exist."""
    order = rows.select(pl.arg_sort_by("recording", "object", "frame")).to_series().to_numpy()
    # Frames on one line, where agents lie too far apart to share a window.
    gap = pl.col("frame").diff().over("recording", "object").fill_null(SEEN + AHEAD)
    line = rows[order].select(gap.clip(0, SEEN + AHEAD).cum_sum()).to_series().to_numpy()
    wanted = line[np.argsort(order), None] + np.arange(1 - SEEN, AHEAD + 1)
    found = np.searchsorted(line, wanted).clip(max=len(line) - 1)
    return order[found], line[found] == wanted


def _steps(path: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The movement across a missing frame is shared equally among its steps."""
    frames = np.arange(SEEN)
    before = np.maximum.accumulate(np.where(seen, frames, -1), axis=1)[:, :-1]
    after = np.minimum.accumulate(np.where(seen, frames, SEEN)[:, ::-1], axis=1)[:, -2::-1]
    moved = np.take_along_axis(path, after, 1) - np.take_along_axis(path, before, 1)
    return np.where(before >= 0, moved / (after - before), 0), before >= 0


def _nearest(
    position: np.ndarray, scene: np.ndarray, ends: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    points = np.column_stack([pairs(position), 2 * FARTHEST_NEIGHBOUR_M * scene])
    tree = KDTree(points, balanced_tree=False)
    distance_m, near = tree.query(points[ends], k + 1, distance_upper_bound=FARTHEST_NEIGHBOUR_M)
    present = np.isfinite(distance_m[:, 1:])
    return np.where(present, near[:, 1:], 0), present


def _positions(rows: pl.DataFrame) -> np.ndarray:
    return rows["x_m"].to_numpy() + 1j * rows["y_m"].to_numpy()


def _side_by_side(*features: np.ndarray) -> np.ndarray:
    flat = [feature.reshape(*feature.shape[:2], -1) for feature in features]
    return np.concatenate(flat, axis=-1, dtype=np.float32)
