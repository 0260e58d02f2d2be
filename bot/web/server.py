"""The HTTP server, inside the service's own event loop."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import cache

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from bot.settings import Settings
from conversations.port import Channel
from engine.kernel.core import Kernel
from engine.kernel.refusals import Code, Refusal

STOP_GRACE_S = 1
BACKLOG = 2048
MAX_HEAD_BYTES = 64 * 1024


@contextmanager
def bound(settings: Settings) -> Iterator[socket.socket]:
    host, port = settings.relevo_host, settings.port
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=BACKLOG
        )
    except OSError as error:
        raise Refusal(
            Code.UNAVAILABLE,
            "The API and webhooks cannot listen on {host}:{port} ({cause}). Choose another PORT or RELEVO_HOST.",
            "La API y los webhooks no pueden escuchar en {host}:{port} ({cause}). Elige otro PORT o RELEVO_HOST.",
            host=host,
            port=str(port),
            cause=(error.strerror or "").partition(" (")[0],
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each answer's body waits 40 ms for its head.
    with listener:
        yield listener


class _Http(HttpToolsProtocol):
    """Its parser would keep a request's address and headers however long they grew."""

    _head_bytes: int | None = None

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response(f"The headers are too large: the limit is {MAX_HEAD_BYTES // 1024} kB.")


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The service decides when to stop, and in what order."""
        yield


@asynccontextmanager
async def listening(kernel: Kernel, channels: Mapping[str, Channel], listener: socket.socket) -> AsyncIterator[None]:
    closing = asyncio.Event()
    config = uvicorn.Config(
        _on_demand(kernel, channels, closing),
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        http=_Http,
        ws="none",
        backlog=BACKLOG,
        timeout_graceful_shutdown=STOP_GRACE_S,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        closing.set()
        server.should_exit = True
        await serving


def _on_demand(kernel: Kernel, channels: Mapping[str, Channel], closing: asyncio.Event) -> ASGIApp:
    """Many installs never get a request, and need not carry the framework."""

    @cache
    def app() -> ASGIApp:
        from bot.web import routes

        return routes.build(kernel, channels, closing)

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        await app()(scope, receive, send)

    return answer
