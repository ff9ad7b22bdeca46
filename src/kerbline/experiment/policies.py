"""Using a trained offloading policy outside its run."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kerbline.errors import InputError
from kerbline.experiment import spec
from kerbline.experiment.execution import set_up
from kerbline.experiment.folder import Run, open_run
from kerbline.parked import config as parked
from kerbline.parked import methods as parked_methods
from kerbline.parked import storage as parked_storage
from kerbline.parked.agent import LearnedPolicy as ParkedPolicy
from kerbline.uav import agent, methods, storage
from kerbline.uav.config import LEARNERS

Policy = Callable[[Any], Any]  # from its system's Observation to its Action


def load_policy(
    run: str | Path | Run, method: str | None = None, *, seed: int | None = None, point: int = 0
) -> Policy:
    """A run's trained policy: by default its first learner's, on its first seed."""
    run = open_run(run)
    if run.experiment.parts[0].system.name == "parked":
        cell = run.cell("parked", parked.LEARNERS, method, seed, point)
        return parked_storage.load(run.model_path(cell))
    return storage.load(run.model_path(run.cell("uav", LEARNERS, method, seed, point)))


def evaluate(
    policy: Policy,
    experiment: str | Path | None = None,
    *,
    trace: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> dict[str, float]:
    """A policy's metrics on the held-out episodes that a run with this seed would use.

    The experiment is `parked` for a loaded policy of that system, and else `uav`.
    """
    changes = {**(settings or {}), "first_seed": seed, "seeds": 1}
    changes |= {} if trace is None else {"traffic.trace": trace}
    experiment = experiment or ("parked" if isinstance(policy, ParkedPolicy) else "uav")
    system = spec.load(experiment, changes).parts[0].system.name
    if system == "federated":
        raise InputError("The federated system has no policy to evaluate. See `kerbline.predict`.")
    resolved = spec.load(
        experiment, changes | {"methods": ["equal" if system == "uav" else "fixed-ratio"]}
    )
    if resolved.parts[0].sweep:
        raise InputError(f"Give {' and '.join(resolved.parts[0].sweep)} one value in `settings`.")
    (setup,) = set_up(resolved).values()
    if system == "parked":
        return parked_methods.judge(setup, policy, seed).metrics
    return methods.judge(setup, agent.moved(policy, setup.study.scenario), seed)[0]
