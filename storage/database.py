"""Runs synchronous transaction functions for async callers: one writer with group commit, reads beside it."""

import asyncio
import queue
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection
from sqlalchemy.engine.interfaces import DBAPICursor

from storage.backends import Backend
from storage.errors import StorageUnavailable
from storage.transaction import Broken, Transaction

T = TypeVar("T")
TxT = TypeVar("TxT", bound=Transaction)

READERS = 2
MAX_BATCH = 64


@dataclass(slots=True)
class _Job:
    function: Callable[[Any], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None
    effects: list[Callable[[], object]] = field(default_factory=list)


class Database(Generic[TxT]):
    def __init__(self, backend: Backend, transaction: Callable[[Connection, DBAPICursor], TxT]) -> None:
        self.backend = backend
        self._transaction = transaction
        self._loop = asyncio.get_running_loop()
        self._writes: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._reads: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        duties = [(self._writes, backend.begin_write, MAX_BATCH)]
        duties += [(self._reads, backend.begin_read, 1)] * READERS
        self._threads = [threading.Thread(target=self._serve, args=duty, daemon=True) for duty in duties]
        for thread in self._threads:
            thread.start()

    def write(self, function: Callable[[TxT], T]) -> asyncio.Future[T]:
        """Run it all or not at all, and finish once it is on disk. Cancelling the wait does not stop it."""
        return self._submit(self._writes, function)

    def read(self, function: Callable[[TxT], T]) -> asyncio.Future[T]:
        return self._submit(self._reads, function)

    async def close(self) -> None:
        """Finish what was submitted, then disconnect."""
        self._writes.put(None)
        self._reads.put(None)
        for thread in self._threads:
            await asyncio.to_thread(thread.join)

    def _submit(self, jobs: queue.SimpleQueue[_Job | None], function: Callable[[TxT], T]) -> asyncio.Future[T]:
        job = _Job(function, self._loop.create_future())
        jobs.put(job)
        return job.future

    def _serve(self, jobs: queue.SimpleQueue[_Job | None], begin: Sequence[str], most: int) -> None:
        link: tuple[Connection, DBAPICursor] | None = None
        while batch := _take(jobs, most):
            try:
                link = link or self._connect()
                self._transact(*link, begin, batch)
            except (Broken, Exception) as error:
                # The transaction itself broke. Dropping the connection rolls back whatever is left of it.
                for job in batch:
                    job.error, job.effects = StorageUnavailable(str(getattr(error, "orig", error))), []
                _disconnect(link)
                link = None
            self._loop.call_soon_threadsafe(_finish, batch)
        _disconnect(link)

    def _connect(self) -> tuple[Connection, DBAPICursor]:
        connection = self.backend.connect()
        return connection, connection.connection.cursor()

    def _transact(self, connection: Connection, cursor: DBAPICursor, begin: Sequence[str], batch: list[_Job]) -> None:
        for statement in begin:
            cursor.execute(statement)
        for job in batch:
            tx = self._transaction(connection, cursor)
            try:
                with tx.savepoint():
                    job.result = job.function(tx)
                job.effects = tx.effects
            except Exception as error:
                job.error = error
        cursor.execute("COMMIT")


def _take(jobs: queue.SimpleQueue[_Job | None], most: int) -> list[_Job]:
    """Wait for a job, and take those behind it too. Nothing means that it is time to stop."""
    batch: list[_Job] = []
    while len(batch) < most and not (batch and jobs.empty()):
        job = jobs.get()
        if job is None:
            jobs.put(None)  # For our next turn, and for the other threads on this queue.
            break
        batch.append(job)
    return batch


def _disconnect(link: tuple[Connection, DBAPICursor] | None) -> None:
    if link:
        with suppress(Exception):
            link[0].invalidate()


def _finish(batch: list[_Job]) -> None:
    for job in batch:
        for effect in job.effects:
            job.future.get_loop().call_soon(effect)
        if job.future.done():
            continue
        if job.error:
            job.future.set_exception(job.error)
        else:
            job.future.set_result(job.result)
