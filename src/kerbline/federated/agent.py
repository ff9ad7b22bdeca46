"""Algorithm 3: DDPG learns to score the vehicles, from nothing, while the federation runs."""

from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from kerbline.federated.config import Selection
from kerbline.federated.selection import Each, Situation, worth
from kerbline.learn import replay, td3
from kerbline.learn.config import Training
from kerbline.learn.layers import Head
from kerbline.world.streams import Purpose, stream

FEATURES, HIDDEN = 4, (16,)
SOFTNESS = 0.2  # of the critic's guess at who is chosen
SETTLING_DECISIONS = 100  # exploration halves in as many
DDPG = Training(
    saturation_penalty=2e-3,
    batch=16,
    replay=1024,
    critic_rate=0.01,
    actor_rate=0.003,
    discount=0.5,
    first_noise=0.5,
).as_ddpg()


class Actor(eqx.Module):
    """One head scores every vehicle."""

    head: Head

    def __call__(self, now: Situation, *, key: PRNGKeyArray | None) -> Float[Array, "vehicles"]:
        return self.head(_features(now))[:, 0]


class Critic(eqx.Module):
    """Values each vehicle, and weighs them by how likely the scores are to choose them."""

    head: Head

    def __call__(self, now: Situation, scores: Array) -> Float[Array, "1 2"]:
        chance = jax.nn.softmax(jnp.where(now.free, scores / SOFTNESS, -1e9))
        return jnp.array([[chance @ self.head(_features(now))[:, 0], 0.0]])  # there is no cost


class Learned:
    last: Situation
    action: Array
    feedback: td3.Feedback

    def __init__(self, selection: Selection, decisions: int, seed: int) -> None:
        self.selection, self.training = selection, DDPG.model_copy(update={"updates": decisions})
        self.key, self.rng = stream(seed, Purpose.TUNING), np.random.default_rng([seed, 3])
        self.learner, self.decisions = _start(self.training, self.key), 0
        self.memory: replay.Replay | None = None

    def scores(self, now: Situation) -> Each:
        if self.decisions:
            step = td3.Transition(self.last, self.action, self.feedback, now)
            steps = jax.tree.map(lambda leaf: leaf[None], step)
            memory = self.memory or _empty(steps, self.training.replay)
            self.learner, self.memory = _update(
                self.training, self.learner, memory, steps, self.key, self.decisions
            )
        noise = self.training.first_noise / (1 + self.decisions / SETTLING_DECISIONS)
        action = np.asarray(_act(self.learner.actor.online, now))
        self.last, self.action = now, action + noise * self.rng.normal(size=action.shape)
        self.decisions += 1
        return np.asarray(self.action)

    def hear(self, chosen: list[int]) -> None:
        reward = worth(self.selection, self.last)[chosen].mean(keepdims=True)
        self.feedback = td3.Feedback(reward, np.ones(1, bool), np.float32(0), np.False_)  # type: ignore[arg-type]


def _features(now: Situation) -> Float[Array, "vehicles features"]:
    costs = jnp.log1p(now.training_s) - 1, jnp.log1p(now.link_s)
    return jnp.stack([*costs, 2 * now.reputation - 1, now.rest - 1], axis=-1)


_act = jax.jit(td3.act)
_empty = jax.jit(replay.empty, static_argnums=1)


@partial(jax.jit, static_argnums=0)
def _start(training: Training, key: PRNGKeyArray) -> td3.Learner:
    actor, critic = (Head(FEATURES, HIDDEN, 1, key=part) for part in jax.random.split(key))
    return td3.init(training, Actor(actor), Critic(critic))


@partial(jax.jit, static_argnums=0, donate_argnums=2)
def _update(
    training: Training,
    learner: td3.Learner,
    memory: replay.Replay,
    steps: td3.Transition,
    key: PRNGKeyArray,
    number: int,
) -> tuple[td3.Learner, replay.Replay]:
    memory, key = replay.add(memory, steps), jax.random.fold_in(key, number)
    unpriced = jnp.zeros(())
    batch = replay.sample(memory, training.batch, key=key)
    learner, _ = td3.update_critics(training, learner, batch, unpriced, key=key)
    return td3.update_actor(training, learner, batch, unpriced, key=key), memory
