"""Which processes are alive. Each holds a lock that goes with it, so there is no lease to renew in any table."""

import asyncio
import fcntl
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from enum import IntEnum
from pathlib import Path

from sqlalchemy import text

from storage.backends import Backend
from storage.transaction import Transaction

LOCKS = (
    "SELECT classid, objid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND granted "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
GRACE_S = 3
"""A live process that lost its connection, as all do when PostgreSQL restarts, has this long to come back."""


class Sign(IntEnum):
    """The first half of an advisory lock's key."""

    PROCESS = 0x52454C10
    WORKER = 0x52454C11
    HOME = 0x52454C12
    DUTY = 0x52454C13


def shown(tx: Transaction, sign: Sign) -> set[int]:
    """The second halves that are held just now. For PostgreSQL alone."""
    return {lock.objid for lock in tx.execute(text(LOCKS)) if lock.classid == sign}


def absent(tx: Transaction, backend: Backend, processes: Collection[int]) -> set[int]:
    if backend.file:
        return {process for process in processes if not _is_locked(_file_of(backend.file, process))}
    return set(processes) - shown(tx, Sign.PROCESS) if processes else set()


class Presence:
    """For a command that does runs itself, so that no service takes them for abandoned."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._runs = backend, 0
        self._lock, self._changing = AsyncExitStack(), asyncio.Lock()

    @asynccontextmanager
    async def at_work(self) -> AsyncIterator[None]:
        async with self._changing:
            if not self._runs:
                await self._appear()
            self._runs += 1
        try:
            yield
        finally:
            self._runs -= 1
            async with self._changing:
                if not self._runs:
                    await self._lock.aclose()

    async def _appear(self) -> None:
        backend = self._backend
        if backend.file:
            file = _file_of(backend.file, backend.process)
            fcntl.flock(self._lock.enter_context(file.open("a")), fcntl.LOCK_SH)
            self._lock.callback(file.unlink, missing_ok=True)
        else:
            from storage.seats import Seat

            await self._lock.enter_async_context(Seat(backend))


def _file_of(database: Path, process: int) -> Path:
    return database.with_suffix(f".{process}.lock")


def _is_locked(file: Path) -> bool:
    try:
        with file.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.unlink()  # Its process was killed.
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
