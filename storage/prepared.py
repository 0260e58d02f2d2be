"""Statements that are compiled once and run on the driver's cursor.

A chat turn makes some forty small queries. Through SQLAlchemy's own execution they would cost more than
all the rest of the turn, so it only compiles them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import Dialect, Table, bindparam, delete, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.orm import configure_mappers
from sqlmodel import SQLModel

M = TypeVar("M", bound=SQLModel)
_FLOAT8 = 701  # Of our types only floats ask what the driver reported, and on PostgreSQL it is this.
_VALUES_A_STATEMENT = 2000
Converter = Callable[[Any], Any]
Match = tuple[tuple[str, bool], ...]
"""Columns to compare, each with whether it must be NULL."""


@dataclass(frozen=True)
class _Compiled:
    sql: str
    positional: bool
    binds: Sequence[tuple[str, Any, Converter | None]]
    columns: Sequence[str]
    readers: Sequence[tuple[str, Converter]]


class Prepared:
    """A Core statement whose values are named `bindparam`s. It cannot hold an `IN` of a list."""

    def __init__(self, statement: Any) -> None:
        self._statement = statement
        self.is_select: bool = statement.is_select
        self._compiled: dict[str, _Compiled] = {}

    def run(self, cursor: DBAPICursor, dialect: Dialect, values: Mapping[str, Any]) -> list[dict[str, Any]]:
        compiled = self._compiled.get(dialect.name) or self._compile(dialect)
        bound = [
            convert(values.get(name, fixed)) if convert else values.get(name, fixed)
            for name, fixed, convert in compiled.binds
        ]
        if compiled.positional:
            cursor.execute(compiled.sql, bound)
        else:
            cursor.execute(compiled.sql, {bind[0]: v for bind, v in zip(compiled.binds, bound, strict=True)})
        if not compiled.columns:
            return []
        rows = [dict(zip(compiled.columns, row, strict=True)) for row in cursor.fetchall()]
        for row in rows:
            for name, read in compiled.readers:
                row[name] = read(row[name])
        return rows

    def _compile(self, dialect: Dialect) -> _Compiled:
        compiled = self._statement.compile(dialect=dialect)
        fixed = compiled.params
        columns = self._statement.exported_columns.items()
        readers = {name: c.type.dialect_impl(dialect).result_processor(dialect, _FLOAT8) for name, c in columns}
        self._compiled[dialect.name] = result = _Compiled(
            sql=str(compiled),
            positional=compiled.positional,
            binds=[
                (name, fixed[name], compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect))
                for name in (compiled.positiontup if compiled.positional else fixed)
            ],
            columns=list(readers),
            readers=[(name, read) for name, read in readers.items() if read],
        )
        return result


def insert_many(
    cursor: DBAPICursor,
    dialect: Dialect,
    table: Table,
    names: Sequence[str],
    rows: Sequence[Sequence[Any]],
    shared: Mapping[str, Any],
) -> None:
    """Many rows a statement. `executemany` would wait for the interpreter's lock again after every row."""
    shared = {name: value for name, value in shared.items() if name not in names}
    writers = {name: table.c[name].type.dialect_impl(dialect).bind_processor(dialect) for name in (*names, *shared)}
    same = [write(value) if (write := writers[name]) else value for name, value in shared.items()]
    quote, width = dialect.identifier_preparer.quote, len(writers)
    head = f"INSERT INTO {quote(table.name)} ({', '.join(map(quote, writers))}) VALUES "
    marks = f"({', '.join(['?' if dialect.paramstyle == 'qmark' else '%s'] * width)})"
    at_once = _VALUES_A_STATEMENT // width
    for start in range(0, len(rows), at_once):
        values: list[Any] = []
        for row in rows[start : start + at_once]:
            values += row
            values += same
        for position, name in enumerate(names):
            if write := writers[name]:
                values[position::width] = map(write, values[position::width])
        cursor.execute(head + ", ".join([marks] * (len(values) // width)), values)


def table_of(model: type[SQLModel]) -> Table:
    return SQLModel.metadata.tables[str(model.__tablename__)]


@cache
def key_of(model: type[SQLModel]) -> tuple[str, ...]:
    return tuple(column.name for column in table_of(model).primary_key)


@cache
def defaults_of(model: type[SQLModel]) -> dict[str, Any]:
    return {name: field.default for name, field in model.model_fields.items() if not field.is_required()}


def snapshot(model: type[M], values: dict[str, Any]) -> M:
    """A row as a read-only instance of its model: no session tracks it, and assigning to it fails."""
    row: M = object.__new__(_readable(model))
    object.__setattr__(row, "__dict__", values)
    return row


@cache
def _readable(model: type[M]) -> type[M]:
    """A model's attributes work only once SQLAlchemy has wired them, which a session would have done."""
    configure_mappers()
    return model


def _matching(table: Table, match: Match) -> list[Any]:
    return [table.c[n].is_(None) if null else table.c[n] == bindparam(f"is_{n}") for n, null in match]


@cache
def selecting(model: type[SQLModel], match: Match, first: bool) -> Prepared:
    table = table_of(model)
    statement = select(table).where(*_matching(table, match)).order_by(*table.primary_key)
    return Prepared(statement.limit(1) if first else statement)


@cache
def inserting(model: type[SQLModel], names: tuple[str, ...], dialect: str, on_conflict: str) -> Prepared:
    table = table_of(model)
    insert: Any = postgresql.insert if dialect == "postgresql" else sqlite.insert
    statement = insert(table).values({name: bindparam(name) for name in names})
    if on_conflict == "skip":
        statement = statement.on_conflict_do_nothing()
    elif on_conflict == "replace":
        changes = {name: statement.excluded[name] for name in names}
        statement = statement.on_conflict_do_update(index_elements=key_of(model), set_=changes)
    return Prepared(statement.returning(*table.primary_key))


@cache
def updating(model: type[SQLModel], match: Match, names: tuple[str, ...]) -> Prepared:
    table = table_of(model)
    return Prepared(update(table).where(*_matching(table, match)).values({n: bindparam(n) for n in names}))


@cache
def deleting(model: type[SQLModel], match: Match) -> Prepared:
    table = table_of(model)
    return Prepared(delete(table).where(*_matching(table, match)))
