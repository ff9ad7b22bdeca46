"""What the networks see, and what their outputs mean."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kerbline.learn.gat import Graph, nearest_neighbours
from kerbline.uav import env, scheduling
from kerbline.uav.config import Scenario
from kerbline.uav.env import Action, Observation, Seats

TASK_FEATURES = 11
SYSTEM_FEATURES = 6

SHARPNESS = 12.0  # the largest logit, enough for one task to take a whole resource
CPU_RANGE = 0.3  # either side of the sustainable speed
SLACK_FOR_UAV = 0.5  # the most of a task's slack that a split may spend
STAY_BONUS = 0.5  # so that an undecided policy keeps its site: flight costs four budgets


class Queues(NamedTuple):
    """Tasks that can no longer be on time are left out: their rows are zero."""

    viable: Bool[Array, "seats"]
    tasks: Float[Array, "seats task_features"]
    system: Float[Array, "system_features"]


class View(NamedTuple):
    seen: Observation
    queues: Queues
    graph: Graph | None

    def places(self) -> Int[Array, "seats"]:
        """Each seat's place in order of deadline."""
        left_s = jnp.where(self.queues.viable, self.seen.left_s, jnp.inf)
        return scheduling.places(left_s)

    def by_deadline(self) -> Float[Array, "features"]:
        """All tasks' features in a row, and then the system's."""
        tasks = jnp.zeros_like(self.queues.tasks).at[self.places()].set(self.queues.tasks)
        return jnp.append(tasks, self.queues.system)


class Choice(NamedTuple):
    """An actor's output, each entry between -1 and 1."""

    priority: Seats
    split: Seats
    uav_cpu: Float[Array, ""]
    site: Float[Array, "sites"]

    @classmethod
    def unpack(cls, flat: Float[Array, "actions"], seats: int) -> "Choice":
        return cls(flat[:seats], flat[seats : 2 * seats], flat[2 * seats], flat[2 * seats + 1 :])

    def pack(self) -> Float[Array, "actions"]:
        return jnp.concatenate([self.priority, self.split, self.uav_cpu[None], self.site])

    def by_seat(self, view: View) -> "Choice":
        """From a choice whose tasks are in order of deadline."""
        places = view.places()
        return self._replace(priority=self.priority[places], split=self.split[places])


def view(scenario: Scenario, seen: Observation, neighbours: int | None) -> View:
    viable = scheduling.viable(scenario, seen)
    graph = nearest_neighbours(seen.vehicle_xy_m, viable, neighbours) if neighbours else None
    return View(seen, describe(scenario, seen.alone_s, seen.left_s, seen.stage, viable), graph)


def describe(
    scenario: Scenario,
    alone_s: Float[Array, "stages seats"],
    left_s: Seats,
    stage: Int[Array, "seats"],
    viable: Bool[Array, "seats"],
) -> Queues:
    """Everything is a time, over a typical one, so the same learner suits any size of task."""
    deadline_s = sum(scenario.tasks.deadline_s) / 2
    task_s = jnp.maximum(scenario.mean_task_cycles / scenario.rsu.cpu_hz, deadline_s / 12)
    unit_s = jnp.array([task_s / 1.5, deadline_s / 4, task_s / 1.5, task_s])
    work = jnp.where(viable[None], alone_s, 0.0) / unit_s[:, None]
    slack = (left_s - alone_s.sum(axis=0)) / deadline_s
    times = jnp.stack([1.5 * left_s / deadline_s, 1.5 * slack, jnp.exp(-7.5 * jax.nn.relu(slack))])
    tasks = jnp.where(viable[None], jnp.concatenate([work, env.in_stage(stage), times]), 0.0)
    backlog = work.sum(axis=1) * jnp.array([0.5, 0.8, 0.5, 0.2])
    near_rsu = (work[env.RSU_CPU] * (stage >= env.BACKHAUL)).sum()
    system = jnp.log1p(jnp.append(backlog, jnp.stack([near_rsu, viable.sum()]) / 4)) - 1
    return Queues(viable, tasks.T, system)


def site_logits(seen: Observation, choice: Choice) -> Float[Array, "sites"]:
    return SHARPNESS * (choice.site + STAY_BONUS * (jnp.arange(len(choice.site)) == seen.site))


def decode(scenario: Scenario, view: View, choice: Choice) -> Action:
    """A softmax over the tasks of each stage, with an idle share on the UAV's CPU."""
    seen = view.seen
    weight = jnp.exp(SHARPNESS * choice.priority) * view.queues.viable
    uav_cpu = jnp.minimum(scenario.uav.sustainable_cpu * (1 + CPU_RANGE * choice.uav_cpu), 1.0)
    all_on_uav_s = seen.alone_s[env.RSU_CPU] * scenario.rsu_speed_up
    backlog_s = (seen.alone_s[env.UAV_CPU] * view.queues.viable).sum()
    affordable_s = SLACK_FOR_UAV * (seen.left_s - seen.alone_s.sum(axis=0)) - backlog_s
    return Action(
        share=scheduling.in_proportion(scenario, seen, weight, uav_cpu),
        split=(1 + choice.split) / 2 * jnp.clip(affordable_s / (all_on_uav_s + 1e-9), 0.0, 1.0),
        site=jnp.argmax(site_logits(seen, choice)),
        throttle=jnp.ones(()),
    )
