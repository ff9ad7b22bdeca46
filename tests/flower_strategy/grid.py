"""A Flower federation in one process, with no network."""

from flwr.app import Array, ArrayRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.supercore.task_identity import TaskIdentity

TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1


def record(arrays):
    return ArrayRecord({key: Array(array) for key, array in arrays.items()})


def arrays_of(record):
    return {key: array.numpy() for key, array in record.items()}


def reply(arrays, examples=100, **metrics):
    metrics = MetricRecord({"num-examples": examples, **metrics})
    return RecordDict({"arrays": record(arrays), "metrics": metrics})


class LocalGrid(Grid):
    """Each client maps the model's arrays to the content of its reply, or to an Error."""

    set_run = run = create_message = push_messages = pull_messages = None

    def __init__(self, clients):
        self.clients = dict(enumerate(clients))

    def get_node_ids(self):
        return list(self.clients)

    def send_and_receive(self, messages, *, timeout=None):
        return [
            Message(
                self.clients[m.metadata.dst_node_id](arrays_of(m.content["arrays"])), reply_to=m
            )
            for m in sorted(messages, key=lambda message: message.metadata.dst_node_id)
        ]
