"""Runs synchronous transaction functions for async callers: one writer with group commit, reads beside it."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection
from sqlalchemy.engine.interfaces import DBAPICursor

from storage.backends import Backend
from storage.errors import StorageUnavailable
from storage.transaction import Broken, Transaction
from storage.turns import Crew

T = TypeVar("T")
TxT = TypeVar("TxT", bound=Transaction)
_Link = tuple[Connection, DBAPICursor]

READERS = 2

unhurried: ContextVar[bool] = ContextVar("unhurried", default=False)
"""Set by work that nobody is watching. Its transactions give way to all others."""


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
        self.last_broke_at = 0.0
        """When a transaction last failed for the database's own reasons, such as a full disk."""
        self._transaction = transaction
        self._loop = asyncio.get_running_loop()
        on_file = backend.file is not None  # A server is waited for, and the loop can work meanwhile.
        self._writes = Crew(partial(self._serve, writing=True), 1, stand_still=on_file)
        self._reads = Crew(partial(self._serve, writing=False), READERS, stand_still=on_file)

    def write(self, function: Callable[[TxT], T]) -> asyncio.Future[T]:
        """Run it all or not at all, and finish once it is on disk. Cancelling the wait does not stop it."""
        return self._submit(self._writes, function)

    def read(self, function: Callable[[TxT], T]) -> asyncio.Future[T]:
        return self._submit(self._reads, function)

    async def close(self) -> None:
        """Finish what was submitted, then disconnect."""
        await asyncio.gather(self._writes.close(), self._reads.close())

    def _submit(self, crew: Crew[_Job], function: Callable[[TxT], T]) -> asyncio.Future[T]:
        job = _Job(function, self._loop.create_future())
        crew.put(job, unhurried=unhurried.get())
        return job.future

    def _serve(self, turns: Iterator[Iterator[_Job]], *, writing: bool) -> None:
        """A turn's writes are committed together. Each read has a transaction of its own, to see all writes so far."""
        link: _Link | None = None
        begin = self.backend.begin_write if writing else self.backend.begin_read
        for turn in turns:
            for first in turn:
                batch = [first]
                try:
                    link = self._begin(link, begin)
                    self._transact(*link, _growing(batch, turn if writing else ()))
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


def _growing(batch: list[_Job], more: Iterable[_Job]) -> Iterator[_Job]:
    """The batch's one job, and then the others, each of which joins the batch."""
    yield batch[0]
    for job in more:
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
