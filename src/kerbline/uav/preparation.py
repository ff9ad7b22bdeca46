"""Everything that can be checked or prepared before a method runs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from kerbline.errors import InputError
from kerbline.uav.config import LEARNERS, Study
from kerbline.world.city import City, built_in_city, traced_city
from kerbline.world.fleet import EMPTY
from kerbline.world.formats import read_trace
from kerbline.world.trace import Trace

MOST_RECORDS = 500_000_000  # seats times slots, kept while evaluating
MOST_REPLAYED = 40_000_000  # seats times transitions: about 8 GB


class Setup(NamedTuple):
    study: Study  # with episodes that fit the traffic
    city: City


def set_up(study: Study, methods: tuple[str, ...], seeds: Sequence[int]) -> dict[int, Setup]:
    """On a trace the city is the same for every seed. Built-in traffic differs by seed."""
    check_size(study, methods)
    if path := study.traffic.trace:
        return dict.fromkeys(seeds, prepare(study, 0, read_trace(path, study.traffic.coordinates)))
    return {seed: prepare(study, seed, None) for seed in seeds}


def prepare(study: Study, seed: int, trace: Trace | None) -> Setup:
    traffic = study.traffic
    city = traced_city(traffic, trace) if trace else built_in_city(traffic, seed)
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


def _check_tasks_arrive(study: Study, city: City) -> None:
    users = (city.held_out.occupant != EMPTY).sum(axis=1).mean()
    expected = users * study.tasks_per_vehicle_s * study.episode_s * study.evaluation.episodes
    if expected < 10:
        raise InputError(
            f"Only about {expected:.2g} tasks would arrive in the whole evaluation. Lower "
            "tasks.mean_gap_s, raise evaluation.episodes or choose a busier area."
        )
