"""The windows that a method learns from and is judged on."""

from functools import lru_cache

import numpy as np
import polars as pl

from kerbline.federated.config import Data
from kerbline.federated.data import metrics
from kerbline.federated.data.windows import Placed, Windows, cut
from kerbline.federated.preparation import Part, Setup


def training(setup: Setup) -> Windows:
    """Weighted so that their mean loss is the WSADE. Augmented copies follow the originals."""
    return _training(setup.training, setup.study.data, setup.study.network.neighbours)


def with_copies(setup: Setup, chosen: np.ndarray) -> np.ndarray:
    """Some of the original windows, and their augmented copies."""
    copies = np.arange(len(setup.study.data.copies))
    return (chosen + len(setup.training.ends) * copies[:, None]).ravel()


def held_out(setup: Setup) -> Placed:
    return _held_out(setup.held_out, setup.study.network.neighbours)


# The cells of a run on a trace all have the same windows, which nothing changes.
@lru_cache(maxsize=1)
def _training(part: Part, data: Data, neighbours: int) -> Windows:
    copies = [
        cut(_reflected(part.rows, mirrored, backwards), part.ends, neighbours, backwards).windows
        for mirrored, backwards in data.copies
    ]
    windows = Windows(*map(np.concatenate, zip(*copies, strict=True)))
    kind = np.tile(part.rows["kind"].to_numpy()[part.ends], len(copies))
    shares = metrics.shares(kind, windows.weight)
    return windows._replace(weight=(shares * shares.size).astype(np.float32))


@lru_cache(maxsize=1)
def _held_out(part: Part, neighbours: int) -> Placed:
    return cut(part.rows, part.ends, neighbours)


def _reflected(rows: pl.DataFrame, mirrored: bool, backwards: bool) -> pl.DataFrame:
    if mirrored:
        rows = rows.with_columns(-pl.col("y_m", "heading_rad"))
    if backwards:
        rows = rows.with_columns(-pl.col("frame"), pl.col("heading_rad") + np.pi)
    return rows
