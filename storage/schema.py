"""Brings a database up to this release's tables.

To write the migration for a change to the tables: `python -m storage.schema "what it does"`.
"""

import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, MetaData, inspect
from sqlalchemy.exc import DBAPIError
from sqlmodel import SQLModel

from storage import tables
from storage.backends import Backend, backend_for
from storage.errors import NewerData, StorageUnavailable

if TYPE_CHECKING:
    from alembic.config import Config

MIGRATIONS = Path(__file__).with_name("migrations")


def revisions() -> list[str]:
    """Oldest first. They are read from the files' names, so that a start need not load Alembic."""
    return sorted(path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def migrate(backend: Backend) -> None:
    """Apply every missing migration, in one transaction."""
    try:
        with backend.connect() as connection:
            if revision_of(connection) == revisions()[-1]:
                return
            for statement in backend.begin_write:
                connection.exec_driver_sql(statement)
            current = revision_of(connection)  # Another process may have been first.
            if current is None:
                _create(connection)
            elif current in revisions():
                replay(connection)
            else:
                raise NewerData(current)
            connection.exec_driver_sql("COMMIT")
    except DBAPIError as error:
        raise StorageUnavailable(str(error.orig)) from None


def metadata() -> MetaData:
    """Every table."""
    for module in pkgutil.iter_modules(tables.__path__):
        import_module(f"{tables.__name__}.{module.name}")
    return SQLModel.metadata


def replay(connection: Connection, to: str = "head") -> None:
    from alembic.command import upgrade

    upgrade(_alembic(connection), to)


def _create(connection: Connection) -> None:
    """An empty database gets today's tables at once. A test checks that the migrations lead to the same."""
    metadata().create_all(connection, checkfirst=False)
    connection.exec_driver_sql("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
    connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{revisions()[-1]}')")


def revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _alembic(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def _write_migration(message: str) -> None:
    from alembic.command import revision

    with tempfile.TemporaryDirectory() as folder, backend_for(f"sqlite:///{folder}/db").connect() as scratch:
        replay(scratch)
        revision(_alembic(scratch), message, autogenerate=True, rev_id=f"{len(revisions()) + 1:04d}")


if __name__ == "__main__":
    _write_migration(sys.argv[1])
