"""The task encoder (eqs. 29-33) and the actors built on it."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from kerbline.learn.gat import Graph, GraphAttention
from kerbline.learn.layers import Dense, Head
from kerbline.uav.config import Network
from kerbline.uav.features import SYSTEM_FEATURES, TASK_FEATURES, Choice, Queues, View

# Added to the count in the mean of eq. 32, so that the mean also tells few tasks from many.
POOLING_PRIOR = 4.0


class Encoder(eqx.Module):
    embed_task: Dense
    embed_system: Dense
    attention: list[GraphAttention]

    def __init__(self, network: Network, attend: bool, *, key: PRNGKeyArray) -> None:
        task_key, system_key, *keys = jax.random.split(key, 2 + network.layers * attend)
        self.embed_task = Dense(TASK_FEATURES, network.width, 2**0.5, key=task_key)
        self.embed_system = Dense(SYSTEM_FEATURES, network.width, key=system_key)
        self.attention = [
            GraphAttention(network.width, network.heads, network.dropout, key=key) for key in keys
        ]

    def __call__(
        self, queues: Queues, graph: Graph | None, *, key: PRNGKeyArray | None = None
    ) -> tuple[Float[Array, "seats width"], Float[Array, "summary"]]:
        """Each task's embedding, and the summary of eq. 33."""
        tasks = jax.nn.relu(self.embed_task(queues.tasks) + self.embed_system(queues.system)[None])
        for depth, layer in enumerate(self.attention):
            assert graph is not None
            tasks, _ = layer(
                tasks, graph, key=None if key is None else jax.random.fold_in(key, depth)
            )
        weights = queues.viable / (queues.viable.sum() + POOLING_PRIOR)
        return tasks, jnp.concatenate([(weights[:, None] * tasks).sum(axis=0), queues.system])


class TaskNetwork(eqx.Module):
    """Outputs for each task and for the system, whatever the number and order of the seats."""

    encoder: Encoder
    context: Dense
    task_head: Head
    system_head: Head

    def __init__(
        self, network: Network, attend: bool, per_task: int, overall: int, *, key: PRNGKeyArray
    ) -> None:
        keys = jax.random.split(key, 4)
        summary = network.width + SYSTEM_FEATURES
        self.encoder = Encoder(network, attend, key=keys[0])
        self.context = Dense(summary, network.hidden[0], key=keys[1])
        self.task_head = Head(network.width, network.hidden, per_task, key=keys[2])
        self.system_head = Head(summary, network.hidden, overall, key=keys[3])

    def __call__(
        self, queues: Queues, graph: Graph | None, *, key: PRNGKeyArray | None = None
    ) -> tuple[Float[Array, "per_task seats"], Float[Array, "overall"]]:
        tasks, summary = self.encoder(queues, graph, key=key)
        return self.task_head(tasks, self.context(summary)[None]).T, self.system_head(summary)


class TaskActor(eqx.Module):
    """One head, shared by every task."""

    network: TaskNetwork

    def __init__(self, network: Network, attend: bool, sites: int, *, key: PRNGKeyArray) -> None:
        self.network = TaskNetwork(network, attend, 2, 1 + sites, key=key)

    def __call__(self, view: View, *, key: PRNGKeyArray | None) -> Float[Array, "actions"]:
        (priority, split), overall = self.network(view.queues, view.graph, key=key)
        return Choice(priority, split, overall[0], overall[1:]).pack()


class FlatActor(eqx.Module):
    """The paper's actors: one perceptron, tied to a number of seats.

    It reads the pooled summary or, with no encoder, all tasks' features in a row. Tasks are put in
    order of deadline, since an output tied to a seat's number could learn very little.
    """

    encoder: Encoder | None
    head: Head

    def __init__(
        self, network: Network, attend: bool, sites: int, seats: int, *, key: PRNGKeyArray
    ) -> None:
        encoder_key, head_key = jax.random.split(key)
        self.encoder = Encoder(network, attend, key=encoder_key) if attend else None
        inputs = SYSTEM_FEATURES + (network.width if attend else seats * TASK_FEATURES)
        self.head = Head(inputs, network.flat_hidden, 2 * seats + 1 + sites, key=head_key)

    def __call__(self, view: View, *, key: PRNGKeyArray | None) -> Float[Array, "actions"]:
        if self.encoder is None:
            inputs = view.by_deadline()
        else:
            _, inputs = self.encoder(view.queues, view.graph, key=key)
        return Choice.unpack(self.head(inputs), len(view.seen.stage)).by_seat(view).pack()
