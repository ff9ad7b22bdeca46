"""Constrained TD3 (Fujimoto, van Hoof and Meger, 2018). DDPG is a setting of it.

A reward may come in parts, such as one for each task. A critic learns each part's value from that
part's own reward, which is far less noisy than learning their sum; the actor raises the sum. Cost
has a value of its own, so the multiplier is applied only when a decision is judged and never goes
stale in the replay.

An actor is a module called as `actor(observation, key=...)`, whose output `tanh` turns into an
action. Critics are one module, `critics(observation, action)`, with a row of values for each
critic: the reward's parts, then the cost. If the rows are a list, the actor's update computes only
the first.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree

from kerbline.learn.config import Training
from kerbline.learn.descent import Trained, descend, follow, optimiser_of, start

NOISE_CLIP_DEVIATIONS = 2.0


class Feedback(NamedTuple):
    """What one step returns. A part that is not `carried` starts afresh in the next state, and
    the value that it has there is owed to the last part."""

    reward: Float[Array, "parts"]
    carried: Bool[Array, "parts"]
    excess: Float[Array, ""]  # the cost less its limit
    terminal: Bool[Array, ""]  # false when an episode merely runs out of time


class Transition(NamedTuple):
    observation: PyTree
    action: Float[Array, "actions"]
    feedback: Feedback
    next_observation: PyTree


class Learner(NamedTuple):
    actor: Trained
    critics: Trained


def init(training: Training, actor: eqx.Module, critics: eqx.Module) -> Learner:
    optimiser = optimiser_of(1.0, training.updates)  # its state does not depend on the rate
    return Learner(start(optimiser, actor), start(optimiser, critics))


def act(actor: Any, observation: PyTree) -> Float[Array, "actions"]:
    return jnp.tanh(actor(observation, key=None))


def update_critics(
    training: Training, learner: Learner, batch: Transition, multiplier: Array, *, key: PRNGKeyArray
) -> tuple[Learner, Float[Array, ""]]:
    """One step on the Bellman error, which is returned in units of the largest possible return."""
    noise = jax.random.normal(key, batch.action.shape)
    noise = training.target_noise * noise.clip(-NOISE_CLIP_DEVIATIONS, NOISE_CLIP_DEVIATIONS)

    def target(step: Transition, noise: Array) -> Float[Array, "values"]:
        action = (act(learner.actor.target, step.next_observation) + noise).clip(-1, 1)
        values = learner.critics.target(step.next_observation, action)
        lower = _lagrangian(values[0], multiplier) <= _lagrangian(values[-1], multiplier)
        later = jnp.where(lower, values[0], values[-1])
        reward, carried, excess, terminal = step.feedback
        owed = jnp.where(carried, 0.0, later[:-1]).sum()
        later = jnp.append(jnp.where(carried, later[:-1], 0.0).at[-1].add(owed), later[-1])
        return jnp.append(reward, excess) + training.discount * ~terminal * later

    targets = jax.vmap(target)(batch, noise)

    def error(critics: Any) -> Array:
        values = jax.vmap(lambda *step: jnp.asarray(critics(*step)))(*batch[:2])
        return jnp.square(values - targets[:, None]).sum(axis=(1, 2)).mean()

    optimiser = optimiser_of(training.critic_rate, training.updates)
    critics, loss = descend(optimiser, learner.critics, error)
    largest = 1 + jnp.abs(batch.feedback.reward).max() + jnp.abs(batch.feedback.excess).max()
    return learner._replace(critics=critics), jnp.sqrt(loss) * (1 - training.discount) / largest


def update_actor(
    training: Training, learner: Learner, batch: Transition, multiplier: Array, *, key: PRNGKeyArray
) -> Learner:
    """One step up the first critic's Lagrangian; then the targets follow."""

    def loss(actor: Any, observation: PyTree, key: PRNGKeyArray) -> Array:
        output = actor(observation, key=key)
        values = learner.critics.online(observation, jnp.tanh(output))[0]
        # An action deep in tanh's flat tails has no gradient to bring it back.
        saturation = training.saturation_penalty * jnp.square(output).sum()
        return saturation - _lagrangian(values, multiplier)

    def mean_loss(actor: Any) -> Array:
        keys = jax.random.split(key, len(batch.action))
        return jax.vmap(loss, (None, 0, 0))(actor, batch.observation, keys).mean()

    optimiser = optimiser_of(training.actor_rate, -(-training.updates // training.policy_delay))
    actor, _ = descend(optimiser, learner.actor, mean_loss)
    return Learner(follow(actor, training.polyak), follow(learner.critics, training.polyak))


def _lagrangian(values: Float[Array, "values"], multiplier: Array) -> Float[Array, ""]:
    return values[:-1].sum() - multiplier * values[-1]
