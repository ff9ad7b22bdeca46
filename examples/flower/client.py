"""Each client fits a linear model to its own samples. A malicious one sends the opposite change."""

import numpy as np
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

TRUTH = np.linspace(-1, 1, 20)

app = ClientApp()


def samples(seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(200, TRUTH.size))
    return inputs, inputs @ TRUTH + rng.normal(scale=0.1, size=len(inputs))


@app.train()
def train(message: Message, context: Context) -> Message:
    client = int(context.node_config["client"])
    inputs, targets = samples(client)
    (received,) = message.content["arrays"].to_numpy_ndarrays()
    weights = received
    for _ in range(10):
        weights = weights - 0.1 * inputs.T @ (inputs @ weights - targets) / len(inputs)
    if context.node_config["malicious"]:
        weights = received - (weights - received)
    metrics = MetricRecord({"num-examples": len(inputs), "client": client})
    reply = RecordDict({"arrays": ArrayRecord([weights]), "metrics": metrics})
    return Message(reply, reply_to=message)
