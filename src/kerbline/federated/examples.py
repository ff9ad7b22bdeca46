"""The windows that a method learns from and is judged on."""

import numpy as np
import polars as pl

from kerbline.federated.data import metrics
from kerbline.federated.data.windows import Placed, Windows, cut
from kerbline.federated.preparation import Setup


def training(setup: Setup) -> Windows:
    """Weighted so that their mean loss is the WSADE. Augmented copies follow the originals."""
    (rows, ends), study = setup.training, setup.study
    copies = [
        cut(
            _reflected(rows, mirrored, backwards), ends, study.network.neighbours, backwards
        ).windows
        for mirrored, backwards in study.data.copies
    ]
    windows = Windows(*map(np.concatenate, zip(*copies, strict=True)))
    shares = metrics.shares(np.tile(rows["kind"].to_numpy()[ends], len(copies)), windows.weight)
    return windows._replace(weight=(shares * shares.size).astype(np.float32))


def with_copies(setup: Setup, chosen: np.ndarray) -> np.ndarray:
    """Some of the original windows, and their augmented copies."""
    copies = np.arange(len(setup.study.data.copies))
    return (chosen + len(setup.training.ends) * copies[:, None]).ravel()


def held_out(setup: Setup) -> Placed:
    return cut(*setup.held_out, setup.study.network.neighbours)


def _reflected(rows: pl.DataFrame, mirrored: bool, backwards: bool) -> pl.DataFrame:
    if mirrored:
        rows = rows.with_columns(-pl.col("y_m", "heading_rad"))
    if backwards:
        rows = rows.with_columns(-pl.col("frame"), pl.col("heading_rad") + np.pi)
    return rows
