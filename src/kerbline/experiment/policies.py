"""Using a trained policy outside its run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kerbline.errors import InputError
from kerbline.experiment import spec
from kerbline.experiment.folder import MODEL, Run, open_run
from kerbline.experiment.runner import set_up
from kerbline.experiment.spec import Cell
from kerbline.findings import DIVERGED
from kerbline.uav import agent, methods, storage
from kerbline.uav.config import LEARNERS
from kerbline.uav.evaluation import Policy


def load_policy(
    run: str | Path | Run, method: str | None = None, *, seed: int | None = None, point: int = 0
) -> Policy:
    """A run's trained policy: by default its first learner's, on its first seed."""
    run = open_run(run)
    experiment = run.experiment
    if experiment.plan.system != "uav":
        raise InputError(f"{run.path} is a run of the {experiment.plan.system} system, not of uav.")
    learners = [name for name in experiment.plan.methods if name in LEARNERS]
    method = method or next(iter(learners), "gat-ctd3")
    cell = Cell(point, method, experiment.seeds[0] if seed is None else seed)
    if method not in learners or not run.has(cell):
        raise InputError(
            f"{run.path} has no trained {method} for seed {cell.seed} at point {point}. Its "
            f"learners: {', '.join(learners) or 'none'}; its seeds: {list(experiment.seeds)}."
        )
    if reason := run.result(cell)["notes"].get(DIVERGED):
        raise InputError(f"{method} diverged on seed {cell.seed}: {reason}.")
    return storage.load(run.cell_path(cell) / MODEL)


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
