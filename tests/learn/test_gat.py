import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import key
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from kerbline.learn.gat import GraphAttention, nearest_neighbours

LAYER = GraphAttention(8, 2, dropout=0.5, key=key())


def random_nodes(seed):
    rng = np.random.default_rng(seed)
    xy, nodes = rng.random((12, 2), np.float32), rng.standard_normal((12, 8), np.float32)
    return xy, rng.random(12) < rng.random(), nodes


def leaky(values):
    return np.where(values > 0, values, 0.2 * values)


@given(st.integers(0, 10_000))
def test_neighbours_are_those_of_a_kd_tree(seed):
    xy, active, _ = random_nodes(seed)
    neighbours, present = jax.device_get(nearest_neighbours(xy, active, 5))
    members = np.flatnonzero(active)
    for node in range(12):
        expected = [node]
        if active[node]:
            expected = members[
                KDTree(xy[members]).query(xy[node], range(1, min(6, len(members)) + 1))[1]
            ]
        assert neighbours[present[:, node], node].tolist() == list(expected)


@given(st.integers(0, 10_000))
def test_the_layer_computes_equations_29_to_31(seed):
    xy, active, nodes = random_nodes(seed)
    graph = jax.device_get(nearest_neighbours(xy, active, 3))
    embeddings, weights = jax.device_get(LAYER(jnp.asarray(nodes), graph))
    projected = (nodes @ np.asarray(LAYER.project.weight).T).reshape(12, 2, 4)
    for node in range(12):
        near = graph.neighbours[graph.present[:, node], node]
        for head in range(2):
            own, vector = projected[node, head], np.asarray(LAYER.score)[:, head].ravel()
            scores = np.exp(leaky(np.array([vector @ [*own, *projected[j, head]] for j in near])))
            alpha, part = scores / scores.sum(), slice(4 * head, 4 * head + 4)
            expected = nodes[node, part] + leaky(alpha @ projected[near, head])
            assert weights[graph.present[:, node], node, head] == pytest.approx(alpha, abs=1e-5)
            assert embeddings[node, part] == pytest.approx(expected, abs=1e-5)


def test_dropout_acts_only_with_a_key():
    xy, _, nodes = random_nodes(0)
    graph, nodes = nearest_neighbours(xy, np.ones(12, bool), 3), jnp.asarray(nodes)
    assert not np.allclose(LAYER(nodes, graph)[0], LAYER(nodes, graph, key=key())[0])
