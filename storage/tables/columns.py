"""Column types that mean the same on SQLite and PostgreSQL.

Times are seconds since the epoch, and money is millionths of a dollar.
"""

from typing import Any

import orjson
from sqlalchemy import BigInteger, Dialect, Index, Integer, Text, TypeDecorator, text
from sqlmodel import Field, SQLModel

SQLModel.model_config["defer_build"] = True  # No row is ever validated, and building validators slows every start.
SQLModel.metadata.naming_convention = {
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "pk": "pk_%(table_name)s",
}

# SQLite numbers rows by itself only for a column that is spelt INTEGER.
BIG: Any = BigInteger().with_variant(Integer, "sqlite")


class Json(TypeDecorator[Any]):
    """JSON as text, which keeps the order of keys: a transcript must come back exactly as it was."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else orjson.dumps(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else orjson.loads(value)


def serial() -> Any:
    return Field(default=None, primary_key=True, sa_type=BIG)


def big(**options: Any) -> Any:
    return Field(sa_type=BIG, **options)


def json(**options: Any) -> Any:
    return Field(sa_type=Json, **options)


def sparse_index(*columns: str, unique: bool = False) -> Index:
    """An index of only the rows whose first column is set, so that the others cost nothing to write."""
    is_set = text(f"{columns[0]} IS NOT NULL")
    return Index(None, *columns, unique=unique, sqlite_where=is_set, postgresql_where=is_set)
