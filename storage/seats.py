"""A process's standing on PostgreSQL: one connection, whose locks say that it is alive and what it alone may do.

The server hangs up on a process that falls silent, so one that is frozen or cut off loses them as a dead one does.
"""

import asyncio
import time
import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from enum import Enum, auto
from typing import Any, Self

import psycopg
import structlog

from storage.backends import SERVICE_LOCK, Backend, label_of
from storage.errors import AlreadyServing, StorageUnavailable
from storage.presence import GRACE_S, LOCKS, Sign

log = structlog.get_logger()

BEAT_EVERY_S = 0.5
MAX_SILENCE_S = 6
OLDEST_POSTGRESQL = 14


class Post(Enum):
    COMMAND = auto()
    ALONE = auto()
    """The one process of a service that has no other."""
    SERVE = auto()
    WORKER = auto()


class Seat:
    def __init__(self, backend: Backend, post: Post = Post.COMMAND, home: int | None = None) -> None:
        self._backend, self.post = backend, post
        self._signs = [(Sign.PROCESS, backend.process)]
        self._signs += [(Sign.WORKER, 0)] if post == Post.WORKER else []
        self._signs += [(Sign.HOME, home)] if home is not None else []
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._beating = asyncio.Lock()
        self._sure_until = 0.0
        self._seen: set[tuple[int, int]] = set()
        self._vacant_since: dict[tuple[int, int], float] = {}
        self._bids: dict[str, Callable[[str], object]] = {}
        self._held: set[str] = set()
        self._first_refusal: set[str] = set()
        """Duties that it may take without waiting for an earlier holder to come back."""

    async def __aenter__(self) -> Self:
        try:
            await self._beat()
        except psycopg.errors.UndefinedObject:
            raise StorageUnavailable(f"PostgreSQL < {OLDEST_POSTGRESQL}") from None
        except psycopg.Error as error:
            raise StorageUnavailable(str(error)) from None
        self.keeping = asyncio.create_task(self._keep())
        """Ends only with `AlreadyServing`: another service took the data while this one was away."""
        return self

    async def __aexit__(self, *_: object) -> None:
        self.keeping.cancel()
        await asyncio.gather(self.keeping, return_exceptions=True)
        if self._connection:
            with suppress(psycopg.Error):  # The server notices a closed connection a moment too late for a restart.
                await self._connection.execute("SELECT pg_advisory_unlock_all()")
        await self._leave()

    @property
    def sees_workers(self) -> bool:
        return (Sign.WORKER, 0) in self._seen

    def holds(self, duty: str) -> bool:
        """Judged by the clock, so that a process that wakes from a freeze knows before it has asked."""
        return duty in self._held and time.monotonic() < self._sure_until

    async def bid(self, duties: Collection[str], taken: Callable[[str], object]) -> None:
        """Take each of these now, or whenever its holder has gone."""
        self._bids |= dict.fromkeys(duties, taken)
        self._first_refusal.update(duties)
        with suppress(psycopg.Error):
            await self._beat()

    async def _keep(self) -> None:
        refused_since = None
        while True:
            await asyncio.sleep(BEAT_EVERY_S)
            try:
                await self._beat()
                refused_since = None
            except psycopg.Error:
                refused_since = None
            except AlreadyServing:
                # The lock may still be with our own last connection, until the server gives up on it.
                refused_since = refused_since or time.monotonic()
                if time.monotonic() - refused_since > MAX_SILENCE_S:
                    raise

    async def _beat(self) -> None:
        async with self._beating:
            began = time.monotonic()
            try:
                connection = self._connection or await self._sit()
                await self._look_around(connection)
                self._sure_until = began + MAX_SILENCE_S
                await self._take_vacant_duties(connection)
            except (psycopg.Error, AlreadyServing):
                await self._leave()
                raise

    async def _sit(self) -> psycopg.AsyncConnection[Any]:
        engine = self._backend.engine
        options = engine.dialect.create_connect_args(engine.url)[1]
        connection = self._connection = await psycopg.AsyncConnection.connect(autocommit=True, **options)
        await connection.execute(f"SET idle_session_timeout = '{MAX_SILENCE_S}s'")
        if self.post != Post.COMMAND:
            lock = "pg_try_advisory_lock" if self.post == Post.ALONE else "pg_try_advisory_lock_shared"
            if not await _ask(connection, f"SELECT {lock}({SERVICE_LOCK})"):
                raise AlreadyServing
        for sign, key in self._signs:
            await connection.execute(f"SELECT pg_advisory_lock_shared({sign}, {key})")
        return connection

    async def _leave(self) -> None:
        connection, self._connection = self._connection, None
        self._first_refusal |= self._held
        self._held, self._seen, self._vacant_since = set(), set(), {}
        if connection:
            await connection.close()

    async def _look_around(self, connection: psycopg.AsyncConnection[Any]) -> None:
        seen, now = set(await (await connection.execute(LOCKS)).fetchall()), time.monotonic()
        expected = {lock for lock in self._seen if lock[0] == Sign.PROCESS} | set(map(_lock_of, self._bids))
        vacant = {*expected, *self._vacant_since} - seen
        self._vacant_since = {lock: self._vacant_since.get(lock, now) for lock in vacant}
        self._seen = seen
        for lock in [lock for lock in self._vacant_since if lock[0] == Sign.PROCESS and self._is_abandoned(lock)]:
            del self._vacant_since[lock]
            # Frozen halfway through a statement, it would keep the write lock past every timeout.
            with suppress(psycopg.errors.InsufficientPrivilege):
                await connection.execute(
                    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                    "WHERE application_name = %s AND xact_start < now() - %s * interval '1 second'",
                    [label_of(lock[1]), GRACE_S],
                )

    async def _take_vacant_duties(self, connection: psycopg.AsyncConnection[Any]) -> None:
        for duty in self._bids.keys() - self._held:
            sign, key = lock = _lock_of(duty)
            may = lock not in self._seen and (duty in self._first_refusal or self._is_abandoned(lock))
            if may and await _ask(connection, f"SELECT pg_try_advisory_lock({sign}, {key})"):
                log.info("duty.taken", duty=duty)
                self._held.add(duty)
                self._bids[duty](duty)
            self._first_refusal.discard(duty)

    def _is_abandoned(self, lock: tuple[int, int]) -> bool:
        now = time.monotonic()
        return now - self._vacant_since.get(lock, now) >= GRACE_S


def _lock_of(duty: str) -> tuple[int, int]:
    return Sign.DUTY, zlib.crc32(duty.encode()) >> 1


async def _ask(connection: psycopg.AsyncConnection[Any], question: str) -> bool:
    return await (await connection.execute(question)).fetchone() == (True,)
