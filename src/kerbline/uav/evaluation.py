"""Running a policy over whole episodes, in compiled code."""

from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from kerbline.learn import compiling
from kerbline.uav import budget, env
from kerbline.uav.config import Scenario
from kerbline.uav.env import Action, Episode, Observation, Policy, State
from kerbline.world.fleet import Fleet

RUNNING, ON_TIME = -1, env.IDLE
GUARD_NOTICED = 0.01  # of a slot's budget

Now = tuple[State, Observation]
Tree = TypeVar("Tree")


class Slots(NamedTuple):
    """What happened in each slot of an episode."""

    stage: Int[Array, "slots seats"]  # as the slot began
    ended: Int[Array, "slots seats"]  # an index into OUTCOMES, or RUNNING
    uav_xy_m: Float[Array, "slots 2"]
    energy_j: Float[Array, "slots 3"]
    guard_cut: Bool[Array, "slots"]


class Played(NamedTuple):
    """Each array has a leading axis of episodes. Those of `slots` are NumPy's."""

    episodes: Episode
    slots: Slots


@partial(compiling.jit, static_argnames="count")
def draw(scenario: Scenario, fleet: Fleet, count: int, key: PRNGKeyArray) -> Episode:
    """`count` episodes, which depend on the key and never on the policy."""

    def one(number: Array) -> Episode:
        return env.draw_episode(scenario, fleet, key=jax.random.fold_in(key, number))

    return jax.vmap(one)(jnp.arange(count))


@jax.jit
def pick(episodes: Tree, number: int) -> Tree:
    return jax.tree.map(lambda each: each[number], episodes)


def play(scenario: Scenario, fleet: Fleet, policy: Policy, count: int, key: PRNGKeyArray) -> Played:
    """The policy must be a pytree, such as an Equinox module."""
    episodes = draw(scenario, fleet, count, key)
    return Played(episodes, jax.device_get(_roll_out_all(scenario, fleet, episodes, policy)))


def roll_out(scenario: Scenario, fleet: Fleet, episode: Episode, policy: Policy) -> Slots:
    decide, guarded = budget.unwrapped(policy)

    def slot(now: Now, _: None) -> tuple[Now, Slots]:
        return enact(scenario, fleet, episode, guarded, now, decide(now[1]))

    return jax.lax.scan(slot, env.reset(scenario, fleet, episode), length=scenario.slots)[1]


def enact(
    scenario: Scenario, fleet: Fleet, episode: Episode, guarded: bool, now: Now, action: Action
) -> tuple[Now, Slots]:
    """One slot, and its record."""
    state, seen = now
    action, cut_j = budget.guard(scenario, seen, action) if guarded else (action, jnp.zeros(()))
    cut = cut_j > GUARD_NOTICED * scenario.allowance_j
    state, next_seen, outcome = env.step(scenario, fleet, episode, state, seen, action)
    ended = jnp.where(outcome.on_time | outcome.late, outcome.stage, RUNNING)
    stage, ended = seen.stage.astype(jnp.int8), ended.astype(jnp.int8)
    return (state, next_seen), Slots(stage, ended, seen.uav_xy_m, outcome.energy_j, cut)


_roll_out_all = compiling.jit(jax.vmap(roll_out, (None, None, 0, None)))
