"""The predictor as the flat vector that travels, and training it on many vehicles at once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PRNGKeyArray

from kerbline import traced
from kerbline.federated import predictor as networks
from kerbline.federated.config import Local, Network
from kerbline.federated.data.windows import Windows
from kerbline.federated.predictor import Predictor
from kerbline.federated.updates import Weights

AT_ONCE = 5  # vehicles in one compiled call
LAST_RATE_FRACTION = 0.03
LARGEST_GRADIENT = 2.0

traced.register(Local)


class Lesson(NamedTuple):
    """All that goes into one update."""

    start: Weights
    optimiser: optax.OptState
    batches: Windows
    rate: np.float32
    proximal: np.float32 = np.float32(0)


# With the steps first, each step's batches lie together, and XLA need not move them.
_VEHICLE_AXES = Lesson._make((0, 0, 1, 0, 0))


def _stacked(axis: int, *parts: Any) -> Any:
    return jax.tree.map(lambda *each: np.stack(each, axis), *parts)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Learner:
    network: Network
    local: Local

    @cached_property
    def layer_starts(self) -> np.ndarray:
        """Where each layer begins in the flat vector. The output layer is the last."""
        sizes = Counter[str]()
        for (layer, *_), leaf in jax.tree.leaves_with_path(networks.skeleton(self.network)):
            sizes[layer.name] += leaf.size
        return np.cumsum([0, *sizes.values()])[:-1]

    @cached_property
    def optimiser(self) -> optax.GradientTransformation:
        """RMSProp, whose scales a vehicle keeps. Begun afresh for each update, it would flatten
        the rare, large gradients that hold most of what neighbours can teach."""
        return optax.chain(
            optax.clip_by_global_norm(LARGEST_GRADIENT),
            optax.scale_by_rms(0.99, 1e-6, eps_in_sqrt=False, bias_correction=True),
            optax.add_decayed_weights(self.local.weight_decay),
        )

    def untrained(self, key: PRNGKeyArray) -> Weights:
        leaves = jax.tree.leaves(networks.untrained(self.network, key))
        return np.concatenate([np.ravel(np.asarray(leaf)) for leaf in leaves])

    @cached_property
    def new_optimiser(self) -> optax.OptState:
        size = sum(leaf.size for leaf in jax.tree.leaves(networks.skeleton(self.network)))
        shapes = jax.eval_shape(self.optimiser.init, np.zeros(size, np.float32))
        return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)

    def rate(self, progress: float) -> np.float32:
        return np.float32(self.local.rate * (1 - (1 - LAST_RATE_FRACTION) * progress))

    def draw(self, own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The windows of one update's batches."""
        return own[rng.integers(len(own), size=(self.local.steps, self.local.batch))]

    def train(self, lessons: Sequence[Lesson]) -> list[tuple[Weights, optax.OptState]]:
        """How each vehicle's weights change, and its optimiser afterwards. Up to `AT_ONCE` of
        them: fewer are padded, so that one compilation serves all."""
        padded = [*lessons, *[lessons[-1]] * (AT_ONCE - len(lessons))]
        results = self._train(jax.tree.map(_stacked, _VEHICLE_AXES, *padded))
        leaves, shape = jax.tree.flatten(results)
        rows = zip(*map(np.asarray, leaves), strict=True)
        return [jax.tree.unflatten(shape, row) for row in rows][: len(lessons)]

    def losses(
        self, models: Sequence[Weights], windows: Windows
    ) -> Float[np.ndarray, "models windows"]:
        return np.array([self._losses(model, windows) for model in models])

    @jax.jit
    def predictor(self, weights: Weights | Array) -> Predictor:
        zeros = jax.tree.map(jnp.zeros_like, networks.skeleton(self.network))
        return ravel_pytree(zeros)[1](jnp.asarray(weights))

    @jax.jit
    def structure(self, weights: Weights, probes: Windows) -> Float[Array, "probes structure"]:
        return jax.vmap(self.predictor(weights).structure)(probes)

    def train_one(self, lesson: Lesson) -> tuple[Array, optax.OptState]:
        """Eq. 7, several times over."""

        def descend(both: tuple[Any, optax.OptState], batch: Windows) -> tuple:
            weights, state = both
            gradient = jax.grad(lambda at: self._losses(at, batch).mean())(weights)
            gradient += lesson.proximal * (weights - lesson.start)
            direction, state = self.optimiser.update(gradient, state, weights)
            return (weights - lesson.rate * direction, state), None

        (weights, state), _ = jax.lax.scan(descend, lesson[:2], lesson.batches)
        return weights - lesson.start, state

    @jax.jit
    def _train(self, lessons: Lesson) -> tuple[Array, optax.OptState]:
        return jax.vmap(self.train_one, (_VEHICLE_AXES,))(lessons)

    @jax.jit
    def _losses(self, weights: Weights | Array, windows: Windows) -> Float[Array, "windows"]:
        return networks.losses(self.predictor(weights), windows)
