"""Agents' positions frame by frame, from ApolloScape or any trace, and the held-out part."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from kerbline.errors import InputError
from kerbline.world.formats.apolloscape import FRAME_S
from kerbline.world.trace import Trace

LONGEST_FRAME_S = 5.0
FOLDS, HELD_OUT_FOLD, TUNING_FOLD = 5, 2, 0
SMALL_VEHICLE = 1


class Tracks(NamedTuple):
    rows: pl.DataFrame  # with the columns of `read_apolloscape`
    frame_s: float = FRAME_S
    annotated: bool = True  # with types, sizes and headings


def from_trace(trace: Trace) -> Tracks:
    """A frame takes each vehicle's nearest sample. Interpolating would leak the future."""
    interval_s = round(trace.interval_s, 6)
    if not 0 < interval_s <= LONGEST_FRAME_S:
        found = f"one every {interval_s:g} s" if interval_s else "just one"
        raise InputError(
            f"Predicting trajectories needs a sample of each vehicle every {LONGEST_FRAME_S:g} s "
            f"or less. This trace has {found}."
        )
    frame_s = round(interval_s * math.ceil(FRAME_S / interval_s - 0.01), 6)
    at = (trace.time_s - trace.time_s.min()) / frame_s
    rows = pl.DataFrame(
        {
            "frame": np.floor(at + 0.5).astype(np.int64),
            "object": np.cumsum(np.append(0, ~trace.continues[:-1])),  # a jump starts a new one
            "x_m": trace.xy_m[:, 0],
            "y_m": trace.xy_m[:, 1],
        }
    )
    off_s = (at - rows["frame"].to_numpy()) * frame_s
    rows = rows.filter((off_s >= -interval_s / 2) & (off_s < interval_s / 2))
    rows = rows.unique(["frame", "object"], keep="first").sort("frame", "object")
    return Tracks(unannotated(rows.with_columns(recording=pl.lit("trace"))), frame_s, False)


def unannotated(rows: pl.DataFrame) -> pl.DataFrame:
    unknown = pl.lit(None, pl.Float64)
    return rows.with_columns(
        kind=SMALL_VEHICLE, length_m=unknown, width_m=unknown, heading_rad=unknown
    )


def divide(
    rows: pl.DataFrame, later_fraction: float, tuning: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Rows to train on and rows held out: every fifth recording or, of fewer, their last frames.

    For `tuning`, that held-out part is dropped and another is taken from the rest.
    """
    if rows["recording"].n_unique() >= FOLDS:
        fold = (pl.col("recording").rank("dense") - 1) % FOLDS
        judged = fold == (TUNING_FOLD if tuning else HELD_OUT_FOLD)
        return rows.filter(~judged & (fold != HELD_OUT_FOLD)), rows.filter(judged)
    later = pl.col("frame") > pl.col("frame").quantile(1 - later_fraction).over("recording")
    if tuning:
        return divide(rows.filter(~later), later_fraction, tuning=False)
    return rows.filter(~later), rows.filter(later)
