"""Training on all the data in one place."""

from collections.abc import Callable
from functools import partial

import equinox as eqx
import jax
import numpy as np
import optax
from jaxtyping import Array, Int, PRNGKeyArray

from kerbline.federated.config import Central, Network
from kerbline.federated.data.windows import Windows
from kerbline.federated.predictor import Predictor, loss, untrained
from kerbline.world.streams import Purpose, stream

STEPS_PER_STRETCH = 250
WARM_UP_FRACTION = 0.05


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
        state, order = _optimiser(central).init(predictor), np.empty(0, np.int32)
        for done in range(0, central.steps, STEPS_PER_STRETCH):
            while len(order) < drawn:
                order = np.append(order, rng.permutation(count).astype(np.int32))
            batches, order = order[:drawn].reshape(STEPS_PER_STRETCH, -1), order[drawn:]
            predictor, state = jax.block_until_ready(
                _stretch(central, predictor, state, windows, batches, done, key)
            )
            advance((member + done / central.steps) / central.members)
        members.append(predictor)
    return members


@partial(jax.jit, static_argnums=0)
def _stretch(
    central: Central,
    predictor: Predictor,
    state: optax.OptState,
    windows: Windows,
    batches: Int[Array, "steps batch"],
    done: int,
    key: PRNGKeyArray,
) -> tuple[Predictor, optax.OptState]:
    def descend(step: int, both: tuple[Predictor, optax.OptState]) -> tuple:
        batch = windows.take(batches[step - done])
        gradient = jax.grad(loss)(both[0], batch, jax.random.fold_in(key, step))
        change, state = _optimiser(central).update(gradient, both[1], both[0])
        return eqx.apply_updates(both[0], change), state

    last = jax.lax.min(done + len(batches), central.steps)
    return jax.lax.fori_loop(done, last, descend, (predictor, state))


def _optimiser(central: Central) -> optax.GradientTransformation:
    warm_up = int(WARM_UP_FRACTION * central.steps)
    rate = optax.warmup_cosine_decay_schedule(0, central.rate, warm_up, central.steps)
    adam = optax.adamw(rate, weight_decay=central.weight_decay)
    return optax.flatten(optax.chain(optax.clip_by_global_norm(1.0), adam))
