"""Using an offloading policy outside a run."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from kerbline.errors import InputError
from kerbline.experiment import spec
from kerbline.experiment.compilation import cache_compilations
from kerbline.experiment.folder import Run, open_run
from kerbline.parked import config as parked
from kerbline.uav import config as uav

Policy = Callable[..., Any]  # from its system's Observation to its Action

LEARNERS = {"uav": tuple(uav.LEARNERS), "parked": parked.LEARNERS}


def load_policy(
    run: str | Path | Run, method: str | None = None, *, seed: int | None = None, point: int = 0
) -> Policy:
    """A run's trained policy: by default its first learner's, on its first seed."""
    run = open_run(run)
    systems = [part.system.name for part in run.experiment.parts if part.system.name in LEARNERS]
    named = [system for system in systems if method in LEARNERS[system]]
    system = next(iter(named or systems), "uav")
    path = run.model_path(run.cell(system, LEARNERS[system], method, seed, point))
    cache_compilations()
    return import_module(f"kerbline.{system}.storage").load(path)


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
    is_parked = type(policy).__module__.startswith("kerbline.parked.")
    resolved = spec.load(experiment or ("parked" if is_parked else "uav"), changes)
    (part, swept, study), *others = resolved.points
    if len(resolved.parts) > 1:
        raise InputError(f"{experiment} has several parts. Name an experiment with one system.")
    if part.system.name not in LEARNERS:
        raise InputError("The federated system has no policy to evaluate. See `kerbline.predict`.")
    if others:
        raise InputError(f"Give {' and '.join(swept)} one value in `settings`.")
    setup = part.system.preparation.set_up(study, (), [seed])[seed]
    cache_compilations()
    return import_module(f"kerbline.{part.system.name}.methods").judge(setup, policy, seed).metrics
