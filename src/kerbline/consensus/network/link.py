"""Frames over TLS, with a bound on all that the other end can make this one hold."""

import asyncio
import socket
import ssl
from base64 import b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from kerbline.consensus.network.cluster import Member
from kerbline.consensus.wire import LENGTH

HANDSHAKE_S, IDLE_S, REDIAL_S = 5.0, 30.0, 0.1
PEER_FRAME_BYTES, CLIENT_FRAME_BYTES = 2**22, 2**19
MOST_HANDSHAKES = 64

Decoded = TypeVar("Decoded")


class DroppedError(ConnectionError):
    """The other end went away, or broke the protocol."""


class Link:
    def __init__(self, reader: asyncio.StreamReader, transport: asyncio.Transport) -> None:
        self._reader, self._transport = reader, transport
        self.frame_bytes = PEER_FRAME_BYTES  # the largest that is read
        der = transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
        self.certificate = b64encode(der).decode()

    async def read(self, decode: Callable[[bytes], Decoded]) -> Decoded:
        try:
            async with asyncio.timeout(IDLE_S):
                (size,) = LENGTH.unpack(await self._reader.readexactly(LENGTH.size))
                if size > self.frame_bytes:
                    raise DroppedError("the frame is too large")
                return decode(await self._reader.readexactly(size))
        except (EOFError, RecursionError, ValueError) as error:
            raise DroppedError(error) from None

    def send(self, frame: bytes) -> None:
        """Never waits: an end that does not keep up is dropped, and can link again."""
        if self._transport.is_closing():
            return
        if self._transport.get_write_buffer_size() > 2 * self.frame_bytes:
            self.close()
        else:
            self._transport.write(LENGTH.pack(len(frame)) + frame)

    def close(self) -> None:
        self._transport.abort()


Serve = Callable[[Link], Awaitable[None]]


async def dial(
    member: Member, context: ssl.SSLContext, serve: Serve, lost: Callable[[], None] = lambda: None
) -> None:
    """Keep a link to a replica, for ever. `context` must trust that replica alone."""
    loop = asyncio.get_running_loop()
    while True:
        reader = asyncio.StreamReader(CLIENT_FRAME_BYTES)
        with suppress(OSError):
            async with asyncio.timeout(HANDSHAKE_S):
                transport, _ = await loop.create_connection(
                    _feeding(reader), member.host, member.port, ssl=context
                )
            await _serve(Link(reader, transport), serve)
        lost()
        await asyncio.sleep(REDIAL_S)


async def accept(listener: socket.socket, context: ssl.SSLContext, serve: Serve) -> None:
    """Serve all whom `context` trusts. Idle strangers give way to newcomers, oldest first."""
    loop = asyncio.get_running_loop()
    handshakes: dict[asyncio.Timeout, None] = {}

    async def welcome(connection: socket.socket) -> None:
        reader = asyncio.StreamReader(CLIENT_FRAME_BYTES)
        with suppress(OSError):
            async with asyncio.timeout(HANDSHAKE_S) as patience:
                handshakes[patience] = None
                try:
                    transport, _ = await loop.connect_accepted_socket(
                        _feeding(reader), connection, ssl=context
                    )
                finally:
                    handshakes.pop(patience, None)
            await _serve(Link(reader, transport), serve)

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


def _feeding(reader: asyncio.StreamReader) -> Callable[[], asyncio.Protocol]:
    return lambda: asyncio.StreamReaderProtocol(reader)


async def _serve(link: Link, serve: Serve) -> None:
    try:
        await serve(link)
    finally:
        link.close()
