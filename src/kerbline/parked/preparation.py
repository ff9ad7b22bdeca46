"""Everything that can be checked or prepared before a method runs."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from kerbline.errors import InputError
from kerbline.parked.config import LEARNERS, Study
from kerbline.parked.district import lay_out
from kerbline.parked.stretch import ROUNDING, Stretch, stretches
from kerbline.world.city import City, built_in_city, traced_city
from kerbline.world.formats import trace_of
from kerbline.world.formats.tasks import read_tasks
from kerbline.world.trace import Trace

MOST_RECORDS = 20_000_000  # users and bays, times the slots that are held at once: about 4 GB

_built_in_city = lru_cache(32)(built_in_city)  # the points of a sweep mostly share their traffic


class Setup(NamedTuple):
    study: Study  # with episodes that fit the traffic, and the counts that its files give
    city: City
    training: Stretch
    held_out: Stretch
    recorded: str | None = None  # the method whose first episode goes on the ledger


def set_up(study: Study, methods: tuple[str, ...], seeds: Sequence[int]) -> dict[int, Setup]:
    """Built-in traffic and bays differ by seed. Only the first seed keeps a ledger."""
    _check_size(study, methods)
    trace = trace_of(study.traffic)
    traced = trace and traced_city(study.traffic, trace)
    own = study.tasks
    tasks = read_tasks(own.tasks_file, own.table) if own.tasks_file else None
    setups = {
        seed: _prepare(study, trace, traced or _built_in_city(study.traffic, seed), tasks, seed)
        for seed in seeds
    }
    first = setups[seeds[0]]
    _check_size(first.study, methods)
    recorded = next((method for method in methods if _keeps_a_ledger(study, method)), None)
    return setups | {seeds[0]: first._replace(recorded=recorded)}


def _prepare(
    study: Study, trace: Trace | None, city: City, tasks: pl.DataFrame | None, seed: int
) -> Setup:
    slots = min(study.slots, math.floor(city.longest_episode_s / study.slot_s + ROUNDING))
    if slots < 2:
        raise InputError(
            f"The traffic is too short: {city.training.duration_s:g} s to train on and "
            f"{city.held_out.duration_s:g} s held out. Each must be at least two of slot_s."
        )
    district = lay_out(study, trace, city, seed)
    study = study.model_copy(update={"episode_s": round(slots * study.slot_s, 6)})
    study = study.changed("rsu", count=len(district.rsus_m))
    study = study.changed("parking", bays=len(district.bays_m))
    if tasks is not None:
        allowed_s = tasks["deadline_s"]
        study = study.changed("tasks", deadline_s=(allowed_s.min(), allowed_s.max()))
    training, held_out = stretches(city, district, tasks)
    return Setup(study, city, training, held_out)


def _keeps_a_ledger(study: Study, method: str) -> bool:
    """Only dual-chain HotStuff exists as real replicas, and true positions must stay off it."""
    own = study.of_method(method)
    real = own.architecture == "dual-chain" and own.consensus.protocol == "hotstuff"
    return real and own.evaluation.ledger and own.privacy.protected


def _check_size(study: Study, methods: tuple[str, ...]) -> None:
    training, evaluation = study.training, study.evaluation
    episodes = {
        "evaluation.episodes": evaluation.episodes,
        "evaluation.tuning_episodes": evaluation.tuning_episodes,
    }
    held = {f"{name} times the slots in episode_s": n * study.slots for name, n in episodes.items()}
    if any(method in LEARNERS for method in methods):
        held["training.replay"] = min(training.replay, training.updates * training.environments)
        held["agent.episodes times the slots in episode_s"] = study.agent.episodes * study.slots
        held["training.environments times the slots in episode_s"] = (
            training.environments * study.slots
        )
    most = MOST_RECORDS // (study.traffic.vehicles + study.parking.bays)
    for name, slots in held.items():
        if slots > most:
            raise InputError(
                f"With {study.traffic.vehicles} users and {study.parking.bays} bays, {name} may "
                f"be at most {most:,}, or it would not fit in memory."
            )
