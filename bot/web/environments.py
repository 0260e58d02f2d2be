"""`POST /v1/connect/…`: what `relevo connect` asks. An environment's token opens these routes and no other."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.requests import ClientDisconnect

from bot.web.replies import body_of, json_reply
from engine.kernel.core import Kernel
from engine.kernel.phrases import Locale, language_of
from engine.kernel.rates import RateLimit
from engine.kernel.signals import Nudge
from engine.kernel.values import json_in
from engine.tools.environments import desk, wire
from engine.tools.files.workspace import MAX_FILE_BYTES, MEGABYTE
from storage.errors import StorageUnavailable

LOOK_EVERY_S = 1
MAX_REPORT_BYTES = 8 * MEGABYTE  # A command's output, with every byte escaped.
CHUNK_BYTES = MEGABYTE // 2
REQUESTS_A_SECOND = 200
BURST_REQUESTS = 2000


class _Lookout:
    """Ends held requests when there is news. One look a second serves all of them, and none is made without any."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._held: dict[asyncio.Event, desk.Hold] = {}
        self._nudged = asyncio.Event()
        self._looking: asyncio.Task[None] | None = None
        kernel.dispatcher.listeners.add(Nudge, lambda _: self._nudged.set())

    async def wait(self, hold: desk.Hold) -> None:
        over = asyncio.Event()
        self._held[over] = hold
        self._nudged.set()  # The news may have come since its transaction.
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._look())
        try:
            await over.wait()
        finally:
            del self._held[over]
            if self._looking and not self._held:
                self._looking.cancel()
                self._looking = None

    async def _look(self) -> None:
        while True:
            self._nudged.clear()
            held, editions = dict(self._held), {}
            with suppress(StorageUnavailable):
                editions = await self._kernel.read(desk.editions)
            for over, hold in held.items():
                if editions.get(hold.name) != hold.edition or hold.until <= self._kernel.clock.now():
                    over.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_EVERY_S):
                    await self._nudged.wait()


class Connect:
    def __init__(self, kernel: Kernel, closing: asyncio.Event) -> None:
        self._kernel, self._closing = kernel, closing
        self._lookout = _Lookout(kernel)
        self._rate = RateLimit(REQUESTS_A_SECOND, BURST_REQUESTS, kernel.clock)

    def mount(self, app: FastAPI) -> None:
        routes = {
            "hello": self._hello,
            "poll": self._poll,
            "leave": self._leave,
            "{session}/{call:int}/file": self._file,
            "{session}/{call:int}/report": self._report,
        }
        for path, handler in routes.items():
            app.add_route(f"/v1/connect/{path}", partial(self._answer, handler), ["POST"])

    async def _answer(self, handler: Callable[[Request, str], Awaitable[Any]], request: Request) -> Response:
        request.state.locale = Locale(language_of(request.headers.get("accept-language")) or "en")
        token = request.headers.get("x-api-key", "")
        # Nothing of a stranger's request is read.
        self._rate.take((await self._kernel.read(desk.holder_of, token)).name)
        with suppress(ClientDisconnect):
            return json_reply(await handler(request, token) or {})
        return Response(status_code=400)

    async def _hello(self, request: Request, token: str) -> None:
        await self._kernel.write(desk.greet, token, await _message(request, wire.Hello))

    async def _leave(self, request: Request, token: str) -> None:
        await self._kernel.write(desk.leave, token, await _message(request, wire.Visit))

    async def _poll(self, request: Request, token: str) -> dict[str, Any] | None:
        asked = await _message(request, wire.Poll)
        answer = await self._kernel.write(desk.poll, token, asked)
        if isinstance(answer, wire.News):
            return answer.model_dump()
        # With the body read, all that can still be received is that the other end has gone.
        gone = asyncio.ensure_future(request.receive())
        ends: list[asyncio.Future[Any]] = [gone, asyncio.create_task(self._closing.wait())]
        ends.append(asyncio.create_task(self._lookout.wait(answer)))
        try:
            done, _ = await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for end in ends:
                end.cancel()
        if gone in done:
            await self._kernel.write(desk.hung_up, answer.name, asked)
        return None

    async def _file(self, request: Request, token: str) -> None:
        data = await body_of(request, MAX_FILE_BYTES)
        if call := await self._kernel.read(desk.awaited_call, token, wire.parsed(wire.CallPath, request.path_params)):
            # A transaction for each, so that a large file holds up no chat.
            for position, start in enumerate(range(0, len(data), CHUNK_BYTES)):
                await self._kernel.write(desk.keep_chunk, call.id, position, data[start : start + CHUNK_BYTES])

    async def _report(self, request: Request, token: str) -> None:
        report = await _message(request, wire.Report, MAX_REPORT_BYTES)
        if call := await self._kernel.read(desk.awaited_call, token, wire.parsed(wire.CallPath, request.path_params)):
            await self._kernel.write(desk.report, call, report)


async def _message(request: Request, model: type[wire.M], most_bytes: int = MEGABYTE) -> wire.M:
    return wire.parsed(model, json_in(await body_of(request, most_bytes)))
