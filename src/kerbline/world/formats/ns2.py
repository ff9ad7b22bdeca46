"""ns-2 mobility: nodes that are put somewhere, and then sent to one destination after another."""

import math
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from kerbline.errors import InputError
from kerbline.world.formats.files import first_text, open_text
from kerbline.world.formats.samples import MOST_SAMPLES, Samples
from kerbline.world.formats.sources import CHUNK_CHARACTERS

STEP_S = 1.0
MOVES = r"(?i)\$node_\s*\(\w+\)\s+(setdest|set\s+[XY]_)\s"
NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,2})?"
COMMAND = (
    rf'(?i)^(?:\$ns_?\s+at\s+(?<time>{NUMBER})\s+["{{]\s*)?\\?\$node_\s*\((?<node>\w+)\)\s+'
    rf"(?:set\s+X_\s+(?<put_x>{NUMBER})|set\s+Y_\s+(?<put_y>{NUMBER})"
    rf"|setdest\s+(?<x>{NUMBER})\s+(?<y>{NUMBER})\s+(?<speed>{NUMBER}))"
    r'\s*["}]?[\s;]*(?:#.*)?$'
)
UNCLOSED = r'^\$ns[^"]*"[^"]*$'


def is_ns2(path: Path) -> bool:
    return path.suffix.lower() == ".tcl" or bool(re.search(MOVES, first_text(path)))


def read_ns2(path: Path, samples: Samples) -> None:
    samples.begin("ns-2", in_degrees=False)
    chunks = filter(len, _commands(path))
    if (first := next(chunks, None)) is None:
        raise InputError("it has no `$node_(i) set X_` or `setdest` command, so it moves no nodes.")
    if _is_exported(first):
        for commands in chain([first], chunks):
            samples.add(commands.select("time", "x", "y", vehicle="node").drop_nulls())
    else:
        _simulate(pl.concat([first, *chunks]).sort("time", maintain_order=True), samples)


def _simulate(commands: pl.DataFrame, samples: Samples) -> None:
    """Every node is there from time 0 until the last one stops."""
    paths = {
        str(node): _follow(str(node), own)
        for (node,), own in commands.group_by("node", maintain_order=True)
    }
    end_s = max(corners[-1, 0] for corners in paths.values())
    if len(paths) * end_s / STEP_S > MOST_SAMPLES:
        raise InputError(
            f"{len(paths):,} nodes for {end_s:,.0f} s exceed the limit of {MOST_SAMPLES:,} samples."
        )
    time_s = np.unique(np.append(np.arange(0, end_s, STEP_S), end_s))
    for node, corners in paths.items():
        x, y = (np.interp(time_s, corners[:, 0], corners[:, axis]) for axis in (1, 2))
        samples.add(pl.DataFrame({"vehicle": node, "time": time_s, "x": x, "y": y}))


def _commands(path: Path) -> Iterator[pl.DataFrame]:
    read = 0
    with open_text(path) as file:
        while block := file.readlines(CHUNK_CHARACTERS):
            lines = pl.Series(block).str.strip_chars()
            found = lines.str.extract_groups(COMMAND).struct.unnest()
            wanted = lines.str.contains(MOVES) & ~lines.str.starts_with("#")
            broken = (wanted & found["node"].is_null()) | lines.str.contains(UNCLOSED)
            if (at := broken.arg_true()).len():
                raise InputError(
                    f"line {read + at[0] + 1} is cut off or wrong: {lines[at[0]]!r:.80}."
                )
            read += len(block)
            if read > MOST_SAMPLES:
                raise InputError(f"it has more than {MOST_SAMPLES:,} lines, which is the limit.")
            yield found.filter(wanted).with_columns(pl.exclude("node").cast(pl.Float64))


def _is_exported(commands: pl.DataFrame) -> bool:
    """SUMO's traceExporter first sends each node to where it is, and then gives every sample."""
    moves = commands.drop_nulls("x").sort("node", "time")
    first = moves.unique("node", keep="first").select("node", "x", "y")
    put = commands.group_by("node").agg(x=pl.col("put_x").max(), y=pl.col("put_y").max())
    steps_s = moves.select(pl.col("time").diff().over("node").round(3)).to_series().drop_nulls()
    is_regular = (steps_s == steps_s.median()).sum() > 0.9 * steps_s.len()
    return is_regular and first.join(put, on=first.columns, how="anti").is_empty()


def _follow(node: str, commands: pl.DataFrame) -> np.ndarray:
    """The time and place of each corner in a node's path."""
    placed = commands.filter(pl.col("time").fill_null(0) <= 0)
    start = [placed[axis].drop_nulls().last() for axis in ("put_x", "put_y")]
    if None in start:
        raise InputError(f"node {node} has no starting place (`set X_` and `set Y_`).")
    corners = [np.array([0.0, *start])]
    for command in commands.with_columns(pl.col("time").fill_null(0).clip(0)).iter_rows(named=True):
        time_s, last = command["time"], corners[-1]
        here = np.array([time_s, *last[1:]])
        if last[0] > time_s:  # sent elsewhere before it arrived
            corners.pop()
            here = last + (corners[-1] - last) * (last[0] - time_s) / (last[0] - corners[-1][0])
            here[0] = time_s
        corners.append(here)
        if command["x"] is None:
            put = np.array([time_s, command["put_x"], command["put_y"]], float)
            corners.append(np.where(np.isnan(put), here, put))
        elif command["speed"] > 0:
            goal = command["x"], command["y"]
            corners.append(np.array([time_s + math.dist(here[1:], goal) / command["speed"], *goal]))
    return np.array(corners)
