"""One episode, stepped from Python.

Each array that crosses to or from compiled code costs about as much as a slot's arithmetic, so
the action goes in as one flat vector, and the observation and the record come out as one.
"""

from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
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
        self._now, blank = _reset(scenario, fleet, episode)
        self._flat = [_packed(np, jax.device_get(self._now[1]))]
        self._seen = _places(self._now[1], 0)
        self._record = _places(blank, len(self._flat[0]))

    def seen(self) -> Observation:
        """New arrays, which the caller may keep or change."""
        return Observation(*_unpacked(self._flat[-1], self._seen))

    def step(self, action: Action) -> None:
        self._now, flat = self._step(self._now, _packed(np, action))
        self._flat.append(np.array(flat))

    def records(self) -> Slots:
        return Slots(*_unpacked(np.stack(self._flat[1:]), self._record))


@compiling.jit
def _reset(scenario: Scenario, fleet: Fleet, episode: Episode) -> tuple[Now, Slots]:
    """The start, and a record's shapes."""
    now = env.reset(scenario, fleet, episode)
    idle = _action(jnp.zeros(2 * scenario.traffic.vehicles + 2))
    _, shapes = jax.eval_shape(
        partial(evaluation.enact, scenario, fleet, episode, False), now, idle
    )
    return now, jax.tree.map(jnp.zeros_like, shapes)


@partial(compiling.jit, static_argnums=(0, 1), donate_argnums=3)
def _step(
    structure: Any, guarded: bool, world: list[Array], now: Now, flat: Float[Array, "action"]
) -> tuple[Now, Float[Array, "seen+record"]]:
    now, record = evaluation.enact(
        *jax.tree.unflatten(structure, world), guarded, now, _action(flat)
    )
    return now, _packed(jnp, (*now[1], *record))


def _action(flat: Float[Array, "action"]) -> Action:
    share, split = flat[:-2].reshape(2, -1)
    return Action(share, split, flat[-2].astype(int), flat[-1])


def _packed(library: Any, arrays: tuple[Any, ...]) -> Any:
    """float32 holds stages, sites and flags exactly."""
    return library.concatenate([array.ravel() for array in arrays], dtype=np.float32)


def _places(arrays: tuple[Any, ...], start: int) -> list[tuple[slice, tuple[int, ...], np.dtype]]:
    bounds = pairwise(accumulate((array.size for array in arrays), initial=start))
    return [(slice(*ends), a.shape, a.dtype) for ends, a in zip(bounds, arrays, strict=True)]


def _unpacked(flat: np.ndarray, places: list[Any]) -> list[Any]:
    rows = flat.shape[:-1]
    return [flat[..., at].reshape(rows + shape).astype(kind)[()] for at, shape, kind in places]
