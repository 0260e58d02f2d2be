"""The line from a connected computer to the service, which outlasts any outage."""

import asyncio
import socket
from collections.abc import Callable
from http import HTTPStatus
from itertools import count
from typing import Any

import aiohttp
from pydantic import BaseModel

from bot.shell.remote import CONNECT_TIMEOUT_S, NotRelevo, result_in
from engine.kernel.clock import backoff_s
from engine.kernel.phrases import Locale
from engine.kernel.refusals import Code, Refusal
from engine.tools.environments import wire
from engine.tools.web.addresses import is_public

MAX_BACKOFF_S = 3
UPLOAD_TIMEOUT_S = 600
_PASSING = (Code.UNAVAILABLE, Code.INTERNAL, Code.RATE_LIMITED)


class Down(Exception):
    """The service did not answer, and may yet."""


class Line:
    def __init__(self, url: str, token: str, locale: Locale) -> None:
        self.url = url
        # Checked at each connection: a laptop moves, and on another network the same name leads elsewhere.
        factory = _private_socket if url.startswith("http:") else None
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(socket_factory=factory, limit=0),
            headers={"X-API-Key": token, "Accept-Language": locale.language},
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(self, path: str, body: BaseModel | bytes, *, within_s: float = wire.GRACE_S) -> Any:
        """Once. A `Refusal` is the service's last word."""
        try:
            async with self._session.post(
                f"{self.url}/v1/connect/{path}",
                data=body if isinstance(body, bytes) else body.model_dump_json(),
                timeout=aiohttp.ClientTimeout(total=within_s, connect=CONNECT_TIMEOUT_S),
                allow_redirects=False,  # A redirect would take the token along to wherever it led.
            ) as response:
                if response.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                    raise _too_large()
                return result_in(response.status, await response.read())
        except (aiohttp.ClientError, TimeoutError, NotRelevo) as error:
            raise Down(str(error) or type(error).__name__) from None
        except Refusal as refusal:
            if refusal.code in _PASSING:
                raise Down(str(refusal)) from None
            raise

    async def insist(
        self,
        path: str,
        body: Callable[[], BaseModel | bytes],
        *,
        within_s: float = UPLOAD_TIMEOUT_S,
        on_failure: Callable[[Down], None] = lambda down: None,
    ) -> Any:
        """Until it is answered, with a fresh body each time."""
        for failures in count(1):
            try:
                return await self.send(path, body(), within_s=within_s)
            except Down as down:
                on_failure(down)
            await asyncio.sleep(backoff_s(failures, most=MAX_BACKOFF_S))
        raise AssertionError("unreachable")


def _too_large() -> Refusal:
    return Refusal(
        Code.TOO_LARGE,
        "The result is on that computer, but a proxy in front of Relevo will not carry so much. Ask for less, or "
        "have the proxy allow 25 MB on /v1/connect/.",
        "El resultado está en ese equipo, pero un proxy delante de Relevo no admite tanto. Pide menos o haz que el "
        "proxy admita 25 MB en /v1/connect/.",
    )


def require_private(address: str) -> None:
    if is_public(address):
        raise Refusal(
            Code.FORBIDDEN,
            "RELEVO_URL is plain http to a host on the internet, where anyone on the way could take the token and "
            "run commands here. Use its https:// address.",
            "RELEVO_URL usa http sin cifrar hacia un servidor de internet: cualquiera por el camino podría quedarse "
            "con el token y ejecutar comandos aquí. Usa su dirección https://.",
        )


def _private_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, (host, *_) = address
    require_private(str(host))
    return socket.socket(family, kind, protocol)
