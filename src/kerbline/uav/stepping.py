"""One episode, stepped from Python, with one array in and one out of each compiled call."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Int

from kerbline.learn import compiling
from kerbline.learn.packing import Layout, pack
from kerbline.uav import env, evaluation
from kerbline.uav.config import Scenario
from kerbline.uav.env import Action, Episode, Observation
from kerbline.uav.evaluation import Now, Slots
from kerbline.world.fleet import Fleet


class Stepper:
    def __init__(self, scenario: Scenario, fleet: Fleet, episode: Episode, guarded: bool) -> None:
        world, structure = jax.tree.flatten(jax.device_put((scenario, fleet, episode)))
        self._step = partial(_step, structure, guarded, world)
        start, packed = _jitted_start(scenario, fleet, episode)
        self._layout, self._blank = Layout(start), start[1]
        self._results = [np.array(packed)]

    def seen(self) -> Observation:
        """New arrays, which the caller may keep or change."""
        (_, seen), _ = self._layout.unpack(self._results[-1].copy())
        return Observation(*(field[()] for field in seen))

    def step(self, action: Action) -> None:
        numbers = np.concatenate(action, axis=None, dtype=np.float32)
        words = np.concatenate([self._results[-1], numbers.view(np.int32)])
        self._results.append(np.array(self._step(words)))

    def records(self) -> Slots:
        _, slots = self._layout.unpack(np.stack(self._results[1:]))
        return jax.tree.map(lambda field, blank: field.astype(blank.dtype), slots, self._blank)


def _start(scenario: Scenario, fleet: Fleet, episode: Episode) -> tuple[Now, Slots]:
    """Shaped like the result of a slot, with a blank record."""
    now = env.reset(scenario, fleet, episode)
    _, record = evaluation.enact(scenario, fleet, episode, False, now, _idle(scenario))
    return now, jax.tree.map(jnp.zeros_like, record)


@compiling.jit
def _jitted_start(*world: Any) -> tuple[tuple[Now, Slots], Int[Array, "words"]]:
    start = _start(*world)
    return start, pack(start)


@partial(compiling.jit, static_argnums=(0, 1))
def _step(
    structure: Any, guarded: bool, world: list[Array], words: Int[Any, "result+action"]
) -> Int[Array, "words"]:
    scenario, fleet, episode = jax.tree.unflatten(structure, world)
    idle, unravel = ravel_pytree(_idle(scenario))
    (now, _), numbers = Layout((_start(scenario, fleet, episode), idle)).unpack(words)
    action = unravel(numbers)
    return pack(evaluation.enact(scenario, fleet, episode, guarded, now, action))


def _idle(scenario: Scenario) -> Action:
    nothing = jnp.zeros(scenario.traffic.vehicles)
    return Action(nothing, nothing, jnp.zeros((), int), jnp.zeros(()))
