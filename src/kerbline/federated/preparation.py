"""Everything that can be checked or prepared before a method runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import polars as pl

from kerbline.errors import InputError
from kerbline.federated import sources
from kerbline.federated.config import Study, is_federated
from kerbline.federated.data import shards, tracks
from kerbline.federated.data.tracks import Tracks
from kerbline.federated.data.windows import AHEAD, NEIGHBOUR_FEATURES, SEEN, with_a_future
from kerbline.world.city import City
from kerbline.world.fleet import Fleet

FEWEST_WINDOWS = 4  # for each vehicle
MOST_FEATURES = 500_000_000  # 2 GB
MOST_UPDATES = 1_000_000
ROWS_KEPT, STRETCH_FRAMES = 300_000, 60
OTHER = 5  # the type of agent that is not scored


@dataclass(frozen=True)
class Part:
    """Tracks, and the rows at which windows end. Its digest lets cells share those windows."""

    rows: pl.DataFrame = field(compare=False)
    ends: np.ndarray = field(compare=False)
    digest: bytes


class Setup(NamedTuple):
    study: Study
    training: Part
    held_out: Part
    frame_s: float
    annotated: bool
    fleet: Fleet | None = None  # a seat a vehicle; only federated methods need it
    fleet_is_traced: bool = False
    rsu_windows: np.ndarray = np.empty(0, int)  # these and the shards index `training.ends`
    shards: Sequence[np.ndarray] = ()


def set_up(study: Study, methods: tuple[str, ...], seeds: Sequence[int]) -> dict[int, Setup]:
    _check_size(study)
    federated = any(map(is_federated, methods))
    traffic, setups = study.traffic, {}
    found, city = sources.from_files(traffic, federated) if traffic.trace else (None, None)
    shared = _windowed(study, found) if found else None
    for seed in seeds:
        setups[seed] = shared or _windowed(study, sources.grid_tracks(traffic, seed))
        if federated:
            setups[seed] = _with_vehicles(setups[seed], city, seed)
    return setups


def _windowed(study: Study, found: Tracks) -> Setup:
    parts = tracks.divide(found.rows, study.traffic.held_out_fraction, study.data.tuning)
    training, held_out = (_part(rows, study.data.most_windows) for rows in parts)
    for name, part in {"training": training, "held-out": held_out}.items():
        agent = pl.struct("recording", "object")
        scored = part.rows.filter(pl.col("kind") != OTHER)
        if scored.select((agent.len().over(agent) >= SEEN + AHEAD).any()).item() is not True:
            raise InputError(
                f"The traffic is too short: nobody in its {name} part is seen in {SEEN + AHEAD} "
                f"frames of {found.frame_s:g} s, which is what one window needs."
            )
    return Setup(study, training, held_out, found.frame_s, found.annotated)


def _part(rows: pl.DataFrame, most_windows: int) -> Part:
    """Of too much traffic, evenly spaced stretches; of too many windows, a fixed sample."""
    stretch = (pl.col("frame") - pl.col("frame").min()) // STRETCH_FRAMES
    rows = rows.filter(
        stretch % math.ceil(max(len(rows), 1) / max(ROWS_KEPT, 2 * most_windows)) == 0
    )
    ends = with_a_future(rows)
    ends = ends[rows["kind"].to_numpy()[ends] != OTHER]
    ends = np.sort(np.random.default_rng(0).permutation(ends)[:most_windows])
    return Part(rows, ends, sha256(rows.hash_rows().to_numpy().tobytes() + ends.tobytes()).digest())


def _with_vehicles(setup: Setup, traced: City | None, seed: int) -> Setup:
    study, rows, ends = setup.study, setup.training.rows, setup.training.ends
    count, own = study.traffic.vehicles, study.rsu.windows
    if len(ends) < own + FEWEST_WINDOWS * count:
        raise InputError(
            f"The traffic gives {len(ends):,} windows to train on, too few for rsu.windows = {own} "
            f"and traffic.vehicles = {count} with {FEWEST_WINDOWS} each. Lower one of them."
        )
    rng = np.random.default_rng([seed, 1])
    rsu_windows, rest = np.split(rng.permutation(len(ends)), [own])
    dealt = shards.split(rows[ends[rest]], study.data.split, count, rng)
    city = traced or sources.grid_city(study.traffic, seed)
    both = zip(city.training[:4], city.held_out[:4], strict=True)
    occupant, xy_m, velocity_m_s, in_area = map(np.concatenate, both)
    return setup._replace(
        fleet=Fleet(occupant, xy_m, velocity_m_s, in_area, city.training.frame_s),
        fleet_is_traced=traced is not None,
        rsu_windows=rsu_windows,
        shards=[rest[dealt[vehicle]] for vehicle in rng.permutation(count)],
    )


def _check_size(study: Study) -> None:
    windows = study.data.most_windows * len(study.data.copies)
    if windows * study.network.neighbours * NEIGHBOUR_FEATURES > MOST_FEATURES:
        raise InputError(
            "data.most_windows times network.neighbours would not fit in memory. Lower one of them."
        )
    if study.federation.rounds * study.per_round > MOST_UPDATES:
        raise InputError(
            f"federation.rounds times federation.per_round may be at most {MOST_UPDATES:,}."
        )
