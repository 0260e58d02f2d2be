import re
from contextlib import suppress

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import update

from storage import files
from storage.backends import backend_for
from storage.errors import AlreadyServing, NewerData
from storage.schema import MIGRATIONS, metadata, migrate, replay
from storage.tables import Fact
from storage.tables.library import is_ordinary

pytestmark = pytest.mark.every_storage


@pytest.fixture
def empty(storage, tmp_path, request):
    if storage != "sqlite":
        return backend_for(request.getfixturevalue("postgres").new_database("template0"))
    return backend_for(f"sqlite:///{tmp_path}/empty.db")


def test_the_migrations_lead_to_todays_tables(empty):
    with empty.connect() as connection:
        replay(connection)

        context = MigrationContext.configure(connection, opts={"include_name": is_ordinary})
        assert compare_metadata(context, metadata()) == []


def test_no_migration_depends_on_code_that_may_change():
    for file in MIGRATIONS.glob("versions/*.py"):
        assert set(re.findall(r"^(?:from|import) (\w+)", file.read_text(), re.MULTILINE)) <= {"alembic", "sqlalchemy"}


def test_data_from_a_newer_release_is_refused_and_left_as_it_is(empty):
    migrate(empty)
    with empty.connect() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
        with pytest.raises(NewerData):
            migrate(empty)

        assert connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() == "9999"


def test_a_second_service_is_kept_off_the_same_data(empty):
    with empty.service_lock(), pytest.raises(AlreadyServing), empty.service_lock():
        pass


async def test_a_file_comes_back_whole_from_its_chunks(bench):
    data = bytes(range(256)) * 5000
    async with bench.opened() as kernel:
        file = await kernel.write(files.save, "a.bin", "application/octet-stream", data, run_id=None, now=0)

        assert await kernel.read(files.load, file.id) == data


async def test_a_row_that_was_found_is_found_again_as_each_kind_of_write_left_it(bench):
    def story(tx):
        seen = []

        def look():
            seen.append(getattr(tx.find(Fact, name="a"), "value", None))

        look()
        fact = tx.insert(Fact, name="a", value=1)
        look()
        tx.update(fact, value=2)
        look()
        with suppress(ValueError), tx.savepoint():
            tx.put(Fact, name="a", value=3)
            look()
            raise ValueError
        look()
        tx.execute(update(Fact).where(Fact.name == "a").values(value=4))
        look()
        tx.delete(Fact, name="a")
        look()
        return seen

    async with bench.opened() as kernel:
        assert await kernel.write(story) == [None, 1, 2, 3, 2, 4, None]
