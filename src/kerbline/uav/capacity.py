"""What the scenario allows any method, worked out with no simulation."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from kerbline import traced
from kerbline.learn import compiling
from kerbline.uav.config import Scenario
from kerbline.uav.links import link_rates, link_snrs
from kerbline.world.fleet import EMPTY, Fleet
from kerbline.world.streams import Purpose, stream
from kerbline.world.tasks import uniform

traced.register(Scenario)

SAMPLES = 50_000


def offered_per_s(scenario: Scenario, fleet: Fleet) -> float:
    return fleet.offered_per_s(scenario.tasks_per_vehicle_s)


def processors_per_s(scenario: Scenario) -> float:
    """Mean tasks a second that both processors can compute within the budget."""
    supply_hz = scenario.rsu.cpu_hz + scenario.uav.sustainable_cpu * scenario.uav.cpu_hz
    return supply_hz / scenario.mean_task_cycles


def limits(scenario: Scenario, fleet: Fleet) -> dict[str, float]:
    """Capacities in mean tasks a second, and how a task fares alone, with the UAV over the RSU."""
    places_m = fleet.xy_m[fleet.occupant != EMPTY]
    rng, own = np.random.default_rng(0), None
    places_m = rng.choice(places_m, SAMPLES)
    if tasks := fleet.tasks:
        columns = tasks.size_bits, tasks.cycles / tasks.size_bits, tasks.deadline_s
        own = rng.choice(np.stack(columns, axis=1), SAMPLES).T
    uplink_bps, backhaul_bps, alone_s, allowed_s = jax.device_get(
        _lone_tasks(scenario, places_m, own, stream(0, Purpose.LIMITS))
    )
    found = {
        "offered_per_s": offered_per_s(scenario, fleet),
        "uplink_per_s": uplink_bps.mean() / np.mean(scenario.tasks.size_bits),
        "backhaul_per_s": backhaul_bps.mean() / scenario.mean_task_bits,
        "rsu_per_s": scenario.rsu.cpu_hz / scenario.mean_task_cycles,
        "processors_per_s": processors_per_s(scenario),
        "idle_on_time_rate": (alone_s <= allowed_s).mean(),
        "idle_delay_s": alone_s.mean(),
    }
    return {name: float(value) for name, value in found.items()}


@compiling.jit
def _lone_tasks(
    scenario: Scenario,
    places_m: Float[Any, "samples 2"],
    own: Float[np.ndarray, "3 samples"] | None,
    key: PRNGKeyArray,
) -> tuple[Array, ...]:
    tasks = scenario.tasks
    ranges = tasks.size_bits, scenario.uav.sensing_bits, tasks.cycles_per_bit, tasks.deadline_s
    fading_key, *keys = jax.random.split(key, 5)
    size_bits, sensing_bits, cycles_per_bit, allowed_s = (
        uniform(key, (SAMPLES,), bounds) for key, bounds in zip(keys, ranges, strict=True)
    )
    if own is not None:
        size_bits, cycles_per_bit, allowed_s = own
    over_rsu_m = jnp.asarray(scenario.rsu_xy_m)
    snrs = jax.vmap(partial(link_snrs, scenario, over_rsu_m, 0))(
        places_m[:, None], jax.random.split(fading_key, SAMPLES)
    )
    uplink_bps, backhaul_bps = link_rates(scenario, snrs[0][:, 0], snrs[1])
    fused_bits = size_bits + sensing_bits
    compute_s = fused_bits * cycles_per_bit / scenario.rsu.cpu_hz
    alone_s = size_bits / uplink_bps + fused_bits / backhaul_bps + compute_s
    return uplink_bps, backhaul_bps, alone_s, allowed_s
