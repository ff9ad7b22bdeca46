"""A deterministic network for real replicas: link rates, delay, loss, partitions and CPU time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count
from math import inf
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kerbline.consensus import wire
from kerbline.consensus.chain import Commit
from kerbline.consensus.messages import Message
from kerbline.consensus.replica import EVERYONE, Replica
from kerbline.errors import InputError
from kerbline.ledger import signing


@dataclass(frozen=True)
class Conditions:
    """Links take one number, or a matrix indexed [sender, receiver] whose diagonal is ignored.

    A replica has one radio: its messages leave one after another, and a broadcast is a message
    to each of the others in order of their index. It has one CPU, which spends `signature_s`
    (one number, or one a replica) on each signature that it makes or checks, and none on the rest.
    """

    rate_bit_s: ArrayLike = 100e6
    delay_s: ArrayLike = 1e-3
    signature_s: ArrayLike = 60e-6
    loss: float = 0.0  # the chance that a message is sent and never arrives

    def tables(self, size: int) -> tuple[Any, Any, Any]:
        """Rates, delays and signature times as arrays for `size` replicas."""
        try:
            rate_bit_s = np.where(np.eye(size), inf, np.asarray(self.rate_bit_s, float))
            delay_s = np.where(np.eye(size), 0, np.asarray(self.delay_s, float))
            signature_s = np.broadcast_to(np.asarray(self.signature_s, float), size)
        except ValueError:
            raise InputError(f"The links and CPUs given do not fit {size} replicas.") from None
        times_s = np.append(delay_s, signature_s)
        if not (np.all(rate_bit_s > 0) and np.all(times_s >= 0) and np.all(times_s < inf)):
            raise InputError("Link rates must be above 0, and delays and CPU times 0 or more.")
        if not 0 <= self.loss < 1:
            raise InputError("The loss must be at least 0 and below 1.")
        return rate_bit_s, delay_s, signature_s


class Meter:
    """Counts real signatures. Each is verified once, and charged to every replica that asks."""

    def __init__(self) -> None:
        self.signatures = 0
        self._verify = lru_cache(2**16)(signing.verify)

    def verify(self, public: bytes, message: bytes, signature: bytes) -> bool:
        self.signatures += 1
        return self._verify(public, message, signature)


class MeteredSigner(signing.Signer):
    def __init__(self, meter: Meter, seed: bytes) -> None:
        super().__init__(seed)
        self._meter = meter

    def sign(self, message: bytes) -> bytes:
        self._meter.signatures += 1
        return super().sign(message)


class Committed(NamedTuple):
    at_s: float
    node: int
    commit: Commit


class Simulator:
    """Nodes are positions in `replicas`. Two nodes may hold the same key, as twins do."""

    def __init__(
        self, replicas: Sequence[Replica], conditions: Conditions, meter: Meter, seed: int = 0
    ) -> None:
        self.replicas, self.meter = replicas, meter
        self.now_s, self.messages, self.bytes = 0.0, 0, 0
        self.log: list[Committed] = []
        self.leaves_s = [inf] * len(replicas)  # a node is silent from then on
        self.reaches: Callable[[int, int], bool] = lambda sender, receiver: True  # partitions
        tables = (table.tolist() for table in conditions.tables(len(replicas)))
        self._rate_bit_s, self._delay_s, self._signature_s = tables
        self._loss, self._random = conditions.loss, Random(seed)
        self._cpu_free_s, self._radio_free_s = [0.0] * len(replicas), [0.0] * len(replicas)
        self._events: list[tuple[float, int, int, Callable[..., Any], tuple[Any, ...]]] = []
        self._alarms_s = [inf] * len(replicas)
        self._order = count()

    def submit(self, at_s: float, transactions: list[bytes], node: int = EVERYONE) -> None:
        """The clients' own links are not simulated."""
        for each in range(len(self.replicas)) if node == EVERYONE else [node]:
            self._schedule(at_s, each, Replica.submit, transactions)

    def run(self, until_s: float = inf, done: Callable[[], bool] = lambda: False) -> None:
        """Go on until nothing is left to happen, or the time has come, or `done` says so."""
        while not done():
            alarm_s = min(self._alarms_s)
            at_s = min(alarm_s, self._events[0][0]) if self._events else alarm_s
            if at_s == inf or at_s > until_s:
                return
            self.now_s = max(self.now_s, at_s)
            if at_s == alarm_s:
                self._step(self._alarms_s.index(alarm_s), Replica.tick, ())
            else:
                self._step(*heappop(self._events)[2:])

    def settle(self, patience_s: float, until_s: float = inf) -> None:
        """Run for as long as blocks keep committing."""
        commits = -1
        while len(self.log) > commits:
            commits = len(self.log)
            self.run(min(until_s, self.now_s + patience_s))

    def first_commits(self) -> list[Committed]:
        """Each block once, from the node that committed it first."""
        firsts, height = [], 0
        for at_s, node, commit in sorted(self.log, key=lambda each: each.at_s):
            if blocks := [block for block in commit.blocks if block.height > height]:
                firsts.append(Committed(at_s, node, commit._replace(blocks=blocks)))
                height = blocks[-1].height
        return firsts

    @property
    def quiet_s(self) -> float:
        """When every CPU and radio will have finished what it has begun."""
        return max(self.now_s, *self._cpu_free_s, *self._radio_free_s)

    def _schedule(self, at_s: float, node: int, call: Callable[..., Any], *arguments: Any) -> None:
        heappush(self._events, (at_s, next(self._order), node, call, arguments))

    def _step(self, node: int, call: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        replica, start_s = self.replicas[node], max(self.now_s, self._cpu_free_s[node])
        if start_s >= self.leaves_s[node]:
            self._alarms_s[node] = inf
            return
        signatures, commits = self.meter.signatures, len(replica.chain.commits)
        call(replica, start_s, *arguments)
        end_s = start_s + (self.meter.signatures - signatures) * self._signature_s[node]
        self._cpu_free_s[node], self._alarms_s[node] = end_s, replica.deadline_s
        if end_s < self.leaves_s[node]:
            self.log += [Committed(end_s, node, each) for each in replica.chain.commits[commits:]]
        for address, message in replica.outbox:
            self._send(end_s, node, address, message)
        replica.outbox.clear()

    def _send(self, ready_s: float, node: int, address: int, message: Message) -> None:
        sender = self.replicas[node].index
        size = wire.LENGTH.size + len(wire.encode(message))
        for other, receiver in enumerate(self.replicas):
            if receiver.index == sender or address not in (EVERYONE, receiver.index):
                continue
            start_s = max(ready_s, self._radio_free_s[node])
            sent_s = start_s + 8 * size / self._rate_bit_s[node][other]
            if sent_s >= self.leaves_s[node]:
                return
            self._radio_free_s[node] = sent_s
            self.messages, self.bytes = self.messages + 1, self.bytes + size
            if self.reaches(node, other) and self._random.random() >= self._loss:
                arrival_s = sent_s + self._delay_s[node][other]
                self._schedule(arrival_s, other, Replica.receive, sender, message)
