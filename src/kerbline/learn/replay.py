"""A ring buffer of any pytree, for use inside compiled loops."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray, PyTree


class Replay(NamedTuple):
    items: PyTree
    cursor: Int[Array, ""]
    size: Int[Array, ""]


def empty(batch: PyTree, capacity: int) -> Replay:
    """Room for `capacity` items, rounded up to a whole number of batches shaped like `batch`."""
    rows = -(-capacity // _length(batch)) * _length(batch)
    items = jax.tree.map(lambda leaf: jnp.zeros((rows, *leaf.shape[1:]), leaf.dtype), batch)
    return Replay(items, jnp.zeros((), int), jnp.zeros((), int))


def add(replay: Replay, batch: PyTree) -> Replay:
    items = jax.tree.map(
        lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, replay.cursor, axis=0),
        replay.items,
        batch,
    )
    added, rows = _length(batch), _length(items)
    return Replay(items, (replay.cursor + added) % rows, jnp.minimum(replay.size + added, rows))


def sample(replay: Replay, count: int, *, key: PRNGKeyArray) -> PyTree:
    rows = jax.random.randint(key, (count,), 0, replay.size)
    return jax.tree.map(lambda leaf: leaf.at[rows].get(mode="promise_in_bounds"), replay.items)


def _length(batch: PyTree) -> int:
    return jax.tree.leaves(batch)[0].shape[0]
