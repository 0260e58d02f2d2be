"""The dispatcher of a cluster. Redis hands each queued run to a process with a free slot, and carries signals.

It holds nothing that matters. A ticket is taken once and never acknowledged, because the sweep offers again
whatever is still queued; and whether a run's process lives is PostgreSQL's to say. Without Redis, each process
takes what its own sweep finds.
"""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, get_args

import orjson
import structlog
from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from engine.kernel.dispatch import LocalDispatcher, Pool, Ticket
from engine.kernel.signals import Signal

log = structlog.get_logger()

SHARED_POOLS = (Pool.CHAT, Pool.BACKGROUND, Pool.ALONE)
"""A timer is done as soon as it could be passed on, and an awaited child stays with its parent."""
TIMEOUT_S = 2
WAIT_S = 1
RETRY_AFTER_S = 0.5
MAX_UNSENT_SIGNALS = 5000
_SIGNALS = {kind.__name__: kind for kind in get_args(Signal)}
_TROUBLE = (RedisError, OSError)


def client_for(url: str) -> Redis:
    """The one retry is for a pooled connection that has died since its last use."""
    retry = Retry(NoBackoff(), 1)
    client: Redis = Redis.from_url(url, socket_timeout=TIMEOUT_S, socket_connect_timeout=TIMEOUT_S, retry=retry)
    return client


class RedisDispatcher(LocalDispatcher):
    def __init__(self, url: str, name: str, takes_background: Callable[[], bool]) -> None:
        """`name` keeps clusters that share a Redis apart."""
        super().__init__()
        self._redis, self._name, self._takes_background = client_for(url), name, takes_background
        self._sender = secrets.token_hex(8)
        self._tickets: set[Ticket] = set()
        self._signals: deque[Signal] = deque(maxlen=MAX_UNSENT_SIGNALS)
        self._unsent = asyncio.Event()
        self._loops: list[asyncio.Task[None]] = []
        self._closed = False

    def offer(self, ticket: Ticket) -> None:
        if self.fault or ticket.pool not in SHARED_POOLS:
            self._take_here(ticket)
        if ticket.pool in SHARED_POOLS:
            self._tickets.add(ticket)
            self._unsent.set()

    def publish(self, signal: Signal) -> None:
        self.listeners.hear(signal)
        self._signals.append(signal)
        self._unsent.set()

    async def start(self, work: Callable[[Ticket], Awaitable[None]]) -> None:
        await super().start(work)
        loops = [self._keep_sending(), self._keep_hearing(), *map(self._keep_taking, SHARED_POOLS)]
        self._loops = [asyncio.create_task(loop) for loop in loops]

    async def close(self) -> None:
        """Tell the others of the runs that this process gave back."""
        self._closed = True  # A read from Redis can swallow a cancellation.
        for task in self._loops:
            task.cancel()
        await asyncio.gather(*self._loops, return_exceptions=True)
        if self._loops and not self.fault:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._send(), RETRY_AFTER_S)
        await self._redis.aclose()

    def _takes(self, pool: Pool) -> bool:
        return pool not in (Pool.BACKGROUND, Pool.ALONE) or self._takes_background()

    def _take_here(self, ticket: Ticket) -> None:
        if self._takes(ticket.pool):
            super().offer(ticket)

    def _queue(self, pool: Pool) -> str:
        return f"{self._name}:{pool.name.lower()}"

    async def _keep_taking(self, pool: Pool) -> None:
        while self._work is not None and not self._closed:
            if not self._takes(pool):
                await asyncio.sleep(RETRY_AFTER_S)
                continue
            async with self._slots[pool]:
                pass  # Ask for a ticket only with a slot to give it.
            try:
                popped: Any = await self._redis.bzpopmin(self._queue(pool), WAIT_S)
            except _TROUBLE:
                await asyncio.sleep(RETRY_AFTER_S)
                continue
            if popped:
                ticket = Ticket(int(popped[1]), pool)
                (super().offer if self._work is not None and self._takes(pool) else self.offer)(ticket)
                await asyncio.sleep(0)  # Lets it take the slot.

    async def _keep_sending(self) -> None:
        while not self._closed:
            await self._send()
            if self.fault:
                await asyncio.sleep(RETRY_AFTER_S)
            with suppress(TimeoutError):
                async with asyncio.timeout(WAIT_S):
                    await self._unsent.wait()

    async def _send(self) -> None:
        """All that has gathered, in one round trip. With nothing to send, it learns whether Redis is there."""
        tickets, signals = self._tickets, list(self._signals)
        self._tickets = set()
        self._signals.clear()
        self._unsent.clear()
        pipeline = self._redis.pipeline(transaction=False)
        if signals:
            pipeline.publish(self._name, orjson.dumps([self._sender, [(type(s).__name__, s) for s in signals]]))
        for pool in {ticket.pool for ticket in tickets}:
            # A ticket that is there already keeps its place.
            places = {str(ticket.run_id): time.time() for ticket in tickets if ticket.pool == pool}
            pipeline.zadd(self._queue(pool), places, nx=True)
        try:
            await (pipeline.execute() if len(pipeline) else self._redis.ping())
        except _TROUBLE as error:
            if self.fault is None:
                log.error("redis.unavailable", cause=str(error))
            self.fault = str(error)
            for ticket in tickets:
                self._take_here(ticket)
        else:
            if self.fault is not None:
                log.info("redis.recovered")
            self.fault = None

    async def _keep_hearing(self) -> None:
        while not self._closed:
            with suppress(*_TROUBLE):
                async with self._redis.pubsub(ignore_subscribe_messages=True) as hearing:
                    await hearing.subscribe(self._name)
                    while not (self._closed or self.fault):
                        if message := await hearing.get_message(timeout=WAIT_S):
                            self._hear(message["data"])
            await asyncio.sleep(RETRY_AFTER_S)

    def _hear(self, data: bytes) -> None:
        try:
            sender, signals = orjson.loads(data)
            for kind, fields in signals if sender != self._sender else ():
                self.listeners.hear(_SIGNALS[kind](**fields))
        except Exception:  # In an upgrade, it may come from another release.
            log.exception("signal.dropped")
