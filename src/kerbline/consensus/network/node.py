"""One replica as a process. Nothing leaves it before the state behind it is on the disk."""

import asyncio
import logging
import signal
import socket
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import groupby
from time import monotonic

from kerbline.consensus import transactions, wire
from kerbline.consensus.durable import DurableChain
from kerbline.consensus.network import keys, link
from kerbline.consensus.network.cluster import Cluster
from kerbline.consensus.network.link import DroppedError, Link
from kerbline.consensus.network.requests import (
    PAYLOAD_BYTES,
    Busy,
    Committed,
    Status,
    Submit,
    decode_request,
)
from kerbline.consensus.pool import Limits, Pool
from kerbline.consensus.replica import EVERYONE, Replica
from kerbline.errors import InputError
from kerbline.ledger.signing import Signer
from kerbline.ledger.store import LedgerError

HEARTBEAT_S = 5.0
MOST_CLIENTS = 256


def run(cluster: Cluster, index: int, listen: str | None, announce: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM. Raises LedgerError if the chain cannot be stored."""
    logging.getLogger("asyncio").setLevel(logging.ERROR)  # it warns of replies to clients that left
    signer = cluster.signer(index)
    member = cluster.layout.replicas[index]
    host, port = listen or member.host, member.port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Replica {index} cannot listen on {host}:{port}: {error.strerror}."
        ) from None
    with listener:
        listener.setblocking(False)
        chain = DurableChain(cluster.store_path(index), cluster.committee)
        with chain.store:
            node = Node(cluster, signer, chain)
            announce(
                f"Replica {index} is listening on {host}:{port}, at block {chain.head.height}."
            )
            asyncio.run(_until_stopped(node, listener))


async def _until_stopped(node: "Node", listener: socket.socket) -> None:
    serving = asyncio.create_task(node.serve(listener))
    for stop in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(stop, serving.cancel)
    try:
        with suppress(asyncio.CancelledError):
            await serving
    except ExceptionGroup as group:
        cause: BaseException | None = group.subgroup(LedgerError)
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        raise cause or group from None


class Node:
    def __init__(self, cluster: Cluster, signer: Signer, chain: DurableChain) -> None:
        layout = cluster.layout
        self._cluster, self._chain = cluster, chain
        self._client_keys = {keys.public_key(each.certificate) for each in layout.clients.values()}
        limits = Limits(layout.block_transactions, pool_transactions=layout.pool_transactions)
        pool = Pool(chain, self._is_valid, limits)
        self._replica = Replica(cluster.committee, signer, chain, pool, layout.timeout_s)
        self._peers: dict[int, Link] = {}
        self._clients: dict[Link, set[bytes]] = {}  # and the transactions that each waits for
        self._unsent: defaultdict[Link, list[bytes]] = defaultdict(list)  # until the next save
        self._changed, self._clients_turn = asyncio.Event(), asyncio.Lock()

    async def serve(self, listener: socket.socket) -> None:
        """Each pair of replicas shares one link, which the later of the two dials."""
        layout, index = self._cluster.layout, self._replica.index
        key = self._cluster.key_path(index)
        trusted = [each.certificate for each in (*layout.replicas, *layout.clients.values())]
        server = keys.tls(key, trusted, server=True)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(link.accept(listener, server, self._meet))
            for member in layout.replicas[:index]:
                context = keys.tls(key, [member.certificate])
                tasks.create_task(link.dial(member, context, self._meet))
            tasks.create_task(self._beat())
            await self._pump()

    async def _pump(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._replica.tick(monotonic())
            self._flush()
            self._changed.clear()
            wait_s = min(self._replica.deadline_s - monotonic(), HEARTBEAT_S)
            alarm = loop.call_later(wait_s, self._changed.set)
            await self._changed.wait()
            alarm.cancel()

    def _flush(self) -> None:
        commits, frames = self._chain.save(), self._unsent
        for address, message in self._replica.outbox:
            frame = wire.encode(message)
            for index, peer in self._peers.items():
                if address in (EVERYONE, index):
                    frames[peer].append(frame)
        for block in (block for commit in commits for block in commit.blocks):
            for client, awaited in self._clients.items():
                if done := awaited.intersection(block.transaction_ids):
                    awaited -= done
                    frames[client].append(Committed(block.height, list(done)).encode())
        for other, due in frames.items():
            other.send(*due)
        self._replica.outbox.clear()
        frames.clear()

    async def _beat(self) -> None:
        """Keeps quiet links open, and tells a replica that missed the last commit."""
        while True:
            await asyncio.sleep(HEARTBEAT_S)
            self._replica.greet(EVERYONE)
            self._changed.set()

    async def _meet(self, other: Link) -> None:
        """TLS has let in only a replica or a registered client."""
        key, members = keys.public_key(other.certificate), self._cluster.committee.keys
        if key in members:
            if members.index(key) != self._replica.index:
                await self._serve_peer(members.index(key), other)
        elif len(self._clients) < MOST_CLIENTS:
            await self._serve_client(other)
        else:
            other.send(Busy().encode())

    async def _serve_peer(self, index: int, peer: Link) -> None:
        if index in self._peers:
            self._peers[index].close()
        self._peers[index] = peer
        self._replica.greet(index)
        while True:
            self._changed.set()
            if len(self._replica.outbox) > 2 * len(self._peers):
                await asyncio.sleep(0)  # a flood of requests must not pile up its answers
                continue
            message = await peer.read(wire.decode)
            self._replica.receive(monotonic(), index, message)

    async def _serve_client(self, client: Link) -> None:
        client.frame_bytes = link.CLIENT_FRAME_BYTES
        self._clients[client] = set()
        try:
            client.send(self._status().encode())
            while True:
                request = await client.read(decode_request)
                async with self._clients_turn:  # one batch, and then the replicas are heard
                    if isinstance(request, Submit):
                        self._admit(client, request.transactions)
                    else:
                        self._unsent[client].append(self._status().encode())
                    self._changed.set()
                    await asyncio.sleep(0)
        finally:
            del self._clients[client]

    def _admit(self, client: Link, offered: list[bytes]) -> None:
        admission = self._replica.submit(monotonic(), offered)
        if admission.refused:
            raise DroppedError("a transaction is not valid")
        self._clients[client].update(admission.waiting)
        for height, ids in groupby(admission.committed, admission.committed.__getitem__):
            self._unsent[client].append(Committed(height, list(ids)).encode())
        if admission.busy:
            self._unsent[client].append(Busy().encode())

    def _is_valid(self, transaction: bytes, transaction_id: bytes) -> bool:
        return (
            len(transaction) <= transactions.HEADER_BYTES + PAYLOAD_BYTES
            and transactions.client(transaction) in self._client_keys
            and transactions.is_authentic(transaction, transaction_id)
        )

    def _status(self) -> Status:
        view, chain = self._replica.view, self._chain
        leader, waiting = self._cluster.committee.leader(view), len(self._replica.pool)
        return Status(view, leader, chain.head.height, chain.transaction_count, waiting)
