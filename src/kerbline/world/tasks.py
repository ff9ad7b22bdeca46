"""Task arrivals, drawn ahead of time so that no policy can change them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from kerbline.world.config import Tasks
from kerbline.world.fleet import SeatedTasks

NEVER = 2**30


class Schedule(NamedTuple):
    """Each seat's tasks in order of arrival. The last column never arrives."""

    arrival_slot: Int[Array, "seats tasks"]
    deadline_slot: Int[Array, "seats tasks"]  # the task must be done when this slot begins
    size_bits: Float[Array, "seats tasks"]
    cycles_per_bit: Float[Array, "seats tasks"]


def uniform(key: PRNGKeyArray, shape: tuple[int, ...], bounds: tuple[float, float]) -> Array:
    return jax.random.uniform(key, shape, minval=bounds[0], maxval=bounds[1])


def draw_schedule(
    tasks: Tasks, seats: int, slots: int, slot_s: float, *, key: PRNGKeyArray
) -> Schedule:
    """A seat's next task arrives an exponential gap after its previous task's deadline.

    Tasks due after the last slot are left out, so every task has an outcome.
    """
    shape = (seats, int(slots * slot_s / tasks.deadline_s[0]) + 2)
    phase_key, gap_key, deadline_key, size_key, cycles_key = jax.random.split(key, 5)
    allowed_s = uniform(deadline_key, shape, tasks.deadline_s)
    gap_s = tasks.mean_gap_s * jax.random.exponential(gap_key, shape)

    # Some seats start part-way through an earlier task's allowance; else all would start at once.
    mean_allowed_s = sum(tasks.deadline_s) / 2
    phase_s = uniform(phase_key, (seats, 1), (0.0, mean_allowed_s + tasks.mean_gap_s))
    start_s = jnp.where(phase_s < mean_allowed_s, phase_s, 0.0)
    arrival_s = start_s + jnp.cumsum(gap_s + allowed_s, axis=1) - allowed_s

    arrival_slot = jnp.minimum(jnp.ceil(arrival_s / slot_s), slots).astype(int)
    deadline_slot = arrival_slot + jnp.floor(allowed_s / slot_s + 1e-4).astype(int)
    return Schedule(
        arrival_slot=jnp.where(deadline_slot <= slots, arrival_slot, NEVER),
        deadline_slot=deadline_slot,
        size_bits=uniform(size_key, shape, tasks.size_bits),
        cycles_per_bit=uniform(cycles_key, shape, tasks.cycles_per_bit),
    )


def replay_schedule(
    tasks: SeatedTasks, first_frame: Array, frame_s: float, slots: int, slot_s: float
) -> tuple[Schedule, Int[Array, "seats tasks"]]:
    """A user's own tasks in an episode, and their senders. As above, each has an outcome."""
    tasks = jax.tree.map(jnp.asarray, tasks)
    row = tasks.first[first_frame][:, None] + tasks.window[None]
    arrival_s = (tasks.frame[row] - first_frame) * frame_s + tasks.offset_s[row]
    arrival_slot = jnp.minimum(jnp.ceil(arrival_s / slot_s - 1e-3), slots).astype(int)
    deadline_slot = arrival_slot + jnp.floor(tasks.deadline_s[row] / slot_s + 1e-4).astype(int)
    counts = (row < tasks.first[-1][:, None]) & (deadline_slot <= slots)
    order = jnp.argsort(~counts, axis=1, stable=True)
    *columns, sender = (
        jnp.take_along_axis(table, order, axis=1)
        for table in (
            jnp.where(counts, arrival_slot, NEVER),
            deadline_slot,
            tasks.size_bits[row],
            tasks.cycles[row] / tasks.size_bits[row],
            tasks.sender[row],
        )
    )
    return Schedule(*columns), sender
