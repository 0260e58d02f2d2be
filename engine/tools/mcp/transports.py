"""The two ways to a server. Each can say afterwards what went wrong, which the library does not."""

import asyncio
import os
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

import httpx2
import orjson
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from engine.kernel.phrases import Phrase
from engine.tools import children
from engine.tools.mcp import tether
from engine.tools.mcp.reach import Route
from engine.tools.web.addresses import may_connect, not_public, target_of

CONNECT_TIMEOUT_S = 10
TOO_LARGE = Phrase(
    "Its answer is over the limit of {most:number} MB.",
    "Su respuesta supera el límite de {most:number} MB.",
    most=tether.MAX_MESSAGE_BYTES // 2**20,
)


class Program:
    """A server that we start, in a folder of its own which is also its home."""

    fault: Phrase | None = None

    def __init__(self, route: Route) -> None:
        self._route = route
        self.last_words = ""

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Any]:
        reach, folder = self._route.reach, self._route.folder
        folder.mkdir(parents=True, exist_ok=True)
        env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(folder), "LANG": "C.UTF-8", **reach.env}
        order = orjson.dumps({"argv": reach.argv, "env": env, "service": os.getpid()}).decode()
        python, *args = children.module_command(tether.__name__)
        start = StdioServerParameters(
            command=python, args=args, env=children.clean_environment() | {tether.ORDER: order}, cwd=folder
        )
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            try:
                async with stdio_client(start, errors) as streams:
                    yield streams
            finally:
                errors.seek(0)
                self.last_words = errors.read()


class Site(httpx2.AsyncHTTPTransport):
    """A server at a URL. Each request goes to the very address that was judged, whatever the name says next."""

    last_words = ""

    def __init__(self, route: Route) -> None:
        super().__init__()
        self._route, self._target = route, target_of(route.reach.url)
        self.fault: Phrase | None = None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Any]:
        # The library follows a redirect only within the origin, so the headers go nowhere else.
        headers = {**self._route.reach.headers, "Accept-Encoding": "identity"}
        timeout = httpx2.Timeout(None, connect=CONNECT_TIMEOUT_S)
        limits: dict[str, Any] = {"max_sse_event_size": tether.MAX_MESSAGE_BYTES, "keep_open_on_network_error": True}
        async with (
            httpx2.AsyncClient(transport=self, headers=headers, timeout=timeout, trust_env=False) as http,
            streamable_http_client(self._target.url, http_client=http, **limits) as streams,
        ):
            yield streams

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        extensions = {**request.extensions, "sni_hostname": request.url.raw_host.decode()}
        for address in await self._addresses():
            url = request.url.copy_with(host=address)
            pinned = httpx2.Request(
                request.method, url, headers=request.headers, stream=request.stream, extensions=extensions
            )
            try:
                response = await super().handle_async_request(pinned)
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                self.fault = Phrase(
                    "No connection could be made to {host} ({cause}).",
                    "No se pudo conectar con {host} ({cause}).",
                    host=self._target.host,
                    cause=str(error) or type(error).__name__,
                )
                continue
            if request.method == "POST":
                self.fault = _fault_in(response.status_code)
            # A small body could unpack to any size, so one that is packed against our wish is not unpacked.
            response.headers.pop("content-encoding", None)
            response.stream = _Bounded(self, response.stream)
            return response
        raise httpx2.ConnectError("no address answered")

    async def _addresses(self) -> list[str]:
        target, loop = self._target, asyncio.get_running_loop()
        try:
            found = await loop.getaddrinfo(target.name.strip("[]"), target.port, type=socket.SOCK_STREAM)
        except OSError:
            self.fault = Phrase("The name {host} was not found.", "No se encontró el nombre {host}.", host=target.name)
            return []
        addresses = [str(info[4][0]) for info in found]
        allowed = [address for address in addresses if may_connect(target, address, self._route.allow_hosts)]
        if not allowed:
            self.fault = not_public(target.host).phrase
        return allowed


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, site: Site, stream: Any) -> None:
        self._site, self._stream = site, stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > tether.MAX_MESSAGE_BYTES:
                self._site.fault = TOO_LARGE
                raise httpx2.ReadError("too large")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def _fault_in(status: int) -> Phrase | None:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return Phrase(
            "It refused the credentials (HTTP {status}). It needs a valid token in its headers.",
            "Rechazó las credenciales (HTTP {status}). Necesita un token válido en sus cabeceras.",
            status=status,
        )
    failed = Phrase("It answered HTTP {status}.", "Respondió HTTP {status}.", status=status)
    return failed if status >= HTTPStatus.MULTIPLE_CHOICES else None
