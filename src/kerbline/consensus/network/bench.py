"""Throughput and latency of a new cluster on this host, with TLS and fsync on."""

import os
from itertools import repeat
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from time import monotonic

from kerbline.consensus.network.client import WINDOW, Client
from kerbline.consensus.network.local import LocalCluster

_IDLE_COMMITS = 50


def measure(
    count: int,
    payload_bytes: int = 1024,
    replicas: int = 4,
    window: int = WINDOW,
    parent: Path | None = None,
) -> dict[str, float]:
    """One client keeps `window` transactions on their way. It signs each one beforehand."""
    payload = os.urandom(payload_bytes)
    with (
        TemporaryDirectory(prefix="kerbline-", dir=parent) as folder,
        LocalCluster(Path(folder), replicas) as local,
    ):
        local.start()
        with Client(folder) as client:
            idle_s = [client.submit(payload).latency_s for _ in range(_IDLE_COMMITS)]
            signed = list(client.sign(repeat(payload, count)))
            start_s = monotonic()
            latencies_s = [each.latency_s for each in client.send(signed, window)]
            elapsed_s = monotonic() - start_s
    return {
        "tx_per_s": round(count / elapsed_s, 1),
        "latency_p50_s": round(median(latencies_s), 4),
        "latency_p99_s": round(quantiles(latencies_s, n=100, method="inclusive")[-1], 4),
        "idle_latency_p50_s": round(median(idle_s), 4),
        "transactions": count,
    }
