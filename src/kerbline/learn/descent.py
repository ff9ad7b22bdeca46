"""Gradient descent on a network that has a slow copy. Settings inside it are left as they are."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import optax
from jaxtyping import Array

from kerbline.traced import weights, with_weights

LARGEST_GRADIENT = 10.0
LAST_RATE_FRACTION = 0.05


class Trained(NamedTuple):
    online: Any
    target: Any
    optimiser: optax.OptState


def optimiser_of(rate: float, steps: int) -> optax.GradientTransformation:
    schedule = optax.cosine_decay_schedule(rate, steps, LAST_RATE_FRACTION)
    # Not `optax.flatten`: on several cores, XLA joins the gradients slower than it computes them.
    return optax.chain(optax.clip_by_global_norm(LARGEST_GRADIENT), optax.adam(schedule))


def start(optimiser: optax.GradientTransformation, network: Any) -> Trained:
    return Trained(network, network, optimiser.init(weights(network)))


def descend(
    optimiser: optax.GradientTransformation, trained: Trained, loss: Callable[[Any], Array]
) -> tuple[Trained, Array]:
    """One step down `loss(network)`, and the loss before it."""
    old = weights(trained.online)
    value, gradient = jax.value_and_grad(lambda new: loss(with_weights(trained.online, new)))(old)
    change, state = optimiser.update(gradient, trained.optimiser)
    online = with_weights(trained.online, optax.apply_updates(old, change))
    return Trained(online, trained.target, state), value


def follow(trained: Trained, polyak: float) -> Trained:
    target = optax.incremental_update(weights(trained.online), weights(trained.target), polyak)
    return trained._replace(target=with_weights(trained.target, target))
