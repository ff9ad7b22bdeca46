"""One method on one seed: prepare it on the training stretch, then judge it on the held-out one."""

from collections.abc import Callable
from typing import Any

from kerbline import plugins
from kerbline.findings import DIVERGED, Result
from kerbline.learn.loop import DivergedError
from kerbline.uav import (
    agent,
    baselines,
    budget,
    capacity,
    evaluation,
    hosted,
    measures,
    playback,
    storage,
    tuning,
)
from kerbline.uav.config import RULES
from kerbline.uav.preparation import Setup
from kerbline.world.streams import Purpose, stream


def run(setup: Setup, method: str, seed: int, advance: Callable[[float], None]) -> Result:
    """`advance` hears the fraction of the work that is done."""
    study, city = setup
    notes: dict[str, Any] = {
        "episode_s": study.episode_s,
        "city": city.facts,
        "places": {"sites": study.sites_m, "rsu": study.rsu_xy_m},
        "limits": capacity.limits(study.scenario, city.held_out),
    }
    if plugins.is_name(method):
        return judge(setup, plugins.resolve(method), seed, advance)._replace(notes=notes)
    if method in RULES:
        rule, notes["tuned"] = tuning.best_rule(setup, method, seed)
        return judge(setup, rule, seed)._replace(notes=notes)
    try:
        learned, notes["tuned"], curve = tuning.best_checkpoint(setup, method, seed, advance)
    except DivergedError as error:
        return Result({DIVERGED: 1.0}, {}, notes | {DIVERGED: str(error)})
    judged = judge(setup, agent.deployed(study, method, learned), seed)
    model = storage.to_bytes(study, method, learned)
    return Result(judged.metrics, judged.tables | {"learning": curve}, notes, model)


def judge(
    setup: Setup,
    policy: Callable[..., Any],
    seed: int,
    advance: Callable[[float], None] = lambda done: None,
) -> Result:
    """Any policy, on the held-out episodes."""
    study, city = setup
    scenario, fleet = study.scenario, city.held_out
    count, key = study.evaluation.episodes, stream(seed, Purpose.HELD_OUT)
    policy = agent.moved(policy, scenario)
    if isinstance(budget.unwrapped(policy)[0], agent.LearnedPolicy | baselines.Rule):
        played = evaluation.play(scenario, fleet, policy, count, key)
    else:
        played = hosted.play(scenario, fleet, policy, count, key, advance)
    tables = {
        "tasks": measures.task_table(scenario, fleet, city.names, played),
        "episodes": measures.episode_table(scenario, played),
        "playback": playback.frames(scenario, fleet, played),
        "streets": playback.streets(scenario, city.training),
    }
    return Result(measures.metrics(scenario, tables["tasks"], tables["episodes"]), tables, {})
