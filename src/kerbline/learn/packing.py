"""Many small arrays as one, since each costs microseconds to pass to or from compiled code."""

from itertools import accumulate
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PyTree


def pack(tree: PyTree) -> Int[Array, "words"]:
    """Floats keep their bits, so nothing is rounded."""
    return jnp.concatenate([_words(leaf).ravel() for leaf in jax.tree.leaves(tree)])


class Layout:
    """Undoes `pack` for trees shaped like the example, with NumPy or JAX and any leading axes."""

    def __init__(self, example: PyTree) -> None:
        leaves, self._structure = jax.tree.flatten(example)
        ends = accumulate(leaf.size for leaf in leaves)
        self._parts = [
            (leaf.dtype.kind, (..., slice(end - leaf.size, end) if leaf.ndim else end - 1))
            for leaf, end in zip(leaves, ends, strict=True)
        ]
        self._tables = [(n, leaf.shape) for n, leaf in enumerate(leaves) if leaf.ndim > 1]

    def unpack(self, words: Any) -> PyTree:
        kinds = {"i": words, "f": words.view("float32"), "b": words.astype(bool)}
        leaves = [kinds[kind][part] for kind, part in self._parts]
        for number, shape in self._tables:
            leaves[number] = leaves[number].reshape(words.shape[:-1] + shape)
        return jax.tree.unflatten(self._structure, leaves)


def _words(leaf: Array) -> Array:
    return leaf.astype("float32").view("int32") if leaf.dtype.kind == "f" else leaf.astype("int32")
