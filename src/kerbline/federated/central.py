"""Training on all the data in one place."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import optax
from jaxtyping import Float, Int, PRNGKeyArray

from kerbline.federated.config import Central, Network
from kerbline.federated.data.windows import Windows
from kerbline.federated.predictor import Predictor, losses, untrained
from kerbline.world.streams import Purpose, stream

STEPS_PER_STRETCH = 250
WARM_UP_FRACTION = 0.05


class Stretch(NamedTuple):
    """Steps that run in one compiled call."""

    length: int  # the last stretch may be short
    batches: Int[np.ndarray, "steps batch"]
    rates: Float[np.ndarray, "steps"]
    weight_decay: float
    dropout: float
    key: PRNGKeyArray | None  # with no dropout, nothing need be drawn


def train(
    central: Central,
    network: Network,
    windows: Windows,
    seed: int,
    advance: Callable[[float], None],
) -> list[Predictor]:
    """The members differ in their first weights, their batches and their dropout."""
    rng, count, windows = np.random.default_rng(seed), len(windows.pace_m), jax.device_put(windows)
    members, drawn = [], STEPS_PER_STRETCH * central.batch
    for member in range(central.members):
        key = jax.random.fold_in(stream(seed, Purpose.POLICY), member)
        predictor = untrained(network, key)
        state, order = _optimiser(central.weight_decay).init(predictor), np.empty(0, np.int32)
        for done in range(0, central.steps, STEPS_PER_STRETCH):
            while len(order) < drawn:
                order = np.append(order, rng.permutation(count).astype(np.int32))
            batches, order = order[:drawn].reshape(STEPS_PER_STRETCH, -1), order[drawn:]
            stretch = Stretch(
                min(STEPS_PER_STRETCH, central.steps - done),
                batches,
                rates(central, done + np.arange(STEPS_PER_STRETCH)),
                central.weight_decay,
                network.dropout,
                jax.random.fold_in(key, done) if network.dropout else None,
            )
            predictor, state = jax.block_until_ready(_descend(predictor, state, windows, stretch))
            advance((member + done / central.steps) / central.members)
        members.append(predictor)
    return members


def rates(central: Central, steps: Int[np.ndarray, "steps"]) -> Float[np.ndarray, "steps"]:
    """A linear rise, then a cosine to zero. Unlike Optax's, a new length compiles nothing."""
    warm_up = int(WARM_UP_FRACTION * central.steps)
    falling = (1 + np.cos(np.pi * (steps - warm_up) / (central.steps - warm_up))) / 2
    return central.rate * np.where(steps < warm_up, steps / max(warm_up, 1), falling)


@jax.jit
def _descend(
    predictor: Predictor, state: optax.OptState, windows: Windows, stretch: Stretch
) -> tuple[Predictor, optax.OptState]:
    def step(number: int, both: tuple[Predictor, optax.OptState]) -> tuple:
        (predictor, state), batch = both, windows.take(stretch.batches[number])
        key = None if stretch.key is None else jax.random.fold_in(stretch.key, number)
        gradient = jax.grad(lambda at: losses(at, batch, stretch.dropout, key).mean())(predictor)
        direction, state = _optimiser(stretch.weight_decay).update(gradient, state, predictor)
        return optax.tree.add_scale(predictor, -stretch.rates[number], direction), state

    return jax.lax.fori_loop(0, stretch.length, step, (predictor, state))


def _optimiser(weight_decay: float) -> optax.GradientTransformation:
    """AdamW, but for its rate."""
    parts = optax.clip_by_global_norm(1.0), optax.scale_by_adam()
    return optax.flatten(optax.chain(*parts, optax.add_decayed_weights(weight_decay)))
