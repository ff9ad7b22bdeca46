"""The two layers' networks. All users share one set of weights, and so do all consensus options."""

from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from kerbline.learn.layers import Dense, Head
from kerbline.parked import cost, features
from kerbline.parked.committing import Burden
from kerbline.parked.config import Agent
from kerbline.parked.env import Action
from kerbline.parked.features import View
from kerbline.parked.offloading import Seats
from kerbline.parked.scenario import Scenario

LEAST_SHARE = 0.4  # of privacy.epsilon: a trickle of vague reports wastes the budget


class Choice(NamedTuple):
    """The actor's action, with every number from -1 to 1."""

    split: Seats
    ask: Seats  # for a report, if above 0
    precision: Seats
    option: Float[Array, "2"]  # a committee size and a block size, for the single layer

    @classmethod
    def unpack(cls, flat: Float[Array, "actions"]) -> Self:
        split, ask, precision = flat[:-2].reshape(3, -1)
        return cls(split, ask, precision, flat[-2:])

    def epsilon(self, scenario: Scenario) -> Seats:
        share = LEAST_SHARE + (1 - LEAST_SHARE) * (self.precision + 1) / 2
        return scenario.privacy.epsilon * share

    def among(self, options: Burden) -> Float[Array, "2"]:
        """The option as two indices, before rounding."""
        return (self.option + 1) / 2 * (jnp.array(options.delay_s.shape) - 1)

    def decode(self, scenario: Scenario, seen: View) -> Action:
        option = self.among(seen.foreseen).round().astype(int)
        return Action((self.split + 1) / 2, (self.ask > 0) * self.epsilon(scenario), *option)


class Actor(eqx.Module):
    """DDPG's. It revises the splits in a few rounds, each seeing the queues that the last left."""

    task: Dense
    revise: Head
    report: Head
    option: Head | None
    rounds: int = eqx.field(static=True)
    scenario: Scenario

    def __init__(self, scenario: Scenario, agent: Agent, alone: bool, *, key: PRNGKeyArray) -> None:
        keys, hidden, options = jax.random.split(key, 4), (agent.width,), scenario.consensus.options
        self.task = Dense(features.OF_TASK, agent.width, key=keys[0])
        self.revise = Head(features.OF_SPLIT + 1, hidden, 1, key=keys[1])
        self.report = Head(features.OF_USER, hidden, 2, key=keys[2])
        self.option = Head(options, hidden, 2, key=keys[3]) if alone else None
        self.rounds, self.scenario = agent.rounds, scenario

    def __call__(self, seen: View, *, key: PRNGKeyArray | None = None) -> Array:
        scenario, task = self.scenario, self.task(seen.of_tasks)

        def revised(logit: Seats, progress: Array) -> tuple[Seats, None]:
            found = features.of_splits(scenario, seen, (jnp.tanh(logit) + 1) / 2)
            found = jnp.pad(found, ((0, 0), (0, 1)), constant_values=progress)
            return logit + self.revise(found, task)[:, 0], None

        # The first guess has both of a task's servers finish together.
        split = jax.lax.scan(revised, seen.of_tasks[:, 0] / 2, jnp.linspace(0, 1.5, self.rounds))[0]
        user = features.of_users(scenario, seen, seen.users.variance_m2, seen.unspent)
        option = jnp.zeros(2)
        if self.option is not None:
            option = self.option(features.of_options(scenario, seen.foreseen)[..., 2].ravel())
        return jnp.concatenate([split, *self.report(user).T, option])


class QNetwork(eqx.Module):
    """DQN's. It learns by how much each option's foreseen cost is wrong, and what follows it."""

    error: Head
    later: Head
    scenario: Scenario

    def __init__(self, scenario: Scenario, agent: Agent, *, key: PRNGKeyArray) -> None:
        error_key, later_key = jax.random.split(key)
        self.error = Head(features.OF_OPTION, (agent.width,), 1, key=error_key)
        self.later = Head(1, (agent.width,), 1, key=later_key)
        self.scenario = scenario

    def __call__(self, foreseen: Burden) -> Float[Array, "options"]:
        """In units of the cheapest option's foreseen cost."""
        costs = cost.of_records(self.scenario, foreseen).ravel() + features.TINY
        error = self.error(features.of_options(self.scenario, foreseen)).ravel()
        return self.later(jnp.log(costs.min(keepdims=True)))[0] - costs / costs.min() - error
