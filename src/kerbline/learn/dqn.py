"""Double deep Q-learning (van Hasselt, Guez and Silver, 2016), compiled as one loop.

A network is a module called as `network(observation)`, with one value for each action.
"""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from kerbline import traced
from kerbline.learn import compiling, descent, replay
from kerbline.learn.config import QLearning
from kerbline.learn.descent import Trained

traced.register(QLearning)


class Environment(Protocol):
    """A pytree that never stops: a step that ends an episode returns the start of another."""

    def reset(self, key: PRNGKeyArray) -> tuple[PyTree, PyTree]:
        """A state and its observation."""

    def step(self, state: PyTree, action: Int[Array, ""]) -> tuple[PyTree, PyTree, Array, Array]:
        """The next state and observation, the reward, and whether nothing more could be earned."""


class Transition(NamedTuple):
    observation: PyTree
    action: Int[Array, ""]
    next_observation: PyTree
    reward: Float[Array, ""]
    terminal: Bool[Array, ""]


def init(settings: QLearning, network: Any) -> Trained:
    return descent.start(_optimiser(settings), network)


def act(network: Any, observation: PyTree) -> Int[Array, ""]:
    return network(observation).argmax()


def update(settings: QLearning, learner: Trained, batch: Transition) -> tuple[Trained, Array]:
    """One step on the mean squared Bellman error, which is returned; then the target follows."""

    def squared_error(network: Any, step: Transition) -> Array:
        later = learner.target(step.next_observation)[act(learner.online, step.next_observation)]
        target = step.reward + settings.discount * ~step.terminal * later
        return jnp.square(network(step.observation)[step.action] - target)

    def loss(network: Any) -> Array:
        return jax.vmap(squared_error, (None, 0))(network, batch).mean()

    updated, error = descent.descend(_optimiser(settings), learner, loss)
    return descent.follow(updated, settings.polyak), error


def train(
    settings: QLearning, environment: Environment, network: Any, *, key: PRNGKeyArray
) -> tuple[Any, Float[Array, "updates"]]:
    """The trained network, and the error at each update."""
    weights, errors = _train(settings, environment, network, key)
    return traced.with_weights(network, weights), errors


@compiling.jit
def _train(
    settings: QLearning, environment: Environment, network: Any, key: PRNGKeyArray
) -> tuple[Any, Array]:
    reset_key, key = jax.random.split(key)
    count = settings.environments
    state, observation = jax.vmap(environment.reset)(jax.random.split(reset_key, count))

    def advance(carry: tuple, number: Array) -> tuple[tuple, Array]:
        learner, memory, state, observation = carry
        explore_key, sample_key = jax.random.split(jax.random.fold_in(key, number))
        first, last = settings.first_exploration, settings.last_exploration
        coin, pick = jax.random.uniform(explore_key, (2, count))
        values = jax.vmap(learner.online)(observation)
        explores = coin < first + (last - first) * number / settings.updates
        action = jnp.where(explores, (pick * values.shape[1]).astype(int), values.argmax(axis=1))
        state, *result = jax.vmap(environment.step)(state, action)
        memory = replay.add(memory, Transition(observation, action, *result))
        batch = replay.sample(memory, settings.batch, key=sample_key)
        learner, error = update(settings, learner, batch)
        return (learner, memory, state, result[0]), error

    zeros = jnp.zeros(count)
    example = Transition(observation, zeros.astype(int), observation, zeros, zeros > 0)
    memory = replay.empty(example, min(settings.replay, settings.updates * count))
    start = init(settings, network), memory, state, observation
    (learner, *_), errors = jax.lax.scan(advance, start, jnp.arange(settings.updates))
    return traced.weights(learner.online), errors


def _optimiser(settings: QLearning) -> optax.GradientTransformation:
    return descent.optimiser_of(settings.rate, settings.updates)
