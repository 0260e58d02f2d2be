"""Work that an adapter does beside receiving, and that ends when it stops listening."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import structlog

from engine.kernel.clock import Clock, backoff_s
from engine.kernel.sending import Hold, TryLater, Undeliverable

MAX_ATTEMPTS = 4

log = structlog.get_logger()


class Errands:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def show(self, attempt: Callable[[], Awaitable[object]]) -> asyncio.Task[None]:
        """For what is not in the outbox, such as the answer to a press. It is worth a few tries but no more."""
        return self.start(self._persist(attempt))

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _persist(self, attempt: Callable[[], Awaitable[object]]) -> None:
        for failures in range(1, MAX_ATTEMPTS + 1):
            try:
                await attempt()
                return
            except TryLater as wait:
                await self._clock.sleep(wait.seconds or backoff_s(failures))
            except (Hold, Undeliverable):
                break
            except Exception:
                log.exception("errand.failed")
                return
        log.warning("errand.not_shown")
