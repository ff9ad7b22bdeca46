"""Wall time and peak memory of federated runs, each from its command to its end.

python benchmarks/federated.py flower APOLLOSCAPE    FedAvg, here and in Flower's simulation
python benchmarks/federated.py ledger APOLLOSCAPE    200 vehicles on the DAG

Flower's side needs `pip install "flwr[simulation]"`. Ray probes the network, so run it with none:
unshare -n sh -c 'ip link set lo up && python benchmarks/federated.py flower APOLLOSCAPE'
"""

import json
import sys
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import measuring
import numpy as np

from kerbline.experiment import spec
from kerbline.federated import examples
from kerbline.federated.assembly import assemble
from kerbline.federated.preparation import set_up

QUIET = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}
# As `kerbline run` sets it. Flower gains from it too.
JAX = {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0", "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0"}


def everyone(vehicles: int, trace: str) -> dict:
    """100 rounds in which all vehicles are in range and take part, as all do in Flower."""
    return {
        "traffic.trace": trace,
        "traffic.vehicles": vehicles,
        "federation.rounds": 100,
        "federation.per_round": vehicles,
        "rsu.range_m": 1000,
        "selection.radius_m": 1000,
    }


def whole_command(method: str, settings: dict, folder: Path) -> measuring.Usage:
    options = "--methods", method, "--seeds", 1, *measuring.as_options(settings)
    return measuring.run("federated", *options, folder=folder)


def only_train(trace: str, folder: Path) -> None:
    study = spec.load("federated", everyone(90, trace)).points[0].study
    assemble(set_up(study, ("fedavg",), [0])[0], "fedavg", 0, folder).run(lambda: None)


def against_flower(trace: str, folder: Path) -> None:
    """Flower gets its windows ready-made, and only trains."""
    settings, ours = everyone(90, trace), {}
    python = partial(measuring.python, variables=QUIET | JAX)
    for state in ("cold", "warm"):
        ours[f"training, {state}"] = python(__file__, "train", trace, cache=folder / "training")
        ours[f"whole command, {state}"] = whole_command("fedavg", settings, folder)
    setup = set_up(spec.load("federated", settings).points[0].study, ("fedavg",), [0])[0]
    windows = examples.training(setup)
    for vehicle, own in enumerate(setup.shards):
        np.savez(folder / f"{vehicle}.npz", *windows.take(own))
    peer = Path(__file__).with_name("flower_peer.py")
    theirs = python(peer, folder, json.dumps(settings), cache=folder / "flower")
    print(f"Flower: {theirs.wall_s:.1f} s")
    for name, used in ours.items():
        print(f"Kerbline, {name}: {used}; {theirs.wall_s / used.wall_s:.1f} times as fast")


def with_the_ledger(trace: str, folder: Path) -> None:
    print("200 vehicles, cold:", whole_command("reputation", everyone(200, trace), folder))
    study = (
        spec.load("federated", {"traffic.trace": trace, "federation.rounds": 600}).points[0].study
    )
    federation, marks = assemble(set_up(study, ("fedavg",), [0])[0], "reputation", 0, folder), []
    federation.run(lambda: marks.append((federation.spent, time.process_time())))
    for (first, began_s), (last, ended_s) in pairwise(marks[10 :: len(marks) // 4 - 3]):
        each_ms = 1e3 * (ended_s - began_s) / (last - first)
        print(f"updates {first} to {last}: {each_ms:.2f} CPU-ms each")


if __name__ == "__main__":
    benchmark = {"flower": against_flower, "ledger": with_the_ledger, "train": only_train}
    with TemporaryDirectory() as scratch:
        benchmark[sys.argv[1]](sys.argv[2], Path(scratch))
