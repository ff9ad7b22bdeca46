"""The simplest policy, and what all baselines share: when to ask for reports, and the committee."""

import math

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from kerbline.parked import cost
from kerbline.parked.env import Action, Observation
from kerbline.parked.offloading import Seats
from kerbline.parked.scenario import Scenario

SPLITS = tuple(step / 40 for step in range(41))
PERIODS_S = (0.0, 1.0, 2.5, 5.0, 10.0, 20.0, 40.0, math.inf)
EPSILON_SHARES = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)


class Rule(eqx.Module):
    """One split for all, a report from each user at a fixed interval, and the committee and block
    size that look cheapest. A planner replaces the split and keeps the rest."""

    split: Float[Array, ""]
    report_every_s: Float[Array, ""]
    epsilon: Float[Array, ""]
    scenario: Scenario = eqx.field(static=True)

    def __call__(self, seen: Observation) -> Action:
        return self.around(seen, jnp.full_like(seen.unspent, self.split))

    def around(self, seen: Observation, split: Seats) -> Action:
        due = seen.silent_s >= self.report_every_s - self.scenario.slot_s / 2
        options = cost.of_records(self.scenario, seen.plan.foreseen)
        return Action(
            split, due * self.epsilon, *jnp.unravel_index(options.argmin(), options.shape)
        )
