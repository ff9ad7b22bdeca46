"""Choosing a rule's constants, or a learner's checkpoint, on the training stretch."""

from collections.abc import Callable
from dataclasses import fields

import polars as pl

from kerbline.uav import agent, baselines, evaluation, training
from kerbline.uav.budget import Guarded
from kerbline.uav.config import LEARNERS, Study
from kerbline.uav.env import Policy
from kerbline.uav.preparation import Setup
from kerbline.world.streams import Purpose, stream


def best_rule(setup: Setup, method: str, seed: int) -> tuple[Policy, dict[str, float]]:
    scenario = setup.study.scenario
    rules = baselines.candidates(scenario, method)

    def held(rule: Policy) -> Policy:
        return Guarded(rule, scenario) if isinstance(rule, baselines.Deadline) else rule

    if len(rules) == 1:
        return held(rules[0]), {}
    best = max(rules, key=lambda rule: _trial(setup, held(rule), seed)[0])
    names = [field.name for field in fields(best) if field.name != "scenario"]
    return held(best), {name: getattr(best, name) for name in names}


def best_checkpoint(
    setup: Setup, method: str, seed: int, advance: Callable[[float], None]
) -> tuple[agent.LearnedPolicy, dict[str, float], pl.DataFrame]:
    """An actor wanders near its optimum, so its last weights are seldom its best."""
    study, city = setup
    total, checkpoints = study.training.updates, study.agent.checkpoints
    keys = stream(seed, Purpose.TRAINING), stream(seed, Purpose.POLICY)
    curve, tried, before = [], [], 0
    for updates, policy, log in training.train(study, method, city.training, *keys):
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


def _trial(setup: Setup, policy: Policy, seed: int) -> tuple[float, float]:
    """Tasks on time and joules spent in a mean slot."""
    count, key = setup.study.evaluation.tuning_episodes, stream(seed, Purpose.TUNING)
    _, slots = evaluation.play(setup.study.scenario, setup.city.training, policy, count, key)
    return (slots.ended == evaluation.ON_TIME).sum(axis=2).mean(), slots.energy_j.sum(axis=2).mean()
