"""Multi-head graph attention over each node's nearest neighbours (Velickovic et al., 2018)."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray


class Graph(NamedTuple):
    """Row 0 is each node itself, so that a node with no neighbours still attends to something."""

    neighbours: Int[Array, "edges nodes"]
    present: Bool[Array, "edges nodes"]


def nearest_neighbours(xy: Float[Array, "nodes 2"], active: Bool[Array, "nodes"], k: int) -> Graph:
    """Join each active node to its `k` nearest active nodes, or as many as there are."""
    nodes = jnp.arange(len(xy))
    x, y = xy.T
    squared = (x[:, None] - x[None]) ** 2 + (y[:, None] - y[None]) ** 2
    allowed = active[:, None] & active[None] & (nodes[:, None] != nodes[None])
    closeness, nearest = jax.lax.top_k(jnp.where(allowed, -squared, -jnp.inf), min(k, len(xy)))
    # The narrowest integers will do, and a replay holds many graphs.
    return Graph(
        jnp.concatenate([nodes[None], nearest.T]).astype(np.min_scalar_type(-len(xy) - 1)),
        jnp.concatenate([jnp.ones((1, len(xy)), bool), jnp.isfinite(closeness.T)]),
    )


class GraphAttention(eqx.Module):
    """One layer, with a residual connection."""

    project: eqx.nn.Linear
    score: Float[Array, "2 heads head_width"]
    dropout: float = eqx.field(static=True)

    def __init__(self, width: int, heads: int, dropout: float = 0.0, *, key: PRNGKeyArray) -> None:
        project_key, score_key = jax.random.split(key)
        self.project = eqx.nn.Linear(width, width, use_bias=False, key=project_key)
        self.score = (
            jax.random.normal(score_key, (2, heads, width // heads)) * (heads / width) ** 0.5
        )
        self.dropout = dropout

    def __call__(
        self, nodes: Float[Array, "nodes width"], graph: Graph, *, key: PRNGKeyArray | None = None
    ) -> tuple[Float[Array, "nodes width"], Float[Array, "edges nodes heads"]]:
        """New embeddings and the attention weights. Dropout needs a key."""
        messages, own, other = self._speak(nodes)
        near = graph.neighbours
        return self._listen(nodes, own[None] + other[near], messages[near], graph.present, key)

    def around_first(
        self, nodes: Float[Array, "nodes width"], present: Bool[Array, "nodes"]
    ) -> tuple[Float[Array, "width"], Float[Array, "nodes heads"]]:
        """The same for the first node alone, joined to all that are present. It needs no gather."""
        messages, own, other = self._speak(nodes)
        return self._listen(nodes[0], own[:1] + other, messages, present, None)

    def _speak(self, nodes: Array) -> tuple[Array, Array, Array]:
        messages = jax.vmap(self.project)(nodes).reshape(len(nodes), *self.score.shape[1:])
        own, other = jnp.einsum("shd,nhd->snh", self.score, messages)
        return messages, own, other

    def _listen(
        self, nodes: Array, scores: Array, messages: Array, present: Array, key: PRNGKeyArray | None
    ) -> tuple[Array, Array]:
        """The first axis of `scores`, `messages` and `present` runs over a node's edges."""
        scores = jnp.where(present[..., None], jax.nn.leaky_relu(scores, 0.2), -1e9)
        weights = jax.nn.softmax(scores, axis=0)
        kept = eqx.nn.Dropout(self.dropout)(weights, key=key, inference=key is None)
        gathered = (kept[..., None] * messages).sum(axis=0)
        return nodes + jax.nn.leaky_relu(gathered.reshape(nodes.shape), 0.2), weights
