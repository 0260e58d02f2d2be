"""What a transaction function can do. Rows come back as snapshots, and change only through `update`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, ParamSpec, cast

from sqlalchemy import ColumnElement, Connection, CursorResult, Executable, func, select
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlmodel import SQLModel

from storage import prepared
from storage.prepared import M, Match, Prepared, snapshot, table_of

P = ParamSpec("P")


class Broken(BaseException):
    """The database failed under a transaction. No handler may take that for one call's own fault and go on."""


class Transaction:
    def __init__(self, connection: Connection, cursor: DBAPICursor) -> None:
        self._connection = connection
        self._cursor = cursor
        self._dialect = connection.dialect
        self.effects: list[Callable[[], object]] = []
        self._found: dict[type[SQLModel], dict[tuple[Any, ...], Any]] = {}
        """What `find` has answered, until a write could change it. On PostgreSQL each answer is a round trip."""

    def after_commit(self, effect: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """Call this on the event loop once everything so far is on disk, and not at all otherwise."""
        self.effects.append(partial(effect, *args, **kwargs))

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the block raises, undo its writes and its effects, and keep what came before."""
        effects = len(self.effects)
        self._steer("SAVEPOINT part")
        try:
            yield
        except Exception as error:
            cause = getattr(error, "orig", error)
            if isinstance(cause, self._dialect.loaded_dbapi.OperationalError):
                raise Broken(str(cause)) from None
            del self.effects[effects:]
            self._found.clear()
            self._steer("ROLLBACK TO SAVEPOINT part")
            self._steer("RELEASE SAVEPOINT part")
            raise
        self._steer("RELEASE SAVEPOINT part")

    def _steer(self, statement: str) -> None:
        """These take no values, so if one fails it is the database that did."""
        try:
            self._cursor.execute(statement)
        except Exception as error:
            raise Broken(str(error)) from None

    def find(self, model: type[M], /, **equal: Any) -> M | None:
        """The first row, by primary key, with these values."""
        found, asked = self._found.setdefault(model, {}), tuple(equal.items())
        if asked not in found:
            match, values = _match(equal)
            rows = self.query(prepared.selecting(model, match, True), **values)
            found[asked] = snapshot(model, rows[0]) if rows else None
        return cast("M | None", found[asked])

    def find_all(self, model: type[M], /, **equal: Any) -> list[M]:
        match, values = _match(equal)
        return [snapshot(model, row) for row in self.query(prepared.selecting(model, match, False), **values)]

    def get(self, model: type[M], key: object) -> M:
        """The row with this primary key, which must exist."""
        (name,) = prepared.key_of(model)
        row = self.find(model, **{name: key})
        if row is None:
            raise LookupError(f"no {model.__name__} {key!r}")
        return row

    def insert(self, model: type[M], /, **values: Any) -> M:
        return cast(M, self._insert(model, values, "fail"))

    def insert_new(self, model: type[M], /, **values: Any) -> M | None:
        """Insert, unless a unique index says that the row is there already."""
        return self._insert(model, values, "skip")

    def put(self, model: type[M], /, **values: Any) -> M:
        """Insert, or replace the row with the same primary key."""
        return cast(M, self._insert(model, values, "replace"))

    def insert_many(
        self, model: type[SQLModel], names: Sequence[str], rows: Sequence[Sequence[Any]], /, **shared: Any
    ) -> None:
        """Each row has the values of `names`, and all of them have the `shared` ones."""
        same = {name: value for name, value in (prepared.defaults_of(model) | shared).items() if value is not None}
        self._found.pop(model, None)
        prepared.insert_many(self._cursor, self._dialect, table_of(model), names, rows, same)

    def update(self, row: M, /, **values: Any) -> M:
        """Change these columns, and return the snapshot with them changed."""
        model = type(row)
        self.update_where(model, {name: getattr(row, name) for name in prepared.key_of(model)}, **values)
        return snapshot(model, vars(row) | values)

    def update_where(self, model: type[SQLModel], equal: Mapping[str, Any], /, **values: Any) -> int:
        """Change the rows that have the `equal` values, and return how many they were."""
        match, conditions = _match(equal)
        self._change(model, prepared.updating(model, match, tuple(values)), conditions | values)
        return self._cursor.rowcount

    def delete(self, model: type[SQLModel], /, **equal: Any) -> int:
        match, values = _match(equal)
        self.query(prepared.deleting(model, match), **values)
        return self._cursor.rowcount

    def select(
        self,
        model: type[M],
        *where: ColumnElement[bool],
        order_by: Sequence[Any] = (),
        limit: int | None = None,
    ) -> list[M]:
        table = table_of(model)
        statement = select(table).where(*where).order_by(*order_by, *table.primary_key).limit(limit)
        return [snapshot(model, dict(row)) for row in self.execute(statement).mappings()]

    def count(self, model: type[SQLModel], *where: ColumnElement[bool]) -> int:
        return int(self.execute(select(func.count()).select_from(table_of(model)).where(*where)).scalar_one())

    def execute(self, statement: Executable) -> CursorResult[*tuple[Any, ...]]:
        if not statement.is_select:
            self._found.clear()
        return self._connection.execute(statement)

    def query(self, statement: Prepared, /, **values: Any) -> list[dict[str, Any]]:
        if not statement.is_select:
            self._found.clear()
        return statement.run(self._cursor, self._dialect, values)

    def _change(self, model: type[SQLModel], statement: Prepared, values: Mapping[str, Any]) -> list[dict[str, Any]]:
        """For a write that reaches no other table, as a delete's cascade may."""
        self._found.pop(model, None)
        return statement.run(self._cursor, self._dialect, values)

    def _insert(self, model: type[M], values: dict[str, Any], on_conflict: str) -> M | None:
        row = prepared.defaults_of(model) | values
        if row.get("id", 0) is None:
            del row["id"]
        keys = self._change(model, prepared.inserting(model, tuple(row), self._dialect.name, on_conflict), row)
        return snapshot(model, row | keys[0]) if keys else None


def _match(equal: Mapping[str, Any]) -> tuple[Match, dict[str, Any]]:
    match = tuple([(name, value is None) for name, value in equal.items()])
    return match, {"is_" + name: value for name, value in equal.items()}
