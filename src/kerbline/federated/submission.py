"""Six-frame sequences in, and ApolloScape's submission format out."""

from pathlib import Path

import numpy as np
import polars as pl

from kerbline.errors import InputError
from kerbline.federated.data import tracks
from kerbline.federated.data.windows import AHEAD, SEEN, cut
from kerbline.world.formats.apolloscape import read_apolloscape


def read_sequences(path: Path) -> pl.DataFrame:
    """Each sequence becomes a recording, named by its last frame, so that none sees another."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name one file of six-frame sequences.")
    rows = read_apolloscape(path)
    frames = rows["frame"].unique().sort().to_list()
    lasts: list[int] = []
    present = set(frames)
    for frame in frames:
        if not lasts or frame > lasts[-1]:
            lasts.append(frame + SEEN - 1)
            if lasts[-1] not in present:
                raise InputError(
                    f"Cannot use {path}: the sequence that begins at frame {frame} has no frame "
                    f"{lasts[-1]}. Each sequence must have {SEEN} frames, numbered in a row."
                )
    return rows.with_columns(recording=np.take(lasts, np.searchsorted(lasts, rows["frame"])))


def continued(model_path: Path, sequences: pl.DataFrame) -> pl.DataFrame:
    """A row for each agent of a sequence's last frame, in each of the six frames that follow."""
    # JAX takes a second to import, and wrong input should not wait for it.
    from kerbline.federated.predictor import predict
    from kerbline.federated.storage import load

    model = load(model_path)
    ends = np.flatnonzero(sequences["frame"] == sequences["recording"])
    seen = sequences if model.annotated else tracks.unannotated(sequences)
    placed = cut(seen, ends, model.network.neighbours)
    x_m, y_m = placed.in_the_world(predict(model.members, placed.windows)).reshape(-1, 2).T
    rows = sequences[np.repeat(ends, AHEAD)].with_columns(
        pl.col("frame") + np.tile(np.arange(1, AHEAD + 1), len(ends)), x_m=x_m, y_m=y_m
    )
    return rows.sort("frame", "object").select("frame", "object", "kind", "x_m", "y_m")
