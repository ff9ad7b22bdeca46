"""The simplest policy, and what all baselines share: when to ask for reports, and the committee."""

from collections.abc import Iterable
from functools import cache
from itertools import product

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float

from kerbline.parked import cost
from kerbline.parked.config import Study
from kerbline.parked.env import Action, Observation
from kerbline.parked.episode import Episode
from kerbline.parked.evaluation import mean_cost
from kerbline.parked.offloading import Seats
from kerbline.parked.scenario import Scenario

SPLITS = np.linspace(0, 1, 11)
NUDGES = np.array([-0.06, -0.04, -0.02, 0, 0.02, 0.04, 0.06])
ONCE_S = 1e9
# Seconds between reports, and their share of privacy.epsilon: from a trickle to none at all.
SCHEDULES = (
    *((0, 0.1), (0, 0.15), (0, 0.25), (1, 0.25), (2.5, 0.25), (2.5, 0.5), (5, 0.5), (10, 0.5)),
    *((0, 1), (2.5, 1), (5, 1), (10, 1), (20, 1), (ONCE_S, 1), (ONCE_S, 0)),
)


class Rule(eqx.Module):
    """One split for all, a report from each user at a fixed interval, and the committee and block
    size that look cheapest. A planner replaces the split and keeps the rest."""

    split: Float[ArrayLike, ""]
    report_every_s: Float[ArrayLike, ""]
    epsilon: Float[ArrayLike, ""]
    scenario: Scenario

    def __call__(self, seen: Observation) -> Action:
        return self.around(seen, jnp.full_like(seen.unspent, self.split))

    def around(self, seen: Observation, split: Seats) -> Action:
        due = seen.silent_s >= self.report_every_s - self.scenario.slot_s / 2
        options = cost.of_records(self.scenario, seen.plan.foreseen)
        return Action(
            split, due * self.epsilon, *jnp.unravel_index(options.argmin(), options.shape)
        )


def tuned(study: Study, episodes: Episode) -> Rule:
    """The split, the schedule of reports, then the split again, unless the settings fix them."""
    scenario, fixed = study.scenario, study.baselines

    def rule(split: float, every_s: float, share: float) -> Rule:
        constants = np.array([split, every_s, share * study.privacy.epsilon], np.float32)
        return Rule(constants[0], constants[1], constants[2], scenario)

    @cache
    def cost_of(constants: tuple[float, ...]) -> float:
        return mean_cost(scenario, episodes, rule(*constants))

    def best(splits: Iterable[float], schedules: Iterable[tuple[float, ...]]) -> tuple[float, ...]:
        splits = splits if fixed.split is None else [fixed.split]
        schedules = schedules if fixed.report_every_s is None else [(fixed.report_every_s, 1)]
        tried = [(split, *each) for split, each in product(splits, schedules)]
        return min(tried, key=cost_of) if len(tried) > 1 else tried[0]

    split = best(SPLITS, [(10, 1)])[0]
    schedule = best([split], SCHEDULES)[1:]
    return rule(*best((split + NUDGES).clip(0, 1), [schedule]))
