"""Choosing a rule's constants, or a learner's checkpoint, on the training stretch."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import polars as pl

from kerbline.uav import agent, baselines, evaluation, training
from kerbline.uav.budget import Guarded
from kerbline.uav.config import LEARNERS
from kerbline.uav.env import Policy
from kerbline.uav.preparation import Setup
from kerbline.world.streams import Purpose, stream

Option = TypeVar("Option")


def best_rule(setup: Setup, method: str, seed: int) -> tuple[Policy, dict[str, float]]:
    scenario = setup.study.scenario
    rules = baselines.candidates(scenario, method)

    def held(rule: Policy) -> Policy:
        return Guarded(rule, scenario) if isinstance(rule, baselines.Deadline) else rule

    best = _best(rules, lambda rule: _trial(setup, held(rule), seed)[0])
    names = [field.name for field in fields(best) if field.name != "scenario" and len(rules) > 1]
    return held(best), {name: getattr(best, name) for name in names}


def best_checkpoint(
    setup: Setup, method: str, seed: int, advance: Callable[[float], None]
) -> tuple[agent.LearnedPolicy, dict[str, float], pl.DataFrame]:
    """An actor wanders near its optimum, so its last weights are seldom its best."""
    study, city = setup
    total, checkpoints = study.training.updates, study.agent.checkpoints
    keys = stream(seed, Purpose.TRAINING), stream(seed, Purpose.POLICY)
    curve, due, before = [], {}, 0
    for updates, policy, log in training.train(study, method, city.training, *keys):
        curve.append({"updates": updates, **log})
        if updates * checkpoints // total > before * checkpoints // total:
            due[updates] = policy
        before = updates
        advance(updates / total)
    best = _best([*reversed(due)], lambda updates: _merit(setup, method, due[updates], seed))
    return due[best], {"checkpoint": best}, pl.DataFrame(curve)


def _best(options: list[Option], merit: Callable[[Option], Any]) -> Option:
    """The first of the best. A lone option needs no trial, which would be compiled too."""
    return max(options, key=merit) if len(options) > 1 else options[0]


def _merit(
    setup: Setup, method: str, policy: agent.LearnedPolicy, seed: int
) -> tuple[float, float]:
    """A learner's own objective. Under the constraint, keeping it comes first."""
    study = setup.study
    on_time, energy_j = _trial(setup, agent.deployed(study, method, policy), seed)
    if LEARNERS[method].constrained:
        return -max(energy_j - study.allowance_j, 0.0), on_time
    return 0.0, on_time - study.agent.penalty_per_j * energy_j


def _trial(setup: Setup, policy: Policy, seed: int) -> tuple[float, float]:
    """Tasks on time and joules spent in a mean slot."""
    count, key = setup.study.evaluation.tuning_episodes, stream(seed, Purpose.TUNING)
    _, slots = evaluation.play(setup.study.scenario, setup.city.training, policy, count, key)
    on_time = slots.ended == evaluation.ON_TIME
    return float(on_time.sum(axis=2).mean()), float(slots.energy_j.sum(axis=2).mean())
