"""Kerbline's TD3 beside those of Stable-Baselines3 and SBX, on the UAV environment.

python benchmarks/td3_peers.py updates    updates a second, with the same networks and batch
python benchmarks/td3_peers.py quality    how soon gat-ctd3 reaches the peers' best on-time rate

Each contender has a process of its own. The peers are listed in benchmarks/requirements.txt.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

PEERS = {"sb3": "Stable-Baselines3", "sbx": "SBX"}
# Hidden layers and batch: Kerbline's defaults, then SBX's, then those of Stable-Baselines3.
SIZES = [((256, 128), 64), ((256, 256), 256), ((400, 300), 256)]
CORES = sorted(os.sched_getaffinity(0))

CALL = """
import importlib, json, os, sys
module, function, cores, keywords = json.loads(sys.argv[1])
os.sched_setaffinity(0, cores)
print(json.dumps(getattr(importlib.import_module(module), function)(**keywords)))
"""


def call(module: str, function: str, cores: list[int], cache: str, **keywords: Any) -> Any:
    """In a new process on those cores, with that folder as its compilation cache."""
    done = subprocess.run(
        [sys.executable, "-c", CALL, json.dumps([module, function, cores, keywords])],
        cwd=Path(__file__).parent,
        env=os.environ | {"JAX_COMPILATION_CACHE_DIR": cache},
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])


def updates(seconds: float, clock: str) -> None:
    def rates(module: str, **keywords: Any) -> list[dict[str, Any]]:
        with TemporaryDirectory() as cache:
            keywords |= {"sizes": SIZES, "seconds": seconds, "clock": clock}
            return call(module, "rates", CORES, cache, **keywords)

    found = {name: rates("td3_theirs", peer=peer) for peer, name in PEERS.items()}
    found["Kerbline"] = rates("td3_ours")
    rows = []
    for number, (hidden, batch) in enumerate(SIZES):
        runs = [(name, run) for name in found for run in found[name] if run["size"] == number]
        fastest_peer = max(run["per_s"] for name, run in runs if name in PEERS.values())
        rows += [
            [
                f"{' x '.join(map(str, hidden))}, batch {batch}",
                f"{name}, {run['how']}",
                f"{run['per_s']:,.0f}",
                f"{run['per_s'] / fastest_peer:.2f}",
                f"{run['start_s']:.1f}",
            ]
            for name, run in runs
        ]
    print(f"One update for each transition, on {len(CORES)} core(s), by {clock}.\n")
    headings = "Networks", "TD3", "Updates a second", "Over the faster peer"
    table([*headings, "Setting up and compiling (s)"], rows)


def quality(minutes: float, seed: int) -> None:
    def train(peer: str, core: int) -> dict[str, float]:
        with TemporaryDirectory() as cache:
            return call("td3_theirs", "best", [core], cache, peer=peer, minutes=minutes, seed=seed)

    with ThreadPoolExecutor(len(CORES)) as pool:
        found = dict(zip(PEERS.values(), pool.map(train, PEERS, CORES * 2), strict=True))
    target = max(result["on_time_rate"] for result in found.values())
    judge_from = 0
    with TemporaryDirectory() as cache:
        for state in ("cold", "warm"):
            keywords = {"target": target, "seed": seed, "judge_from": judge_from}
            ours = call("td3_ours", "reach", CORES[:1], cache, launched=time.time(), **keywords)
            found[f"gat-ctd3, {state} cache"] = ours
            judge_from = ours["updates"]  # the second run repeats the first
            if ours["on_time_rate"] < target:
                print(f"gat-ctd3 never reached {target:.3f}. Its best checkpoint is shown.")
                break
    print(f"One core each, seed {seed}. The peers trained for {minutes:g} minutes.\n")
    headings = "Learner", "On time", "Budget kept", "Mean power (W)", "Updates", "Reached at (s)"
    rows = (
        [
            name,
            f"{result['on_time_rate']:.3f}",
            f"{result['budget_kept_rate']:.2f}",
            f"{result['power_mean_w']:.0f}",
            f"{result['updates']:,}",
            f"{result['seconds']:.0f}",
            f"{result['seconds'] / (60 * minutes):.3f}",
        ]
        for name, result in found.items()
    )
    table([*headings, "Of the peers' time"], rows)


def table(headings: list[str], rows: Iterable[list[str]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(row)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = parser.add_subparsers(required=True)
    part = parts.add_parser("updates")
    part.add_argument("--seconds", type=float, default=3.0, help="of each measurement")
    part.add_argument("--clock", choices=["perf_counter", "process_time"], default="perf_counter")
    part.set_defaults(run=updates)
    part = parts.add_parser("quality")
    part.add_argument("--minutes", type=float, default=10.0, help="of each peer's training")
    part.add_argument("--seed", type=int, default=0)
    part.set_defaults(run=quality)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)


if __name__ == "__main__":
    main()
