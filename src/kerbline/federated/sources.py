"""Where the tracks to learn from, and the clients' own movements, come from."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from kerbline.federated.data import tracks
from kerbline.federated.data.tracks import Tracks
from kerbline.world.city import City, traced_city
from kerbline.world.config import Traffic
from kerbline.world.formats import trace_of
from kerbline.world.formats.apolloscape import is_apolloscape, read_apolloscape
from kerbline.world.formats.traces import inputs_of
from kerbline.world.trace import Trace
from kerbline.world.traffic import simulate_grid


def from_files(traffic: Traffic, with_city: bool) -> tuple[Tracks, City | None]:
    """The trace's own vehicles are the clients, where its area holds half as many as asked for."""
    path = Path(traffic.trace or "")
    files = inputs_of(path) if path.exists() else []
    stamps = tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    return _read(traffic, with_city, stamps)


@lru_cache(maxsize=1)  # the points of a sweep share their traffic
def _read(traffic: Traffic, with_city: bool, stamps: tuple) -> tuple[Tracks, City | None]:
    """The `stamps` change when the files do."""
    path = Path(traffic.trace or "")
    if not traffic.reader and is_apolloscape(path):
        return Tracks(read_apolloscape(path)), None
    trace = trace_of(traffic)
    assert trace is not None
    found, city = tracks.from_trace(trace), traced_city(traffic, trace) if with_city else None
    return found, city if city and 2 * city.facts["mean_users"] >= traffic.vehicles else None


@lru_cache(maxsize=32)
def grid_tracks(traffic: Traffic, seed: int) -> Tracks:
    return tracks.from_trace(_grid(traffic, seed))


@lru_cache(maxsize=32)
def grid_city(traffic: Traffic, seed: int) -> City:
    centred = traffic.model_copy(update={"area_centre": (traffic.area_side_m / 2,) * 2})
    return traced_city(centred, _grid(traffic, seed))


@lru_cache(maxsize=1)  # a seed's tracks and city are asked for together
def _grid(traffic: Traffic, seed: int) -> Trace:
    rng = np.random.default_rng(seed)
    return simulate_grid(traffic.grid, traffic.vehicles, traffic.area_side_m, rng)
