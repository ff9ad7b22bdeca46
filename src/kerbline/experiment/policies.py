"""Using a trained policy outside its run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kerbline.errors import InputError
from kerbline.experiment import spec
from kerbline.experiment.folder import Run, open_run
from kerbline.experiment.runner import set_up
from kerbline.uav import agent, methods, storage
from kerbline.uav.config import LEARNERS
from kerbline.uav.evaluation import Policy


def load_policy(
    run: str | Path | Run, method: str | None = None, *, seed: int | None = None, point: int = 0
) -> Policy:
    """A run's trained policy: by default its first learner's, on its first seed."""
    run = open_run(run)
    return storage.load(run.model_path(run.cell("uav", LEARNERS, method, seed, point)))


def evaluate(
    policy: Policy,
    experiment: str | Path = "uav",
    *,
    trace: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> dict[str, float]:
    """A policy's metrics on the held-out episodes that a run with this seed would use."""
    changes = {**(settings or {}), "first_seed": seed, "seeds": 1, "methods": ["equal"]}
    resolved = spec.load(experiment, changes | ({} if trace is None else {"traffic.trace": trace}))
    if resolved.sweep:
        raise InputError(f"Give {' and '.join(resolved.sweep)} one value in `settings`.")
    (setup,) = set_up(resolved).values()
    return methods.judge(setup, agent.moved(policy, setup.study.scenario), seed)[0]
