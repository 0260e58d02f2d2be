"""All that differs between SQLite and PostgreSQL.

On both, write transactions run one at a time across every process, so a transaction function may read,
decide and write without a race.
"""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import DBAPIError

from storage.errors import AlreadyServing, StorageUnavailable

_WRITE_LOCK, SERVICE_LOCK = 0x52454C01, 0x52454C02
MAX_STALL_S = 10
"""How long PostgreSQL and we wait on each other in the middle of a transaction, before hanging up."""


@dataclass(frozen=True)
class Backend:
    engine: Engine
    on_connect: tuple[str, ...]
    begin_write: tuple[str, ...]
    begin_read: tuple[str, ...]
    process: int
    """What other processes know this one by."""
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
        """Keep every service off this data. The lock goes with the process, however it ends."""
        if self.file is None:
            try:
                connection = self.connect()
            except DBAPIError as error:
                raise StorageUnavailable(str(error.orig)) from None
            with connection:
                if not connection.exec_driver_sql(f"SELECT pg_try_advisory_lock({SERVICE_LOCK})").scalar():
                    raise AlreadyServing
                yield
            return

        with self.file.with_suffix(".lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise AlreadyServing from None
            yield


def backend_for(url: str) -> Backend:
    parsed, process = make_url(url), secrets.randbits(31)
    options = {"poolclass": NullPool, "isolation_level": "AUTOCOMMIT", "hide_parameters": True}
    if parsed.get_backend_name() == "sqlite":
        return Backend(
            create_engine(parsed, connect_args={"timeout": 15, "cached_statements": 512}, **options),
            on_connect=("PRAGMA journal_mode=WAL", "PRAGMA synchronous=FULL", "PRAGMA foreign_keys=ON"),
            begin_write=("BEGIN IMMEDIATE",),
            begin_read=("BEGIN",),
            process=process,
            file=Path(parsed.database or ""),
        )
    link = {
        "application_name": label_of(process),
        "connect_timeout": "5",
        # Or a network that drops packets in silence would keep us waiting for a quarter of an hour.
        "tcp_user_timeout": f"{MAX_STALL_S}000",
        "keepalives_idle": "5",
        "keepalives_interval": "1",
    }
    return Backend(
        create_engine(parsed.set(drivername="postgresql+psycopg", query=link | dict(parsed.query)), **options),
        # A frozen process must not keep the write lock from the others.
        on_connect=(f"SET idle_in_transaction_session_timeout = '{MAX_STALL_S}s'",),
        begin_write=("BEGIN", f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"),
        begin_read=("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",),
        process=process,
    )


def label_of(process: int) -> str:
    """How its connections show in `pg_stat_activity`."""
    return f"relevo {process}"
