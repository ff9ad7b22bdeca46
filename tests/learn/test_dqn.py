import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from helpers import key

from kerbline.learn import dqn
from kerbline.learn.config import QLearning


class Table(eqx.Module):
    values: jax.Array

    def __call__(self, state):
        return self.values[state]


class Detour(eqx.Module):
    """In state 0, action 0 earns 1 and ends. Action 1 leads to state 1, which pays 0 or 4."""

    def reset(self, key):
        return jnp.array(0), jnp.array(0)

    def step(self, state, action):
        detour = (state == 0) & (action == 1)
        following = detour.astype(int)
        return following, following, jnp.array([[1.0, 0.0], [0.0, 4.0]])[state, action], ~detour


def test_values_reach_the_true_ones():
    settings = QLearning(updates=800, rate=0.05, discount=0.5)
    network, errors = dqn.train(settings, Detour(), Table(jnp.zeros((2, 2))), key=key())
    np.testing.assert_allclose(network.values, [[1, 2], [0, 4]], atol=0.02)
    assert errors[-1] < 1e-3 < errors[0]
    assert dqn.act(network, 0) == 1


def test_the_online_network_chooses_and_the_target_values():
    settings = QLearning(discount=0.5, polyak=0.25)
    online, target = Table(jnp.array([[0.0, 0], [5, 0]])), Table(jnp.array([[0.0, 0], [2, 9]]))
    learner = dqn.init(settings, online)._replace(target=target)
    step = dqn.Transition(*(jnp.array([value]) for value in (0, 0, 1, 3.0, False)))
    after, error = jax.jit(dqn.update)(settings, learner, step)
    assert error == (3 + 0.5 * 2) ** 2
    np.testing.assert_allclose(after.target.values[1], [2.75, 6.75])
