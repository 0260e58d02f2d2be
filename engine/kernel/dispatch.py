"""The dispatcher port, which hands out queued runs and carries signals, and its one-process implementation."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

from engine.kernel.signals import Listeners, Signal
from storage.tables import Run

CHAT_SLOTS = 500
BACKGROUND_SLOTS = 32
CLOCK_SLOTS = 32
SUSPECT_CUTS = 2


class Pool(Enum):
    """Each has slots of its own, so background work never keeps a chat waiting."""

    CHAT = auto()
    BACKGROUND = auto()
    CLOCK = auto()
    """The service's own timers, which end as they begin, and must not wait behind long work."""
    PARENT = auto()
    """It uses the slot of the run that waits for it."""
    ALONE = auto()
    """It may be what keeps killing the process: one at a time, so that only the culprit is failed."""


@dataclass(frozen=True, slots=True)
class Ticket:
    run_id: int
    pool: Pool

    @classmethod
    def of(cls, run: Run) -> "Ticket":
        if run.awaited:
            return cls(run.id, Pool.PARENT)
        if run.cuts >= SUSPECT_CUTS:
            return cls(run.id, Pool.ALONE)
        if run.requester_id is None and not run.background:
            return cls(run.id, Pool.CLOCK)
        return cls(run.id, Pool.BACKGROUND if run.background else Pool.CHAT)


class Dispatcher(Protocol):
    listeners: Listeners
    fault: str | None
    """Why it cannot reach the other processes just now."""

    def offer(self, ticket: Ticket) -> None:
        """Have a worker try this run. The database is the truth, so an offer may be lost or repeated."""

    def publish(self, signal: Signal) -> None: ...

    async def start(self, work: Callable[[Ticket], Awaitable[None]]) -> None: ...

    async def stop(self) -> None:
        """Hand out no more. Work that has begun goes on."""


class LocalDispatcher:
    def __init__(self) -> None:
        self.listeners = Listeners()
        self.fault: str | None = None
        self._work: Callable[[Ticket], Awaitable[None]] | None = None
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._offered: set[int] = set()
        self._slots: dict[Pool, AbstractAsyncContextManager[Any]] = {
            Pool.CHAT: asyncio.Semaphore(CHAT_SLOTS),
            Pool.BACKGROUND: asyncio.Semaphore(BACKGROUND_SLOTS),
            Pool.CLOCK: asyncio.Semaphore(CLOCK_SLOTS),
            Pool.PARENT: nullcontext(),
            Pool.ALONE: asyncio.Lock(),
        }

    def offer(self, ticket: Ticket) -> None:
        if self._work is None:
            return
        self._offered.add(ticket.run_id)
        if ticket.run_id not in self._tasks:
            self._tasks[ticket.run_id] = asyncio.create_task(self._deliver(ticket))

    def publish(self, signal: Signal) -> None:
        self.listeners.hear(signal)

    async def start(self, work: Callable[[Ticket], Awaitable[None]]) -> None:
        self._work = work

    async def stop(self) -> None:
        self._work = None

    async def _deliver(self, ticket: Ticket) -> None:
        try:
            async with self._slots[ticket.pool]:
                self._offered.discard(ticket.run_id)
                if self._work:
                    await self._work(ticket)
        finally:
            del self._tasks[ticket.run_id]
            # An offer that came while it was at work may be for its next leg.
            if ticket.run_id in self._offered:
                self.offer(ticket)
