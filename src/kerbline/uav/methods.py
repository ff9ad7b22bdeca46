"""One method on one seed: prepare it on the training stretch, then judge it on the held-out one."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import jax
import polars as pl

from kerbline.findings import DIVERGED, Result
from kerbline.learn.loop import DivergedError
from kerbline.uav import agent, baselines, capacity, evaluation, playback, storage
from kerbline.uav.budget import Guarded
from kerbline.uav.config import LEARNERS, Study
from kerbline.uav.evaluation import Policy
from kerbline.uav.preparation import Setup
from kerbline.world.streams import Purpose, stream


def run(setup: Setup, method: str, seed: int, advance: Callable[[float], None]) -> Result:
    """`advance` hears the fraction of training that is done."""
    study, city = setup
    notes: dict[str, Any] = {
        "episode_s": study.episode_s,
        "city": city.facts,
        "places": {"sites": study.sites_m, "rsu": study.rsu_xy_m},
        "limits": capacity.limits(study.scenario, city.held_out),
    }
    if method not in LEARNERS:
        rule, notes["tuned"] = _best_rule(setup, method, seed)
        return Result(*judge(setup, rule, seed), notes)
    try:
        learned, notes["tuned"], curve = _best_checkpoint(setup, method, seed, advance)
    except DivergedError as error:
        return Result({DIVERGED: 1.0}, {}, notes | {DIVERGED: str(error)})
    metrics, tables = judge(setup, agent.deployed(study, method, learned), seed)
    model = storage.to_bytes(study, method, learned)
    return Result(metrics, tables | {"learning": curve}, notes, model)


def judge(
    setup: Setup, policy: Policy, seed: int
) -> tuple[dict[str, float], dict[str, pl.DataFrame]]:
    study, city = setup
    scenario, fleet = study.scenario, city.held_out
    played = evaluation.play(
        scenario, fleet, policy, study.evaluation.episodes, stream(seed, Purpose.HELD_OUT)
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


def _trial(setup: Setup, policy: Policy, seed: int) -> tuple[float, float]:
    """Tasks on time and joules spent in a mean slot, on the training stretch."""
    study, city = setup
    count, key = study.evaluation.tuning_episodes, stream(seed, Purpose.TUNING)
    slots = jax.device_get(evaluation.play(study.scenario, city.training, policy, count, key).slots)
    return (slots.ended == evaluation.ON_TIME).sum(axis=2).mean(), slots.energy_j.sum(axis=2).mean()


def _best_rule(setup: Setup, method: str, seed: int) -> tuple[Policy, dict[str, float]]:
    scenario = setup.study.scenario
    rules = baselines.candidates(scenario, method)

    def held(rule: Policy) -> Policy:
        return Guarded(rule, scenario) if isinstance(rule, baselines.Deadline) else rule

    if len(rules) == 1:
        return held(rules[0]), {}
    best = max(rules, key=lambda rule: _trial(setup, held(rule), seed)[0])
    names = [field.name for field in fields(best) if field.name != "scenario"]
    return held(best), {name: getattr(best, name) for name in names}


def _best_checkpoint(
    setup: Setup, method: str, seed: int, advance: Callable[[float], None]
) -> tuple[agent.LearnedPolicy, dict[str, float], pl.DataFrame]:
    """An actor wanders near its optimum, so its last weights are seldom its best."""
    study, city = setup
    total, checkpoints = study.training.updates, study.agent.checkpoints
    keys = stream(seed, Purpose.TRAINING), stream(seed, Purpose.POLICY)
    curve, tried, before = [], [], 0
    for updates, policy, log in agent.train(study, method, city.training, *keys):
        curve.append({"updates": updates, **log})
        if updates * checkpoints // total > before * checkpoints // total:
            on_time, energy_j = _trial(setup, agent.deployed(study, method, policy), seed)
            tried.append((_merit(study, method, on_time, energy_j), updates, policy))
        before = updates
        advance(updates / total)
    _, updates, policy = max(tried, key=lambda entry: entry[:2])
    return policy, {"checkpoint": updates}, pl.DataFrame(curve)


def _merit(study: Study, method: str, on_time: float, energy_j: float) -> tuple[float, float]:
    """A learner's own objective. Under the constraint, keeping it comes first."""
    if LEARNERS[method].constrained:
        return -max(energy_j - study.allowance_j, 0.0), on_time
    return 0.0, on_time - study.agent.penalty_per_j * energy_j
