"""Frames over TLS, with a bound on all that the other end can make this one hold."""

import asyncio
import socket
import ssl
from base64 import b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar, cast

from kerbline.consensus.network.cluster import Member
from kerbline.consensus.wire import LENGTH

HANDSHAKE_S, IDLE_S, REDIAL_S = 5.0, 30.0, 0.1
PEER_FRAME_BYTES, CLIENT_FRAME_BYTES = 2**22, 2**19
MOST_HANDSHAKES = 64
_READ_AHEAD_BYTES = 2**17

Decoded = TypeVar("Decoded")


class DroppedError(ConnectionError):
    """The other end went away, or broke the protocol."""


class Link(asyncio.StreamReaderProtocol):
    def __init__(self) -> None:
        self._incoming = asyncio.StreamReader(_READ_AHEAD_BYTES)
        super().__init__(self._incoming)
        self.frame_bytes = PEER_FRAME_BYTES  # the largest that is read
        self._is_open = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._outgoing, self._is_open = cast(asyncio.Transport, transport), True
        der = transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
        self.certificate = b64encode(der).decode()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._is_open = False

    async def read(self, decode: Callable[[bytes], Decoded]) -> Decoded:
        try:
            async with asyncio.timeout(IDLE_S):
                (size,) = LENGTH.unpack(await self._incoming.readexactly(LENGTH.size))
                if size > self.frame_bytes:
                    raise DroppedError("the frame is too large")
                return decode(await self._incoming.readexactly(size))
        except (EOFError, RecursionError, ValueError) as error:
            raise DroppedError(error) from None

    def send(self, *frames: bytes) -> None:
        """Never waits: an end that does not keep up is dropped, and can link again."""
        if self._is_open and self._outgoing.get_write_buffer_size() > 2 * self.frame_bytes:
            self.close()
        if self._is_open:
            self._outgoing.write(b"".join(LENGTH.pack(len(frame)) + frame for frame in frames))

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._outgoing.abort()


Serve = Callable[[Link], Awaitable[None]]


async def dial(
    member: Member, context: ssl.SSLContext, serve: Serve, lost: Callable[[], None] = lambda: None
) -> None:
    """Keep a link to a replica, for ever. `context` must trust that replica alone."""
    loop = asyncio.get_running_loop()
    while True:
        with suppress(OSError):
            async with asyncio.timeout(HANDSHAKE_S):
                _, link = await loop.create_connection(Link, member.host, member.port, ssl=context)
            await _serve(link, serve)
        lost()
        await asyncio.sleep(REDIAL_S)


async def accept(listener: socket.socket, context: ssl.SSLContext, serve: Serve) -> None:
    """Serve all whom `context` trusts. Idle strangers give way to newcomers, oldest first."""
    loop = asyncio.get_running_loop()
    handshakes: dict[asyncio.Timeout, None] = {}

    async def welcome(connection: socket.socket) -> None:
        with suppress(OSError):
            async with asyncio.timeout(HANDSHAKE_S) as patience:
                handshakes[patience] = None
                try:
                    _, link = await loop.connect_accepted_socket(Link, connection, ssl=context)
                finally:
                    handshakes.pop(patience, None)
            await _serve(link, serve)

    async with asyncio.TaskGroup() as tasks:
        while True:
            try:
                connection, _ = await loop.sock_accept(listener)
            except OSError:  # out of file descriptors, for now
                await asyncio.sleep(REDIAL_S)
                continue
            if len(handshakes) >= MOST_HANDSHAKES:
                oldest = next(iter(handshakes))
                del handshakes[oldest]
                if not oldest.expired():
                    oldest.reschedule(0)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            tasks.create_task(welcome(connection))
            await asyncio.sleep(0)


async def _serve(link: Link, serve: Serve) -> None:
    try:
        await serve(link)
    finally:
        link.close()
