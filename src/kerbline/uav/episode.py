"""What chance decides in an episode, and where its vehicles are in each slot."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from kerbline import traced
from kerbline.uav.config import Scenario
from kerbline.world.fleet import Fleet
from kerbline.world.tasks import Schedule, draw_schedule, replay_schedule, uniform

traced.register(Scenario)


class Episode(NamedTuple):
    """It is drawn before any policy acts."""

    first_frame: Int[Array, ""]
    schedule: Schedule
    sensing_bits: Float[Array, "seats tasks"]
    fading_key: PRNGKeyArray
    sender: Int[Array, "seats tasks"] | None = None  # of a user's own tasks


def draw_episode(scenario: Scenario, fleet: Fleet, *, key: PRNGKeyArray) -> Episode:
    """Traffic, tasks and fading each have a random stream of their own."""
    traffic_key, task_key, sensing_key, fading_key = jax.random.split(key, 4)
    frames = jnp.ceil(scenario.episode_s / fleet.frame_s - 1e-3).astype(int)
    first_frame = jax.random.randint(traffic_key, (), 0, len(fleet.occupant) - frames + 1)
    seats, timing = scenario.traffic.vehicles, (scenario.slots, scenario.slot_s)
    if fleet.tasks is None:
        schedule, sender = draw_schedule(scenario.tasks, seats, *timing, key=task_key), None
    else:
        schedule, sender = replay_schedule(fleet.tasks, first_frame, fleet.frame_s, *timing)
    sensing_bits = uniform(sensing_key, schedule.size_bits.shape, scenario.uav.sensing_bits)
    return Episode(first_frame, schedule, sensing_bits, fading_key, sender)


def frame_at(scenario: Scenario, fleet: Fleet, first_frame: ArrayLike, slot: ArrayLike) -> Array:
    # A quarter of a slot keeps rounding from putting a frame's first slot in the frame before.
    frames = jnp.floor((jnp.asarray(slot) + 0.25) * scenario.slot_s / fleet.frame_s).astype(int)
    return jnp.minimum(first_frame + frames, len(fleet.occupant) - 1)


def locate(
    scenario: Scenario, fleet: Fleet, episode: Episode, slot: Int[Array, ""]
) -> tuple[Int[Array, "seats"], Float[Array, "seats 2"]]:
    """Each seat's occupant and position, interpolated to the slot."""
    frame = frame_at(scenario, fleet, episode.first_frame, slot)
    into_frame_s = slot * scenario.slot_s - (frame - episode.first_frame) * fleet.frame_s
    occupant, xy_m, velocity = (jnp.asarray(column)[frame] for column in fleet[:3])
    return occupant, xy_m + velocity * into_frame_s
