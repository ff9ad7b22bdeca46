"""Separate recordings, whose vehicle numbers and clocks restart: a folder's files, or cases."""

import numpy as np
import polars as pl

from kerbline.world.formats.samples import Draft

BETWEEN_RECORDINGS_S = 1.0
CLASHING_SHARE = 1e-3

Files = list[tuple[str, slice]]


def clash(draft: Draft, files: Files) -> bool:
    """Whether different files put one vehicle in two places at once."""
    if sum(len(np.unique(draft.vehicle[rows])) for _, rows in files) == len(draft.names):
        return False
    order = np.lexsort((draft.time_s, draft.vehicle))
    at = np.flatnonzero((np.diff(draft.vehicle[order]) == 0) & (np.diff(draft.time_s[order]) == 0))
    one, other = order[at], order[at + 1]
    file = np.searchsorted([rows.stop for _, rows in files], [one, other], "right")
    clashes = (file[0] != file[1]) & (draft.xy[one] != draft.xy[other]).any(axis=1)
    return bool(clashes.sum() > CLASHING_SHARE * len(order))


def play_in_turn(draft: Draft, files: Files) -> None:
    """Give each file vehicles of its own, and start it after the one before."""
    names: list[str] = []
    start_s = 0.0
    for file, rows in files:
        numbers, local = np.unique(draft.vehicle[rows], return_inverse=True)
        draft.vehicle[rows] = local + len(names)
        names += [f"{file}/{draft.names[number]}" for number in numbers]
        draft.time_s[rows] += start_s - draft.time_s[rows].min()
        start_s = np.ceil(draft.time_s[rows].max()) + BETWEEN_RECORDINGS_S
    draft.names = names


def cases_in_turn(rows: pl.DataFrame) -> pl.DataFrame:
    """The same for a table's cases, as in INTERACTION, if they share vehicles and times."""
    if rows.n_unique(["vehicle", "time"]) == rows.n_unique(["vehicle", "time", "case"]):
        return rows
    case, time = pl.col("case"), pl.col("time")
    since_s = time - time.min().over(case)
    turn = pl.struct(length=case.str.len_chars(), case=case).rank("dense") - 1  # 9 before 10
    return rows.with_columns(
        vehicle=case + "/" + pl.col("vehicle"),
        time=since_s + turn * (since_s.max().ceil() + BETWEEN_RECORDINGS_S),
    )
