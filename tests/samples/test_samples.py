"""Data that an earlier release wrote opens whole, and all of it still works."""

import json
import tarfile
from pathlib import Path

import pytest
from sqlalchemy import select

from bot import app
from bot.shell.backups import restore
from storage.schema import metadata, revisions
from tests.office import Office
from tests.samples.using import use_everything

SAMPLES = sorted(Path(__file__).parent.glob("[0-9]*"))


def unpack(sample, home):
    with tarfile.open(sample / "home.tar.gz") as archive:
        archive.extractall(home, filter="data")


def set_up(office, sample):
    kept = json.loads((sample / "kept.json").read_text())
    office.env["RELEVO_SECRET_KEY"] = kept["key"]
    office.clock.advance(kept["made_at"] + 60 - office.clock.now())
    for person in (office.ana, office.ben, office.carla):  # Telegram still has the messages that the sample knows of.
        for _ in range(200):
            person.chat.show(office.telegram.bot, {"text": "Earlier."}, None, {}, None)
        person.chat.unread.clear()
    return kept


async def test_the_newest_sample_has_a_record_in_every_table(home):
    """If this fails, add a part to `making.py` for the new table, and run `python -m tests.samples`."""

    def empty_tables(tx):
        return {table.name for table in metadata().sorted_tables if not tx.execute(select(table).limit(1)).first()}

    office = Office(home)
    unpack(SAMPLES[-1], home)
    key = json.loads((SAMPLES[-1] / "kept.json").read_text())["key"]
    office.env |= {"RELEVO_HOME": str(home), "RELEVO_SECRET_KEY": key}
    async with app.opened(office.settings) as kernel:
        assert await kernel.read(empty_tables) == set()
    assert SAMPLES[-1].name == revisions()[-1]


@pytest.mark.slow
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
async def test_a_home_is_migrated_at_the_start_and_all_of_it_works(home, logged, sample):
    unpack(sample, home)
    async with Office(home) as office:
        kept = set_up(office, sample)
        await office.start()

        await use_everything(office, kept)


@pytest.mark.slow
@pytest.mark.every_storage
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
async def test_a_backup_is_restored_through_the_migrations_and_all_of_it_works(closed_office, sample):
    kept = set_up(closed_office, sample)
    restore(closed_office.settings, sample / "relevo.backup")
    await closed_office.start()
    await closed_office.do("held.resume")

    await use_everything(closed_office, kept)
