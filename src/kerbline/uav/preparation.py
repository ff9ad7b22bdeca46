"""Everything that can be checked or prepared before a method runs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kerbline.errors import InputError
from kerbline.uav.config import LEARNERS, MOST_SITES, Study
from kerbline.world.city import City, built_in_city, traced_city
from kerbline.world.formats import trace_of
from kerbline.world.formats.sites import sites_in_area
from kerbline.world.formats.tasks import read_tasks
from kerbline.world.trace import Trace
from kerbline.world.workload import typical, with_tasks

MOST_RECORDS = 500_000_000  # seats times slots, kept while evaluating
MOST_REPLAYED = 40_000_000  # seats times transitions: about 8 GB


class Setup(NamedTuple):
    study: Study  # with episodes that fit the traffic, and with what the user's files say
    city: City


def set_up(study: Study, methods: tuple[str, ...], seeds: Sequence[int]) -> dict[int, Setup]:
    """On a trace the city is the same for every seed. Built-in traffic differs by seed."""
    check_size(study, methods)
    if trace := trace_of(study.traffic):
        return dict.fromkeys(seeds, prepare(study, 0, trace))
    if study.tasks_file:
        raise InputError("tasks_file names a trace's vehicles and times, so it needs --trace.")
    return {seed: prepare(study, seed, None) for seed in seeds}


def prepare(study: Study, seed: int, trace: Trace | None) -> Setup:
    traffic = study.traffic
    city = traced_city(traffic, trace) if trace else built_in_city(traffic, seed)
    study = _with_sites(study, trace, city)
    if study.tasks_file:
        study, city = _with_own_tasks(study, city, study.tasks_file)
    slots = min(study.slots, math.floor(city.longest_episode_s / study.slot_s + 1e-6))
    if slots < study.slots:
        if slots * study.slot_s < 2 * study.tasks.deadline_s[1]:
            raise InputError(
                f"The traffic is too short: {city.training.duration_s:g} s to train on and "
                f"{city.held_out.duration_s:g} s held out. Each must be at least twice the "
                "longest tasks.deadline_s."
            )
        study = study.model_copy(update={"episode_s": round(slots * study.slot_s, 6)})
    _check_tasks_arrive(study, city)
    return Setup(study, city)


def check_size(study: Study, methods: tuple[str, ...]) -> None:
    seats, training = study.traffic.vehicles, study.training
    episodes = max(study.evaluation.episodes, study.evaluation.tuning_episodes)
    if seats * study.slots * episodes > MOST_RECORDS:
        raise InputError(
            "traffic.vehicles times evaluation.episodes times the slots in episode_s exceeds "
            f"{MOST_RECORDS:,}, which would not fit in memory. Lower one of them."
        )
    kept = min(training.replay, training.updates * training.environments)
    if seats * kept > MOST_REPLAYED and LEARNERS.keys() & methods:
        raise InputError(
            f"With {seats} vehicles, training.replay may be at most {MOST_REPLAYED // seats:,}."
        )


def _with_sites(study: Study, trace: Trace | None, city: City) -> Study:
    """Of several RSUs, the system has the one nearest the centre of the area."""
    uav, rsu = study.uav, study.rsu
    if uav.sites_file:
        sites_m = np.unique(sites_in_area(uav.sites_file, trace, city, uav.sites_table), axis=0)
        if len(sites_m) > MOST_SITES:
            raise InputError(
                f"uav.sites_file has {len(sites_m):,} sites in the area; the limit is {MOST_SITES}."
            )
        uav = uav.model_copy(update={"sites_m": tuple(map(tuple, sites_m.tolist()))})
    if rsu.sites_file:
        sites_m = sites_in_area(rsu.sites_file, trace, city, rsu.sites_table, uav.sites_file)
        nearest = min(sorted(sites_m.tolist()), key=lambda xy: math.dist(xy, [city.side_m / 2] * 2))
        rsu = rsu.model_copy(update={"site_m": tuple(nearest)})
    return study.model_copy(update={"uav": uav, "rsu": rsu})


def _with_own_tasks(study: Study, city: City, path: str) -> tuple[Study, City]:
    """The settings of generated tasks still scale the networks' inputs, so they are fitted."""
    tasks = read_tasks(path, study.tasks_table)
    shortest_s, longest_s = np.quantile(tasks["deadline_s"].to_numpy(), [0, 1])
    episode_s = min(study.episode_s, city.longest_episode_s)
    if shortest_s < 2 * study.slot_s - 1e-9 or episode_s < 2 * longest_s:
        raise InputError(
            f"The deadlines of {path} run from {shortest_s:g} s to {longest_s:g} s. They must be "
            f"from two slots (slot_s is {study.slot_s:g}) to half an episode ({episode_s:g} s, "
            "by episode_s and the trace's length). Is tasks_table.deadline_unit right?"
        )
    city = with_tasks(city, tasks, study.episode_s)
    assert city.training.tasks is not None
    return study.model_copy(update={"tasks": typical(city.training.tasks)}), city


def _check_tasks_arrive(study: Study, city: City) -> None:
    expected = (
        city.held_out.offered_per_s(study.tasks_per_vehicle_s)
        * study.episode_s
        * study.evaluation.episodes
    )
    if expected < 10:
        raise InputError(
            f"Only about {expected:.2g} tasks would arrive in the whole evaluation. Lower "
            "tasks.mean_gap_s, raise evaluation.episodes or choose a busier area."
        )
