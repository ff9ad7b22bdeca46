"""All that chance decides. It is drawn before any policy acts."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from kerbline import traced
from kerbline.parked import beliefs, chains, parking
from kerbline.parked.district import District
from kerbline.parked.scenario import Scenario
from kerbline.parked.scene import Scene, Secrets, Tasks
from kerbline.parked.stretch import Stretch
from kerbline.world.fleet import EMPTY
from kerbline.world.tasks import uniform

traced.register(Scenario)


class Episode(NamedTuple):
    """One slot longer than it is played, so that the last step leads somewhere."""

    scene: Scene
    secrets: Secrets
    account: Int[Any, "*slots seats"]  # numbers the episode's vehicles, for their budgets
    plan: chains.Plan
    consensus: chains.Consensus

    def at(self, slot: Any) -> "Episode":
        return jax.tree.map(lambda slots: slots[slot], self)


def draw(scenario: Scenario, stretch: Stretch, count: int, *, key: PRNGKeyArray) -> Episode:
    """Episodes along a leading axis. They depend on the key, and never on the method."""
    drawn = (draw_one(scenario, stretch, number, key=key) for number in range(count))
    return jax.device_put(jax.tree.map(lambda *leaves: np.stack(leaves), *drawn))


def draw_one(scenario: Scenario, stretch: Stretch, number: int, *, key: PRNGKeyArray) -> Episode:
    start, scene_key = _start(key, number)
    vehicle, users_m, own_tasks = stretch.window(scenario, float(start))
    scene, secrets = _scene(scenario, stretch.district, vehicle, users_m, scene_key)
    if own_tasks is not None:
        scene = scene._replace(tasks=Tasks(*own_tasks))
    account = np.unique(vehicle, return_inverse=True)[1].astype(np.int32)
    return Episode(scene, secrets, account, *chains.tabulate(scenario, scene, secrets.cars))


@jax.jit
def _start(key: PRNGKeyArray, number: int) -> tuple[Float[Array, ""], PRNGKeyArray]:
    start_key, scene_key = jax.random.split(jax.random.fold_in(key, number))
    return jax.random.uniform(start_key), scene_key


@jax.jit
def _scene(
    scenario: Scenario, district: District, vehicle: Array, users_m: Array, key: PRNGKeyArray
) -> tuple[Scene, Secrets]:
    task_key, parking_key, rsu_key, noise_key = jax.random.split(key, 4)
    cars, hidden = parking.draw(
        scenario, district, jnp.arange(len(vehicle)) * scenario.slot_s, key=parking_key
    )
    rsus = district.rsus_m, uniform(rsu_key, (scenario.rsu.count,), scenario.rsu.cpu_hz)
    rsus_m, rsus_hz = (jnp.broadcast_to(fixed, (len(vehicle), *fixed.shape)) for fixed in rsus)
    scene = Scene(vehicle, _tasks(scenario, vehicle != EMPTY, task_key), cars, rsus_m, rsus_hz)
    return scene, Secrets(users_m, beliefs.noise_m(vehicle.shape, key=noise_key), hidden)


def _tasks(scenario: Scenario, seated: Bool[Array, "slots seats"], key: PRNGKeyArray) -> Tasks:
    ranges = scenario.tasks.size_bits, scenario.tasks.cycles_per_bit, scenario.tasks.deadline_s
    shares = jax.random.uniform(key, (len(ranges), *seated.shape))
    size_bits, cycles_per_bit, deadline_s = (
        low + (high - low) * share for (low, high), share in zip(ranges, shares, strict=True)
    )
    return Tasks(seated * size_bits, seated * size_bits * cycles_per_bit, deadline_s)
