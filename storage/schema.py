"""Brings a database up to this release's tables.

To write the migration for a change to the tables: `python -m storage.schema "what it does"`.
"""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError

from storage.backends import Backend, backend_for
from storage.errors import NewerData, StorageUnavailable

if TYPE_CHECKING:
    from alembic.config import Config

MIGRATIONS = Path(__file__).with_name("migrations")


def revisions() -> list[str]:
    """Oldest first. They are read from the files' names, so that an ordinary start need not load Alembic."""
    return sorted(path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def migrate(backend: Backend) -> None:
    """Apply every missing migration, in one transaction."""
    try:
        with backend.connect() as connection:
            current = _revision(connection)
            if current == revisions()[-1]:
                return
            if current is not None and current not in revisions():
                raise NewerData(current)

            from alembic.command import upgrade

            for statement in backend.begin_write:
                connection.exec_driver_sql(statement)
            upgrade(_alembic(connection), "head")
            connection.exec_driver_sql("COMMIT")
    except DBAPIError as error:
        raise StorageUnavailable(str(error.orig)) from None


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _alembic(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def _write_migration(message: str) -> None:
    from alembic.command import revision, upgrade

    with tempfile.TemporaryDirectory() as folder, backend_for(f"sqlite:///{folder}/db").connect() as scratch:
        upgrade(_alembic(scratch), "head")
        revision(_alembic(scratch), message, autogenerate=True, rev_id=f"{len(revisions()) + 1:04d}")


if __name__ == "__main__":
    _write_migration(sys.argv[1])
