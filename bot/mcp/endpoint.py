"""`/mcp`, for whoever holds a key. Nothing is kept between requests, so any process can answer any of them."""

import asyncio
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from fastapi import Request
from starlette.types import Receive, Scope, Send

from bot.web.api import BURST_CALLS, CALLS_A_SECOND
from bot.web.keyholders import admit
from engine.kernel import gate
from engine.kernel.core import Kernel
from engine.kernel.phrases import Locale
from engine.kernel.rates import RateLimit
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Via
from engine.tools.web.addresses import target_of

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

MAX_REQUEST_BYTES = 2 * gate.MAX_ARGS_BYTES
_LOCAL_ORIGINS = [f"http://{host}{port}" for host in ("localhost", "127.0.0.1", "[::1]") for port in ("", ":*")]


class Endpoint:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._rate = RateLimit(CALLS_A_SECOND, BURST_CALLS, kernel.clock)
        self._loaded = False
        public_url = kernel.config.public_url
        self._origins = [*_LOCAL_ORIGINS, *([target_of(public_url).origin] if public_url else [])]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        who = await admit(self._kernel, request, self._rate, Via.MCP)  # The library is not loaded for a stranger.
        if not self._loaded:  # It takes most of a second, and chat must not wait for that.
            await asyncio.to_thread(import_module, "bot.mcp.answers")
            self._loaded = True
        manager = self._manager(who, request.state.locale)
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    def _manager(self, who: Callable[[Tx], Caller], locale: Locale) -> "StreamableHTTPSessionManager":
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
        from mcp.server.transport_security import TransportSecuritySettings

        from bot.mcp.answers import Desk
        from bot.mcp.protocol import server_for

        return StreamableHTTPSessionManager(
            server_for(Desk(self._kernel, who, locale).answer),
            stateless=True,
            # A proxy may send any Host, and a page that rebinds its name to us has no key.
            security_settings=TransportSecuritySettings(validate_host=False, allowed_origins=self._origins),
            max_request_body_size=MAX_REQUEST_BYTES,
        )
