"""Copies every table out of either kind of database, and into either kind."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import orjson
from sqlalchemy import Connection, LargeBinary, MetaData, Table, func, inspect, select
from sqlalchemy.exc import DBAPIError

from storage import prepared, schema
from storage.backends import Backend, backend_for
from storage.backups_format import Header, Reader, Writer
from storage.errors import NewerData, StorageUnavailable
from storage.tables import Fact
from storage.tables.library import SEARCH, is_ordinary
from storage.transaction import Transaction

BATCH_BYTES = 2**20
BATCH_ROWS = 500
MIN_SKIPPED_IDS = 1000
_MADE_BY_ANY_COMMAND = ("fact", "agent")


class NoData(Exception):
    """Relevo has never used this database."""


class HasData(Exception):
    """A restore would erase something."""


def dump(backend: Backend, writer: Writer, *, now: float, key_fact: str) -> int:
    """Write the tables as they were at one moment, holding no lock that a writer needs. Returns how many rows."""
    if backend.file and not backend.file.exists():
        raise NoData
    rows = 0
    with _transaction(backend, backend.begin_read) as connection:
        revision = schema.revision_of(connection)
        if revision is None:
            raise NoData
        tables, facts = tables_at(revision), prepared.table_of(Fact)
        key_check = connection.execute(select(facts.c.value).where(facts.c.name == key_fact)).scalar()
        if key_check is None:
            raise NoData
        writer.add(Header(revision, now, key_check, _last_ids(connection, tables)))
        for table in tables:
            writer.add({"table": table.name, "columns": [column.name for column in table.c]})
            for row in _stream(connection, table):
                writer.add(row)
                rows += 1
    return rows


@contextmanager
def loading(backend: Backend, reader: Reader, *, replace: bool) -> Iterator[Transaction]:
    """One transaction, in which the database has become the backup's, brought up to this release.

    The rows go into the tables of the release that wrote them, and the migrations then do what they do at a start.
    """
    _check_known(reader.header.revision)
    # With foreign keys on, SQLite would empty each table row by row before dropping it.
    unchecked = ["PRAGMA foreign_keys=OFF"] if backend.file else []
    with _transaction(backend, [*unchecked, *backend.begin_write]) as connection:
        given_here = _clear(connection, replace)
        schema.replay(connection, reader.header.revision)
        shapes = MetaData()
        for heading, rows in reader.sections("table"):
            _insert(connection, Table(heading["table"], shapes, autoload_with=connection), heading["columns"], rows)
        # A migration that adds a row must not be handed an id that is taken.
        _number_from(connection, shapes.sorted_tables, reader.header.last_ids)
        schema.replay(connection)
        if backend.file and (broken := connection.exec_driver_sql("PRAGMA foreign_key_check").first()):
            raise StorageUnavailable(f"FOREIGN KEY constraint failed: {broken[0]}")
        tables = schema.metadata().sorted_tables
        last = _last_ids(connection, tables)
        _number_from(connection, tables, {name: max(_past(n), given_here.get(name, 0)) for name, n in last.items()})
        tx = Transaction(connection, connection.connection.cursor())
        for counter in tx.find_all(Fact):
            if _is_counter(counter.name):
                tx.update(counter, value=max(_past(counter.value), given_here.get(counter.name, 0)))
        yield tx
        if backend.file is None:
            connection.exec_driver_sql("ANALYZE")


def tables_at(revision: str) -> list[Table]:
    """Parents first. Only ours, whatever else shares the database."""
    _check_known(revision)
    return schema.metadata().sorted_tables if revision == schema.revisions()[-1] else as_migrated(revision)


def as_migrated(revision: str) -> list[Table]:
    shapes = MetaData()
    with backend_for("sqlite://").connect() as scratch:
        schema.replay(scratch, revision)
        shapes.reflect(scratch, only=lambda name, _: is_ordinary(name) and name != "alembic_version")
    return shapes.sorted_tables


def _check_known(revision: str) -> None:
    if revision not in schema.revisions():
        raise NewerData(revision)


@contextmanager
def _transaction(backend: Backend, begin: Sequence[str]) -> Iterator[Connection]:
    # It pauses for as long as the disk takes.
    patient = [] if backend.file else ["SET idle_in_transaction_session_timeout = 0"]
    try:
        with backend.connect() as connection:
            try:
                for statement in (*patient, *begin):
                    connection.exec_driver_sql(statement)
                yield connection
                connection.exec_driver_sql("COMMIT")
            finally:
                if backend.file:  # SQLite puts off closing for as long as any cursor lives.
                    connection.connection.rollback()
                connection.invalidate()  # Hanging up rolls back whatever was not committed.
    except (DBAPIError, backend.engine.dialect.loaded_dbapi.Error) as error:
        raise StorageUnavailable(str(getattr(error, "orig", error))) from None


def _stream(connection: Connection, table: Table) -> Iterable[Sequence[Any]]:
    """As the driver gives them, so JSON stays the very text that was stored."""
    cursor: Any = connection.connection.cursor()
    query = str(select(table).order_by(*table.primary_key).compile(connection))
    rows: Iterable[Sequence[Any]] = cursor.execute(query) if _is_sqlite(connection) else cursor.stream(query)
    return rows


def _insert(connection: Connection, table: Table, names: list[str], rows: Iterable[list[Any]]) -> None:
    binary = [place for place, name in enumerate(names) if isinstance(table.c[name].type, LargeBinary)]
    cursor, batch, size = connection.connection.cursor(), [], 0
    for row in rows:
        size += len(orjson.dumps(row))
        for place in binary:
            row[place] = None if row[place] is None else base64.b64decode(row[place])
        batch.append(row)
        if size > BATCH_BYTES or len(batch) == BATCH_ROWS:
            prepared.insert_many(cursor, connection.dialect, table, names, batch, {})
            batch, size = [], 0
    prepared.insert_many(cursor, connection.dialect, table, names, batch, {})


def _clear(connection: Connection, replace: bool) -> dict[str, int]:
    """Drop our tables, and return the last ids that they had given."""
    revision = schema.revision_of(connection)
    if revision is None:
        return {}
    tables, facts = tables_at(revision), prepared.table_of(Fact)
    used = (table for table in tables if table.name not in _MADE_BY_ANY_COMMAND)
    if not replace and any(connection.execute(select(1).select_from(table).limit(1)).first() for table in used):
        raise HasData
    given = _last_ids(connection, tables)
    given |= {name: value for name, value in connection.execute(select(facts)) if _is_counter(name)}
    derived = [name for name in inspect(connection).get_table_names() if name.endswith(SEARCH)]
    for name in (*derived, *(table.name for table in reversed(tables)), "alembic_version"):
        connection.exec_driver_sql(f'DROP TABLE "{name}"')
    return given


def _past(last_id: int) -> int:
    """Ids given after the backup are on cards in people's chats. A button for the lost D-42 must not answer a new one.

    Nobody knows how many there were, so plenty are left unused.
    """
    return last_id + MIN_SKIPPED_IDS + last_id // 4


def _is_counter(fact: str) -> bool:
    """A feature that numbers things by itself keeps the count in a fact named like `last_row_id`."""
    return fact.startswith("last_") and fact.endswith("_id")


def _last_ids(connection: Connection, tables: Iterable[Table]) -> dict[str, int]:
    last = {}
    for table in tables:
        if (column := table.autoincrement_column) is not None:
            counter = f"SELECT pg_sequence_last_value({_sequence_of(table)})"
            if _is_sqlite(connection):
                counter = f"SELECT seq FROM sqlite_sequence WHERE name = '{table.name}'"
            highest = connection.execute(select(func.max(column))).scalar()
            last[str(table.name)] = max(highest or 0, connection.exec_driver_sql(counter).scalar() or 0)
    return last


def _number_from(connection: Connection, tables: Iterable[Table], last_ids: dict[str, int]) -> None:
    for table in tables:
        if not (last := int(last_ids.get(table.name, 0))):
            continue
        if _is_sqlite(connection):
            connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table.name,))
            connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table.name, last))
        else:
            connection.exec_driver_sql(f"SELECT setval({_sequence_of(table)}, {last})")


def _sequence_of(table: Table) -> str:
    return f"pg_get_serial_sequence('\"{table.name}\"', '{table.primary_key.columns[0].name}')"


def _is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"
