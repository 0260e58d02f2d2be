import asyncio

import pytest

from bot.shell.backups import backup, restore


class Backups:
    def __init__(self, office):
        self.office, self.file = office, office.home.parent / "relevo.backup"

    async def take(self):
        await asyncio.to_thread(backup, self.office.settings, self.file)

    async def restore(self, **options):
        await asyncio.to_thread(restore, self.office.settings, self.file, **options)

    async def go_back(self, *, after_s=0):
        """Stop, restore and start again, so much later. Returns the card that the owner is shown."""
        office = self.office
        await office.stop()
        await self.restore(replace=True)
        office.clock.advance(after_s)
        await office.start()
        await office.quiet()
        return office.ana.chat.shown[-1]


@pytest.fixture
def backups(closed_office):
    return Backups(closed_office)
