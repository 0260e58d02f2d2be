"""One request and its answer: sent at most once, and only to an address that is allowed."""

import asyncio
import socket
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.tools.web.addresses import Target, may_connect, not_public

MAX_HEADER_BYTES = 65_536  # Large sites send security policies well over aiohttp's default of 8 kB.
DEFAULT_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Relevo)"}


@dataclass(frozen=True)
class Answer:
    status: int
    media_type: str
    charset: str | None
    location: str | None
    body: bytes
    truncated: bool


class Exchange:
    """It has a connection of its own, so it knows whether its request can have left."""

    def __init__(self, target: Target, *, allow_hosts: Collection[str], deadline: float, safe: bool) -> None:
        """`deadline` is on the event loop's clock. A `safe` request changes nothing where it arrives."""
        self.target, self.allow_hosts, self.deadline, self.safe = target, allow_hosts, deadline, safe
        self.addresses_allowed: list[bool] = []
        self.connected = False

    async def send(self, method: str, headers: Mapping[str, str], body: bytes | None, *, most_bytes: int) -> Answer:
        async with self._session() as session:
            try:
                async with asyncio.timeout_at(self.deadline):
                    response = await session.request(
                        method,
                        URL(self.target.url, encoded=True),
                        headers=headers,
                        data=body,
                        allow_redirects=False,
                    )
            except (TimeoutError, aiohttp.ClientError) as error:
                # Not chained: aiohttp's errors quote the URL and the headers.
                raise self._refusal(error) from None
            async with response:
                content, truncated = await self._read(response, most_bytes)
        media_type = response.content_type.lower()
        location = response.headers.get("Location")
        return Answer(response.status, media_type, response.charset, location, content, truncated)

    def _session(self) -> aiohttp.ClientSession:
        trace = aiohttp.TraceConfig()
        trace.on_connection_create_end.append(self._note_connected)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(socket_factory=self._guarded_socket, force_close=True),
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=False,
            timeout=aiohttp.ClientTimeout(),
            headers=DEFAULT_HEADERS,
            middlewares=[_never_again],
            trace_configs=[trace],
            max_field_size=MAX_HEADER_BYTES,
        )

    def _guarded_socket(self, info: aiohttp.AddrInfoType) -> socket.socket:
        """Judge the very address about to be connected to: a name may resolve differently each time."""
        family, kind, protocol, _, address = info
        self.addresses_allowed.append(may_connect(self.target, address[0], self.allow_hosts))
        if not self.addresses_allowed[-1]:
            raise PermissionError("private address")  # An OSError, so that the host's next address is tried.
        return socket.socket(family, kind, protocol)

    async def _note_connected(self, *_: object) -> None:
        self.connected = True

    async def _read(self, response: aiohttp.ClientResponse, most_bytes: int) -> tuple[bytes, bool]:
        """As much of the decompressed body as fits and arrives, and whether any is missing."""
        content = bytearray()
        try:
            async with asyncio.timeout_at(self.deadline):
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > most_bytes:
                        return bytes(content[:most_bytes]), True
        except (TimeoutError, aiohttp.ClientError, HttpProcessingError):
            return bytes(content), True
        return bytes(content), False

    def _refusal(self, error: Exception) -> Refusal:
        host = self.target.host
        if self.addresses_allowed and not any(self.addresses_allowed):
            return not_public(host)
        if self.connected and not self.safe:
            return Refusal(
                Code.UNKNOWN_RESULT,
                "The request may have reached {host}, but {cause}. Check there whether it took effect "
                "before sending it again.",
                "Puede que la petición llegara a {host}, pero {cause}. Comprueba allí si surtió efecto "
                "antes de volver a enviarla.",
                host=host,
                cause=_cause(error),
            )
        return Refusal(
            Code.UNAVAILABLE,
            "The request to {host} failed: {cause}. Check the address, or try again later.",
            "La petición a {host} falló: {cause}. Revisa la dirección o inténtalo más tarde.",
            host=host,
            cause=_cause(error),
        )


async def _never_again(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """On these two errors aiohttp sends a GET, PUT or DELETE a second time, unless they come as another."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise aiohttp.ClientConnectionError from None


def _cause(error: Exception) -> Phrase:
    match error:
        case TimeoutError():
            return Phrase("it did not answer in time", "no respondió a tiempo")
        case aiohttp.ClientConnectorDNSError():
            return Phrase("that name was not found", "no se encontró ese nombre")
        case aiohttp.ClientConnectorCertificateError():
            return Phrase("its certificate cannot be trusted", "su certificado no es de confianza")
        case aiohttp.ClientSSLError():
            return Phrase("a secure connection could not be made", "no se pudo abrir una conexión segura")
        case aiohttp.ClientConnectorError():
            return Phrase("it did not accept the connection", "no aceptó la conexión")
        case aiohttp.ClientResponseError():
            return Phrase("its answer could not be understood", "su respuesta no se pudo interpretar")
    return Phrase("the connection was lost before it answered", "la conexión se cortó antes de la respuesta")
