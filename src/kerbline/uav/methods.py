"""One method on one seed: prepare it on the training stretch, then judge it on the held-out one."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import jax
import numpy as np
import polars as pl
from jaxtyping import PRNGKeyArray

from kerbline.findings import DIVERGED, Result
from kerbline.learn.loop import DivergedError
from kerbline.uav import agent, baselines, capacity, evaluation, playback, storage
from kerbline.uav.budget import Guarded
from kerbline.uav.config import LEARNERS
from kerbline.uav.evaluation import Policy
from kerbline.uav.setup import Setup

TRAINING, TUNING, HELD_OUT, POLICY = range(4)


def run(setup: Setup, method: str, seed: int, advance: Callable[[float], None]) -> Result:
    """`advance` hears the fraction of training that is done."""
    study, city = setup
    notes: dict[str, Any] = {
        "episode_s": study.episode_s,
        "city": city.facts,
        "limits": capacity.limits(study.scenario, city.held_out),
    }
    if method not in LEARNERS:
        policy, notes["tuned"] = _best_rule(setup, method, seed)
        return Result(*judge(setup, policy, seed), notes)

    curve = []

    def record(updates: int, log: dict[str, float]) -> None:
        curve.append({"updates": updates, **log})
        advance(updates / study.training.updates)

    try:
        keys = {"world_key": _stream(seed, TRAINING), "policy_key": _stream(seed, POLICY)}
        learned = agent.train(study, method, city.training, record, **keys)
    except DivergedError as error:
        return Result({DIVERGED: 1.0}, {}, notes | {DIVERGED: str(error)})
    metrics, tables = judge(setup, agent.deployed(study, method, learned), seed)
    tables["learning"] = pl.DataFrame(curve)
    return Result(metrics, tables, notes, storage.to_bytes(study, method, learned))


def judge(
    setup: Setup, policy: Policy, seed: int
) -> tuple[dict[str, float], dict[str, pl.DataFrame]]:
    study, city = setup
    scenario, fleet = study.scenario, city.held_out
    played = evaluation.play(
        scenario, fleet, policy, study.evaluation.episodes, _stream(seed, HELD_OUT)
    )
    tasks = evaluation.task_table(scenario, fleet, city.names, played)
    episodes = evaluation.episode_table(scenario, played)
    tables = {
        "tasks": tasks,
        "episodes": episodes,
        "playback": playback.frames(scenario, fleet, played),
        "streets": playback.streets(scenario, city.training),
    }
    return evaluation.metrics(scenario, tasks, episodes), tables


def _best_rule(setup: Setup, method: str, seed: int) -> tuple[Policy, dict[str, float]]:
    study, city = setup
    scenario, key = study.scenario, _stream(seed, TUNING)
    rules = baselines.candidates(scenario, method)

    def held(rule: Policy) -> Policy:
        return Guarded(rule, scenario) if isinstance(rule, baselines.Deadline) else rule

    def on_time(rule: Policy) -> int:
        count = study.evaluation.tuning_episodes
        played = evaluation.play(scenario, city.training, held(rule), count, key)
        return int((np.asarray(played.slots.ended) == evaluation.ON_TIME).sum())

    if len(rules) == 1:
        return held(rules[0]), {}
    best = max(rules, key=on_time)
    names = [field.name for field in fields(best) if field.name != "scenario"]
    return held(best), {name: getattr(best, name) for name in names}


def _stream(seed: int, purpose: int) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.key(seed), purpose)
