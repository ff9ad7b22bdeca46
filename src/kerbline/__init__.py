"""Kerbline: vehicular edge computing, from a city's traffic to a comparison you can defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kerbline.adapters import gymnasium as _gymnasium
from kerbline.errors import FailedCellsError, InputError

if TYPE_CHECKING:
    from kerbline.adapters.gymnasium.policy import as_policy
    from kerbline.experiment.folder import Run, open_run
    from kerbline.experiment.policies import evaluate, load_policy
    from kerbline.experiment.reporting import report
    from kerbline.experiment.runner import run
    from kerbline.experiment.spec import presets
    from kerbline.experiment.trajectories import explain, predict
    from kerbline.world.formats import read_trace

__all__ = [
    "FailedCellsError",
    "InputError",
    "Run",
    "as_policy",
    "evaluate",
    "explain",
    "load_policy",
    "open_run",
    "predict",
    "presets",
    "read_trace",
    "report",
    "run",
]

# Imported on first use, so that `kerbline --help` does not wait for JAX.
_HOMES = {
    "Run": "experiment.folder",
    "as_policy": "adapters.gymnasium.policy",
    "evaluate": "experiment.policies",
    "explain": "experiment.trajectories",
    "load_policy": "experiment.policies",
    "open_run": "experiment.folder",
    "predict": "experiment.trajectories",
    "presets": "experiment.spec",
    "read_trace": "world.formats",
    "report": "experiment.reporting",
    "run": "experiment.runner",
}

_gymnasium.register()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kerbline' has no attribute '{name}'")
    return getattr(import_module(f"kerbline.{_HOMES[name]}"), name)
