"""Rules that need no training."""

from itertools import product

import equinox as eqx
import jax.numpy as jnp

from kerbline.uav import env, scheduling
from kerbline.uav.config import Scenario
from kerbline.uav.env import Action, Observation

FULL_SPEED = 1.0


class Equal(eqx.Module):
    """Equal shares, with every task sent whole to the RSU."""

    scenario: Scenario

    def __call__(self, seen: Observation) -> Action:
        alike = jnp.ones_like(seen.left_s)
        share = scheduling.in_proportion(self.scenario, seen, alike, uav_cpu=0.0)
        return Action(share, jnp.zeros_like(alike), seen.site, jnp.array(FULL_SPEED))


class Hgra(eqx.Module):
    """The paper's heuristic greedy resource allocation (section 5.2.3). It knows of no budget.

    The UAV follows the centroid of the active vehicles. A task is split in half once `threshold`
    tasks are at the RSU. Shares go by remaining work over remaining time.
    """

    scenario: Scenario
    threshold: float

    def __call__(self, seen: Observation) -> Action:
        urgency = env.present_stage_s(seen) / jnp.maximum(seen.left_s, self.scenario.slot_s)
        congested = (seen.stage == env.RSU_CPU).sum() >= self.threshold
        active = (seen.stage != env.IDLE) & seen.linked
        centroid_m = active @ seen.vehicle_xy_m / jnp.maximum(active.sum(), 1)
        return Action(
            share=scheduling.in_proportion(self.scenario, seen, urgency, uav_cpu=1.0),
            split=jnp.full_like(urgency, 0.5) * congested,
            site=jnp.where(active.any(), env.nearest_site(self.scenario, centroid_m), seen.site),
            throttle=jnp.array(FULL_SPEED),
        )


class Deadline(eqx.Module):
    """Drop hopeless tasks, serve by remaining work plus part of the slack, and split a task so
    that the UAV works on it for as long as it would have waited for the RSU.

    The UAV hovers, and its CPU runs at the speed that the budget sustains.
    """

    scenario: Scenario
    slack_weight: float = 0.5
    wait_filled: float = 1.0
    slack_spent: float | None = None  # the most of a task's slack that its split may use

    def __call__(self, seen: Observation) -> Action:
        scenario, uav_cpu = self.scenario, self.scenario.uav.sustainable_cpu
        viable = scheduling.viable(scenario, seen, uav_cpu)
        work_s = seen.alone_s.sum(axis=0)
        rank = work_s + self.slack_weight * (seen.left_s - work_s)

        backlog_s = seen.alone_s @ (viable & (seen.stage != env.UPLOAD))
        room_s = self.wait_filled * backlog_s[env.RSU_CPU]
        if self.slack_spent is not None:
            slack_s = scheduling.slack_s(scenario, seen, uav_cpu)
            room_s = jnp.minimum(room_s, self.slack_spent * slack_s)
        all_on_uav_s = seen.alone_s[env.RSU_CPU] * scenario.rsu_speed_up
        split = (room_s * uav_cpu - backlog_s[env.UAV_CPU]) / jnp.maximum(all_on_uav_s, 1e-9)
        share = scheduling.in_order(scenario, seen, rank, viable, uav_cpu)
        return Action(share, split.clip(0, 1), seen.site, jnp.array(FULL_SPEED))


Rule = Equal | Hgra | Deadline


def candidates(scenario: Scenario, method: str) -> list[Rule]:
    """The variants of a rule. A run keeps the one that does best on the training stretch."""
    match method:
        case "hgra":
            thresholds = (*range(13), 16, 24, 48, 96, scenario.traffic.vehicles + 1)
            return [Hgra(scenario, float(threshold)) for threshold in thresholds]
        case "deadline-tuned":
            grid = product((0.05, 0.1, 0.25, 0.5), (0.5, 1.0, 2.0), (0.25, 0.5, 1.0))
            return [Deadline(scenario, *values) for values in grid]
    return [{"equal": Equal, "deadline": Deadline}[method](scenario)]
