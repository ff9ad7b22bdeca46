"""Training: acting, replay and updates, compiled together and run a stretch at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from kerbline import traced
from kerbline.learn import compiling, lagrange, replay, td3
from kerbline.learn.config import Training

UPDATES_PER_STRETCH = 250
LARGEST_CRITIC_ERROR = 100.0  # in largest possible returns


class DivergedError(ArithmeticError):
    """Training has run away, so its policy means nothing."""


class Environment(Protocol):
    """A pytree whose episodes all last `steps` steps."""

    @property
    def steps(self) -> int: ...

    @property
    def explored(self) -> Float[Array, "actions"]:
        """How much of the exploration noise each action takes."""

    def reset(self, key: PRNGKeyArray) -> tuple[PyTree, PyTree]:
        """A state and its observation."""

    def step(
        self, state: PyTree, observation: PyTree, action: Array
    ) -> tuple[PyTree, PyTree, td3.Feedback, dict[str, Array]]:
        """The next state and observation, the feedback, and scalars to log."""


class Progress(NamedTuple):
    updates: int
    actor: Any
    log: dict[str, float]  # means over the stretch


class _Carry(NamedTuple):
    learner: td3.Learner
    multiplier: lagrange.Multiplier
    memory: replay.Replay
    state: PyTree
    observation: PyTree
    noise: Float[Array, "environments actions"]
    updates: Int[Array, ""]


def train(
    training: Training,
    environment: Environment,
    actor: eqx.Module,
    critics: eqx.Module,
    *,
    world_key: PRNGKeyArray,
    policy_key: PRNGKeyArray,
) -> Iterator[Progress]:
    """Episodes come from `world_key` alone, so that every learner can meet the same ones."""
    traced.register(type(training))
    reset = partial(_reset, training, environment, world_key)
    carry = _start(training, environment, actor, critics, *reset(0))
    done = 0
    while done < training.updates:
        episode, step = divmod(done, environment.steps)
        if episode and not step:
            state, observation = reset(episode)
            carry = carry._replace(state=state, observation=observation)
        count = min(UPDATES_PER_STRETCH, environment.steps - step, training.updates - done)
        carry, means = _stretch(training, environment, carry, count, policy_key)
        done += count
        log = {name: float(mean) for name, mean in means.items()}
        # A copy, because the next stretch reuses the carry's memory.
        weights = jax.tree.map(np.array, traced.weights(carry.learner.actor.online))
        if not all(np.isfinite(values).all() for values in jax.tree.leaves((weights, log))):
            raise DivergedError(f"its values were no longer finite after {done:,} updates")
        if log["critic_error"] > LARGEST_CRITIC_ERROR:
            raise DivergedError(f"its critics ran far past any possible return in {done:,} updates")
        yield Progress(done, traced.with_weights(actor, weights), log)


@compiling.jit
def _reset(
    training: Training, environment: Environment, key: PRNGKeyArray, episode: int
) -> tuple[Any, Any]:
    keys = jax.random.split(jax.random.fold_in(key, episode), training.environments)
    return jax.vmap(environment.reset)(keys)


@compiling.jit
def _start(
    training: Training,
    environment: Environment,
    actor: Any,
    critics: Any,
    state: PyTree,
    observation: PyTree,
) -> _Carry:
    action = jnp.zeros((training.environments, *environment.explored.shape))
    _, _, feedback, _ = jax.eval_shape(jax.vmap(environment.step), state, observation, action)
    example = td3.Transition(observation, action, feedback, observation)
    capacity = min(training.replay, training.updates * training.environments)
    learner, memory = td3.init(training, actor, critics), replay.empty(example, capacity)
    multiplier = lagrange.init(training)
    return _Carry(learner, multiplier, memory, state, observation, action, jnp.zeros((), int))


@partial(compiling.jit, donate_argnums=2)
def _stretch(
    training: Training, environment: Environment, carry: _Carry, count: int, key: PRNGKeyArray
) -> tuple[_Carry, dict[str, Array]]:
    advance = jax.jit(partial(_advance, training, environment, key))

    def add_step(_: Array, both: tuple[_Carry, PyTree]) -> tuple[_Carry, PyTree]:
        carry, log = advance(both[0])
        return carry, jax.tree.map(lambda mean, new: mean + new / count, both[1], log)

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(advance, carry)[1])
    return jax.lax.fori_loop(0, count, add_step, (carry, zeros))


def _advance(
    training: Training, environment: Environment, key: PRNGKeyArray, carry: _Carry
) -> tuple[_Carry, dict[str, Array]]:
    """One step of every environment, then one update."""
    keys = jax.random.split(jax.random.fold_in(key, carry.updates), 4)
    noise_key, sample_key, critics_key, actor_key = keys

    # Noise that changes every step averages out before it changes any outcome.
    kept = 1 - 1 / training.noise_steps
    fresh = jax.random.normal(noise_key, carry.noise.shape)
    noise = kept * carry.noise + (1 - kept**2) ** 0.5 * fresh
    early = jnp.square(1 - carry.updates / training.updates)
    scale = training.last_noise + (training.first_noise - training.last_noise) * early
    action = jax.vmap(td3.act, (None, 0))(carry.learner.actor.online, carry.observation)
    action = (action + scale * environment.explored[None] * noise).clip(-1, 1)

    state, observation, feedback, log = jax.vmap(environment.step)(
        carry.state, carry.observation, action
    )
    memory = replay.add(
        carry.memory, td3.Transition(carry.observation, action, feedback, observation)
    )
    multiplier = lagrange.update(training, carry.multiplier, feedback.excess.mean())

    batch = replay.sample(memory, training.batch, key=sample_key)
    learner, error = td3.update_critics(
        training, carry.learner, batch, multiplier.value, key=critics_key
    )
    updates = carry.updates + 1
    learner = jax.lax.cond(
        updates % training.policy_delay == 0,
        lambda: td3.update_actor(training, learner, batch, multiplier.value, key=actor_key),
        lambda: learner,
    )
    log = jax.tree.map(jnp.mean, log) | {"multiplier": multiplier.value, "critic_error": error}
    return _Carry(learner, multiplier, memory, state, observation, noise, updates), log
