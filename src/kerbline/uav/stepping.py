"""One episode, stepped from Python.

Each array that crosses to or from compiled code costs about as much as a slot's arithmetic, so all
that changes goes in as one flat vector and comes out as one. float32 holds its integers exactly.
"""

from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from kerbline.learn import compiling
from kerbline.uav import env, evaluation
from kerbline.uav.config import Scenario
from kerbline.uav.env import Action, Episode, Observation
from kerbline.uav.evaluation import Now, Slots
from kerbline.world.fleet import Fleet


class Stepper:
    def __init__(self, scenario: Scenario, fleet: Fleet, episode: Episode, guarded: bool) -> None:
        world, structure = jax.tree.flatten(jax.device_put((scenario, fleet, episode)))
        self._step = partial(_step, structure, guarded, world)
        leaves, nesting = jax.tree.flatten(jax.device_get(_jitted_start(scenario, fleet, episode)))
        bounds = pairwise(accumulate((leaf.size for leaf in leaves), initial=0))
        places = [(slice(*at), a.shape, a.dtype) for at, a in zip(bounds, leaves, strict=True)]
        (_, self._seen_at), self._record_at = jax.tree.unflatten(nesting, places)
        self._flat = [_packed(*leaves)]

    def seen(self) -> Observation:
        """New arrays, which the caller may keep or change."""
        return Observation(*_unpacked(self._flat[-1], self._seen_at))

    def step(self, action: Action) -> None:
        self._flat.append(np.array(self._step(_packed(self._flat[-1], *action))))

    def records(self) -> Slots:
        return Slots(*_unpacked(np.stack(self._flat[1:]), self._record_at))


def _start(scenario: Scenario, fleet: Fleet, episode: Episode) -> tuple[Now, Slots]:
    """Shaped like the result of a slot, with a blank record."""
    now = env.reset(scenario, fleet, episode)
    _, record = evaluation.enact(scenario, fleet, episode, False, now, _idle(scenario))
    return now, jax.tree.map(jnp.zeros_like, record)


_jitted_start = compiling.jit(_start)


@partial(compiling.jit, static_argnums=(0, 1))
def _step(
    structure: Any, guarded: bool, world: list[Array], flat: Float[Any, "result+action"]
) -> Float[Array, "result"]:
    scenario, fleet, episode = jax.tree.unflatten(structure, world)
    _, unravel = ravel_pytree((_start(scenario, fleet, episode), _idle(scenario)))
    (now, _), action = unravel(flat)
    return ravel_pytree(evaluation.enact(scenario, fleet, episode, guarded, now, action))[0]


def _idle(scenario: Scenario) -> Action:
    nothing = jnp.zeros(scenario.traffic.vehicles)
    return Action(nothing, nothing, jnp.zeros((), int), jnp.zeros(()))


def _packed(*arrays: Any) -> np.ndarray:
    return np.concatenate(arrays, axis=None, dtype=np.float32)


def _unpacked(flat: np.ndarray, places: tuple[Any, ...]) -> list[Any]:
    rows = flat.shape[:-1]
    return [flat[..., at].reshape(rows + shape).astype(kind)[()] for at, shape, kind in places]
