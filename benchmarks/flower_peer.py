"""The peer of `federated.py flower`: the same model, data and local training, in Flower."""

import json
import os
import sys
from functools import cache
from pathlib import Path

import jax
import numpy as np
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from flwr.simulation import run_simulation

from kerbline.federated.config import Local, Network
from kerbline.federated.data.windows import Windows
from kerbline.federated.local import Learner, Lesson

LEARNER = Learner(Network(), Local())
_train = jax.jit(LEARNER.train_one)


@cache
def _shard(vehicle: int) -> Windows:
    return Windows(*np.load(Path(os.environ["SHARDS"], f"{vehicle}.npz")).values())


def train(message: Message, context: Context) -> Message:
    vehicle, number = context.node_config["partition-id"], message.content["config"]["server-round"]
    windows, (start,) = _shard(vehicle), message.content["arrays"].to_numpy_ndarrays()
    leaves, shape = jax.tree.flatten(LEARNER.new_optimiser)
    if "optimiser" in context.state:
        leaves = context.state["optimiser"].to_numpy_ndarrays()
    drawn = LEARNER.draw(np.arange(len(windows.pace_m)), np.random.default_rng([vehicle, number]))
    rate = LEARNER.rate((number - 1) / int(os.environ["ROUNDS"]))
    change, optimiser = _train(Lesson(start, shape.unflatten(leaves), windows.take(drawn), rate))
    context.state["optimiser"] = ArrayRecord(list(map(np.asarray, jax.tree.leaves(optimiser))))
    content = {
        "arrays": ArrayRecord([start + np.asarray(change)]),
        "metrics": MetricRecord({"num-examples": len(windows.pace_m)}),
    }
    return Message(RecordDict(content), reply_to=message)


def simulate(vehicles: int, rounds: int) -> None:
    client, server, aggregated = ClientApp(), ServerApp(), []
    client.train()(train)

    @server.main()
    def _serve(grid: Grid, _: Context) -> None:
        strategy = FedAvg(
            fraction_evaluate=0.0, min_train_nodes=vehicles, min_available_nodes=vehicles
        )
        first = ArrayRecord([LEARNER.untrained(jax.random.key(0, impl="philox4x32"))])
        result = strategy.start(grid, first, rounds)
        aggregated.extend(result.train_metrics_clientapp)

    # A worker for each core; Flower's default would give two cores to one.
    resources = {"client_resources": {"num_cpus": 1, "num_gpus": 0.0}}
    run_simulation(server, client, vehicles, backend_config=resources)
    if len(aggregated) < rounds:
        sys.exit(f"Flower aggregated only {len(aggregated)} of {rounds} rounds.")


if __name__ == "__main__":
    settings = json.loads(sys.argv[2])
    os.environ |= {
        "SHARDS": sys.argv[1],
        "ROUNDS": str(settings["federation.rounds"]),
        "PYTHONPATH": str(Path(__file__).parent),
    }
    # By its name, so that Ray's workers import this module and keep its compiled code and shards.
    import flower_peer

    flower_peer.simulate(settings["traffic.vehicles"], settings["federation.rounds"])
