"""A whole cluster on this host, as child processes, for benchmarks and tests."""

import socket
import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from random import SystemRandom
from subprocess import PIPE, Popen, TimeoutExpired
from typing import Self

from kerbline.consensus.network.cluster import LOOPBACK, Cluster
from kerbline.ledger.store import LedgerError


class LocalCluster:
    """Makes a new cluster in `folder`. Leaving the `with` block ends every replica it started."""

    def __init__(self, folder: Path, replicas: int = 4) -> None:
        self.cluster = Cluster.create(folder, replicas, _free_ports(replicas))
        self.processes: dict[int, Popen[str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, indices: Iterable[int] | None = None) -> None:
        """Returns when they are listening."""
        starting = list(range(len(self.cluster.layout.replicas)) if indices is None else indices)
        command = [sys.executable, "-m", "kerbline", "ledger", "node", str(self.cluster.folder)]
        for index in starting:
            self.processes[index] = Popen([*command, "--id", str(index)], stderr=PIPE, text=True)
        for index in starting:
            stderr = self.processes[index].stderr
            if stderr and "is listening" not in (said := stderr.readline()):
                raise LedgerError(f"Replica {index} did not start: {said.strip()}")

    def kill(self, index: int) -> str:
        """SIGKILL. Returns what the replica wrote to stderr since it started."""
        process = self.processes.pop(index)
        process.kill()
        return process.communicate()[1]

    def stop(self) -> str:
        for process in self.processes.values():
            process.terminate()
        for process in self.processes.values():
            with suppress(TimeoutExpired):
                process.wait(10)
        return "".join(map(self.kill, list(self.processes)))


def _free_ports(count: int) -> int:
    """The first of some free ports in a row, below those that outgoing connections take."""
    for first in SystemRandom().sample(range(10_000, 32_000), 100):
        with suppress(OSError), ExitStack() as held:
            for port in range(first, first + count):
                held.enter_context(socket.create_server((LOOPBACK, port)))
            return first
    raise LedgerError(f"There are not {count} free ports in a row on {LOOPBACK}.")
