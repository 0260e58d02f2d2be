"""Runs synchronous transaction functions for async callers: one writer with group commit, reads beside it."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection
from sqlalchemy.engine.interfaces import DBAPICursor

from storage.backends import Backend
from storage.errors import StorageUnavailable
from storage.transaction import Broken, Transaction

T = TypeVar("T")
TxT = TypeVar("TxT", bound=Transaction)
_Link = tuple[Connection, DBAPICursor]

READERS = 2
MAX_BATCH_S = 0.004
"""Past this a group of writes is committed, so that none waits long for those that joined it."""

unhurried: ContextVar[bool] = ContextVar("unhurried", default=False)
"""Set by work that nobody is watching. Its transactions give way to all others."""


@dataclass(slots=True)
class _Job:
    function: Callable[[Any], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None
    effects: list[Callable[[], object]] = field(default_factory=list)


class _Queue:
    """Jobs by urgency, and then in order. Once it is closed and empty, it gives None for ever."""

    def __init__(self) -> None:
        self._jobs: queue.PriorityQueue[tuple[int, int, _Job | None]] = queue.PriorityQueue()
        self._order = count()

    def put(self, job: _Job) -> None:
        self._jobs.put((unhurried.get(), next(self._order), job))

    def close(self) -> None:
        self._jobs.put((2, next(self._order), None))

    def take(self) -> _Job | None:
        job = self._jobs.get()[2]
        if job is None:
            self.close()
        return job

    def is_empty(self) -> bool:
        return self._jobs.empty()


class Database(Generic[TxT]):
    def __init__(self, backend: Backend, transaction: Callable[[Connection, DBAPICursor], TxT]) -> None:
        self.backend = backend
        self.last_broke_at = 0.0
        """When a transaction last failed for the database's own reasons, such as a full disk."""
        self._transaction = transaction
        self._loop = asyncio.get_running_loop()
        self._writes, self._reads = _Queue(), _Queue()
        duties = [(self._writes, backend.begin_write, MAX_BATCH_S)]
        duties += [(self._reads, backend.begin_read, 0)] * READERS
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
        self._writes.close()
        self._reads.close()
        for thread in self._threads:
            await asyncio.to_thread(thread.join)

    def _submit(self, jobs: _Queue, function: Callable[[TxT], T]) -> asyncio.Future[T]:
        job = _Job(function, self._loop.create_future())
        jobs.put(job)
        return job.future

    def _serve(self, jobs: _Queue, begin: Sequence[str], batch_s: float) -> None:
        link: _Link | None = None
        while first := jobs.take():
            batch = [first]
            try:
                link = self._begin(link, begin)
                self._transact(*link, _growing(batch, jobs, batch_s))
            except (Broken, Exception) as error:
                # The transaction itself broke. Dropping the connection rolls back whatever is left of it.
                self.last_broke_at = time.monotonic()
                for job in batch:
                    job.error, job.effects = StorageUnavailable(str(getattr(error, "orig", error))), []
                _disconnect(link)
                link = None
            self._loop.call_soon_threadsafe(_finish, batch)
        _disconnect(link)

    def _begin(self, link: _Link | None, begin: Sequence[str]) -> _Link:
        """A connection that died while idle has cost nothing yet, so it is replaced rather than reported."""
        fresh = link is None
        if link is None:
            connection = self.backend.connect()
            link = connection, connection.connection.cursor()
        try:
            for statement in begin:
                link[1].execute(statement)
        except Exception:
            _disconnect(link)
            if fresh or self.backend.file:
                raise
            return self._begin(None, begin)
        return link

    def _transact(self, connection: Connection, cursor: DBAPICursor, batch: Iterable[_Job]) -> None:
        for job in batch:
            tx = self._transaction(connection, cursor)
            try:
                with tx.savepoint():
                    job.result = job.function(tx)
                job.effects = tx.effects
            except Exception as error:
                job.error = error
        cursor.execute("COMMIT")


def _growing(batch: list[_Job], jobs: _Queue, batch_s: float) -> Iterator[_Job]:
    """The batch's one job, and then, while there is time, each that is waiting, which joins the batch."""
    until = time.monotonic() + batch_s
    yield batch[0]
    while time.monotonic() < until and not jobs.is_empty() and (job := jobs.take()):
        batch.append(job)
        yield job


def _disconnect(link: _Link | None) -> None:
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
