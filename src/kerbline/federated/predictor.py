"""The trajectory predictor: graph attention over neighbours, correcting constant velocity."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from kerbline import traced
from kerbline.federated.config import Network
from kerbline.federated.data.windows import (
    AHEAD,
    CONTEXT_FEATURES,
    JITTER_M,
    NEIGHBOUR_FEATURES,
    SEEN,
    Windows,
)
from kerbline.learn.gat import GraphAttention
from kerbline.learn.layers import SMALL, Dense
from kerbline.world.streams import Purpose, stream

OWN_FEATURES = 3 * (SEEN - 1) + 2 + CONTEXT_FEATURES
PREDICTED_AT_ONCE = 2048

traced.register(Network)


class Predictor(eqx.Module):
    embed_agent: Dense
    embed_neighbour: Dense
    ask: Dense
    attention: GraphAttention
    answer: Dense
    hidden: list[Dense]
    output: Dense  # last, so that it ends the flat vector of weights

    def __init__(self, network: Network, *, key: PRNGKeyArray) -> None:
        wide, narrow = network.width, network.attention_width
        keys = jax.random.split(key, 6 + network.layers)
        self.embed_agent = Dense(OWN_FEATURES, wide, key=keys[0])
        self.embed_neighbour = Dense(NEIGHBOUR_FEATURES, narrow, key=keys[1])
        self.ask = Dense(wide, narrow, key=keys[2])
        self.attention = GraphAttention(narrow, network.heads, key=keys[3])
        self.answer = Dense(narrow, wide, key=keys[4])
        self.output = Dense(wide, 2 * AHEAD * 2, SMALL, key=keys[5])
        self.hidden = [Dense(wide, wide, key=key) for key in keys[6:]]

    def __call__(
        self, window: Windows, dropout: float = 0.0, *, key: PRNGKeyArray | None = None
    ) -> Float[Array, "6 2"]:
        """Dropout needs a key."""
        agent, gathered, _ = self._look_around(window)
        signal = agent + self.answer(gathered)
        for depth, layer in enumerate(self.hidden):
            layer_key = None if key is None else jax.random.fold_in(key, depth)
            kept = eqx.nn.Dropout(dropout)(signal, key=layer_key, inference=key is None)
            signal += jax.nn.silu(layer(kept))
        # One correction to each step is in metres, and one grows with the speed.
        plain, scaled = self.output(signal).reshape(2, AHEAD, 2)
        steps_m = window.steps_m[-1:] + JITTER_M * plain + 0.2 * window.pace_m * scaled
        return np.tri(AHEAD, dtype=np.float32) @ steps_m  # a running sum, far faster than cumsum

    def structure(self, window: Windows) -> Float[Array, "structure"]:
        """One sample of the structural matrix: the graph's embedding and the attention weights."""
        _, gathered, weights = self._look_around(window)
        return jnp.append(gathered, weights)

    def _look_around(self, window: Windows) -> tuple[Array, Array, Array]:
        swerve_m = (window.steps_m - jnp.array([[window.pace_m, 0.0]])) * window.stepped[:, None]
        # Fused into the concatenation, the arcsinh would not be vectorised.
        squashed = jnp.arcsinh(jnp.append(swerve_m / JITTER_M, 2 * window.pace_m))
        swerve, speed = jnp.split(jax.lax.optimization_barrier(squashed), [swerve_m.size])
        own = swerve, window.stepped, speed, window.pace_m[None] / 3, window.context
        agent = jax.nn.silu(self.embed_agent(jnp.concatenate(own)))
        # Each neighbour is embedded as this agent sees it.
        question = self.ask(agent)[None]
        others = jax.nn.relu(self.embed_neighbour(jnp.asarray(window.neighbours)) + question)
        gathered, weights = self.attention.around_first(
            jnp.concatenate([question, others]), jnp.append(True, window.present)
        )
        return agent, gathered, weights


@jax.jit
def untrained(network: Network, key: PRNGKeyArray) -> Predictor:
    return Predictor(network, key=key)


def skeleton(network: Network) -> Predictor:
    """A predictor's shapes, with no values."""
    return jax.eval_shape(lambda: untrained(network, stream(0, Purpose.POLICY)))


def losses(
    predictor: Predictor, windows: Windows, dropout: float = 0.0, key: PRNGKeyArray | None = None
) -> Float[Array, "windows"]:
    """Each window's part in the WSADE, rounded off near zero, where a distance has no gradient."""
    keys = None if key is None else jax.random.split(key, len(windows.pace_m))
    paths_m = jax.vmap(lambda window, key: predictor(window, dropout, key=key))(windows, keys)
    squared_m2 = jnp.square(paths_m - windows.future_m).sum(axis=-1)
    return (windows.weight * jnp.sqrt(squared_m2 + 1e-4)).mean(axis=-1)


def predict(members: list[Predictor], windows: Windows) -> Float[np.ndarray, "windows 6 2"]:
    """The mean of the members' predictions."""
    count, paths_m = len(windows.pace_m), []
    for first in range(0, count, PREDICTED_AT_ONCE):
        # Padded with the last, so that one compilation serves any number of windows.
        some = windows.take(np.arange(first, first + PREDICTED_AT_ONCE))
        paths_m.append(np.mean([_predict(member, some) for member in members], axis=0))
    return np.concatenate(paths_m)[:count]


@jax.jit
def _predict(predictor: Predictor, windows: Windows) -> Array:
    return jax.vmap(predictor)(windows)
