"""The two forms of observations and actions: dicts of named arrays, and flat vectors."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Float

from kerbline.adapters.gymnasium.system import System
from kerbline.errors import InputError

LARGEST_FEATURE = 10.0
# Of each kind of dtype. Gymnasium warns of infinite bounds.
WIDEST = {"b": (0, 1), "i": (-1, np.iinfo(np.int32).max), "f": (-1e30, 1e30)}

Numbers = Float[np.ndarray, "*environments numbers"]


class FlatForm:
    def __init__(self, system: System) -> None:
        self._system, self._shape = system, (system.flat_actions,)

    def action_space(self) -> spaces.Space:
        return spaces.Box(-1, 1, self._shape)

    def observation_space(self, example: Any) -> spaces.Space:
        return spaces.Box(-LARGEST_FEATURE, LARGEST_FEATURE, example.shape)

    def observe(self, seen: Any) -> Float[Array, "features"]:
        return self._system.features(seen).clip(-LARGEST_FEATURE, LARGEST_FEATURE)

    def checked(self, action: Any, leading: tuple[int, ...] = ()) -> Numbers:
        return _finite(_numbers("The flat action", action, leading + self._shape))

    def decode(self, seen: Any, numbers: Array) -> Any:
        return self._system.decode(seen, numbers.clip(-1, 1))


class DictForm:
    """The system's own observation, with dotted names for the fields of its fields."""

    def __init__(self, system: System) -> None:
        fields = system.action_fields
        self._system, self._shapes = system, {name: fields[name].shape or () for name in fields}
        self._choices = {
            name: int(space.n)
            for name, space in fields.items()
            if isinstance(space, spaces.Discrete)
        }

    def action_space(self) -> spaces.Space:
        return spaces.Dict(self._system.action_fields)

    def observation_space(self, example: Any) -> spaces.Space:
        boxes: dict[str, spaces.Space] = {
            name: spaces.Box(*self._bounds(name, leaf), leaf.shape, leaf.dtype)
            for name, leaf in example.items()
        }
        return spaces.Dict(boxes)

    def observe(self, seen: Any) -> dict[str, Array]:
        named = {
            jax.tree_util.keystr(path, simple=True, separator="."): jnp.asarray(leaf)
            for path, leaf in jax.tree.leaves_with_path(seen)
        }
        return {
            name: leaf.clip(*self._bounds(name, leaf)) if leaf.dtype.kind == "f" else leaf
            for name, leaf in named.items()
        }

    def checked(self, action: Any, leading: tuple[int, ...] = ()) -> Numbers:
        if not isinstance(action, Mapping) or action.keys() != self._shapes.keys():
            given = list(action) if isinstance(action, Mapping) else type(action).__name__
            raise InputError(
                f"The action must be a dict with the keys {list(self._shapes)}, not {given}. "
                "For actions in one array, use flat=True."
            )
        parts = []
        for name, shape in self._shapes.items():
            numbers = _numbers(name, action[name], leading + shape)
            if name in self._choices:
                _check_index(name, numbers, self._choices[name])
            parts.append(numbers if shape else numbers[..., None])
        return _finite(np.concatenate(parts, axis=-1))

    def decode(self, seen: Any, numbers: Array) -> Any:
        fields = {}
        for name, shape in self._shapes.items():
            part, numbers = jnp.split(numbers, [math.prod(shape)])
            fields[name] = part.reshape(shape).astype(int if name in self._choices else float)
        return self._system.action(**fields)

    def _bounds(self, name: str, leaf: Array) -> tuple[float, float]:
        return self._system.bounds.get(name, WIDEST[leaf.dtype.kind])


def form_of(system: System, flat: bool) -> FlatForm | DictForm:
    return FlatForm(system) if flat else DictForm(system)


def _numbers(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray:
    try:
        numbers = np.array(given, np.float32)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, not this {type(given).__name__}.") from None
    if numbers.shape != shape:
        raise InputError(f"{name} must have the shape {shape}, not {numbers.shape}.")
    return numbers


def _finite(numbers: Numbers) -> Numbers:
    if np.count_nonzero(np.isfinite(numbers)) < numbers.size:
        raise InputError("The action holds NaN, None or an infinity.")
    return numbers


def _check_index(name: str, numbers: np.ndarray, choices: int) -> None:
    """Other values are clipped to their bounds, but an index has no nearest meaning."""
    for number in numbers.ravel().tolist():
        if not 0 <= number < choices or number % 1:
            raise InputError(
                f"{name} must be a whole number from 0 to {choices - 1}, not {number:g}."
            )
