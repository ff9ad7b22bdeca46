"""The ledger's long proofs and its figures: `python benchmarks/ledger.py --help`."""

import os
import sys
import time
import timeit
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count, repeat
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event

import typer

from kerbline.consensus.network import bench
from kerbline.consensus.network.client import Client
from kerbline.consensus.network.local import LocalCluster
from kerbline.consensus.simulate import Conditions, measure
from kerbline.consensus.twins import violation
from kerbline.ledger.signing import Signer, verify

app = typer.Typer(add_completion=False)


@app.command()
def twins(scenarios: int = 100_000, first: int = 0) -> None:
    """Twins scenarios, by seed. Fails if any is unsafe or stays stuck."""
    found = {seed: what for seed in range(first, first + scenarios) if (what := violation(seed))}
    print(f"{scenarios:,} scenarios, {len(found)} violations, {time.process_time():.0f} CPU s")
    if found:
        sys.exit(str(found))


@app.command()
def crashes(cycles: int = 100, seed: int = 0) -> None:
    """SIGKILL under load. Every receipt must stand on every replica, and nothing be there twice."""
    random, stop, killed = Random(seed), Event(), Counter()
    with _running() as (local, client), ThreadPoolExecutor(1) as pool:
        load = pool.submit(_load, client, stop)
        try:
            for _ in range(cycles):
                time.sleep(random.uniform(0.05, 0.5))
                leader = _leader(client)
                choices = [leader], [random.randrange(4)], random.sample(range(4), 2), range(4)
                (victims,) = random.choices(choices, weights=(9, 7, 3, 1))
                for index in victims:
                    assert local.kill(index) == ""
                killed.update(["leader"] * (leader in victims) + ["no quorum"] * (len(victims) > 1))
                time.sleep(random.uniform(0, 1))
                local.start(victims)
        finally:
            stop.set()
        acknowledged = load.result()
        patience_s = time.monotonic() + 60
        while {each and each.transactions for each in client.status()} != {len(acknowledged)}:
            assert time.monotonic() < patience_s, (len(acknowledged), client.status())
            time.sleep(0.1)
        assert local.stop() == ""
        assert sorted(local.cluster.read()) == sorted(acknowledged)
        print(f"{cycles} cycles, {dict(killed)}: none lost or repeated of", local.cluster.verify())


@app.command()
def ceiling(transactions: int = 60_000, replicas: int = 4) -> None:
    """Throughput, against what these cores could do if replicas only checked the signatures."""
    signer, payload = Signer(), os.urandom(1024)
    check = partial(verify, signer.public, payload, signer.sign(payload))
    check_s = min(timeit.repeat(check, number=2000, repeat=5)) / 2000
    most = len(os.sched_getaffinity(0)) / (replicas * check_s)
    found = bench.measure(transactions, len(payload), replicas)
    print(found)
    print(f"A check takes {check_s * 1e6:.0f} us: {found['tx_per_s'] / most:.0%} of {most:,.0f}")


@app.command()
def failover(trials: int = 10) -> None:
    """From the leader's SIGKILL to the next receipt."""
    gaps_s = []
    with _running() as (local, client):
        for _ in range(trials):
            client.submit("before")
            local.kill(leader := _leader(client))
            gaps_s.append(client.submit("after").latency_s)
            local.start([leader])
            time.sleep(0.5)
    print(f"median {median(gaps_s):.2f} s, worst {max(gaps_s):.2f} s")


@app.command()
def memory(transactions: int = 500_000, steps: int = 10) -> None:
    """Each replica's memory as the chain grows, and the CPU time of all five processes (Linux)."""
    each, payload = transactions // steps, os.urandom(1024)
    with _running() as (local, client):
        pids = [process.pid for process in local.processes.values()]
        for step in range(1, steps + 1):
            start_s, before_s = time.monotonic(), _cpu_s(pids)
            for _ in client.send(client.sign(repeat(payload, each))):
                pass
            rate, cpu_us = (
                each / (time.monotonic() - start_s),
                (_cpu_s(pids) - before_s) / each * 1e6,
            )
            resident_mb = [int(_stat(pid)[23]) * os.sysconf("SC_PAGESIZE") >> 20 for pid in pids]
            print(
                f"{step * each:9,} {resident_mb} MiB {rate:6.0f} a second {cpu_us:4.0f} us",
                flush=True,
            )


@app.command()
def scaling() -> None:
    """One block of 100 transactions of 1 KB, among cars parked 5 m apart in rows of 10."""
    import jax.numpy as jnp

    from kerbline.world import radio
    from kerbline.world.config import Radio

    for replicas in (4, 10, 25, 50, 100):
        xy_m = 5.0 * jnp.stack(jnp.divmod(jnp.arange(replicas), 10), axis=-1)
        squared_m2 = jnp.maximum(((xy_m[:, None] - xy_m[None]) ** 2).sum(-1), 1)
        snr = radio.signal_to_noise(Radio(), radio.free_space_gain(Radio(), squared_m2), 23, 10e6)
        links = Conditions(rate_bit_s=radio.shannon_rate(snr, 10e6))
        print(replicas, *measure(replicas, [[bytes(1024)] * 100], links))


@contextmanager
def _running() -> Iterator[tuple[LocalCluster, Client]]:
    with TemporaryDirectory(prefix="kerbline-") as folder, LocalCluster(Path(folder)) as local:
        local.start()
        with Client(folder, timeout_s=60) as client:
            yield local, client


def _load(client: Client, stop: Event) -> list[tuple[int, bytes]]:
    acknowledged, numbers = [], count()
    while not stop.wait(0.01):
        payloads = [b"%d" % next(numbers) for _ in range(20)]
        acknowledged += [
            (each.block, payloads[each.number]) for each in client.submit_all(payloads)
        ]
    return acknowledged


def _leader(client: Client) -> int:
    while not (answers := [each for each in client.status() if each]):
        time.sleep(0.1)
    return max(answers, key=lambda each: each.view).leader


def _stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().split()


def _cpu_s(pids: list[int]) -> float:
    ticks = sum(int(field) for pid in pids for field in _stat(pid)[13:15])
    return time.process_time() + ticks / os.sysconf("SC_CLK_TCK")


if __name__ == "__main__":
    app()
