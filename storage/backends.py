"""All that differs between SQLite and PostgreSQL.

On both, write transactions run one at a time across every process, so a transaction function may read,
decide and write without a race.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import DBAPIError

from storage.errors import AlreadyServing, StorageUnavailable

_WRITE_LOCK, _SERVICE_LOCK = 0x52454C01, 0x52454C02


@dataclass(frozen=True)
class Backend:
    engine: Engine
    on_connect: tuple[str, ...]
    begin_write: tuple[str, ...]
    begin_read: tuple[str, ...]
    file: Path | None = None

    def connect(self) -> Connection:
        """A connection whose transactions are begun and ended by hand, in SQL."""
        connection = self.engine.connect()
        connection.begin()  # Sends nothing; it keeps SQLAlchemy from rolling back after an error.
        for statement in self.on_connect:
            connection.exec_driver_sql(statement)
        return connection

    @contextmanager
    def service_lock(self) -> Iterator[None]:
        """Keep a second service off this data. The lock goes with the process, however it ends."""
        if self.file is None:
            try:
                connection = self.connect()
            except DBAPIError as error:
                raise StorageUnavailable(str(error.orig)) from None
            with connection:
                if not connection.exec_driver_sql(f"SELECT pg_try_advisory_lock({_SERVICE_LOCK})").scalar():
                    raise AlreadyServing
                yield
            return

        from filelock import FileLock, Timeout

        lock = FileLock(self.file.with_suffix(".lock"), blocking=False, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise AlreadyServing from None
        try:
            yield
        finally:
            lock.release()


def backend_for(url: str) -> Backend:
    parsed = make_url(url)
    options = {"poolclass": NullPool, "isolation_level": "AUTOCOMMIT", "hide_parameters": True}
    if parsed.get_backend_name() == "sqlite":
        return Backend(
            create_engine(parsed, connect_args={"timeout": 15, "cached_statements": 512}, **options),
            on_connect=("PRAGMA journal_mode=WAL", "PRAGMA synchronous=FULL", "PRAGMA foreign_keys=ON"),
            begin_write=("BEGIN IMMEDIATE",),
            begin_read=("BEGIN",),
            file=Path(parsed.database or ""),
        )
    return Backend(
        create_engine(parsed.set(drivername="postgresql+psycopg"), connect_args={"connect_timeout": 5}, **options),
        # A frozen process must not keep the write lock from the others.
        on_connect=("SET idle_in_transaction_session_timeout = '10s'",),
        begin_write=("BEGIN", f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"),
        begin_read=("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",),
    )
