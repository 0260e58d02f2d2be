"""The browser's only way out: a SOCKS5 proxy on loopback that applies the address rules to every connection.

SOCKS hands over the name unresolved and treats HTTP, TLS and WebSockets alike, so nothing here reads a request.
"""

import asyncio
import socket
from collections.abc import Collection
from contextlib import closing, suppress
from typing import Self

import aiohappyeyeballs

from engine.kernel.refusals import Refusal
from engine.tools.web.addresses import Target, may_connect, target_of

CONNECT_S = 15
CHUNK_BYTES = 256 * 1024
MAX_HOSTS_NOTED = 500

_VERSION, _CONNECT, _BY_NAME = 5, 1, 3
_NO_AUTHENTICATION = b"\x05\x00"
_GRANTED, _DENIED = (bytes((_VERSION, code, 0, 1, 0, 0, 0, 0, 0, 0)) for code in (0, 2))

PRIVATE = "is a private or local address, which only an admin can allow (RELEVO_ALLOW_HOSTS)"


class Proxy:
    def __init__(self, allow_hosts: Collection[str]) -> None:
        self.hosts: dict[str, str | None] = {}
        """Each `name:port` that was asked for, with why it was not reached the last time."""
        self._allow_hosts = allow_hosts
        self._tunnels: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.url = f"socks5://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for tunnel in self._tunnels:
            tunnel.cancel()
        await asyncio.gather(*self._tunnels, return_exceptions=True)

    def trouble_with(self, url: str) -> str | None:
        with suppress(Refusal):
            target = target_of(url)
            if trouble := self.hosts.get(f"{target.name}:{target.port}"):
                return f"{target.host} {trouble}"
        return None

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tunnel = asyncio.create_task(self._serve(reader, writer))
        self._tunnels.add(tunnel)
        tunnel.add_done_callback(self._tunnels.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, ValueError, Refusal):
            async with asyncio.timeout(CONNECT_S):
                target = await _wanted(reader, writer)
            connection = await self._connect(target)
            writer.write(_GRANTED if connection else _DENIED)
            if connection:
                far_reader, far_writer = await asyncio.open_connection(sock=connection)
                await asyncio.gather(_carry(reader, far_writer), _carry(far_reader, writer))

    async def _connect(self, target: Target) -> socket.socket | None:
        # Browsers take every name under localhost to be this machine, and not all resolvers do.
        name = "localhost" if target.name.endswith(".localhost") else target.name.strip("[]")
        connection = trouble = None
        try:
            async with asyncio.timeout(CONNECT_S):
                found = await asyncio.get_running_loop().getaddrinfo(name, target.port, type=socket.SOCK_STREAM)
                # The addresses judged are the ones connected to: the name is not resolved again.
                if allowed := [info for info in found if may_connect(target, str(info[4][0]), self._allow_hosts)]:
                    connection = await aiohappyeyeballs.start_connection(allowed, happy_eyeballs_delay=0.25)
                else:
                    trouble = PRIVATE
        except socket.gaierror:
            trouble = "is not a name that can be found"
        except OSError:
            trouble = "did not accept the connection"
        if len(self.hosts) >= MAX_HOSTS_NOTED:
            del self.hosts[next(iter(self.hosts))]
        self.hosts[f"{target.name}:{target.port}"] = trouble
        return connection


async def _wanted(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Target:
    version, methods = await reader.readexactly(2)
    if version != _VERSION:
        raise ValueError
    await reader.readexactly(methods)
    writer.write(_NO_AUTHENTICATION)
    _, command, _, kind, length = await reader.readexactly(5)
    if (command, kind) != (_CONNECT, _BY_NAME):  # Chromium sends even an IP address as a name.
        raise ValueError
    name = (await reader.readexactly(length)).decode("ascii")
    port = int.from_bytes(await reader.readexactly(2))
    return target_of(f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}")


async def _carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    # uvloop raises RuntimeError for a write to a connection that has closed.
    with closing(writer), suppress(OSError, RuntimeError):
        while chunk := await reader.read(CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
