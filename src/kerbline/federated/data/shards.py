"""Sharing the training windows out among the vehicles."""

import numpy as np
import polars as pl

from kerbline.errors import InputError


def split(rows: pl.DataFrame, by: str, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Each vehicle's windows, as indices into `rows`."""
    if by == "area":
        return _halved(np.arange(len(rows)), rows.select("x_m", "y_m").to_numpy(), count)
    if by == "type" and rows["kind"].n_unique() == 1:
        raise InputError("data.split = 'type' needs several types of agent, and this data has one.")
    recording = rows["recording"].rank("dense").to_numpy() - 1
    if by == "recording" and recording.max() + 1 >= count:
        owner = rng.permutation(recording.max() + 1)[recording] % count
        return [np.flatnonzero(owner == vehicle) for vehicle in range(count)]
    keys = ["kind"] * (by == "type") + ["recording", "frame"]
    order = rows.select(pl.arg_sort_by(keys, maintain_order=True)).to_series().to_numpy()
    return np.array_split(order, count)


def _halved(members: np.ndarray, xy_m: np.ndarray, count: int) -> list[np.ndarray]:
    """Rectangles with equal numbers of windows, each cut made across the longer side."""
    if count == 1:
        return [members]
    along_m = xy_m[members, np.ptp(xy_m[members], axis=0).argmax()]
    first, rest = np.split(members[along_m.argsort()], [len(members) * (count // 2) // count])
    return _halved(first, xy_m, count // 2) + _halved(rest, xy_m, count - count // 2)
