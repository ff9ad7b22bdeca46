"""A system's reset and step, compiled so that few arrays pass in and out.

Episodes and states stay packed on the device, and all that the agent is told is one array.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array

from kerbline.adapters.gymnasium.forms import form_of
from kerbline.adapters.gymnasium.kernel import as_one_kernel
from kerbline.adapters.gymnasium.system import System
from kerbline.learn.packing import Layout, pack


class Told(NamedTuple):
    observation: Any
    reward: Any
    info: dict[str, Any]


class PackedEpisode(NamedTuple):
    words: Array
    keys: Any  # the episode's random keys, which are not numbers


class Compiled:
    """`drawn` is what the system's `draw` gives. Unless there are `many`, it holds one episode."""

    def __init__(self, system: System, flat: bool, many: bool, drawn: tuple[Any, Any]) -> None:
        self._system, self._form = system, form_of(system, flat)
        shared, episode = drawn[0], jax.eval_shape(_first, drawn[1])
        state = jax.eval_shape(system.reset, shared, episode)
        numbers = self._form.checked(self._form.action_space().sample())
        self.example = jax.eval_shape(self._advance, shared, episode, state, numbers)[1]
        self.told, self.states = Layout(self.example), Layout(state)
        self._episodes = Layout(eqx.filter(episode, _is_key, inverse=True))
        if many:
            self.reset = jax.jit(jax.vmap(self._reset, (None, 0)))
            self.step: Any = jax.jit(jax.vmap(self._step, (None, 0, 0, 0)))
        else:
            self.reset = jax.jit(lambda shared, episodes: self._reset(shared, _first(episodes)))
            *packed, _ = self.reset.eval_shape(*drawn)
            self.step = as_one_kernel(self._step, shared, *packed, numbers)

    def __deepcopy__(self, _: Any) -> "Compiled":
        """A copy of an environment, as a planner makes, shares the code."""
        return self

    def episode(self, packed: PackedEpisode) -> Any:
        return eqx.combine(self._episodes.unpack(packed.words), packed.keys)

    def _reset(self, shared: Any, episode: Any) -> tuple[PackedEpisode, Array, Array]:
        state = self._system.reset(shared, episode)
        zeros = jax.tree.map(jnp.zeros_like, self.example)
        told = zeros._replace(observation=self._form.observe(state.seen))
        keys, arrays = eqx.partition(episode, _is_key)
        return PackedEpisode(pack(arrays), keys), pack(state), pack(told)

    def _step(
        self, shared: Any, episode: PackedEpisode, state: Array, numbers: Array
    ) -> tuple[Array, Array]:
        after, told = self._advance(
            shared, self.episode(episode), self.states.unpack(state), numbers
        )
        return pack(after), pack(told)

    def _advance(self, shared: Any, episode: Any, state: Any, numbers: Array) -> tuple[Any, Told]:
        action = self._form.decode(state.seen, numbers)
        after, reward, info = self._system.step(shared, episode, state, action)
        return after, Told(self._form.observe(after.seen), reward, info)


def compiled(system: System, flat: bool, many: bool, drawn: tuple[Any, Any]) -> Compiled:
    """Environments with the same settings and shapes share their code."""
    leaves, structure = jax.tree.flatten(jax.eval_shape(lambda same: same, drawn))
    return _cached(system, flat, many, structure, *leaves)


@lru_cache(maxsize=16)
def _cached(system: System, flat: bool, many: bool, structure: Any, *shapes: Any) -> Compiled:
    return Compiled(system, flat, many, structure.unflatten(shapes))


def _first(episodes: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[0], episodes)


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
