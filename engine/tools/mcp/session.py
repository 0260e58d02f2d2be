"""One connection to a server. Whatever goes wrong in it comes out as a refusal that says if a call may have run."""

import asyncio
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import orjson
from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from engine.kernel.masking import Mask
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.tools.mcp.reach import Route
from engine.tools.mcp.transports import Program, Site

START_TIMEOUT_S = 90  # A launcher such as npx may have to download the server first.
LIST_TIMEOUT_S = 20
MAX_TOOLS = 300
MAX_LISTING_BYTES = 2**20
MAX_CAUSE_CHARS = 500
_NOT_RUN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class Session:
    def __init__(self, route: Route) -> None:
        self._name = route.server
        self._transport = Site(route) if route.reach.url else Program(route)
        self._client: Client | None = None
        self._error: BaseException = ConnectionClosedError(types.CONNECTION_CLOSED, "closed")
        self._failed, self._calls = False, 0
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._holding = asyncio.create_task(self._hold())

    @property
    def is_over(self) -> bool:
        """It takes no more calls."""
        return self._failed or self._closing.is_set()

    async def close(self) -> None:
        if not (self._settled.is_set() or self._closing.is_set()):
            self._holding.cancel()
        self._closing.set()
        await asyncio.wait([self._holding])

    async def tools(self, mask: Mask) -> list[dict[str, Any]]:
        """Their definitions, as the protocol spells them."""
        await self._settled.wait()
        try:
            async with asyncio.timeout(LIST_TIMEOUT_S):
                return await self._listing()
        except Refusal:
            raise
        except Exception as error:
            self._failed = True
            if not self._calls:  # It may be slow to list only because it is busy with one.
                await self.close()
            raise Refusal(
                Code.UNAVAILABLE,
                "The MCP server {name} cannot be reached, so nothing was done. {cause}",
                "No se puede contactar con el servidor MCP {name}, así que no se ha hecho nada. {cause}",
                name=self._name,
                cause=self._cause(error, mask),
            ) from None

    async def call(
        self, tool: str, args: Mapping[str, Any], mask: Mask, *, limit_s: float, reads: bool
    ) -> dict[str, Any]:
        """The result, as the protocol spells it. A call is never sent twice."""
        self._calls += 1
        try:
            async with asyncio.timeout(limit_s):
                result = await self._connected().call_tool(tool, dict(args))
            return result.model_dump(mode="json", by_alias=True, exclude_none=True)
        except Exception as error:
            self._failed |= isinstance(error, TimeoutError)
            if isinstance(error, ConnectionClosedError) and isinstance(self._transport, Program):
                await self.close()
            refused = isinstance(error, MCPError) and error.code in _NOT_RUN
            not_run = refused or isinstance(error, SessionNotFoundError)
            raise Refusal(
                Code.INVALID if refused else Code.UNAVAILABLE if reads or not_run else Code.UNKNOWN_RESULT,
                "The MCP server {name} gave no result. {cause}",
                "El servidor MCP {name} no dio ningún resultado. {cause}",
                name=self._name,
                cause=self._cause(error, mask),
            ) from None
        finally:
            self._calls -= 1

    async def _hold(self) -> None:
        """The library's scopes must be left by the task that entered them, and their failures must reach no other."""
        client = Client(
            self._transport.opened(),
            client_info=types.Implementation(name="relevo", version=version("relevo")),
            cache=None,
            validate_tool_results=False,
        )
        try:
            async with asyncio.timeout(START_TIMEOUT_S) as starting, client:
                starting.reschedule(None)
                self._client = client
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            self._error = error
        finally:
            self._client = None
            self._closing.set()
            self._settled.set()

    def _connected(self) -> Client:
        if self._client is None:
            raise self._error
        return self._client

    async def _listing(self) -> list[dict[str, Any]]:
        tools: list[dict[str, Any]] = []
        cursor = None
        while True:
            page = await self._connected().list_tools(cursor=cursor)
            tools += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
            if len(tools) > MAX_TOOLS or len(orjson.dumps(tools)) > MAX_LISTING_BYTES:
                raise Refusal(
                    Code.TOO_LARGE,
                    "{name} offers too much: the limit is {most} tools and 1 MB of definitions. Set it up with fewer.",
                    "{name} ofrece demasiado: el límite es de {most} herramientas y 1 MB de definiciones. "
                    "Configúralo con menos.",
                    name=self._name,
                    most=MAX_TOOLS,
                )
            if not (cursor := page.next_cursor):
                return tools

    def _cause(self, error: BaseException, mask: Mask) -> Phrase:
        """Texts are masked before they are cut, since half a secret is not recognised."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return Phrase("It did not answer in time.", "No respondió a tiempo.")
        if self._transport.fault:
            return self._transport.fault
        if not isinstance(error, ConnectionClosedError):
            said = shortened(mask(str(error)), MAX_CAUSE_CHARS) or type(error).__name__
            return Phrase("The error was: {said}", "El error fue: {said}", said=said)
        if words := mask(self._transport.last_words).strip()[-MAX_CAUSE_CHARS:]:
            return Phrase(
                "It stopped, and last wrote: {words}", "Se detuvo, y lo último que escribió fue: {words}", words=words
            )
        return Phrase("It stopped, or the connection was lost.", "Se detuvo o se cortó la conexión.")
