"""From the keywords of `gymnasium.make` to a simulator."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from kerbline.adapters.gymnasium.parked import Parked
from kerbline.adapters.gymnasium.simulator import Simulator
from kerbline.adapters.gymnasium.uav import Uav
from kerbline.errors import InputError, suggest
from kerbline.experiment import spec
from kerbline.experiment.compilation import cache_compilations, call_directly
from kerbline.parked import config as parked_config
from kerbline.parked import preparation as parked_preparation
from kerbline.uav import config as uav_config
from kerbline.uav import preparation as uav_preparation

SYSTEMS: dict[str, Any] = {
    "uav": (uav_config.Study, uav_preparation.set_up, Uav),
    "parked": (parked_config.Study, parked_preparation.set_up, Parked),
}
KEYWORDS = ("experiment", "trace", "settings", "flat", "held_out", "city_seed", "render_mode")

_first_process = cache(os.getpid)


def make(
    count: int | None,
    *,
    system: str,
    experiment: str | Path | None = None,
    trace: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    flat: bool = False,
    held_out: bool = False,
    city_seed: int = 0,
    **unknown: Any,
) -> Simulator:
    for name in unknown:
        raise InputError(
            f"There is no keyword '{name}'. {suggest(name, KEYWORDS)} "
            "A setting is given as settings={'traffic.vehicles': 20}."
        )
    for name, switch in {"flat": flat, "held_out": held_out}.items():
        if switch not in (True, False):
            raise InputError(f"{name} must be True or False, not {switch!r}.")
    if not isinstance(settings, Mapping | None):
        raise InputError("settings must be a dict, such as {'traffic.vehicles': 20}.")
    if not isinstance(city_seed, int) or not 0 <= city_seed < 2**31:
        raise InputError(f"city_seed must be a whole number, 0 or more, not {city_seed!r}.")
    if _first_process() != os.getpid():
        raise InputError(
            "JAX would hang in a forked process. Use make_vec's default mode, which is faster, "
            "or vector_kwargs={'context': 'spawn'}."
        )
    cache_compilations()
    if count is None:  # a vector's steps are long, and a learner in JAX may overlap them
        call_directly()
    study_type, set_up, system_type = SYSTEMS[system]
    changes = dict(settings or {}) | ({} if trace is None else {"traffic.trace": trace})
    points = spec.load(experiment or system, changes).points
    points = [point for point in points if isinstance(point.study, study_type)]
    if not points:
        raise InputError(f"'{experiment}' is not an experiment on the {system} system.")
    if len(points) > 1:
        varied = " and ".join(points[0].swept) or "the experiment"
        raise InputError(f"An environment has one scenario. Give {varied} one value in `settings`.")
    setup = set_up(points[0].study, (), [city_seed])[city_seed]
    return Simulator(system_type(setup.study.scenario), setup, count, flat, held_out)
