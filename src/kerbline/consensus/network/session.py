"""A client's links to every replica, kept on a thread of their own."""

import asyncio
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from ssl import SSLContext
from time import monotonic

from kerbline.consensus.network import keys, link
from kerbline.consensus.network.cluster import Cluster, Member
from kerbline.consensus.network.link import Link
from kerbline.consensus.network.requests import (
    BATCH_BYTES,
    BATCH_TRANSACTIONS,
    Ask,
    Committed,
    Status,
    Submit,
    decode_reply,
)
from kerbline.consensus.transactions import identify

RESEND_S = 1.0


@dataclass(slots=True)
class Pending:
    id: bytes
    transaction: bytes
    sent_s: float
    known_height: int  # the chain was at least this long before it was sent
    claims: dict[int, int] = field(default_factory=dict)  # a height from each replica
    height: int = 0  # once f + 1 of them agree
    latency_s: float = 0.0


class Session:
    """Hold `news` to read or change anything here. It is notified of every reply."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.news = threading.Condition()
        self.pending: dict[bytes, Pending] = {}
        self.statuses: dict[int, Status | None] = {}  # None for a replica that cannot be reached
        self.height, self.busy_s = 0, 0.0
        self._faults = cluster.committee.faults
        self._first_heights: dict[int, int] = {}
        self._links: dict[int, Link] = {}
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        key, members = cluster.key_path(name), cluster.layout.replicas
        work = self._run([(each, keys.tls(key, [each.certificate])) for each in members])
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[work], daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()
            self._loop.close()

    def send(self, signed: list[bytes]) -> list[Pending]:
        """Returns what to wait on: a transaction already on its way stands for its copy."""
        now_s = monotonic()
        new = [Pending(identify(each), each, now_s, self.height) for each in signed]
        with self.news:
            batch = [self.pending.setdefault(each.id, each) for each in new]
        self._loop.call_soon_threadsafe(self._broadcast, list(_frames(batch)))
        return batch

    def forget(self, batch: Iterable[Pending]) -> None:
        with self.news:
            for each in batch:
                self.pending.pop(each.id, None)

    def ask(self) -> None:
        self.statuses.clear()
        self._loop.call_soon_threadsafe(self._broadcast, [Ask().encode()])

    async def _run(self, replicas: list[tuple[Member, SSLContext]]) -> None:
        tasks = [asyncio.create_task(self._repeat())]
        for index, (member, context) in enumerate(replicas):
            attend, lost = partial(self._attend, index), partial(self._lose, index)
            tasks.append(asyncio.create_task(link.dial(member, context, attend, lost)))
        await self._closing.wait()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    async def _attend(self, index: int, replica: Link) -> None:
        self._links[index] = replica
        self._resend(index, before_s=monotonic())
        while True:
            reply = await replica.read(decode_reply)
            with self.news:
                if isinstance(reply, Committed):
                    self._count(index, reply)
                elif isinstance(reply, Status):
                    self.statuses[index] = reply
                    self._first_heights.setdefault(index, reply.blocks)
                else:
                    self.busy_s = monotonic()
                self.news.notify_all()

    def _lose(self, index: int) -> None:
        self._links.pop(index, None)
        with self.news:
            self.statuses[index] = None
            self.news.notify_all()

    def _count(self, index: int, reply: Committed) -> None:
        for each in filter(None, map(self.pending.get, reply.transaction_ids)):
            each.claims[index] = reply.height
            if [*each.claims.values()].count(reply.height) > self._faults:
                del self.pending[each.id]
                each.height, each.latency_s = reply.height, monotonic() - each.sent_s
                met_at = min(self._first_heights.get(replica, 0) for replica in each.claims)
                each.known_height = max(each.known_height, met_at)
                self.height = max(self.height, reply.height)

    async def _repeat(self) -> None:
        """Sending again is harmless, and covers a full pool and a replica that restarted."""
        while True:
            await asyncio.sleep(RESEND_S)
            self._broadcast([Ask().encode()])
            for index in self._links:
                self._resend(index, before_s=monotonic() - RESEND_S)

    def _resend(self, index: int, before_s: float) -> None:
        with self.news:
            old = [each for each in self.pending.values() if each.sent_s <= before_s]
        self._links[index].send(*_frames(each for each in old if index not in each.claims))

    def _broadcast(self, frames: list[bytes]) -> None:
        for replica in self._links.values():
            replica.send(*frames)


def _frames(pending: Iterable[Pending]) -> Iterator[bytes]:
    batch: list[bytes] = []
    size = 0
    for each in pending:
        batch.append(each.transaction)
        size += len(each.transaction)
        if len(batch) == BATCH_TRANSACTIONS or size >= BATCH_BYTES:
            yield Submit(batch).encode()
            batch, size = [], 0
    if batch:
        yield Submit(batch).encode()
