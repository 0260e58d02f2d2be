"""Keeping a Socket Mode connection open, through whatever goes wrong.

The library's socket client is not used: it hides why it cannot connect, retries a URL that is already spent,
and closes a retiring connection with payloads still unacknowledged on it.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

import aiohttp
import structlog

from adapters.common.errands import Errands
from adapters.slack import credentials, failures
from adapters.slack.transport import Api, SlackError, Throttled, Unanswered
from engine.kernel.clock import Clock, backoff_s
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal, unexpected

MAX_OUTAGE_WAIT_S = 15.0
HELLO_TIMEOUT_S = 10.0
STEADY_AFTER_S = 10.0
"""A connection that ends sooner counts as a failure, so that we do not reconnect in a tight loop."""

Take = Callable[[Any], Awaitable[bool]]
T = TypeVar("T")
log = structlog.get_logger()


class Listening:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api = api
        self._clock = clock
        self._errands = Errands(clock)
        self.fault: Phrase | None = None
        self.gap = asyncio.Event()
        """Set when events come in again, after a time in which some may have been lost."""

    async def insist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Try until it works, with `fault` saying why it does not."""
        failed = 0
        while True:
            try:
                result = await attempt()
            except Exception as error:
                failed += 1
                self._note(error)
                wait_s = error.seconds if isinstance(error, Throttled) else backoff_s(failed, most=MAX_OUTAGE_WAIT_S)
                await self._clock.sleep(wait_s)
            else:
                if self.fault:
                    log.info("slack.recovered")
                self.fault = None
                return result

    async def keep_socket(self, app_token: str, take: Take) -> NoReturn:
        short_lived = 0
        try:
            while True:
                socket = await self.insist(lambda: self._connect(app_token))
                opened_at, retired = self._clock.now(), asyncio.Event()
                self._errands.start(self._read(socket, take, retired))
                self.gap.set()
                await retired.wait()
                short_lived = short_lived + 1 if self._clock.now() - opened_at < STEADY_AFTER_S else 0
                if short_lived > 1:
                    self._note(Unanswered("socket closed"))
                    await self._clock.sleep(backoff_s(short_lived - 1, most=MAX_OUTAGE_WAIT_S))
        finally:
            await self._errands.stop()

    def _note(self, error: Exception) -> None:
        first, ours = self.fault is None, not isinstance(error, SlackError | Refusal)
        if isinstance(error, SlackError):
            self.fault = failures.fault_for(error)
        else:
            self.fault = (error if isinstance(error, Refusal) else unexpected()).phrase
        if first:
            log.warning("slack.not_receiving", fault=str(self.fault), exc_info=ours)

    async def _connect(self, app_token: str) -> aiohttp.ClientWebSocketResponse:
        socket = await self._api.socket(await credentials.socket_url(self._api, app_token))
        greeting: Any = None
        with suppress(TimeoutError):
            async with asyncio.timeout(HELLO_TIMEOUT_S):
                greeting = _decoded(await socket.receive())
        match greeting:
            case {"type": "hello"}:
                return socket
        await socket.close()
        match greeting:
            case {"reason": "link_disabled"}:
                raise Refusal.of(Code.UNAVAILABLE, failures.SOCKET_MODE_OFF)
        raise Unanswered("no hello")

    async def _read(self, socket: aiohttp.ClientWebSocketResponse, take: Take, retired: asyncio.Event) -> None:
        """Slack renews connections every few hours. The old one is read to its end while the next one opens."""
        try:
            async for frame in socket:
                match _decoded(frame):
                    case {"envelope_id": str(envelope_id), "payload": payload}:
                        self._errands.start(self._acknowledge(socket, envelope_id, take, payload))
                    case {"type": "disconnect"}:
                        retired.set()
        except (aiohttp.ClientError, OSError) as error:  # Answering a ping, when the other end has gone.
            log.info("slack.socket_lost", error=type(error).__name__)
        finally:
            retired.set()
            await socket.close()

    async def _acknowledge(
        self, socket: aiohttp.ClientWebSocketResponse, envelope_id: str, take: Take, payload: Any
    ) -> None:
        if await take(payload):
            with suppress(aiohttp.ClientError, OSError):  # It comes again, with the same key.
                await socket.send_json({"envelope_id": envelope_id})


def _decoded(frame: aiohttp.WSMessage) -> Any:
    try:
        return json.loads(frame.data) if frame.type is aiohttp.WSMsgType.TEXT else None
    except ValueError:
        return None
