"""Everything that can be checked or prepared before a method runs."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from kerbline.errors import InputError
from kerbline.federated.config import FEDERATED, Study
from kerbline.federated.data import shards, tracks
from kerbline.federated.data.tracks import Tracks
from kerbline.federated.data.windows import AHEAD, NEIGHBOUR_FEATURES, SEEN, with_a_future
from kerbline.world.city import City, built_in_city, traced_city
from kerbline.world.config import Traffic
from kerbline.world.fleet import Fleet
from kerbline.world.formats import trace_of
from kerbline.world.formats.apolloscape import is_apolloscape, read_apolloscape
from kerbline.world.formats.traces import inputs_of
from kerbline.world.traffic import simulate_grid

FEWEST_WINDOWS = 4  # for each vehicle
MOST_FEATURES = 500_000_000  # 2 GB
MOST_UPDATES = 1_000_000
ROWS_KEPT, STRETCH_FRAMES = 300_000, 60
OTHER = 5  # the type of agent that is not scored


class Part(NamedTuple):
    """Tracks, and the rows at which windows end."""

    rows: pl.DataFrame
    ends: np.ndarray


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
    federated = bool(FEDERATED.keys() & methods)
    traffic, setups = study.traffic, {}
    found, city = _read(traffic, federated, _stamps(traffic)) if traffic.trace else (None, None)
    shared = _windowed(study, found) if found else None
    for seed in seeds:
        setups[seed] = shared or _windowed(study, _built_in_tracks(traffic, seed))
        if federated:
            setups[seed] = _with_vehicles(setups[seed], city, seed)
    return setups


def _stamps(traffic: Traffic) -> tuple:
    """What changes when the trace's files do."""
    path = Path(traffic.trace or "")
    files = inputs_of(path) if path.exists() else []
    return tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files)


@lru_cache(maxsize=1)  # the points of a sweep share their traffic
def _read(traffic: Traffic, federated: bool, stamps: tuple) -> tuple[Tracks, City | None]:
    """The trace's own vehicles are the clients, where its area holds half as many as asked for."""
    path = Path(traffic.trace or "")
    if not traffic.reader and is_apolloscape(path):
        return Tracks(read_apolloscape(path)), None
    trace = trace_of(traffic)
    assert trace is not None
    found, city = tracks.from_trace(trace), traced_city(traffic, trace) if federated else None
    return found, city if city and 2 * city.facts["mean_users"] >= traffic.vehicles else None


@lru_cache(maxsize=32)
def _built_in_tracks(traffic: Traffic, seed: int) -> Tracks:
    rng = np.random.default_rng(seed)
    return tracks.from_trace(
        simulate_grid(traffic.grid, traffic.vehicles, traffic.area_side_m, rng)
    )


_built_in_city = lru_cache(maxsize=32)(built_in_city)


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
    return Part(rows, np.sort(np.random.default_rng(0).permutation(ends)[:most_windows]))


def _with_vehicles(setup: Setup, traced: City | None, seed: int) -> Setup:
    study, (rows, ends) = setup.study, setup.training
    count, own = study.traffic.vehicles, study.rsu.windows
    if len(ends) < own + FEWEST_WINDOWS * count:
        raise InputError(
            f"The traffic gives {len(ends):,} windows to train on, too few for rsu.windows = {own} "
            f"and traffic.vehicles = {count} with {FEWEST_WINDOWS} each. Lower one of them."
        )
    rng = np.random.default_rng([seed, 1])
    rsu_windows, rest = np.split(rng.permutation(len(ends)), [own])
    dealt = shards.split(rows[ends[rest]], study.data.split, count, rng)
    city = traced or _built_in_city(study.traffic, seed)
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
