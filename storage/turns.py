"""Hands jobs from the event loop to threads, in turns.

SQLite lets go of the interpreter's lock at every statement. A thread that works while the loop is busy therefore trades
that lock with it some forty times a chat turn, which costs more than the statements do. So the loop stands still for a
thread's turn, though for no longer than any thread could keep the lock from it.
"""

import asyncio
import heapq
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import Generic, TypeVar

J = TypeVar("J")

TURN_S = 0.004
"""Past this a turn takes no more jobs, so that none waits long for those that joined it."""
PATIENCE_S = 0.005
"""Past this the loop goes on beside the thread."""


class Crew(Generic[J]):
    """Each thread runs `serve` on its turns, and a turn is the jobs that wait, by urgency and then in order."""

    def __init__(self, serve: Callable[[Iterator[Iterator[J]]], None], threads: int, *, stand_still: bool) -> None:
        self._loop = asyncio.get_running_loop()
        self._stand_still = stand_still
        self._waiting: list[tuple[bool, int, J]] = []
        self._order = count()
        self._calls: SimpleQueue[tuple[J, threading.Lock] | None] = SimpleQueue()
        self._free, self._is_due, self._is_closed = threads, False, False
        self._threads = [threading.Thread(target=serve, args=[self._turns()], daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    def put(self, job: J, *, unhurried: bool) -> None:
        heapq.heappush(self._waiting, (unhurried, next(self._order), job))
        self._plan()

    async def close(self) -> None:
        """Finish the jobs that wait, and end the threads."""
        self._stand_still = False  # So a thread that is called goes on until none waits.
        self._call()
        self._is_closed = True
        for _ in self._threads:
            self._calls.put(None)
        for thread in self._threads:
            await asyncio.to_thread(thread.join)

    def _plan(self) -> None:
        """After what the loop has ready, which may have more jobs for the same turn."""
        if self._free > 0 and self._waiting and not self._is_due:
            self._is_due = True
            self._loop.call_soon(self._call)

    def _call(self) -> None:
        self._is_due = False
        if self._is_closed or (first := self._next()) is None:
            return
        self._free -= 1
        under_way = threading.Lock()
        under_way.acquire()
        self._calls.put((first, under_way))
        if self._stand_still:
            under_way.acquire(timeout=PATIENCE_S)
        self._plan()

    def _come_free(self) -> None:
        self._free += 1
        self._plan()

    def _turns(self) -> Iterator[Iterator[J]]:
        while call := self._calls.get():
            yield self._turn(*call)
            while not self._stand_still and (first := self._next()) is not None:
                yield self._turn(first, None)
            self._loop.call_soon_threadsafe(self._come_free)

    def _turn(self, first: J, under_way: "threading.Lock | None") -> Iterator[J]:
        yield first
        until = time.monotonic() + TURN_S
        while time.monotonic() < until and (job := self._next()) is not None:
            yield job
        if under_way:
            under_way.release()

    def _next(self) -> J | None:
        with suppress(IndexError):
            return heapq.heappop(self._waiting)[2]
        return None
