"""Wall time and peak memory of federated runs, each from its command to its end.

python benchmarks/federated.py flower APOLLOSCAPE    FedAvg, here and in Flower's simulation
python benchmarks/federated.py ledger APOLLOSCAPE    200 vehicles on the DAG

Flower's side needs `pip install "flwr[simulation]"`. Ray probes the network, so run it with none:
unshare -n sh -c 'ip link set lo up && python benchmarks/federated.py flower APOLLOSCAPE'
"""

import json
import os
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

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
# As `kerbline run` sets it, for both sides.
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


def timed(name: str, command: list[str], cache: Path) -> float:
    environment = os.environ | QUIET | JAX | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *command], env=environment, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed.")
    seconds = time.perf_counter() - started
    print(f"{name}: {seconds:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB in its largest process")
    return seconds


def our_command(method: str, settings: dict, out: Path) -> list[str]:
    options = [f"--set={key}={value}" for key, value in settings.items()]
    return [
        "-m",
        "kerbline",
        "run",
        "federated",
        f"--methods={method}",
        "--seeds=1",
        f"--out={out}",
        *options,
    ]


def only_train(trace: str, folder: Path) -> None:
    study = spec.load("federated", everyone(90, trace)).points[0].study
    assemble(set_up(study, ("fedavg",), [0])[0], "fedavg", 0, folder).run(lambda: None)


def against_flower(trace: str, folder: Path) -> None:
    """Flower gets its windows ready-made, and only trains."""
    settings, ours = everyone(90, trace), {}
    for cache in ("cold", "warm"):
        commands = {
            "training": [__file__, "train", trace],
            "whole command": our_command("fedavg", settings, folder / cache),
        }
        for what, command in commands.items():
            name = f"Kerbline, {what}, {cache}"
            ours[name] = timed(name, command, folder / what)
    setup = set_up(spec.load("federated", settings).points[0].study, ("fedavg",), [0])[0]
    windows = examples.training(setup)
    for vehicle, own in enumerate(setup.shards):
        np.savez(folder / f"{vehicle}.npz", *windows.take(own))
    peer = str(Path(__file__).with_name("flower_peer.py"))
    theirs = timed("Flower", [peer, str(folder), json.dumps(settings)], folder / "flower")
    for name, seconds in ours.items():
        print(f"{name}: {theirs / seconds:.1f} times as fast")


def with_the_ledger(trace: str, folder: Path) -> None:
    settings = everyone(200, trace)
    timed(
        "200 vehicles, cold", our_command("reputation", settings, folder / "run"), folder / "cache"
    )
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
