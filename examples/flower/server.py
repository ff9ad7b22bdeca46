"""The server has a few samples of its own, and gives the strategy a model's loss on them."""

import numpy as np
from client import TRUTH, samples
from flwr.app import ArrayRecord, Context, MetricRecord, RecordDict
from flwr.serverapp import Grid, ServerApp

from kerbline.adapters.flower import ReputationStrategy

CLIENTS = 4
INPUTS, TARGETS = samples(seed=100)

app = ServerApp()


def loss(arrays: ArrayRecord) -> float:
    (weights,) = arrays.to_numpy_ndarrays()
    return float(np.mean((INPUTS @ weights - TARGETS) ** 2))


def senders(accepted: list[RecordDict], weighted_by: str) -> MetricRecord:
    return MetricRecord({"clients": [reply["metrics"]["client"] for reply in accepted]})


@app.main()
def main(grid: Grid, context: Context) -> None:
    strategy = ReputationStrategy(
        loss, min_train_nodes=CLIENTS, fraction_evaluate=0.0, train_metrics_aggr_fn=senders
    )
    first = ArrayRecord([np.zeros_like(TRUTH)])
    result = strategy.start(grid, first, num_rounds=2, timeout=120)
    for number, metrics in result.train_metrics_clientapp.items():
        accepted = sorted(metrics.get("clients", []))
        shut_out = [client for client in range(CLIENTS) if client not in accepted]
        print(f"Round {number}: accepted clients {accepted}, shut out {shut_out}")
    print(f"The loss fell from {loss(first):.3f} to {loss(result.arrays):.3f}")
