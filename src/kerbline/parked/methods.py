"""One method on one seed: prepare it on the training stretch, then judge it on the held-out one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from kerbline import plugins
from kerbline.findings import DIVERGED, Result
from kerbline.learn.loop import DivergedError
from kerbline.parked import agent, baselines, episode, evaluation, measures, records, storage
from kerbline.parked.config import LEARNERS, SEARCHES, SINGLE_LAYER
from kerbline.parked.episode import Episode
from kerbline.parked.evaluation import Policy
from kerbline.parked.optimiser import Optimiser
from kerbline.parked.preparation import Setup
from kerbline.parked.search import Search
from kerbline.world.streams import Purpose, stream


def run(setup: Setup, method: str, seed: int, advance: Callable[[float], None]) -> Result:
    """`advance` hears the fraction of training that is done."""
    setup = setup._replace(study=setup.study.of_method(method))
    study, recorded = setup.study, method == setup.recorded
    notes: dict[str, Any] = {
        "city": setup.city.facts,
        "world": {
            "episode_s": study.episode_s,
            "rsus": study.rsu.count,
            "bays": study.parking.bays,
            "median_stay_s": float(np.median(setup.training.district.stays_s)),
        },
    }
    policy: Policy
    curves, model = {}, None
    if plugins.is_name(method):
        policy = plugins.resolve(method)
    elif method in LEARNERS:
        try:
            policy, notes["tuned"], curves["learning"] = _learned(setup, method, seed, advance)
        except DivergedError as error:
            return Result({DIVERGED: 1.0}, {}, notes | {DIVERGED: str(error)})
        model = storage.to_bytes(study, method, policy)
    else:
        policy, notes["tuned"] = _baseline(setup, method, seed)
    metrics, tables, more, _, files = judge(setup, policy, seed, recorded)
    return Result(metrics, tables | curves, notes | more, model, files)


def judge(setup: Setup, policy: Policy, seed: int, recorded: bool = False) -> Result:
    """Any policy, on the held-out episodes. The first may also be recorded on the ledger."""
    scenario, count = setup.study.scenario, setup.study.evaluation.episodes
    if isinstance(policy, agent.LearnedPolicy):
        policy = agent.moved(policy, scenario)
    policy = plugins.given(policy, scenario=scenario)
    episodes = episode.draw(scenario, setup.held_out, count, key=stream(seed, Purpose.HELD_OUT))
    played = evaluation.play(scenario, episodes, policy)
    tasks, slots = (
        measures.tasks(scenario, setup.city.names, played),
        measures.slots(scenario, played),
    )
    tables = {
        "tasks": tasks,
        "slots": slots,
        "options": measures.options(scenario, played),
        "snapshot": measures.snapshot(played),
    }
    result = Result(measures.metrics(scenario, played, tasks, slots), tables, {})
    if not recorded:
        return result
    files, measured = records.commit(scenario, played)
    return result._replace(notes={"ledger": measured}, files=files)


def _trials(setup: Setup, seed: int) -> Episode:
    count, key = setup.study.evaluation.tuning_episodes, stream(seed, Purpose.TUNING)
    return episode.draw(setup.study.scenario, setup.training, count, key=key)


def _baseline(setup: Setup, method: str, seed: int) -> tuple[Policy, dict[str, float]]:
    rule = baselines.tuned(setup.study, _trials(setup, seed))
    tuned = {name: float(getattr(rule, name)) for name in ("split", "report_every_s", "epsilon")}
    if method in SEARCHES:
        evaluations = setup.study.baselines.search_evaluations
        return Search(rule, stream(seed, Purpose.POLICY), method, evaluations), tuned
    return Optimiser(rule) if method == "optimiser" else rule, tuned


def _learned(
    setup: Setup, method: str, seed: int, advance: Callable[[float], None]
) -> tuple[agent.LearnedPolicy, dict[str, float], pl.DataFrame]:
    """An actor wanders near its optimum, so its last weights need not be its best."""
    study, scenario, trials = setup.study, setup.study.scenario, _trials(setup, seed)
    total, checkpoints = study.training.updates, study.agent.checkpoints
    world_key, key = stream(seed, Purpose.TRAINING), stream(seed, Purpose.POLICY)
    episodes = episode.draw(scenario, setup.training, study.agent.episodes, key=world_key)
    tried, before = [], -total
    for updates, policy in agent.train(study, method == SINGLE_LAYER, episodes, key=key):
        if updates * checkpoints // total > before * checkpoints // total:
            tried.append((evaluation.mean_cost(scenario, trials, policy), updates, policy))
        before = updates
        advance(updates / total)
    curve = pl.DataFrame([entry[:2] for entry in tried], ["trial_cost", "updates"], orient="row")
    _, updates, policy = min(tried, key=lambda entry: entry[:2])
    return policy, {"checkpoint": updates}, curve
