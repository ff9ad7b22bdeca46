"""Probe environments, whose true values and best actions are known."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import key

from kerbline.learn import loop, replay, td3
from kerbline.learn.config import Training
from kerbline.learn.layers import Head

QUICK = Training(
    updates=3000,
    batch=32,
    environments=8,
    discount=0.5,
    actor_rate=2e-3,
    polyak=0.05,
    last_noise=0.2,
    noise_steps=1,
)


class Probe(eqx.Module):
    """The observation alternates between 1 and -1."""

    feedback: Callable = eqx.field(static=True)
    steps = 100

    @property
    def explored(self):
        return jnp.ones(1)

    def reset(self, key):
        return None, jnp.ones(1)

    def step(self, state, observation, action):
        return None, -observation, self.feedback(observation[0], action[0]), {}


class Actor(eqx.Module):
    head: Head

    def __call__(self, observation, *, key):
        return self.head(observation)


class Critics(eqx.Module):
    heads: list[Head]

    def __call__(self, observation, action):
        return jnp.stack([head(jnp.append(observation, action)) for head in self.heads])


def feedback(*reward, carried=None, excess=0.0, terminal=False):
    carried = [True] * len(reward) if carried is None else carried
    return td3.Feedback(
        jnp.array(reward), jnp.array(carried), jnp.array(excess), jnp.array(terminal)
    )


def networks(parts=1, critics=2):
    heads = [Head(2, (32, 32), parts + 1, key=key(n)) for n in range(critics)]
    return Actor(Head(1, (16,), 1, key=key(9))), Critics(heads)


def trained(rule, training=QUICK, critics=2):
    keys = {"world_key": key(1), "policy_key": key(2)}
    *_, last = loop.train(training, Probe(rule), *networks(critics=critics), **keys)
    return [float(td3.act(last.actor, jnp.array([seen]))[0]) for seen in (1.0, -1.0)], last.log


def learned_values(rule):
    """Both critics' values in both states, after updates on random actions."""
    seen = jnp.tile(jnp.array([[1.0], [-1.0]]), (16, 1))
    actions = jnp.linspace(-1, 1, 32)[:, None]
    batch = td3.Transition(seen, actions, jax.vmap(rule)(seen[:, 0], actions[:, 0]), -seen)

    def update(learner, key):
        learner, _ = td3.update_critics(QUICK, learner, batch, 0.0, key=key)
        return td3.update_actor(QUICK, learner, batch, 0.0, key=key), None

    learner = td3.init(QUICK, *networks(parts=batch.feedback.reward.shape[1]))
    learner, _ = jax.lax.scan(update, learner, jax.random.split(key(), QUICK.updates))
    return np.array([learner.critics.online(state, jnp.zeros(1)) for state in seen[:2]])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda seen, _: feedback(seen, excess=3.0, terminal=True), [[1, 3], [-1, 3]]),
        (lambda seen, _: feedback(1.0, excess=-0.5), [[2, -1], [2, -1]]),
        (lambda seen, _: feedback(1.0 * (seen < 0)), [[2 / 3, 0], [4 / 3, 0]]),
        (lambda seen, _: feedback(1.0, 0.0, carried=[False, True]), [[1, 1, 0], [1, 1, 0]]),
    ],
    ids=["terminal", "geometric series", "delayed reward", "part passed to the last"],
)
def test_critics_reach_the_true_values(rule, expected):
    values = learned_values(rule)
    for critic in range(2):
        assert values[:, critic] == pytest.approx(np.array(expected), abs=0.03)


def test_the_target_is_the_lower_critic():
    class Level(eqx.Module):
        values: jax.Array

        def __call__(self, observation, action):
            return self.values

    seen = jnp.ones((1, 1))
    batch = td3.Transition(seen, seen, jax.tree.map(lambda x: x[None], feedback(0.0)), seen)
    learner = td3.init(QUICK, networks()[0], Level(jnp.array([[10.0, 0], [4.0, 0]])))
    _, error = td3.update_critics(QUICK, learner, batch, 0.0, key=key())
    assert error == pytest.approx(0.5 * np.hypot(10 - 2, 4 - 2))


@pytest.mark.parametrize(
    ("training", "critics"), [(QUICK, 2), (QUICK.as_ddpg(), 1)], ids=["td3", "ddpg"]
)
def test_the_actor_finds_the_best_action_for_each_state(training, critics):
    actions, _ = trained(
        lambda seen, action: feedback(-((action - seen / 2) ** 2)), training, critics
    )
    assert actions == pytest.approx([0.5, -0.5], abs=0.1)


def test_the_multiplier_reaches_the_kkt_point():
    """The most of 2a - a^2 with a <= 0.25 is at a = 0.25, where the multiplier is 1.5."""
    training = QUICK.model_copy(update={"multiplier_rate": 0.01, "multiplier_gain": 0.5})
    actions, log = trained(lambda _, a: feedback(2 * a - a**2, excess=a - 0.25), training)
    assert actions == pytest.approx([0.25, 0.25], abs=0.07)
    assert log["multiplier"] == pytest.approx(1.5, abs=0.15)


def test_a_runaway_learner_is_stopped():
    with pytest.raises(loop.DivergedError):
        trained(lambda _, a: feedback(a), QUICK.model_copy(update={"critic_rate": 1e3}))


def test_replay_keeps_the_newest_items_and_samples_only_what_it_holds():
    memory = replay.add(replay.empty(jnp.zeros(2, int), 6), jnp.array([1, 2]))
    assert set(replay.sample(memory, 99, key=key()).tolist()) == {1, 2}
    for batch in ([3, 4], [5, 6], [7, 8]):
        memory = replay.add(memory, jnp.array(batch))
    assert set(replay.sample(memory, 99, key=key()).tolist()) == {3, 4, 5, 6, 7, 8}
