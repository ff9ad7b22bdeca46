import asyncio
import socket

import pytest

from kerbline.consensus.network import keys, link
from kerbline.consensus.network.cluster import LOOPBACK


def served(folder, serve):
    """Run `serve` on the link from a member who says nothing and reads nothing."""
    trusted = [keys.create(key := folder / "key.pem")]

    async def meet(listener):
        outcome = asyncio.get_running_loop().create_future()

        async def attend(member):
            try:
                outcome.set_result(await serve(member))
            except OSError as error:
                outcome.set_exception(error)

        server = asyncio.create_task(
            link.accept(listener, keys.tls(key, trusted, server=True), attend)
        )
        _, writer = await asyncio.open_connection(
            *listener.getsockname(), ssl=keys.tls(key, trusted)
        )
        try:
            return await outcome
        finally:
            writer.transport.abort()
            server.cancel()

    with socket.create_server((LOOPBACK, 0)) as listener:
        listener.setblocking(False)
        return asyncio.run(meet(listener))


def test_a_silent_member_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "IDLE_S", 0.05)
    with pytest.raises(TimeoutError):
        served(tmp_path, lambda member: member.read(bytes))


def test_a_stranger_who_never_shakes_hands_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "HANDSHAKE_S", 0.05)
    context = keys.tls(key := tmp_path / "key.pem", [keys.create(key)], server=True)

    async def heard(listener):
        server = asyncio.create_task(link.accept(listener, context, serve=None))
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        try:
            return await asyncio.wait_for(reader.read(), 20)
        finally:
            writer.close()
            server.cancel()

    with socket.create_server((LOOPBACK, 0)) as listener:
        listener.setblocking(False)
        assert asyncio.run(heard(listener)) == b""


def test_a_member_who_reads_nothing_is_dropped_and_not_waited_for(tmp_path):
    async def flood(member):
        for _ in range(64):
            member.send(bytes(2**20))
            await asyncio.sleep(0)
        await member.read(bytes)

    with pytest.raises(link.DroppedError):
        served(tmp_path, flood)
