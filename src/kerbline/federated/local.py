"""The predictor as the flat vector that travels, and training it on many vehicles at once."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PRNGKeyArray

from kerbline.federated import predictor as networks
from kerbline.federated.config import Local, Network
from kerbline.federated.predictor import Predictor
from kerbline.federated.updates import Weights
from kerbline.federated.windows import Windows

AT_ONCE = 5  # vehicles in one compiled call
LAST_RATE_FRACTION = 0.03

_THREADS = ThreadPoolExecutor(os.cpu_count())


@dataclass(frozen=True)
class Learner:
    network: Network
    local: Local

    @cached_property
    def output_size(self) -> int:
        """How many of the last weights are the output layer's."""
        return sum(leaf.size for leaf in jax.tree.leaves(networks.skeleton(self.network).output))

    def untrained(self, key: PRNGKeyArray) -> Weights:
        leaves = jax.tree.leaves(networks.untrained(self.network, key))
        return np.concatenate([np.ravel(np.asarray(leaf)) for leaf in leaves])

    def rate(self, progress: float) -> float:
        return self.local.rate * (1 - (1 - LAST_RATE_FRACTION) * progress)

    def draw(self, own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The windows of one update's batches."""
        return own[rng.integers(len(own), size=(self.local.steps, self.local.batch))]

    def train(
        self,
        starts: Sequence[Weights],
        batches: Sequence[Windows],
        rates: Sequence[float],
        proximal: float = 0.0,
    ) -> Float[np.ndarray, "vehicles weights"]:
        """How each vehicle's weights change."""
        jobs = zip(starts, batches, np.array(rates, np.float32), strict=True)
        return _in_groups(partial(self._train, np.float32(proximal)), list(jobs))

    def losses(
        self, models: Sequence[Weights], windows: Windows
    ) -> Float[np.ndarray, "models windows"]:
        return _in_groups(partial(self._losses, windows), [(model,) for model in models])

    @partial(jax.jit, static_argnums=0)
    def predictor(self, weights: Weights | Array) -> Predictor:
        zeros = jax.tree.map(jnp.zeros_like, networks.skeleton(self.network))
        return ravel_pytree(zeros)[1](jnp.asarray(weights))

    @partial(jax.jit, static_argnums=0)
    def structure(self, weights: Weights, probes: Windows) -> Float[Array, "probes structure"]:
        return jax.vmap(self.predictor(weights).structure)(probes)

    @partial(jax.jit, static_argnums=0)
    def _losses(self, windows: Windows, models: Array) -> Array:
        return jax.vmap(lambda model: networks.losses(self.predictor(model), windows))(models)

    @partial(jax.jit, static_argnums=0)
    def _train(self, proximal: Array, starts: Array, batches: Windows, rates: Array) -> Array:
        return jax.vmap(partial(self._train_one, proximal))(starts, batches, rates)

    def _train_one(self, proximal: Array, start: Array, batches: Windows, rate: Array) -> Array:
        """Eq. 7, with an Adam that starts afresh: a vehicle keeps nothing between updates."""
        adam = optax.adam(rate, b2=0.99, eps=1e-6)

        def descend(both: tuple[Array, optax.OptState], batch: Windows) -> tuple:
            weights, state = both
            gradient = jax.grad(lambda at: networks.loss(self.predictor(at), batch))(weights)
            change, state = adam.update(gradient + proximal * (weights - start), state)
            return (weights + change, state), None

        (weights, _), _ = jax.lax.scan(descend, (start, adam.init(start)), batches)
        return weights - start


def _in_groups(compiled: Callable[..., Array], jobs: list[tuple]) -> np.ndarray:
    """Groups of one size, padded, so that one compilation serves any number of jobs."""
    padded = jobs + jobs[-1:] * (-len(jobs) % AT_ONCE)
    groups = (padded[first : first + AT_ONCE] for first in range(0, len(jobs), AT_ONCE))

    def call(group: list[tuple]) -> np.ndarray:
        return np.asarray(compiled(*jax.tree.map(lambda *each: np.array(each), *group)))

    # XLA keeps networks this small on one core, so many groups are spread over threads. The first
    # goes alone, or each thread would compile.
    results = [call(next(groups))]
    results += (_THREADS.map if len(jobs) > 3 * AT_ONCE else map)(call, groups)
    return np.concatenate(results)[: len(jobs)]
